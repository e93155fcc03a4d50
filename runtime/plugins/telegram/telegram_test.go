package telegram

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
)

const owner, guest, group, otherGroup = 1, 2, -100, -200

// A testAgent is an agent with an echo model, connected to a fakeServer.
type testAgent struct {
	*bubtest.Agent
	mu      sync.Mutex
	handled []bub.Envelope
}

// startAgent starts the agent. If intercept is not nil, it is called before each message is handled, and may
// reject the message with an error.
func startAgent(f *fakeServer, token string, intercept func(*bub.Envelope) error, options ...bubtest.Option) *testAgent {
	b := &testAgent{}
	cfg := Config{Token: bub.NewSecret(token), AllowUsers: []string{fmt.Sprint(owner)}, AllowChats: []string{fmt.Sprint(group)}, APIBase: f.URL}
	b.Agent = bubtest.NewHost(f.t, append(options, bubtest.Setting("debounce_seconds", "0"), bubtest.Wire(func(w *kernel.Wiring) error {
		p := New(cfg, w.Logger(name), w.Host())
		w.CloseAtExit(name, p)
		hooktest.PrependAll(&w.Hooks().ProvideChannels, name, func(_ context.Context, in bub.ChannelArgs) ([]bub.Channel, error) {
			return p.ProvideChannels(func(ctx context.Context, m *bub.Envelope) error {
				if intercept != nil {
					if err := intercept(m); err != nil {
						return err
					}
				}
				b.mu.Lock()
				b.handled = append(b.handled, *m)
				b.mu.Unlock()
				return in.Handle(ctx, m)
			}), nil
		})
		hooktest.PrependFirst(&w.Hooks().RunModelStream, "echo", func(_ context.Context, in bub.ModelArgs) (bub.Stream, error) {
			return bub.TextStream(in.State.Message.Content), nil
		})
		return nil
	}))...)
	return b
}

func (b *testAgent) listHandled() []bub.Envelope {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.handled)
}

func (f *fakeServer) awaitMessages(n int) []sentRequest {
	f.t.Helper()
	bubtest.WaitUntil(f.t, fmt.Sprint(n, " messages"), func() bool { return len(f.listCalls("sendMessage")) >= n })
	return f.listCalls("sendMessage")
}

func (f *fakeServer) awaitAcknowledged() {
	f.t.Helper()
	bubtest.WaitUntil(f.t, "every update to be acknowledged", func() bool { return f.countUnacknowledged() == 0 })
}

func TestBacklogIsAnsweredOnceAcrossRestart(t *testing.T) {
	t.Parallel()
	f, home, workspace := newFakeServer(t), bubtest.Home(t.TempDir()), bubtest.Workspace(t.TempDir())
	f.webhook = true
	f.sendMessage(owner, owner, object{"text": "**one**"})
	stop := startAgent(f, token, nil, home, workspace).Gateway()
	f.awaitMessages(1)
	if err := stop(); err != nil {
		t.Fatal(err)
	}
	id := f.sendMessage(guest, group, object{"text": "acme, two", "is_topic_message": true, "message_thread_id": 7})
	startAgent(f, token, nil, home, workspace).Gateway()
	got := f.awaitMessages(2)
	if describeEntities(got[0].formattedText) != "one bold{one}" || got[0].Reply.Message != 0 || got[1].Text != "acme, two" || got[1].Thread != 7 || got[1].Reply.Message != id {
		t.Errorf("got %+v", got)
	}
}

func TestInboundMessageConversion(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	f.files["large"] = "JPEG"
	fromBot := object{"from": object{"id": botID, "is_bot": true}, "text": "earlier"}
	cases := []struct {
		from, chat int64
		message    object
		expected   string
	}{
		{owner, owner, object{"text": ",help"}, ",help operator"},
		{owner, owner, object{"text": ",help", "forward_origin": object{"type": "user"}}, ",help operator literal"},
		{owner, otherGroup, object{"text": "/acme@helper_bot ,help"}, ",help operator"},
		{guest, group, object{"text": "@Helper_Bot hello"}, "hello"},
		{guest, group, object{"text": "ask ACME!"}, "ask ACME!"},
		{guest, group, object{"text": "bub acmeist @helper_bot2"}, "bub acmeist @helper_bot2 ambient"},
		{guest, group, object{"text": "😀 you", "entities": []object{{"type": "text_mention", "user": object{"id": botID}}}}, "😀 you"},
		{guest, group, object{"text": "why?", "reply_to_message": fromBot}, "why? earlier"},
		{guest, group, object{"text": "in a topic", "reply_to_message": object{"from": object{"id": botID}, "forum_topic_created": object{}}}, "in a topic ambient"},
		{0, group, object{"text": "acme?", "from": object{"id": owner, "is_bot": true}, "sender_chat": object{"id": group}}, "acme?"},
		{0, group, object{"text": "acme!", "from": object{"id": 5, "is_bot": true}}, ""},
		{guest, group, object{"new_chat_title": "acme"}, ""},
		{guest, otherGroup, object{"text": "unlisted"}, ""},
		{owner, owner, object{"story": object{}}, "[unsupported message: story] operator"},
		{guest, group, object{"rich_message": object{"blocks": []object{
			{"type": "paragraph", "text": object{"type": "text_mention", "text": "you", "user": object{"id": botID}}},
			{"type": "photo", "photo": []object{{"file_id": "large"}}},
		}}}, "you\n[photo] literal image/jpeg:JPEG"},
		{owner, owner, object{"caption": "see", "photo": []object{{"file_id": "small"}, {"file_id": "large"}}}, "see\n[photo] operator literal image/jpeg:JPEG"},
		{owner, owner, object{"document": object{"file_id": "huge", "file_name": "a.iso"}}, "[file a.iso, not loaded: Telegram returned status 400: Bad Request: file is too big] operator literal"},
	}
	var expected, got []string
	for _, c := range cases {
		if f.sendMessage(c.from, c.chat, c.message); c.expected != "" {
			expected = append(expected, c.expected)
		}
	}
	b := startAgent(f, token, nil, bubtest.Setting("shutdown_seconds", "0"))
	b.Gateway()
	f.awaitAcknowledged()
	for _, m := range b.listHandled() {
		words := []string{m.Content, m.Context["replying_to"]}
		for i, set := range []bool{m.Operator, m.Ambient, m.Literal} {
			if set {
				words = append(words, []string{"operator", "ambient", "literal"}[i])
			}
		}
		for _, part := range m.Media {
			words = append(words, part.MIME+":"+string(part.Data))
		}
		got = append(got, strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " "))
	}
	if !slices.Equal(got, expected) {
		t.Errorf("got  %q\nwant %q", got, expected)
	}
}

func TestUnauthorizedSenderReceivesID(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	f.sendMessage(777, 777, object{"text": "/start"})
	b := startAgent(f, token, nil)
	b.Gateway()
	if got := f.awaitMessages(1)[0].Text; !strings.Contains(got, "777, to telegram.allow_users") || len(b.listHandled()) > 0 {
		t.Errorf("got %q and %d turns", got, len(b.listHandled()))
	}
}

func TestUpdateIsAcknowledgedOnlyAfterStorage(t *testing.T) {
	t.Parallel()
	for _, failure := range []error{bub.ErrBusy, errors.New("the disk is full")} {
		f := newFakeServer(t)
		f.sendMessage(owner, owner, object{"text": "held"})
		f.sendMessage(guest, group, object{"text": "acme, meanwhile"})
		var rejectionCount atomic.Int32
		b := startAgent(f, token, func(m *bub.Envelope) error {
			if m.Content != "held" {
				return nil
			}
			if f.countUnacknowledged() != 2 {
				t.Error("it was acknowledged")
			}
			if rejectionCount.Add(1) <= 2 {
				return failure
			}
			return nil
		})
		b.Gateway()
		f.awaitAcknowledged()
		if seen := b.listHandled(); len(seen) != 2 || (seen[1].Content == "held") != errors.Is(failure, bub.ErrBusy) {
			t.Errorf("after %q: %+v", failure, seen)
		}
	}
}

func TestLongReplyIsDeliveredDespiteErrors(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	f.queuedResponses = []object{
		newErrorResponse(400, "Bad Request: group chat was upgraded to a supergroup chat", object{"migrate_to_chat_id": otherGroup}),
		newErrorResponse(502, "Bad Gateway", nil),
		newErrorResponse(429, "Too Many Requests: retry after 1", object{"retry_after": 1}),
	}
	code := strings.Repeat("print('😀 <b>')\n", 400)
	err := startAgent(f, token, nil).Send(t.Context(), &bub.Envelope{
		Channel: name, ChatID: fmt.Sprint(group), Content: "```py\n" + code + "```",
		Media: []bub.Part{{MIME: "text/plain", Name: "报告.txt", Data: []byte("data")}},
	})
	var parts []string
	for _, s := range f.listCalls("sendMessage") {
		if parts = append(parts, s.Text); s.Chat != otherGroup || len(s.Entities) != 1 || s.Entities[0].Language != "py" {
			t.Errorf("got %d, %+v", s.Chat, s.Entities)
		}
	}
	got := strings.Join(parts, "\n") + "\n"
	if files := f.listCalls("sendDocument"); err != nil || got != code || len(files) != 1 || files[0].Text != "报告.txt:data" {
		t.Errorf("got %d of %d bytes, %+v, %v", len(got), len(code), files, err)
	}
}

func TestRetriedReplyDoesNotRepeatParts(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	f.queuedResponses = []object{{"result": true}, newErrorResponse(400, "Bad Request: not now", nil)}
	b := startAgent(f, token, nil)
	reply := &bub.Envelope{Channel: name, ChatID: fmt.Sprint(owner), Content: strings.Repeat("a", maxTextLength) + "\n\nthe end"}
	first, second := b.Send(t.Context(), reply), b.Send(t.Context(), reply)
	if got := f.listCalls("sendMessage"); first == nil || second != nil || len(got) != 1 || got[0].Text != "the end" {
		t.Errorf("got %v, then %v and %d messages", first, second, len(got))
	}
}

func TestRejectedFormattingFallsBackToPlainText(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	f.queuedResponses = []object{newErrorResponse(400, "Bad Request: entity URL is invalid", nil)}
	err := startAgent(f, token, nil).Send(t.Context(), &bub.Envelope{Channel: name, ChatID: "1", Content: "[see](https://a.b) @ada"})
	if got := f.listCalls("sendMessage"); err != nil || len(got) != 1 || describeEntities(got[0].formattedText) != "see @ada code{@ada}" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTypingAndDrafts(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	f.sendMessage(owner, owner, object{"text": "hello"})
	startAgent(f, token, nil, bubtest.Setting("stream_output", "true"), bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependEach(&h.SaveState, "slow", func(ctx context.Context, _ bub.OutputArgs) error {
			for len(f.listCalls("sendChatAction")) == 0 && t.Context().Err() == nil {
				time.Sleep(time.Millisecond)
			}
			return nil
		})
	})).Gateway()
	if got, drafts := f.awaitMessages(1), f.listCalls("sendMessageDraft"); got[0].Text != "hello" || len(drafts) != 1 || drafts[0].Text != "hello" {
		t.Errorf("got %+v after %+v", got, drafts)
	}
}

func TestInvalidTokenIsConfigError(t *testing.T) {
	t.Parallel()
	b := startAgent(newFakeServer(t), "99:MARKER-wrong", nil)
	err := b.Serve(t.Context())
	if bub.KindOf(err) != bub.ErrorConfig || !strings.Contains(err.Error(), "ACME_TELEGRAM_TOKEN") || strings.Contains(err.Error()+b.Log(), "MARKER") {
		t.Errorf("got %v", err)
	}
}

func TestStandbyReplicaTakesOverPolling(t *testing.T) {
	t.Parallel()
	f, home, workspace := newFakeServer(t), bubtest.Home(t.TempDir()), bubtest.Workspace(t.TempDir())
	stop := startAgent(f, token, nil, home, workspace).Gateway()
	f.sendMessage(owner, owner, object{"text": "one"})
	f.awaitMessages(1)
	second := startAgent(f, token, nil, home, workspace, bubtest.Setting("verbose", "1"))
	second.Gateway()
	bubtest.WaitUntil(t, "the second to stand by", func() bool { return strings.Contains(second.Log(), "standing by") })
	if err := stop(); err != nil {
		t.Fatal(err)
	}
	f.sendMessage(guest, group, object{"text": "acme two"})
	if f.awaitMessages(2); len(second.listHandled()) != 1 {
		t.Errorf("the second saw %+v", second.listHandled())
	}
}
