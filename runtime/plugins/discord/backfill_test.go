package discord

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/channel"
	"github.com/bubgen/bubgen/runtime/record"
)

func (f *fakeServer) sendText(from, chat, text string) {
	f.sendMessage(from, chat, object{"content": text})
}

// expireSession invalidates the session and calls whileDisconnected, whose messages are not delivered as events.
func (f *fakeServer) expireSession(whileDisconnected func()) {
	var drop func() error
	f.withLock(func() { drop, f.conn, f.session = f.conn.CloseNow, nil, "" })
	whileDisconnected()
	_ = drop()
}

// assertReplies waits for the last expected reply in chat, and then compares the last word of every reply line
// with expected. Messages that were batched into one turn share a reply.
func (f *fakeServer) assertReplies(chat string, expected ...string) {
	f.t.Helper()
	var got []string
	last := expected[len(expected)-1]
	f.waitUntil("the answer to "+last, func() bool {
		got = nil
		for _, p := range f.posts {
			for line := range strings.Lines(p.Content) {
				if words := strings.Fields(line); p.Channel == chat && len(words) > 0 {
					got = append(got, words[len(words)-1])
				}
			}
		}
		return slices.Contains(got, last)
	})
	if !slices.Equal(got, expected) {
		f.t.Errorf("chat %s got %q, expected %q", chat, got, expected)
	}
}

// startAfterOutage starts an agent whose saved checkpoint is outage old.
func startAfterOutage(f *fakeServer, outage time.Duration, chats []string, intercept func(*bub.Envelope) error, options ...bubtest.Option) (agent *bubtest.Agent, stop func() error) {
	agent = startAgent(f, token, intercept, append(options, bubtest.Setting("verbose", "1"))...)
	b := bot{Plugin: New(Config{Token: bub.NewSecret(token)}, nil, agent)}
	cursor := channel.Cursor[session]{Host: agent, Key: record.Key{Bucket: "discord.sessions", ID: b.getCursorID()}}
	if err := cursor.Save(f.t.Context(), session{Since: snowflakeAt(time.Now().Add(-outage)), Chats: chats}); err != nil {
		f.t.Fatal(err)
	}
	return agent, agent.Gateway()
}

func assertBackfillLog(t *testing.T, agent *bubtest.Agent, lines ...string) {
	t.Helper()
	bubtest.WaitUntil(t, "backfill to end", func() bool { return strings.Contains(agent.Log(), "backfill complete") })
	for _, line := range lines {
		if !strings.Contains(agent.Log(), line) {
			t.Errorf("no %q in the log:\n%s", line, agent.Log())
		}
	}
}

func TestMissedMessagesAreAnsweredOnceInOrder(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	f.sendMessageAt(time.Now().Add(-time.Second), owner, direct, object{"content": "history"})
	f.sendMessageAt(time.Now().Add(-time.Second), guest, team, object{"content": "acme history"})
	f.stalled[direct] = true
	startAgent(f, token, nil).Gateway()
	f.awaitSession(1)
	f.sendText(owner, direct, "before")
	f.assertReplies(direct, "before")
	f.expireSession(func() {
		f.sendText(owner, direct, "first")
		f.sendText(owner, direct, "second")
		f.sendText(guest, team, "acme listed")
		f.sendText(guest, thread, "acme threaded")
	})
	f.waitUntil("backfill", func() bool { return f.historyRequests[direct] > 0 })
	f.sendText(owner, direct, "live") // This message is both an event and part of the history.
	f.withLock(func() { clear(f.stalled) })
	f.assertReplies(team, "listed")
	f.assertReplies(thread, "threaded")
	f.sendText(owner, direct, "last")
	f.assertReplies(direct, "before", "first", "second", "live", "last")
}

func TestBackfillFiltersHistory(t *testing.T) {
	t.Parallel()
	f, seen := newFakeServer(t), make(chan string, 100)
	f.channels["14"] = object{"name": "elsewhere", "parent_id": inCategory, "thread_metadata": object{}}
	write := func(ago time.Duration, from, chat, text string) {
		f.sendMessageAt(time.Now().Add(-ago), from, chat, object{"content": text})
	}
	write(21*time.Hour, owner, direct, "too old")
	write(19*time.Hour, owner, direct, "direct")
	write(5*time.Hour, owner, inCategory, "not direct")
	write(5*time.Hour, "777", inCategory, "acme, a stranger")
	write(5*time.Hour, owner, inCategory, "still not for the agent")
	f.sendMessageAt(time.Now().Add(-4*time.Hour), "", inCategory, object{"content": ",help", "author": object{"id": "8", "username": "ann"}})
	write(3*time.Hour, guest, team, "acme, look")
	write(3*time.Hour-time.Second, guest, team, "at this")
	write(2*time.Hour, guest, team, "later talk")
	write(2*time.Hour, guest, team, ",help")
	write(time.Hour, guest, namedThread, "go on")
	write(time.Hour, guest, "14", "acme, unlisted")
	agent, _ := startAfterOutage(f, 30*time.Hour, []string{direct, inCategory}, func(m *bub.Envelope) error {
		seen <- fmt.Sprintf("%s operator=%t ambient=%t", m.Content, m.Operator, m.Ambient)
		return nil
	})
	assertBackfillLog(t, agent, "older than the limit")
	expected := []string{
		",help operator=true ambient=false", "acme, look operator=false ambient=false", "at this operator=false ambient=true",
		"direct operator=true ambient=false", "go on operator=false ambient=false",
	}
	var got []string
	for len(got) < len(expected) || len(seen) > 0 {
		got = append(got, <-seen)
	}
	if slices.Sort(got); !slices.Equal(got, expected) {
		t.Errorf("got  %q\nwant %q", got, expected)
	}
	if strings.Contains(agent.Log(), "rejected sender") {
		t.Error("an unauthorized sender was sent a notice")
	}
}

func TestBackfillDoesNotResubmitMessages(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	var handleCount atomic.Int32
	f.sendText(owner, direct, "missed")
	startAfterOutage(f, time.Hour, []string{direct}, func(*bub.Envelope) error { handleCount.Add(1); return nil })
	f.assertReplies(direct, "missed")
	f.sendText(owner, direct, "live")
	f.assertReplies(direct, "missed", "live")
	f.expireSession(func() { f.sendText(owner, direct, "later") })
	f.assertReplies(direct, "missed", "live", "later")
	if n := handleCount.Load(); n != 3 {
		t.Errorf("handler called %d times, expected 3", n)
	}
}

func TestSecondBackfillResumesFromFirst(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	for i := range maxPages * pageSize {
		f.sendMessageAt(time.Now().Add(time.Duration(i)*time.Second-30*time.Minute), "", team, object{"content": "noise", "author": object{"id": "4", "bot": true}})
	}
	agent, _ := startAfterOutage(f, time.Hour, nil, nil)
	assertBackfillLog(t, agent)
	f.expireSession(func() { f.sendText(guest, team, "acme second") })
	f.assertReplies(team, "second")
}

func TestClockSkewLosesNoMessagesAfterFirstEvent(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	startAgent(f, token, nil).Gateway()
	f.awaitSession(1)
	sendText := func(text string) { f.sendMessageAt(time.Now().Add(-time.Hour), owner, direct, object{"content": text}) }
	sendText("live")
	f.assertReplies(direct, "live")
	f.expireSession(func() { sendText("missed") })
	f.assertReplies(direct, "live", "missed")
}

func TestUnreadableChatDoesNotBlockBackfill(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	f.historyErrorStatus[team] = 403
	f.sendText(guest, thread, "acme missed")
	agent, _ := startAfterOutage(f, time.Hour, []string{"404"}, nil)
	f.assertReplies(thread, "missed")
	assertBackfillLog(t, agent, "status 403", "status 404")
}

func TestBackfillLimits(t *testing.T) {
	t.Parallel()
	t.Run("messages", func(t *testing.T) {
		t.Parallel()
		f := newFakeServer(t)
		for i := 1; i <= 1001; i++ {
			if slices.Contains([]int{1, 100, 101, 1000, 1001}, i) {
				f.sendText(guest, team, fmt.Sprint("acme ", i))
			} else {
				f.sendMessage("", team, object{"content": "noise", "author": object{"id": "4", "bot": true}})
			}
		}
		agent, _ := startAfterOutage(f, time.Hour, nil, nil)
		assertBackfillLog(t, agent, "backfill message limit reached")
		f.sendText(guest, team, "acme live")
		f.assertReplies(team, "1", "100", "101", "1000", "live")
	})
	t.Run("chats", func(t *testing.T) {
		t.Parallel()
		f := newFakeServer(t)
		for i := range maxBackfillChats {
			id := fmt.Sprint(1000 + i)
			f.channels[id] = f.channels[thread]
			f.sendText(guest, id, "talk")
		}
		p := New(Config{Token: bub.NewSecret(token), AllowChannels: []string{team}, APIBase: f.URL}, nil, bubtest.NewHost(t))
		defer p.Close()
		var log bubtest.Buffer
		p.Log = slog.New(slog.NewTextHandler(&log, nil))
		r := eventReader{bot: &bot{Plugin: p}}
		chats, err := r.listBackfillChats(t.Context(), 0)
		if err != nil || len(chats) != maxBackfillChats || chats[0].ID != team || !strings.Contains(log.String(), "skipped=1 ") {
			t.Errorf("got %d chats, %v, %s", len(chats), err, log.String())
		}
	})
}

func TestOnlyRecentOperatorChatsAreTracked(t *testing.T) {
	t.Parallel()
	var log bubtest.Buffer
	p := New(Config{AllowUsers: []string{owner}}, slog.New(slog.NewTextHandler(&log, nil)), bubtest.NewHost(t))
	r := eventReader{bot: p.ProvideChannels(nil)[0].(*bot)}
	write := func(from string, chat int) {
		r.trackOperatorChat(&channel.Arrival{Message: &bub.Envelope{SenderID: from, ChatID: fmt.Sprint(chat)}})
	}
	for chat := range maxTrackedChats + 1 {
		write(owner, chat)
	}
	write(owner, 7)
	write("777", 777)
	if got := r.session.Chats; len(got) != maxTrackedChats || got[0] != "7" || got[len(got)-1] != "1" || strings.Count(log.String(), "evicting") != 1 {
		t.Errorf("got %v, %s", got, log.String())
	}
}

// A graceful stop does not write the cursor, so the next process sees the same state as after a kill.
func TestNextProcessCompletesBackfill(t *testing.T) {
	t.Parallel()
	for _, cause := range []string{"stalled", "busy"} {
		for _, expired := range []bool{false, true} {
			t.Run(fmt.Sprint(cause, " expired=", expired), func(t *testing.T) {
				t.Parallel()
				f, home, workspace := newFakeServer(t), bubtest.Home(t.TempDir()), bubtest.Workspace(t.TempDir())
				f.sendMessageAt(time.Now().Add(-time.Minute), owner, direct, object{"content": "early"})
				f.sendMessageAt(time.Now().Add(-time.Minute), guest, team, object{"content": "acme held"})
				f.stalled[team] = cause == "stalled"
				var rejectionCount atomic.Int32
				_, stop := startAfterOutage(f, time.Hour, []string{direct}, func(m *bub.Envelope) error {
					if m.Content != "acme held" {
						return nil
					}
					rejectionCount.Add(1)
					return bub.ErrBusy
				}, home, workspace)
				f.assertReplies(direct, "early")
				f.waitUntil("backfill", func() bool { return f.historyRequests[team] > 0 })
				f.sendText(guest, team, "acme live")
				f.waitUntil("the live message to be read", func() bool { return cause == "stalled" || rejectionCount.Load() > 2 })
				if err := stop(); err != nil {
					t.Fatal(err)
				}
				f.withLock(func() {
					f.posts = nil
					if clear(f.stalled); expired {
						f.session = ""
					}
				})
				startAgent(f, token, nil, home, workspace).Gateway()
				f.assertReplies(team, "held", "live")
				f.sendText(owner, direct, "last")
				f.assertReplies(direct, "last")
			})
		}
	}
}

func TestDisconnectDuringBackfillLosesNoMessages(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	f.sendMessageAt(time.Now().Add(-time.Minute), guest, team, object{"content": "acme missed"})
	f.stalled[team] = true
	startAfterOutage(f, time.Hour, []string{direct}, nil)
	f.waitUntil("backfill", func() bool { return f.historyRequests[team] > 0 })
	f.expireSession(func() { f.sendText(owner, direct, "meanwhile") }) // This chat has already been backfilled.
	f.withLock(func() { clear(f.stalled) })
	f.assertReplies(direct, "meanwhile")
	f.sendText(guest, team, "acme live")
	f.assertReplies(team, "missed", "live")
}

func TestHeartbeatsContinueDuringBackfill(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	f.interval, f.stalled[team] = time.Second, true
	f.sendText(guest, team, "acme missed")
	startAfterOutage(f, time.Hour, nil, nil)
	f.waitUntil("backfill", func() bool { return f.historyRequests[team] > 0 })
	f.withLock(func() {
		for range maxPending + 2 { // More than the event buffer holds.
			f.dispatchEvent("GUILD_CREATE", object{})
		}
		f.heartbeatCount = 0
	})
	f.waitUntil("heartbeats", func() bool { return f.heartbeatCount >= 3 })
	f.withLock(func() { clear(f.stalled) })
	f.assertReplies(team, "missed")
}
