package slack

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/slack-go/slack/slacktest"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
)

const (
	operatorID, guestID, botID     = "UOPERATOR", "UGUEST", "W012A3CDE" // slacktest's auth.test returns botID.
	botMention                     = "<@" + botID + "> "
	listedID, unlistedID, directID = "CLISTED", "CUNLISTED", "DDIRECT"
	botToken                       = "xoxb-test"
)

type object = map[string]any

// A testServer is a slacktest server that records the calls of chat.postMessage and chat.update.
type testServer struct {
	*slacktest.Server
	t   *testing.T
	cfg Config

	mu         sync.Mutex
	writes     []url.Values
	eventCount int
}

// startServer starts a server in which handlers replace the default routes. A handler that returns false defers to
// the recording route.
func startServer(t *testing.T, handlers map[string]func(http.ResponseWriter, *http.Request) bool) *testServer {
	s := &testServer{t: t}
	s.Server = slacktest.NewTestServer(func(c slacktest.Customize) {
		for _, path := range append(slices.Collect(maps.Keys(handlers)), "/"+methodPost, "/"+methodUpdate) {
			c.Handle(path, func(w http.ResponseWriter, r *http.Request) {
				if handlers[path] == nil || !handlers[path](w, r) {
					s.recordWrite(w, r)
				}
			})
		}
	})
	s.Start()
	t.Cleanup(s.Stop)
	go func() { // slacktest blocks until each frame from the client is read from SeenFeed.
		for {
			select {
			case <-s.SeenFeed:
			case <-t.Context().Done():
				return
			}
		}
	}()
	s.cfg = Config{
		BotToken: bub.NewSecret(botToken), AppToken: bub.NewSecret("xapp-test"), APIBase: s.GetAPIURL(),
		AllowUsers: []string{operatorID}, AllowChannels: []string{listedID},
	}
	return s
}

func (s *testServer) recordWrite(w http.ResponseWriter, r *http.Request) {
	_ = r.ParseForm()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes = append(s.writes, r.Form)
	fmt.Fprintf(w, `{"ok": true, "ts": "900.%d"}`, len(s.writes))
}

func (s *testServer) awaitWrites(count int) (writes []url.Values) {
	s.t.Helper()
	bubtest.WaitUntil(s.t, fmt.Sprint(count, " messages"), func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		writes = slices.Clone(s.writes)
		return len(writes) >= count
	})
	return writes
}

// sendEvent sends a message event with fields, and returns its envelope ID. The nth event's timestamp is "n.0".
func (s *testServer) sendEvent(userID, channelID, text string, fields object) string {
	s.eventCount++
	event := object{"type": "message", "user": userID, "channel": channelID, "channel_type": "channel", "text": text, "ts": fmt.Sprint(s.eventCount, ".0")}
	if channelID == directID {
		event["channel_type"] = "im"
	}
	maps.Copy(event, fields)
	envelopeID := fmt.Sprint("envelope-", s.eventCount)
	frame, _ := json.Marshal(object{"type": "events_api", "envelope_id": envelopeID, "payload": object{"type": "event_callback", "event": event}})
	s.SendToWebsocket(string(frame))
	return envelopeID
}

func (s *testServer) isAcknowledged(envelopeID string) bool {
	return slices.ContainsFunc(s.GetSeenInboundMessages(), func(frame string) bool { return strings.Contains(frame, `"`+envelopeID+`"`) })
}

func (s *testServer) awaitAck(envelopeID string) {
	s.t.Helper()
	bubtest.WaitUntil(s.t, "the acknowledgement of "+envelopeID, func() bool { return s.isAcknowledged(envelopeID) })
}

// startAgent starts an agent with an echo model. If intercept is not nil, it is called before each message is
// stored, and may reject the message with an error.
func (s *testServer) startAgent(intercept func(*bub.Envelope) error, options ...bubtest.Option) *bubtest.Agent {
	return bubtest.NewHost(s.t, append(options, bubtest.Setting("debounce_seconds", "0"), bubtest.Wire(func(w *kernel.Wiring) error {
		p := New(s.cfg, w.Logger(name), w.Host())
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

// newBot returns the channel without a gateway.
func (s *testServer) newBot() *bot {
	var p *Plugin
	bubtest.NewHost(s.t, bubtest.Wire(func(w *kernel.Wiring) error {
		p = New(s.cfg, w.Logger(name), w.Host())
		w.CloseAtExit(name, p)
		return nil
	}))
	return p.ProvideChannels(nil)[0].(*bot)
}

func assertEqual[T comparable](t *testing.T, got, expected T) {
	t.Helper()
	if got != expected {
		t.Errorf("got %v, expected %v", got, expected)
	}
}

func assertContains(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("got %.500q, expected it to contain %q", got, part)
		}
	}
}
