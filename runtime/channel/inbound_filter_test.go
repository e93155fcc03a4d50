package channel_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

var discardLogger = slog.New(slog.DiscardHandler)

// A doorFixture is a Door for operator "op" and chats "a" and "b" that records handled messages and sent notices.
type doorFixture struct {
	*channel.Door
	handlerErrors map[string]error
	handled, sent []*bub.Envelope
}

func newDoorFixture() *doorFixture {
	p := &doorFixture{handlerErrors: map[string]error{}}
	p.Door = channel.NewDoor(channel.AllowList{Users: []string{"op"}, Chats: []string{"a", "b"}},
		func(_ context.Context, m *bub.Envelope) error {
			if p.handlerErrors[m.Content] == nil {
				p.handled = append(p.handled, m)
			}
			return p.handlerErrors[m.Content]
		},
		func(_ context.Context, m *bub.Envelope) error {
			p.sent = append(p.sent, m)
			return nil
		}, discardLogger)
	return p
}

func (p *doorFixture) mustAdmit(t *testing.T, arrivals ...*channel.Arrival) []*channel.Arrival {
	t.Helper()
	pending, err := p.Admit(t.Context(), arrivals)
	if err != nil {
		t.Fatal(err)
	}
	return pending
}

func newArrival(sender, chat, content string) *channel.Arrival {
	return &channel.Arrival{Message: &bub.Envelope{Channel: "test", SenderID: sender, ChatID: chat, Content: content}}
}

func listContents(messages []*bub.Envelope) (texts []string) {
	for _, m := range messages {
		texts = append(texts, m.Content)
	}
	return texts
}

func TestBusyChatKeepsOrderAndDoesNotBlockOtherChats(t *testing.T) {
	p := newDoorFixture()
	p.handlerErrors["a1"] = bub.ErrBusy
	pending := p.mustAdmit(t, newArrival("x", "a", "a1"), newArrival("x", "b", "b1"), newArrival("x", "a", "a2"))
	pending = p.mustAdmit(t, pending...)
	if len(pending) != 2 || len(p.sent) != 1 || !strings.Contains(p.sent[0].Content, "busy") {
		t.Fatalf("%d pending, notices: %q", len(pending), listContents(p.sent))
	}
	clear(p.handlerErrors)
	if pending = p.mustAdmit(t, pending...); len(pending) > 0 || !slices.Equal(listContents(p.handled), []string{"b1", "a1", "a2"}) {
		t.Errorf("%d pending after %q", len(pending), listContents(p.handled))
	}
}

func TestQuitBypassesPendingMessages(t *testing.T) {
	p := newDoorFixture()
	p.handlerErrors["a1"] = bub.ErrBusy
	pending := p.mustAdmit(t, newArrival("op", "a", "a1"), newArrival("op", "a", ",help"), newArrival("op", "a", ",quit"))
	if len(pending) != 2 || !slices.Equal(listContents(p.handled), []string{",quit"}) {
		t.Errorf("%d pending after %q", len(pending), listContents(p.handled))
	}
}

func TestSlowMessageBlocksOnlyItsChat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, slow, release := newDoorFixture(), newArrival("x", "a", "a1"), make(chan struct{})
		slow.Attachments = []channel.Attachment{{Kind: "video", Fetch: func(context.Context) ([]byte, error) { <-release; return nil, nil }}}
		start := time.Now()
		pending := p.mustAdmit(t, slow, newArrival("x", "b", "b1"), newArrival("x", "a", "a2"))
		if delay := time.Since(start); delay != time.Second {
			t.Errorf("the other chat waited for %v on the fake clock, expected 1s", delay)
		}
		pending = p.mustAdmit(t, append(pending, newArrival("x", "b", "b2"))...)
		if len(pending) != 2 || !slices.Equal(listContents(p.handled), []string{"b1", "b2"}) {
			t.Fatalf("%d pending after %q", len(pending), listContents(p.handled))
		}
		close(release)
		synctest.Wait()
		if pending = p.mustAdmit(t, pending...); len(pending) > 0 || !slices.Equal(listContents(p.handled)[2:], []string{"a1\n[video]", "a2"}) {
			t.Errorf("%d pending after %q", len(pending), listContents(p.handled))
		}
	})
}

func TestPanicDuringAdmissionReturnsError(t *testing.T) {
	a := newArrival("x", "a", "look")
	a.Attachments = []channel.Attachment{{Fetch: func(context.Context) ([]byte, error) { panic("oops") }}}
	if err := newDoorFixture().AdmitAll(t.Context(), []*channel.Arrival{a}); err == nil || !strings.Contains(err.Error(), "oops") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyInvalidMessageIsDropped(t *testing.T) {
	p := newDoorFixture()
	errDiskFull := errors.New("the disk is full")
	p.handlerErrors["long"], p.handlerErrors["unlucky"] = bub.Errorf(bub.ErrorInvalidInput, "too long"), errDiskFull
	if pending := p.mustAdmit(t, newArrival("x", "a", "long")); len(pending) > 0 || !slices.Equal(listContents(p.sent), []string{"too long"}) {
		t.Errorf("%d pending, notices: %q", len(pending), listContents(p.sent))
	}
	if _, err := p.Admit(t.Context(), []*channel.Arrival{newArrival("x", "a", "unlucky")}); !errors.Is(err, errDiskFull) {
		t.Errorf("got %v", err)
	}
}

func TestUnauthorizedSendersAreRateLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newDoorFixture()
		ambient := newArrival("x", "elsewhere", "hello")
		ambient.Message.Ambient = true
		ambient.Attachments = []channel.Attachment{{Fetch: func(context.Context) ([]byte, error) { panic("downloaded") }}}
		p.mustAdmit(t, ambient, newArrival("y", "y", "hello"), newArrival("y", "y", "hello?"))
		if len(p.sent) != 1 {
			t.Errorf("the notices are %q", listContents(p.sent))
		}
		for i := range 1000 {
			p.mustAdmit(t, newArrival(fmt.Sprint(i), "c", "hello"))
		}
		if len(p.sent) != 10 || len(p.handled) > 0 {
			t.Errorf("%d notices and %d turns", len(p.sent), len(p.handled))
		}
	})
}

func TestAmbientCommaCommands(t *testing.T) {
	for _, c := range []struct {
		sender, content string
		command         bool
	}{{"op", ",help", true}, {"op", ", rm is what I ran", false}, {"op", ",", false}, {"guest", ",help", false}} {
		p, a := newDoorFixture(), newArrival(c.sender, "a", c.content)
		a.Message.Ambient = true
		p.mustAdmit(t, a)
		if _, ok := p.handled[0].Command(); ok != c.command || p.handled[0].Ambient == c.command {
			t.Errorf("%+v: got %+v", c, p.handled[0])
		}
	}
}

func TestAttachments(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := 0
		flaky := func(context.Context) ([]byte, error) {
			if attempts++; attempts < 3 {
				return nil, bub.Errorf(bub.ErrorTemporary, "reset")
			}
			return []byte("\x89PNG\r\n\x1a\n"), nil
		}
		p, a := newDoorFixture(), newArrival("op", "a", ",look")
		a.Attachments = []channel.Attachment{
			{Kind: "photo", Fetch: flaky},
			{Kind: "file", Name: "said.zip", Size: channel.MaxMedia},
			{Kind: "file", Name: "found.zip", Fetch: func(context.Context) ([]byte, error) { return make([]byte, channel.MaxMedia), nil }},
			{Kind: "video", Fetch: func(context.Context) ([]byte, error) { return nil, bub.Errorf(bub.ErrorTemporary, "down") }},
		}
		if err := p.AdmitAll(t.Context(), []*channel.Arrival{a}); err != nil {
			t.Fatal(err)
		}
		m := p.handled[0]
		expected := ",look\n[photo]\n[file said.zip, not loaded: media exceeds the limit of 10 MiB per message]\n[file found.zip, not loaded: media exceeds the limit of 10 MiB per message]\n[video, not loaded: "
		if !strings.HasPrefix(m.Content, expected) || !m.Literal || len(m.Media) != 1 || m.Media[0].MIME != "image/png" {
			t.Errorf("got %+v", m)
		}
	})
}
