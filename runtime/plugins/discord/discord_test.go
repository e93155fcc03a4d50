package discord

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/channel"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/record"
)

const owner, guest = "1", "2"

// startAgent starts an agent with an echo model. If intercept is not nil, it is called before each message is
// handled, and may reject the message with an error.
func startAgent(f *fakeServer, token string, intercept func(*bub.Envelope) error, options ...bubtest.Option) *bubtest.Agent {
	cfg := Config{Token: bub.NewSecret(token), AllowUsers: []string{owner, "ann"}, AllowChannels: []string{team}, CommandPrefix: "!", APIBase: f.URL}
	return bubtest.NewHost(f.t, append(options, bubtest.Setting("debounce_seconds", "0"), bubtest.Wire(func(w *kernel.Wiring) error {
		p := New(cfg, w.Logger(name), w.Host())
		w.CloseAtExit(name, p)
		hooktest.PrependAll(&w.Hooks().ProvideChannels, name, func(_ context.Context, in bub.ChannelArgs) ([]bub.Channel, error) {
			return p.ProvideChannels(func(ctx context.Context, m *bub.Envelope) error {
				if intercept != nil {
					if err := intercept(m); err != nil {
						return err
					}
				}
				return in.Handle(ctx, m)
			}), nil
		})
		hooktest.PrependFirst(&w.Hooks().RunModelStream, "echo", func(_ context.Context, in bub.ModelArgs) (bub.Stream, error) {
			return bub.TextStream(in.State.Message.Content), nil
		})
		return nil
	}))...)
}

func (f *fakeServer) waitUntil(description string, condition func() bool) {
	f.t.Helper()
	bubtest.WaitUntil(f.t, description, func() (ok bool) {
		f.withLock(func() { ok = condition() })
		return ok
	})
}

func (f *fakeServer) awaitSession(n int) {
	f.waitUntil("a session", func() bool { return f.identifyCount >= n })
}

func (f *fakeServer) awaitPosts(n int) (posts []postedMessage) {
	f.t.Helper()
	f.waitUntil(fmt.Sprint(n, " posts"), func() bool { posts = slices.Clone(f.posts); return len(posts) >= n })
	return posts
}

func TestInboundMessageConversion(t *testing.T) {
	t.Parallel()
	f, seen := newFakeServer(t), make(chan string, 100)
	startAgent(f, token, func(m *bub.Envelope) error {
		seen <- fmt.Sprintf("%s operator=%t ambient=%t literal=%t %s", m.Content, m.Operator, m.Ambient, m.Literal, m.Media)
		return nil
	}, bubtest.Setting("shutdown_seconds", "0")).Gateway()
	f.awaitSession(1)
	const addressed, ambient = " operator=false ambient=false literal=false []", " operator=false ambient=true literal=false []"
	for _, c := range []struct {
		from, channel string
		message       object
		expected      string
	}{
		{owner, inCategory, object{"content": "!Acme ,help"}, ",help operator=true ambient=false literal=false []"},
		{guest, team, object{"content": "<@99> hello"}, "hello" + addressed},
		{guest, team, object{"content": "hi <@99>", "mentions": []object{{"id": botID}}}, "hi <@99>" + addressed},
		{guest, team, object{"content": "why?", "type": 19, "referenced_message": object{"author": object{"id": botID}}}, "why?" + addressed},
		{guest, team, object{"content": "bub, lunch?"}, "bub, lunch?" + ambient},
		{guest, team, object{"content": "<@&70> hello", "mention_roles": []string{"70"}}, "hello" + addressed},
		{guest, team, object{"content": "hi <@&72> <@&70>", "mention_roles": []string{"72", "70"}}, "hi <@&72> <@&70>" + addressed},
		{guest, team, object{"content": "<@&71> <@&73>", "mention_roles": []string{"71", "73"}}, "<@&71> <@&73>" + ambient},
		{guest, namedThread, object{"sticker_items": []object{{"name": "wave"}}}, "[sticker wave]" + addressed},
		{guest, namedThread, object{"poll": object{"question": object{"text": "Tea?"}, "answers": []object{{"poll_media": object{"text": "yes"}}}}}, "[poll] Tea?\n- yes" + addressed},
		{guest, namedThread, object{"embeds": []object{{"title": "News", "description": "text"}}}, "[embed] News\ntext" + addressed},
		{guest, namedThread, object{"content": "new", "type": 99}, "[unsupported message: type 99]\nnew" + addressed},
		{guest, namedThread, object{}, "[unsupported message: type 0]" + addressed},
		{guest, thread, object{"content": "pizza"}, "pizza" + ambient},
		{guest, namedThread, object{"content": "go on"}, "go on" + addressed},
		{guest, inCategory, object{"content": "unlisted"}, ""},
		{guest, "404", object{"content": "gone"}, ""},
		{"", inCategory, object{"content": "posing", "author": object{"id": "3", "username": owner, "global_name": owner}}, ""},
		{"", team, object{"content": "acme", "author": object{"id": "4", "bot": true}}, ""},
		{owner, team, object{"content": "acme", "type": 18}, ""},
		{owner, direct, object{"message_snapshots": []object{{"message": object{"content": ",help"}}}}, ",help operator=true ambient=false literal=true []"},
		{owner, direct, object{"attachments": []object{{"filename": "a.png", "content_type": "image/png", "url": f.URL + "/cdn/a.png"}}},
			"[file a.png] operator=true ambient=false literal=true [{ image/png PNG  a.png}]"},
	} {
		if f.sendMessage(c.from, c.channel, c.message); c.expected != "" {
			if got := <-seen; got != c.expected {
				t.Errorf("got  %q\nwant %q", got, c.expected)
			}
		}
	}
}

func TestUnauthorizedSenderReceivesIDs(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	startAgent(f, token, nil).Gateway()
	f.awaitSession(1)
	f.sendMessage("777", inCategory, object{"content": "acme?"})
	if got := f.awaitPosts(1)[0].Content; !strings.Contains(got, "777, to discord.allow_users") || !strings.Contains(got, inCategory) {
		t.Errorf("got %q", got)
	}
}

func TestReconnectNeitherLosesNorRepeatsMessages(t *testing.T) {
	t.Parallel()
	for cause, interrupt := range map[string]func(*fakeServer){
		"dropped":   func(f *fakeServer) { _ = f.conn.CloseNow() },
		"reconnect": func(f *fakeServer) { f.sendFrame(object{"op": 7}) },
		"resumable": func(f *fakeServer) { f.sendFrame(object{"op": 9, "d": true}) },
		"no ack":    func(f *fakeServer) { f.dropHeartbeats = true },
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			f := newFakeServer(t)
			f.interval = 500 * time.Millisecond
			startAgent(f, token, nil).Gateway()
			f.awaitSession(1)
			f.sendMessage(owner, direct, object{"content": "before"})
			f.awaitPosts(1)
			f.withLock(func() { interrupt(f); f.conn = nil })
			id := f.sendMessage(owner, direct, object{"content": "meanwhile"})
			posts := f.awaitPosts(2)
			f.withLock(func() {
				if posts[1].Content != "meanwhile" || posts[1].ReplyToID != id || f.identifyCount != 1 {
					t.Errorf("got %+v in %d sessions", posts, f.identifyCount)
				}
			})
		})
	}
}

func TestNextProcessReceivesUnstoredMessages(t *testing.T) {
	t.Parallel()
	for _, failure := range []error{bub.ErrBusy, errors.New("the disk is full")} {
		f, home, workspace := newFakeServer(t), bubtest.Home(t.TempDir()), bubtest.Workspace(t.TempDir())
		var rejectionCount atomic.Int32
		stop := startAgent(f, token, func(m *bub.Envelope) error {
			if m.Content != "held" {
				return nil
			}
			rejectionCount.Add(1)
			return failure
		}, home, workspace).Gateway()
		f.awaitSession(1)
		f.sendMessage(owner, direct, object{"content": "held"})
		f.sendMessage(guest, team, object{"content": "acme, meanwhile"})
		f.waitUntil("a second attempt", func() bool { return rejectionCount.Load() > 1 })
		if err := stop(); err != nil {
			t.Fatal(err)
		}
		f.sendMessage(guest, namedThread, object{"content": "while down"})
		startAgent(f, token, nil, home, workspace).Gateway()
		f.waitUntil("each to be answered once", func() bool {
			count := map[string]int{}
			for _, p := range f.posts {
				count[p.Content]++
			}
			return count["held"] == 1 && count["acme, meanwhile"] == 1 && count["while down"] == 1
		})
	}
}

func TestExpiredSessionIsReplaced(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	agent := startAgent(f, token, nil)
	agent.Gateway()
	f.awaitSession(1)
	f.withLock(func() { f.session = ""; f.sendFrame(object{"op": 7}) })
	f.awaitSession(2)
	f.sendMessage(owner, direct, object{"content": "hello"})
	if f.awaitPosts(1); !strings.Contains(agent.Log(), "session invalidated") {
		t.Error("the gap was not logged")
	}
}

func TestPermanentFailuresAreConfigErrors(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	f.closeCode = 4014
	for given, expected := range map[string]string{"MARKER-wrong": "ACME_DISCORD_TOKEN", token: "Message Content Intent"} {
		agent := startAgent(f, given, nil)
		err := agent.Serve(t.Context())
		if bub.KindOf(err) != bub.ErrorConfig || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error()+agent.Log(), "MARKER") {
			t.Errorf("got %v", err)
		}
	}
}

func TestLongReplyIsDeliveredOnceWithinRateLimits(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	f.throttle, f.failAfterPost = true, true
	text := strings.TrimSpace(strings.Repeat("@everyone 你好 😀\n", 600))
	agent := startAgent(f, token, nil)
	err := agent.Send(t.Context(), &bub.Envelope{
		Channel: name, ChatID: team, ReplyTo: "schedule-1", Content: text, Media: []bub.Part{{MIME: "text/plain", Name: "a.txt", Data: []byte("data")}},
	})
	var parts []string
	posts := f.awaitPosts(1)
	for _, p := range posts {
		parts = append(parts, p.Content)
	}
	got := strings.Join(parts, "\n")
	if err != nil || strings.TrimSpace(got) != text || posts[len(posts)-1].File != "a.txt:data" || strings.Contains(agent.Log(), "announced limit") {
		t.Errorf("got %d of %d bytes, %v", len(got), len(text), err)
	}
}

func TestCommandOutputIsEscaped(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	err := startAgent(f, token, nil).Send(t.Context(), &bub.Envelope{Channel: name, ChatID: team, Kind: bub.ReplyCommand, Content: "__init__\n```\n"})
	if got := f.awaitPosts(1)[0].Content; err != nil || !strings.HasPrefix(got, "```\n__init__\n") || strings.Count(got, "```") != 2 {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestStreamedReplyEditsOneMessage(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	startAgent(f, token, nil, bubtest.Setting("stream_output", "true"), bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependAll(&h.RenderOutbound, "slow", func(_ context.Context, in bub.OutputArgs) ([]*bub.Envelope, error) {
			f.waitUntil("typing", func() bool { return f.typing > 0 })
			return []*bub.Envelope{in.Message.Reply("final")}, nil
		})
	})).Gateway()
	f.awaitSession(1)
	f.sendMessage(owner, direct, object{"content": "draft"})
	f.waitUntil("the answer", func() bool { return len(f.posts) > 0 && f.posts[len(f.posts)-1].Content == "final" })
	if posts := f.awaitPosts(1); len(posts) != 1 || posts[0].Edits != 1 {
		t.Errorf("got %+v", posts)
	}
}

func TestLoadsSessionFormatV1(t *testing.T) {
	fixture, err := os.ReadFile("testdata/session-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	cursor := channel.Cursor[session]{Host: bubtest.NewHost(t), Key: record.Key{Bucket: "discord.sessions", ID: "1"}}
	records, err := cursor.Host.Records(t.Context())
	if err == nil {
		err = records.Write(t.Context(), record.Put(cursor.Key, fixture))
	}
	got, loadErr := cursor.Load(t.Context())
	if expected := (session{ID: "session1", URL: "ws://127.0.0.1:1/socket", Seq: 7, BotUser: user{ID: botID, Username: "helper", Bot: true}}); !reflect.DeepEqual(got, expected) {
		t.Errorf("got %+v, %v, %v", got, err, loadErr)
	}
}
