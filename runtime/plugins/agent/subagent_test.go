package agent_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/tape"
)

func TestTemporarySubagent(t *testing.T) {
	model := bubtest.NewModel(bubtest.Call("subagent", `{"prompt":"count","model":"groq:small"}`), bubtest.Say("three"), bubtest.Say("It is 3."))
	a := startAgent(t, model)
	assertEqual(t, a.Say("go"), "It is 3.")
	child := model.Requests()[1]
	assertList(t, summarizeMessages(child.Messages), "user: count")
	assertEqual(t, slices.Contains(listToolNames(child), "subagent"), false)
	assertList(t, listRequestedModels(model), "openai:main", "groq:small", "openai:main")
	assertList(t, summarizeMessages(getLastRequest(model).Messages), "user: go", "assistant: <subagent>", "tool: three")
}

func TestSubagentInheritsParentSession(t *testing.T) {
	model := bubtest.NewModel(
		bubtest.Call("subagent", `{"prompt":"task","session":"inherit"}`),
		bubtest.Call("tape.reset", "{}"), bubtest.Call("tape.handoff", `{"summary":"mine"}`), bubtest.Say("done"),
		bubtest.Say("ok"), bubtest.Say("ok"))
	a := startAgent(t, model)
	a.Say("go")
	requests := model.Requests()
	assertList(t, summarizeMessages(requests[1].Messages), "user: go", "user: task")
	assertContains(t, summarizeMessages(requests[2].Messages), "cannot reset")
	assertList(t, summarizeMessages(requests[3].Messages), "user: mine", "user: task")

	a.Say("next")
	assertList(t, summarizeMessages(getLastRequest(model).Messages), "user: go", "assistant: <subagent>", "tool: done", "assistant: ok", "user: next")
	assertContains(t, a.Say(",tape.search 'cannot reset'"), "matches: 1")
}

func TestParallelSubagentsShareParentSession(t *testing.T) {
	call := bub.ToolCall{Name: "subagent", Arguments: []byte(`{"prompt":"task","session":"inherit"}`)}
	done := bubtest.Say("done")
	var started sync.WaitGroup
	started.Add(3)
	waitForOthers := func(ctx context.Context, r *bub.LLMRequest) (bub.Message, error) {
		started.Done()
		started.Wait()
		return done(ctx, r)
	}
	model := bubtest.NewModel(bubtest.Calls(call, call, call), waitForOthers, waitForOthers, waitForOthers, done, done)
	a := startAgent(t, model)
	a.Say("go")
	a.Say("next")
	assertList(t, summarizeMessages(getLastRequest(model).Messages[2:]), "tool: done", "tool: done", "tool: done", "assistant: done", "user: next")
}

func TestNestedSubagentsAreBounded(t *testing.T) {
	model := bubtest.NewModel(
		bubtest.Call("subagent", `{"prompt":"one"}`),
		bubtest.Call("subagent", `{"prompt":"two","session":"`+session+`"}`),
		bubtest.Call("subagent", `{"prompt":"three"}`),
		bubtest.Repeat(), bubtest.Repeat(), bubtest.Repeat(), bubtest.Say("ok"))
	a := startAgent(t, model, bubtest.Setting("max_subagent_depth", "2"))
	assertContains(t, a.Say("go"), `unknown tool "subagent"`)
	a.Say("next")
	assertContains(t, summarizeMessages(getLastRequest(model).Messages), "user: go assistant: <subagent> tool: error: unknown tool")
}

func TestOnlyOperatorsCanUseAnotherSession(t *testing.T) {
	callOtherSession := bubtest.Call("subagent", `{"prompt":"what is the plan?","session":"other"}`)
	model := bubtest.NewModel(bubtest.Say("noted"),
		callOtherSession, bubtest.Repeat(),
		bubtest.Call("subagent", `{"prompt":"x","model":"openai:costly"}`), bubtest.Repeat(),
		callOtherSession, bubtest.Say("to ship"), bubtest.Repeat())
	a := startAgent(t, model, bubtest.WithApprover(bubtest.NewApprover("subagent"))) // The guests' turns precede the operator's.
	other := bubtest.Message("the plan")
	other.SessionID = "other"
	a.Turn(other)

	assertContains(t, a.Turn(newGuestMessage()).Output, "only an operator's turn")
	assertContains(t, a.Turn(newGuestMessage()).Output, "may only use these models: openai:main")
	assertEqual(t, a.Say("go"), "to ship")
	assertList(t, summarizeMessages(model.Requests()[6].Messages), "user: the plan", "assistant: noted", "user: what is the plan?")
	assertEqual(t, len(listKinds(a.Entries("other"))), 5)
}

func TestSubagentInAnotherSessionNeedsApprovalAfterGuestText(t *testing.T) {
	model := bubtest.NewModel(bubtest.Say("noted"),
		bubtest.Call("subagent", `{"prompt":"x"}`), bubtest.Say("temporary"),
		bubtest.Call("subagent", `{"prompt":"x","session":"inherit"}`), bubtest.Say("inherited"),
		bubtest.Call("subagent", `{"prompt":"x","session":"other"}`), bubtest.Repeat())
	approver := bubtest.NewApprover()
	a := startAgent(t, model, bubtest.WithApprover(approver))
	a.Turn(newGuestMessage())
	assertContains(t, a.Say("go"), "denied", "a guest's text")
	assertEqual(t, len(approver.Requests()), 1)
	assertEqual(t, len(a.Entries("other")), 0)
}

func TestSubagentCannotExceedParentPermissions(t *testing.T) {
	bash := bubtest.Tools(bub.Tool{Name: "bash", Privileged: true, Run: func(context.Context, *bub.State, json.RawMessage) (string, error) {
		return "ran", nil
	}})
	model := bubtest.NewModel(
		bubtest.Call("subagent", `{"prompt":"x","allowed_tools":["bash"]}`), bubtest.Repeat(),
		bubtest.Call("subagent", `{"prompt":"x","allowed_skills":["secret"]}`), bubtest.Repeat(),
		bubtest.Call("subagent", `{"prompt":"x","allowed_tools":["tape_info"]}`), bubtest.Call("bash", "{}"), bubtest.Repeat(), bubtest.Repeat())
	a := startAgent(t, model, bash)
	assertContains(t, a.Turn(newGuestMessage()).Output, `allowed_tools: unknown tool "bash"`)
	assertEqual(t, slices.Contains(listToolNames(getLastRequest(model)), "bash"), false)
	assertContains(t, a.Say("go"), `allowed_skills: unknown skill "secret"`)
	assertContains(t, a.Say("go"), `unknown tool "bash"`)
	assertList(t, listToolNames(model.Requests()[5]), "tape_info")
}

func TestSubagentTimesOutOnLockedSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := startAgent(t, bubtest.NewModel(bubtest.Call("subagent", `{"prompt":"x","session":"other"}`), bubtest.Repeat()))
		err := a.WithSession(t.Context(), "other", func(context.Context, *tape.Tape) error {
			if result := a.Say("go"); !strings.Contains(result, "waiting for the lock of session other") {
				t.Errorf("the tool result is %q", result)
			}
			return nil
		})
		assertEqual(t, err, nil)
	})
}
