package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
	agentplugin "github.com/bubgen/bubgen/runtime/plugins/agent"
	"github.com/bubgen/bubgen/runtime/plugins/openai"
	"github.com/bubgen/bubgen/runtime/settings"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// withAgentPlugin wires the agent plugin as the model stage, with base as its API base URL.
func withAgentPlugin(base string) bubtest.Option {
	return bubtest.Wire(func(w *kernel.Wiring) error {
		var cfg agentplugin.Config
		err := settings.Defaults(&cfg)
		cfg.Model, cfg.APIBase, cfg.APIKey = "openai:scripted", map[string]string{"": base}, map[string]bub.Secret{"": bub.NewSecret("key-of-the-test")}
		p := agentplugin.New(cfg, w.Logger("agent"), w.Host(), w.Hooks())
		hooktest.PrependFirst(&w.Hooks().RunModelStream, "agent.RunModelStream", func(ctx context.Context, in bub.ModelArgs) (bub.Stream, error) {
			return hook.Guard("agent.RunModelStream", p.RunModelStream(ctx, in)), nil
		})
		return err
	})
}

// injectFirstFault adds to table an implementation that calls fault and returns hook.Skip.
func injectFirstFault[Args, R any](table *hook.First[Args, R], fault func()) {
	hooktest.PrependFirst(table, "bad.Hook", func(context.Context, Args) (r R, _ error) { fault(); return r, hook.Skip })
}

func injectAllFault[Args, R any](table *hook.All[Args, R], fault func()) {
	hooktest.PrependAll(table, "bad.Hook", func(context.Context, Args) (r R, _ error) { fault(); return r, hook.Skip })
}

func injectEachFault[Args any](table *hook.Each[Args], fault func()) {
	hooktest.PrependEach(table, "bad.Hook", func(context.Context, Args) error { fault(); return nil })
}

// listFaultInjectors returns a fault injector for each site at which plugin code runs inside the model stage. The
// kernel's tests cover the other stages.
func listFaultInjectors() map[string]func(h *bub.Hooks, fault func()) {
	return map[string]func(*bub.Hooks, func()){
		"SystemPrompt":     func(h *bub.Hooks, f func()) { injectAllFault(&h.SystemPrompt, f) },
		"ContinuePrompt":   func(h *bub.Hooks, f func()) { injectFirstFault(&h.ContinuePrompt, f) },
		"BeforeLLMCall":    func(h *bub.Hooks, f func()) { injectFirstFault(&h.BeforeLLMCall, f) },
		"AfterLLMCall":     func(h *bub.Hooks, f func()) { injectEachFault(&h.AfterLLMCall, f) },
		"BeforeToolCall":   func(h *bub.Hooks, f func()) { injectFirstFault(&h.BeforeToolCall, f) },
		"AfterToolCall":    func(h *bub.Hooks, f func()) { injectEachFault(&h.AfterToolCall, f) },
		"ProvideTools":     func(h *bub.Hooks, f func()) { injectAllFault(&h.ProvideTools, f) },
		"ProvideModel":     func(h *bub.Hooks, f func()) { injectFirstFault(&h.ProvideModel, f) },
		"BuildTapeContext": func(h *bub.Hooks, f func()) { injectFirstFault(&h.BuildTapeContext, f) },
		"OnError": func(h *bub.Hooks, f func()) {
			injectEachFault(&h.OnError, f)
			hooktest.PrependEach(&h.LoadState, "bad.LoadState", func(_ context.Context, in bub.TurnArgs) error {
				if in.Message.Content == "first" {
					return io.ErrUnexpectedEOF
				}
				return nil
			})
		},
		"a stream": func(h *bub.Hooks, f func()) {
			hooktest.PrependFirst(&h.RunModelStream, "bad.RunModelStream", func(context.Context, bub.ModelArgs) (bub.Stream, error) {
				return func(yield func(bub.Event, error) bool) {
					if yield(bub.Event{Kind: bub.EventText, Text: "do"}, nil) {
						f()
						yield(bub.Event{Kind: bub.EventText, Text: "ne"}, nil)
					}
				}, nil
			})
		},
		"a tool": func(h *bub.Hooks, f func()) {
			hooktest.PrependAll(&h.ProvideTools, "bad.ProvideTools", func(context.Context, bub.StateArgs) ([]bub.Tool, error) { return []bub.Tool{newProbeTool(f)}, nil })
		},
		"a model": func(h *bub.Hooks, f func()) {
			hooktest.PrependFirst(&h.ProvideModel, "bad.ProvideModel", func(context.Context, bub.ProviderArgs) (bub.Model, error) { return probeModel(f), nil })
		},
	}
}

func newProbeTool(f func()) bub.Tool {
	return bub.Tool{
		Name: "probe", Schema: json.RawMessage(`{"type":"object"}`),
		Run: func(context.Context, *bub.State, json.RawMessage) (string, error) { f(); return "ok", nil },
	}
}

// A probeModel is a model that calls its function on each request. It requests two parallel calls of the probe
// tool, and then replies "done".
type probeModel func()

func (p probeModel) Generate(_ context.Context, r *bub.LLMRequest, emit func(bub.Event)) (*bub.LLMResult, error) {
	p()
	answer := bub.Message{Role: bub.RoleAssistant}
	if slices.ContainsFunc(r.Messages, func(m bub.Message) bool { return m.Role == bub.RoleTool }) {
		answer.Content = bub.Text("done")
		emit(bub.Event{Kind: bub.EventText, Text: "done"})
	} else {
		answer.Calls = []bub.ToolCall{{ID: "1", Name: "probe", Arguments: []byte("{}")}, {ID: "2", Name: "probe", Arguments: []byte("{}")}}
	}
	return &bub.LLMResult{Message: answer}, nil
}

// synctest fails the test if a goroutine leaks.
func TestPluginPanicOrHangFailsOnlyItsTurn(t *testing.T) {
	for site, injectFault := range listFaultInjectors() {
		for _, hangs := range []bool{false, true} {
			t.Run(fmt.Sprint(site, " hangs=", hangs), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					armed, release, chat := make(chan bool, 1), make(chan struct{}), bubtest.NewChannel(t, "im")
					armed <- true
					fault := func() {
						select {
						case <-armed:
							if !hangs {
								panic("oops")
							}
							<-release
						default:
						}
					}
					a := bubtest.NewHost(t, bubtest.Hooks(func(h *bub.Hooks) { injectFault(h, fault) }),
						withAgentPlugin("http://127.0.0.1"), bubtest.WithChannel(chat), bubtest.WithModel(probeModel(func() {})), bubtest.Tools(newProbeTool(func() {})))
					stop := a.Gateway()
					sendMessage := func(chatID, text string) (replies string) {
						assertNoError(t, chat.Receive(bub.Envelope{ChatID: chatID, Content: text}))
						synctest.Wait()
						for _, m := range chat.Sent() {
							if m.ChatID == chatID {
								replies += "\n" + m.Content
							}
						}
						return replies
					}
					if replies := sendMessage("bad", "first"); len(armed) > 0 || (replies == "") != hangs {
						t.Errorf("the fault was not triggered, or the first sender got %q", replies)
					}
					if replies := sendMessage("other", "second"); replies != "\ndone" {
						t.Errorf("another session got %q", replies)
					}
					if replies := sendMessage("bad", "third"); !hangs && !strings.HasSuffix(replies, "\ndone") {
						t.Errorf("the session's next message got %q", replies)
					}
					assertNoError(t, stop())
					if !hangs && !strings.Contains(a.Log(), "oops") {
						t.Error("the panic is not in the log")
					}
					close(release)
					synctest.Wait()
				})
			})
		}
	}
}

// serveFaultyProvider replies "done", unless the last message is the name of a fault.
func serveFaultyProvider(w http.ResponseWriter, r *http.Request) {
	var in struct{ Messages []struct{ Content string } }
	if json.NewDecoder(r.Body).Decode(&in) != nil {
		return
	}
	_, _ = io.Copy(io.Discard, r.Body) // The server detects a disconnect only after the body is read.
	w.Header().Set("Content-Type", "text/event-stream")
	sendEvent := func(text string) bool {
		_, err := io.WriteString(w, text+"\n\n")
		return err == nil && http.NewResponseController(w).Flush() == nil
	}
	formatDelta := func(field, text string) string {
		return `data: {"choices":[{"delta":{"` + field + `":"` + text + `"}}]}`
	}
	sendUntilDisconnect := func(text string) {
		for sendEvent(text) { // Until the client disconnects.
		}
	}
	switch in.Messages[len(in.Messages)-1].Content {
	case "is silent":
		<-r.Context().Done()
	case "stalls":
		sendEvent(formatDelta("content", "do"))
		<-r.Context().Done()
	case "disconnects":
		sendEvent(formatDelta("content", "do"))
		panic(http.ErrAbortHandler)
	case "never ends its text":
		sendUntilDisconnect(formatDelta("content", strings.Repeat("x", 64<<10)))
	case "never ends its reasoning":
		sendUntilDisconnect(formatDelta("reasoning_content", strings.Repeat("x", 64<<10)))
	case "never ends its comments":
		sendUntilDisconnect(": " + strings.Repeat("x", 64<<10))
	default:
		sendEvent(`data: {"choices":[{"delta":{"content":"done"},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]")
	}
}

func TestProviderFaultFailsOnlyItsTurn(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"is silent", "stalls", "disconnects", "never ends its text", "never ends its reasoning", "never ends its comments"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			provider, chat := httptest.NewServer(http.HandlerFunc(serveFaultyProvider)), bubtest.NewChannel(t, "im")
			t.Cleanup(provider.Close)
			bubtest.NewHost(t, withAgentPlugin(provider.URL), bubtest.WithChannel(chat), bubtest.Wire(func(w *kernel.Wiring) error {
				cfg := openai.Config{StallTimeout: time.Minute}
				if fault == "is silent" || fault == "stalls" {
					cfg.StallTimeout = 5 * time.Second
				}
				p := openai.New(cfg, w.Logger("openai"), w.Host())
				w.CloseAtExit("openai", p)
				hooktest.PrependFirst(&w.Hooks().ProvideModel, "openai.ProvideModel", func(_ context.Context, in bub.ProviderArgs) (bub.Model, error) {
					return p.ProvideModel(in.Spec)
				})
				return nil
			})).Gateway()
			assertNoError(t, chat.Receive(bub.Envelope{Content: fault}))
			assertNoError(t, chat.Receive(bub.Envelope{Content: "no fault"}))
			failure, answer := chat.Next(), chat.Next()
			if t.Logf("%.200s", failure.Content); failure.Kind != bub.ReplyError || answer.Content != "done" {
				t.Errorf("the next message got %.200q", answer.Content)
			}
		})
	}
}
