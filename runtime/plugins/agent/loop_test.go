package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestTextWithCallsIsKeptAndRequestPrefixIsStable(t *testing.T) {
	opaque := &bub.Opaque{Provider: "openai", Data: []byte(`{"signature":"s"}`)}
	model := bubtest.NewModel(
		func(context.Context, *bub.LLMRequest) (bub.Message, error) {
			return bub.Message{Content: bub.Text("Let me look."), Calls: []bub.ToolCall{{Name: "clock.now", Arguments: []byte("{}")}}, Opaque: opaque}, nil
		},
		bubtest.Say("It is noon."), bubtest.Say("Welcome."))
	a := startAgent(t, model, withFixedTool("clock.now", "12:00"))

	turn := a.Turn(bubtest.Message("time?"))
	assertEqual(t, turn.Output, "Let me look.\n\nIt is noon.")
	var kinds []bub.EventKind
	for _, e := range turn.Events {
		if kinds = append(kinds, e.Kind); e.Call != nil {
			assertEqual(t, e.Call.Name, "clock.now")
		}
	}
	assertList(t, slices.Compact(kinds), "text", "usage", "tool_call", "tool_result", "text", "usage", "final")

	a.Say("thanks")
	assertList(t, summarizeMessages(getLastRequest(model).Messages),
		"user: time?", "assistant: Let me look.<clock_now>", "tool: 12:00", "assistant: It is noon.", "user: thanks")
	requests := model.Requests()
	for i, next := range requests[1:] {
		before := requests[i]
		if before.System != next.System || !slices.Equal(listToolNames(before), listToolNames(next)) ||
			!reflect.DeepEqual(before.Messages, next.Messages[:len(before.Messages)]) {
			t.Errorf("request %d does not have the previous request as its prefix", i+2)
		}
	}
	if got := getLastRequest(model).Messages[1].Opaque; !reflect.DeepEqual(got, opaque) {
		t.Errorf("opaque data in the request is %v", got)
	}
}

func TestStepsArePersistedAndInterruptedCallsRecovered(t *testing.T) {
	var a *bubtest.Agent
	var atCrash []tape.Entry
	a = startAgent(t, bubtest.NewModel(bubtest.Call("first", "{}"), bubtest.Call("second", "{}"), bubtest.Say("done")),
		withFixedTool("first", "one"),
		withTool("second", func(context.Context, string) (string, error) { atCrash = a.Entries(session); return "two", nil }))
	a.Say("go")

	model := bubtest.NewModel(bubtest.Say("sorry"))
	restarted := startAgent(t, model)
	if err := restarted.State(bubtest.Message("")).Tape.Append(t.Context(), atCrash...); err != nil {
		t.Fatal(err)
	}
	restarted.Say("well?")
	assertList(t, summarizeMessages(getLastRequest(model).Messages),
		"user: go", "assistant: <first>", "tool: one", "assistant: <second>", "tool: "+transcript.InterruptedResult, "user: well?")
	assertList(t, listKinds(restarted.Entries(session)[len(atCrash)+1:]), "tool_result", "message", "message")
}

func TestParallelResultsAreInCallOrder(t *testing.T) {
	fastDone := make(chan struct{})
	calls, expected := []bub.ToolCall{{Name: "slow"}, {Name: "fast"}}, []string{"tool: slow", "tool: fast"}
	for i := range 40 {
		calls, expected = append(calls, bub.ToolCall{Name: "echo", Arguments: fmt.Append(nil, i)}), append(expected, fmt.Sprint("tool: ", i))
	}
	model := bubtest.NewModel(bubtest.Calls(calls...), bubtest.Say("ok"))
	startAgent(t, model,
		withReadOnlyTool("slow", func(context.Context, string) (string, error) { <-fastDone; return "slow", nil }),
		withReadOnlyTool("fast", func(context.Context, string) (string, error) { close(fastDone); return "fast", nil }),
		withReadOnlyTool("echo", func(_ context.Context, arguments string) (string, error) { return arguments, nil }),
	).Say("go")
	assertList(t, summarizeMessages(getLastRequest(model).Messages[2:]), expected...)
}

func TestCallsTakeEffectInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var writeCount atomic.Int32
		write := func(context.Context, string) (string, error) {
			time.Sleep(time.Second)
			return fmt.Sprint(writeCount.Add(1)), nil
		}
		read := func(context.Context, string) (string, error) { return fmt.Sprint(writeCount.Load()), nil }
		subagent := bub.ToolCall{Name: "subagent", Arguments: []byte(`{"prompt":"task"}`)}
		model := bubtest.NewModel(
			bubtest.Calls(bub.ToolCall{Name: "read"}, bub.ToolCall{Name: "write"}, bub.ToolCall{Name: "write"}, bub.ToolCall{Name: "read"}, subagent, bub.ToolCall{Name: "read"}),
			bubtest.Call("write", "{}"), bubtest.Repeat(), bubtest.Say("ok"))
		startAgent(t, model, withTool("write", write), withReadOnlyTool("read", read)).Say("go")
		assertList(t, summarizeMessages(getLastRequest(model).Messages[2:]), "tool: 0", "tool: 1", "tool: 2", "tool: 2", "tool: 3", "tool: 3")
	})
}

func TestToolErrorsAreReturnedToModel(t *testing.T) {
	failingGuard := bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.BeforeToolCall, "guard.BeforeToolCall", func(_ context.Context, in bub.ToolCallArgs) (*bub.ToolDecision, error) {
			if in.Call.Name == "fs.write" {
				return nil, errors.New("down")
			}
			return nil, nil
		})
	})
	for _, c := range []struct{ tool, arguments, expected string }{
		{"tape.search", `{"query": `, "not valid JSON"},
		{"tape.serch", `{}`, `did you mean "tape_search"`},
		{"model", `{"model_id":"a:b"}`, "unknown tool"},
		{"boom", `{}`, "panic: bang"},
		{"fs.write", `{}`, "denied"},
	} {
		t.Run(c.tool, func(t *testing.T) {
			a := startAgent(t, bubtest.NewModel(bubtest.Call(c.tool, c.arguments), bubtest.Repeat()), failingGuard, withFixedTool("fs.write", "written"),
				withTool("boom", func(context.Context, string) (string, error) { panic("bang") }))
			assertContains(t, a.Say("go"), "error: ", c.expected)
		})
	}
}

func TestContinuePrompt(t *testing.T) {
	model := bubtest.NewModel(bubtest.Call("x", "{}"), bubtest.Say("ok"))
	startAgent(t, model, withFixedTool("x", "1"), bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.ContinuePrompt, "test.ContinuePrompt", func(context.Context, bub.PromptArgs) (string, error) { return "carry on", nil })
	})).Say("go")
	assertList(t, summarizeMessages(getLastRequest(model).Messages), "user: go", "assistant: <x>", "tool: 1", "user: carry on")
}

func TestMaxStepsIs100(t *testing.T) {
	model := bubtest.NewModel(slices.Repeat([]bubtest.Step{bubtest.Call("x", "{}")}, 100)...)
	assertContains(t, startAgent(t, model, withFixedTool("x", "1")).Turn(bubtest.Message("go")).Err, "100 steps", "max_steps")
	assertEqual(t, len(model.Requests()), 100)
}

func TestSteering(t *testing.T) {
	channel := bubtest.NewChannel(t, "room")
	steering := func(content string, step bubtest.Step) bubtest.Step {
		return func(ctx context.Context, r *bub.LLMRequest) (bub.Message, error) {
			if err := channel.Receive(bub.Envelope{SessionID: session, Content: content, Operator: true}); err != nil {
				t.Error(err)
			}
			return step(ctx, r)
		}
	}
	model := bubtest.NewModel(steering("in red", bubtest.Call("x", "{}")), steering("and large", bubtest.Say("Red.")), bubtest.Say("Large."))
	a := startAgent(t, model, withFixedTool("x", "1"), bubtest.WithChannel(channel), bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.AdmitMessage, "test.AdmitMessage", func(context.Context, bub.AdmitArgs) (bub.Admission, error) { return bub.AdmitSteer, nil })
	}))
	a.Gateway("room")
	assertEqual(t, a.Say("draw"), "Red.\n\nLarge.")
	assertList(t, summarizeMessages(getLastRequest(model).Messages), "user: draw", "assistant: <x>", "tool: 1", "user: in red", "assistant: Red.", "user: and large")
}

func TestCancellationPropagatesToTools(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	running := make(chan struct{})
	model := bubtest.NewModel(bubtest.Calls(bub.ToolCall{Name: "wait"}, bub.ToolCall{Name: "stop"}), bubtest.Say("ok"))
	a := startAgent(t, model,
		withReadOnlyTool("wait", func(ctx context.Context, _ string) (string, error) {
			close(running)
			<-ctx.Done()
			return "", errors.New("stopped")
		}),
		withReadOnlyTool("stop", func(context.Context, string) (string, error) { <-running; cancel(); return "done", nil }))
	_, err := bub.StreamText(a.Run(ctx, bubtest.Message("go")))
	assertEqual(t, errors.Is(err, context.Canceled), true)

	a.Say("next")
	assertList(t, summarizeMessages(getLastRequest(model).Messages), "user: go", "assistant: <wait><stop>", "tool: error: stopped", "tool: done", "user: next")
}

func TestStoppedConsumerCancelsRequest(t *testing.T) {
	a := startAgent(t, modelFunc(func(ctx context.Context, _ *bub.LLMRequest, emit func(bub.Event)) (*bub.LLMResult, error) {
		emit(newTextEvent("Once upon"))
		<-ctx.Done()
		return nil, ctx.Err()
	}))
	for range a.Run(t.Context(), bubtest.Message("a story")) { //nolint:errcheck // The test abandons the iterator.
		break
	}
	a.Say(",tape.info") // This blocks until the cancelled turn has ended.
	messages, _ := transcript.DecodeMessages(a.Entries(session))
	assertList(t, summarizeMessages(messages), "user: a story", "assistant: Once upon")
}

func TestRejectedMessageDoesNotFailLaterTurns(t *testing.T) {
	model := bubtest.NewModel(
		bubtest.Fail(bub.Errorf(bub.ErrorProvider, "no images, key sk-marker-123")),
		bubtest.Fail(bub.Errorf(bub.ErrorTemporary, "overloaded")),
		bubtest.Say("ok"))
	a := startAgent(t, model, bubtest.Setting("api_key", "sk-marker-123"))
	assertContains(t, a.Turn(bubtest.Message("see this")).Err, "no images")
	assertContains(t, a.Turn(bubtest.Message("a question")).Err, "overloaded")
	a.Say("again")
	assertList(t, summarizeMessages(getLastRequest(model).Messages), "user: a question", "user: again")

	stored, _ := json.Marshal(a.Entries(session))
	assertContains(t, string(stored), "see this", "no images")
	assertEqual(t, strings.Contains(string(stored), "sk-marker"), false)
}

func TestCustomTapeContextAppliesToEveryStep(t *testing.T) {
	model := bubtest.NewModel(bubtest.Call("x", "{}"), bubtest.Say("ok"))
	startAgent(t, model, withFixedTool("x", "1"), bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.BuildTapeContext, "test.BuildTapeContext", func(context.Context, bub.NoArgs) (bub.TapeContext, error) {
			return func(entries []tape.Entry) ([]bub.Message, error) {
				return []bub.Message{{Role: bub.RoleUser, Content: bub.Text("ends in " + string(entries[len(entries)-1].Kind))}}, nil
			}, nil
		})
	})).Say("go")
	assertList(t, summarizeMessages(model.Requests()[0].Messages), "user: ends in message")
	assertList(t, summarizeMessages(model.Requests()[1].Messages), "user: ends in tool_result")
}
