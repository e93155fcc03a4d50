package agent_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/plugins/anthropic"
	"github.com/bubgen/bubgen/runtime/plugins/openai"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

// A wireFormat selects one of the three APIs, in the dialect of provider.
type wireFormat struct{ name, provider string }

func listWireFormats() []wireFormat {
	return []wireFormat{{"chat", "openai"}, {"chat with alternating roles", "mistral"}, {"responses", "openai"}, {"messages", "anthropic"}}
}

// newClient returns the real client of f for server.
func (f wireFormat) newClient(t *testing.T, server *modeltest.Server) bub.Model {
	t.Helper()
	host, log := bubtest.NewHost(t), slog.New(slog.DiscardHandler)
	cfg := openai.Config{StallTimeout: time.Minute}
	if f.name == "responses" {
		cfg.Responses = []string{f.provider}
	}
	var plugin interface {
		ProvideModel(bub.ModelSpec) (bub.Model, error)
		Close() error
	} = openai.New(cfg, log, host)
	if f.provider == "anthropic" {
		plugin = anthropic.New(anthropic.Config{StallTimeout: time.Minute}, log, host)
	}
	t.Cleanup(func() { assertEqual(t, plugin.Close(), nil) })
	client, err := plugin.ProvideModel(bub.ModelSpec{Provider: f.provider, Name: "main", Key: bub.NewSecret("k"), Base: server.BaseURL(f.provider)})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// A prefixChecker verifies that each step's messages extend those of the last successful step, unless the context
// starts with another summary.
type prefixChecker struct {
	t        *testing.T
	previous []bub.Message
	// isCompacting reports a summary request since previous.
	isCompacting bool
}

func (c *prefixChecker) newOption() bubtest.Option {
	return bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependEach(&h.AfterLLMCall, "test.AfterLLMCall", func(_ context.Context, in bub.LLMResultArgs) error {
			messages := in.Request.Messages
			if isSummaryRequest(in.Request.System) {
				c.isCompacting = true
				return nil
			}
			isPrefix := len(messages) >= len(c.previous) && (c.previous == nil || reflect.DeepEqual(messages[:len(c.previous)], c.previous))
			if !isPrefix && (!c.isCompacting || !transcript.IsSummary(messages[0])) {
				c.t.Errorf("messages %.60q do not extend %.60q", summarizeMessages(messages), summarizeMessages(c.previous))
			}
			if in.Result.Err == nil {
				c.previous, c.isCompacting = slices.Clone(messages), false
			}
			return nil
		})
	})
}

func assertNoRejection(t *testing.T, server *modeltest.Server) {
	t.Helper()
	for i, r := range server.Requests() {
		if r.RejectionReason != "" {
			t.Fatalf("request %d to %s was rejected: %s", i, r.Path, r.RejectionReason)
		}
	}
}

func TestTaskOf300StepsKeepsFirstConstraint(t *testing.T) {
	const window, stepCount = 8000, 300
	formats := listWireFormats()
	if testing.Short() {
		formats = formats[:1]
	}
	for _, format := range formats {
		t.Run(format.name, func(t *testing.T) {
			server, step := modeltest.Start(t, modeltest.TextReply("noted")), 0
			server.SetReplyFunc(func(r modeltest.Request) modeltest.Reply {
				switch {
				case len(r.Body)/4 > window:
					t.Errorf("request has %d bytes, which exceeds the window", len(r.Body))
					return modeltest.ContextLengthReply()
				case isSummaryRequest(r.System):
					return modeltest.TextReply(extractRules(string(r.Body)))
				case !strings.Contains(string(r.Body), constraint):
					t.Errorf("step %d lacks the constraint", step)
				}
				if step++; step > stepCount {
					return modeltest.TextReply("finished")
				}
				return modeltest.ToolCallReply("read", fmt.Sprintf(`{"step":%d}`, step))
			})
			a := startAgent(t, format.newClient(t, server), withFixedTool("read", newFiller(1500)), (&prefixChecker{t: t}).newOption(),
				bubtest.Setting("context_window", fmt.Sprint(window)), bubtest.Setting("max_steps", "400"))
			a.Say(constraint + " " + newFiller(6000)) // The message is too long to keep, so only the summaries carry the constraint.
			turn := a.Turn(bubtest.Message("do the task"))
			assertEqual(t, turn.Output, "finished")
			assertEqual(t, len(listNotices(turn)) > 20, true)
			assertContains(t, string(server.LastRequest().Body), "summary: "+constraint, "do the task")
			assertNoRejection(t, server)
		})
	}
}

// A killableStore simulates kill -9: one append stores only some of its entries, and later appends store none.
type killableStore struct {
	tape.Store
	random *rand.Rand
	// remainingAppends is the number of appends that complete. It is negative after the kill.
	remainingAppends int
}

func (s *killableStore) Append(ctx context.Context, name string, entries ...tape.Entry) error {
	switch s.remainingAppends--; {
	case s.remainingAppends >= 0:
		return s.Store.Append(ctx, name, entries...)
	case s.remainingAppends == -1:
		if err := s.Store.Append(ctx, name, entries[:s.random.IntN(len(entries)+1)]...); err != nil {
			return err
		}
	}
	return errors.New("killed")
}

// newRandomReply returns a step's response or failure.
func newRandomReply(random *rand.Rand) modeltest.Reply {
	switch n := random.IntN(24); n {
	case 0:
		return modeltest.ErrorReply(http.StatusBadRequest, "E1234")
	case 1:
		return modeltest.Reply{Status: http.StatusServiceUnavailable, Error: "overloaded", Header: http.Header{"Retry-After": {"3600"}}}
	case 2:
		return modeltest.Reply{Text: "partial text", OmitEnd: true}
	case 3:
		return modeltest.Reply{Text: "truncated text", Truncated: true}
	case 4:
		return modeltest.Reply{}
	case 5:
		return modeltest.ToolCallReply("no such tool", `{"unterminated`)
	case 6, 7, 8, 9, 10:
		return modeltest.TextReply("answer")
	default:
		reply := modeltest.Reply{Text: []string{"", "text before calls"}[n%2], Reasoning: []string{"", "", "reasoning"}[n%3]}
		for range 1 + random.IntN(3) {
			reply.Calls = append(reply.Calls, modeltest.Call{Name: "read", Arguments: fmt.Sprint(`{"size":`, random.IntN(1+[]int{0, 500, 3000, 15_000}[n%4]), "}")})
		}
		return reply
	}
}

func TestRandomSessionsSendOnlyValidRequests(t *testing.T) {
	seedCount := uint64(32)
	if testing.Short() {
		seedCount = 5
	}
	for seed := range seedCount {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { runRandomSession(t, seed) })
	}
}

// runRandomSession runs one session in a series of processes, each with a random format, failures and kill. A last
// turn without failures must then succeed, with the first message's constraint.
func runRandomSession(t *testing.T, seed uint64) {
	const window = 6000
	random, serverRandom := rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2))
	server := modeltest.Start(t)
	var hasFailures atomic.Bool
	server.SetReplyFunc(func(r modeltest.Request) modeltest.Reply {
		switch {
		case len(r.Body)/4 > window && seed%2 == 0:
			return modeltest.ErrorReply(http.StatusBadRequest, fmt.Sprintf("This model's maximum context length is %d tokens.", window))
		case len(r.Body)/4 > window:
			return modeltest.ErrorReply(http.StatusBadRequest, "E9999")
		case isSummaryRequest(r.System) && hasFailures.Load() && serverRandom.IntN(5) == 0:
			return modeltest.ErrorReply(http.StatusForbidden, "denied")
		case isSummaryRequest(r.System):
			return modeltest.TextReply(extractRules(string(r.Body)))
		case hasFailures.Load():
			return newRandomReply(serverRandom)
		}
		return modeltest.TextReply("ok")
	})
	var clients []bub.Model
	for _, format := range listWireFormats() {
		clients = append(clients, format.newClient(t, server))
	}
	readTool := withTool("read", func(_ context.Context, arguments string) (string, error) {
		var size int
		_, err := fmt.Sscanf(arguments, `{"size":%d}`, &size)
		return newFiller(size), err
	})
	tapes, workspace, checker := new(tape.Memory), t.TempDir(), &prefixChecker{t: t}
	startProcess := func(store tape.Store) *bubtest.Agent {
		return startAgent(t, clients[random.IntN(len(clients))], withStore(store), bubtest.Workspace(workspace), readTool, checker.newOption(),
			bubtest.Setting("max_steps", "8"), bubtest.Setting("context_window", fmt.Sprint(window*random.IntN(2))))
	}

	startProcess(tapes).Say(constraint)
	hasFailures.Store(true)
	for range 6 {
		store := &killableStore{tapes, random, random.IntN(40)}
		for a := startProcess(store); store.remainingAppends >= 0; {
			m := bubtest.Message("task " + newFiller([]int{0, 0, 300, 4000, 40_000}[random.IntN(5)]))
			switch random.IntN(12) {
			case 0:
				m.Content = ",tape.handoff"
			case 1:
				m.Media = []bub.Part{{MIME: "image/png", Data: []byte("\x89PNG\r\n\x1a\n")}}
			}
			a.Turn(m)
		}
		checker.previous = nil // The last response may not have reached the tape.
	}
	hasFailures.Store(false)
	assertEqual(t, startProcess(tapes).Say("last"), "ok")
	assertContains(t, string(server.LastRequest().Body), constraint)
	assertNoRejection(t, server)
}
