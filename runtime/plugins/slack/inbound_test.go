package slack

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
)

func TestInboundMessageConversion(t *testing.T) {
	t.Parallel()
	s, received := startServer(t, nil), new(bubtest.Buffer)
	s.startAgent(func(m *bub.Envelope) error {
		fmt.Fprintf(received, "%s|%s|%t|%s", m.ChatID, m.SessionID, m.Operator, m.Content)
		return nil
	}, bubtest.Setting("shutdown_seconds", "0")).Gateway()
	for _, c := range []struct {
		userID, channelID, text string
		fields                  object
		expected                string
	}{
		{guestID, listedID, botMention + "hello", nil, "CLISTED:1.0||false|hello"},
		{guestID, listedID, "more", object{"thread_ts": "1.0"}, "CLISTED:1.0||false|more"},
		{operatorID, unlistedID, "hi " + botMention + "!", nil, "CUNLISTED:3.0||true|hi " + botMention + "!"},
		{operatorID, directID, ",help", nil, "DDIRECT|slack:DDIRECT|true|,help"},
		{operatorID, directID, "x", object{"thread_ts": "4.0"}, "DDIRECT:4.0|slack:DDIRECT|true|x"},
		{guestID, listedID, "why?", object{"thread_ts": "0.5", "parent_user_id": botID}, "CLISTED:0.5||false|why?"},
		{operatorID, listedID, ",help", nil, "CLISTED:7.0||true|,help"},
		{operatorID, directID, "a &lt;b&gt; &amp;lt; <http://c.test|c.test> <https://d.test/?e&amp;f> <#C1|g>", nil,
			"DDIRECT|slack:DDIRECT|true|a <b> &lt; c.test https://d.test/?e&f <#C1|g>"},
		{operatorID, directID, "undecodable blocks", object{"blocks": 1}, "DDIRECT|slack:DDIRECT|true|undecodable blocks"},
		{guestID, listedID, "no mention", nil, ""},
		{guestID, listedID, ",help", nil, ""},
		{guestID, listedID, "other thread", object{"thread_ts": "0.7"}, ""},
		{guestID, unlistedID, "operator's thread", object{"thread_ts": "3.0"}, ""},
		{guestID, directID, "unlisted", nil, ""},
		{operatorID, directID, "edit", object{"subtype": "message_changed"}, ""},
		{operatorID, directID, "app", object{"bot_id": "B1"}, ""},
		{operatorID, listedID, botMention + "duplicate", object{"type": "app_mention"}, ""},
		{operatorID, listedID, "", object{"type": "unknown_event", "channel": object{}}, ""},
	} {
		offset := len(received.String())
		s.awaitAck(s.sendEvent(c.userID, c.channelID, c.text, c.fields))
		assertEqual(t, received.String()[offset:], c.expected)
	}
}

func TestUnlistedSenderReceivesIDs(t *testing.T) {
	t.Parallel()
	s := startServer(t, nil)
	s.cfg.AllowUsers, s.cfg.AllowChannels = nil, nil
	s.startAgent(func(m *bub.Envelope) error { t.Errorf("admitted %q", m.Content); return nil }).Gateway()
	s.awaitAck(s.sendEvent(operatorID, listedID, botMention+"hello", nil))
	s.awaitAck(s.sendEvent(operatorID, listedID, botMention+"hello again", nil))
	writes := s.awaitWrites(1)
	assertEqual(t, len(writes), 1)
	assertContains(t, writes[0].Get("text"), operatorID+", to slack.allow_users", "its channel is "+listedID+".")
}

func TestMessageIsAcknowledgedOnlyOnceStored(t *testing.T) {
	t.Parallel()
	s := startServer(t, nil)
	var attemptCount atomic.Int32
	var hasCapacity atomic.Bool
	s.startAgent(func(m *bub.Envelope) error {
		if m.Content == "first" && !hasCapacity.Load() {
			attemptCount.Add(1)
			return bub.ErrBusy
		}
		return nil
	}).Gateway()
	first := s.sendEvent(operatorID, directID, "first", nil)
	bubtest.WaitUntil(t, "an attempt", func() bool { return attemptCount.Load() > 0 })
	s.awaitAck(s.sendEvent(operatorID, listedID, botMention+"other chat", nil))
	assertEqual(t, s.isAcknowledged(first), false)
	hasCapacity.Store(true)
	s.awaitAck(first)

	s.awaitAck(s.sendEvent(operatorID, directID, "redelivered", object{"ts": "1.0"}))
	s.awaitAck(s.sendEvent(operatorID, directID, "last", nil))
	texts := ""
	for count := 1; !strings.Contains(texts, "last"); count++ {
		texts += s.awaitWrites(count)[count-1].Get("text") + "\n"
	}
	assertContains(t, texts, "first")
	assertEqual(t, strings.Contains(texts, "redelivered"), false)
}

func TestThreadListPersistsAndEvictsLeastRecentlyUsed(t *testing.T) {
	t.Parallel()
	host := bubtest.NewHost(t)
	threads, err := loadThreadList(t.Context(), host, botID)
	assertEqual(t, err, nil)
	for i := range maxFollowedThreads {
		threads.chatIDs = append(threads.chatIDs, fmt.Sprint(i))
	}
	assertEqual(t, threads.followThread(t.Context(), "0"), nil)
	assertEqual(t, threads.followThread(t.Context(), "new"), nil)
	threads, err = loadThreadList(t.Context(), host, botID)
	assertEqual(t, err, nil)
	assertEqual(t, fmt.Sprint(threads.hasThread("0"), threads.hasThread("1"), threads.hasThread("new")), "true false true")
}

func TestOperatorApprovesInThread(t *testing.T) {
	t.Parallel()
	s := startServer(t, nil)
	tool := bub.Tool{Name: "bash", Run: func(context.Context, *bub.State, json.RawMessage) (string, error) { return "it ran", nil }}
	s.startAgent(nil, bubtest.Tools(tool), bubtest.Setting("tools.confirm", "bash"), bubtest.Wire(func(w *kernel.Wiring) error {
		hooktest.PrependFirst(&w.Hooks().RunModelStream, "model", func(ctx context.Context, in bub.ModelArgs) (bub.Stream, error) {
			call := &bub.ToolCall{Name: "bash", Arguments: []byte(`{"cmd":"echo *a* :b:"}`)}
			return bub.TextStream(w.Host().CallTool(ctx, in.State, call).String()), nil
		})
		return nil
	})).Gateway()

	s.sendEvent(operatorID, listedID, botMention+"go", nil)
	request := s.awaitWrites(1)[0]
	assertEqual(t, request.Get("thread_ts"), "1.0")
	assertContains(t, request.Get("blocks"), "rich_text_preformatted", "│ echo *a* :b:")
	s.sendEvent(operatorID, listedID, regexp.MustCompile(`,approve \w+`).FindString(request.Get("blocks")), object{"thread_ts": "1.0"})
	writes := s.awaitWrites(3)
	assertContains(t, writes[1].Get("text")+writes[2].Get("text"), "it ran")
}

func TestRejectedTokenIsConfigError(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ path, code, key string }{
		{"/auth.test", "invalid_auth", "slack.bot_token"},
		{"/apps.connections.open", "invalid_auth", "slack.app_token"},
		{"/apps.connections.open", "not_allowed_token_type", "slack.app_token"},
	} {
		s := startServer(t, map[string]func(http.ResponseWriter, *http.Request) bool{c.path: func(w http.ResponseWriter, _ *http.Request) bool {
			fmt.Fprintf(w, `{"ok": false, "error": %q}`, c.code)
			return true
		}})
		err := s.newBot().Run(t.Context())
		assertEqual(t, bub.KindOf(err), bub.ErrorConfig)
		assertContains(t, fmt.Sprint(err), c.key, c.code)
	}
	s := startServer(t, nil)
	s.cfg.AppToken = bub.Secret{}
	assertContains(t, fmt.Sprint(s.newBot().Configured()), "ACME_SLACK_APP_TOKEN")
}
