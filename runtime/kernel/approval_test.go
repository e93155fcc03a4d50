package kernel_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

// withCallingModel installs a model stage that appends the prompt to the tape. For "call NAME", it calls that tool
// and replies with the result. For "handoff", it appends an anchor.
func withCallingModel() bubtest.Option {
	return bubtest.Wire(func(w *kernel.Wiring) error {
		hooktest.PrependFirst(&w.Hooks().RunModelStream, "model.RunModel", func(ctx context.Context, in bub.ModelArgs) (bub.Stream, error) {
			text := in.Prompt.String()
			err := in.State.Tape.Append(ctx, transcript.NewMessageEntry(bub.Message{Role: bub.RoleUser, Content: in.Prompt}))
			if name, isCall := strings.CutPrefix(text, "call "); isCall {
				text = w.Host().CallTool(ctx, in.State, &bub.ToolCall{ID: "c1", Name: name, Arguments: json.RawMessage(`{"path":"a"}`)}).String()
			} else if strings.HasSuffix(text, "handoff") {
				if text == "reset and handoff" {
					_, _ = in.State.Tape.Reset(ctx, false)
				}
				err = in.State.Tape.Append(ctx, tape.Anchor("next", map[string]string{"summary": "by the model"}))
			}
			return bub.TextStream(text), err
		})
		return nil
	})
}

const echoedArguments = `{"path":"a"}`

// listDecisions returns "decision by" for each approval event of session.
func listDecisions(t *testing.T, a *bubtest.Agent, session bub.SessionID) (decisions []string) {
	t.Helper()
	for _, e := range a.Entries(session) {
		if e.Name() == "approval" {
			var payload struct{ Data struct{ Decision, By string } }
			requireNoError(t, json.Unmarshal(e.Payload, &payload))
			decisions = append(decisions, strings.TrimSpace(payload.Data.Decision+" "+payload.Data.By))
		}
	}
	return decisions
}

func TestDeniedToolsDoNotExistForAnyCaller(t *testing.T) {
	t.Parallel()
	policy := kernel.ToolPolicy{Allow: [][]string{{"fs.*", "web.*"}, {"fs_*", "bash"}}, Deny: []string{"fs.write"}}
	a := bubtest.Start(t, kernel.Distribution{Tools: policy}, withCallingModel(), bubtest.Setting("tools.deny", "fs.edit,fs.raed"),
		bubtest.Tools(newEchoTool("fs.read"), newEchoTool("fs.write"), newEchoTool("fs.edit"), newEchoTool("web.fetch"), newEchoTool("bash")))
	assertEqual(t, a.Say("call fs_read"), echoedArguments)
	for _, name := range []string{"fs.write", "fs.edit", "web.fetch", "bash"} {
		assertContains(t, a.Say("call "+name), "unknown tool")
		assertErrorContains(t, a.Turn(bubtest.Message(","+name+" a")).Err, "unknown command")
		assertEqual(t, strings.Contains(a.Say(",help"), name), false)
	}
	assertContains(t, a.Log(), "pattern=fs.raed suggestion=fs.read")
}

func TestInvalidPatternSettingFailsEveryTurn(t *testing.T) {
	t.Parallel()
	a := bubtest.NewHost(t, withEchoModel(), bubtest.Setting("tools.deny", "fs.[write"))
	assertErrorContains(t, a.Turn(bubtest.Message("hello")).Err, `tools.deny has the invalid pattern "fs.[write"`)
}

func TestReplacementOfPrivilegedToolIsPrivileged(t *testing.T) {
	t.Parallel()
	a := bubtest.NewHost(t, withCallingModel(), bubtest.Tools(newEchoTool("fs.write"), newEchoTool("fs.write"), bub.Tool{Name: "fs_write", Privileged: true}))
	assertEqual(t, a.Say("call fs.write"), echoedArguments)
	assertContains(t, a.Turn(&bub.Envelope{Channel: "im", Content: "call fs.write"}).Output, "unknown tool")
}

func TestRequestShowsFinalArgumentsAllReasonsAndPreview(t *testing.T) {
	t.Parallel()
	type args struct {
		Path  string `json:"path"`
		Limit int    `json:"limit"`
	}
	tool := bub.BindReview(newEchoTool("fs.edit"), func(_ context.Context, _ *bub.State, in args) (bub.ToolReview, error) {
		return bub.ToolReview{Reason: "edits " + in.Path, Preview: func() (string, error) { return "-old\n+new\n", nil }}, nil
	})
	approver := bubtest.NewApprover("fs.*")
	a := bubtest.Start(t, kernel.Distribution{Tools: kernel.ToolPolicy{Confirm: []string{"fs.*"}}}, withCallingModel(), bubtest.Tools(tool), bubtest.WithApprover(approver),
		withGuard(func(c *bub.ToolCall) (*bub.ToolDecision, error) {
			c.Arguments = json.RawMessage(`{"path":"b"}`)
			c.RequireApproval("it is Friday")
			return nil, nil
		}))
	assertEqual(t, a.Say("call fs_edit"), `{"path":"b"}`)
	assertEqual(t, a.Say(",fs.edit a"), `{"path":"b"}`)
	assertEqual(t, len(approver.Requests()), 1) // An operator's command needs no approval.
	assertList(t, strings.Split(approver.Requests()[0].Text, "\n"), "Approval needed: fs.edit", "Reason: it is Friday", "Reason: edits b",
		"Reason: the tool policy requires approval for this tool", `  "path":`, "  │ b", "Preview:", "  │ -old", "  │ +new")
	assertList(t, listDecisions(t, a, "cli:local"), "approved test")
}

func TestUnapprovedCallDoesNotRun(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		approver         bub.Approver
		result, decision string
	}{
		{nil, "nobody can be asked", "unavailable"},
		{bubtest.NewApprover(), "the operator refused it", "denied test"},
		{bub.ApproverFunc(func(context.Context, *bub.ApprovalRequest) (bub.Approval, error) {
			return bub.Approval{Approved: true}, errors.New("offline")
		}), "offline", "unavailable"},
		{bub.ApproverFunc(func(context.Context, *bub.ApprovalRequest) (bub.Approval, error) { panic("oops") }), "oops", "unavailable"},
		{bub.ApproverFunc(func(ctx context.Context, _ *bub.ApprovalRequest) (bub.Approval, error) {
			<-ctx.Done()
			return bub.Approval{Approved: true}, nil
		}), "tools.approval_timeout (10m0s)", "timeout"},
	} {
		synctest.Test(t, func(t *testing.T) {
			tool := newFuncTool("bash", func() (string, error) { t.Error("the tool ran"); return "", nil })
			a := bubtest.NewHost(t, withCallingModel(), bubtest.Tools(tool), bubtest.Setting("tools.confirm", "bash*"), bubtest.WithApprover(test.approver))
			assertContains(t, a.Say("call bash"), "error: denied: this call needs approval", test.result)
			assertList(t, listDecisions(t, a, "cli:local"), test.decision)
		})
	}
}

func TestSessionApprovalCoversOneToolReasonAndSession(t *testing.T) {
	t.Parallel()
	requestCount, reason := 0, "first"
	a := bubtest.NewHost(t, withCallingModel(), bubtest.Tools(newEchoTool("a"), newEchoTool("b")),
		withGuard(func(c *bub.ToolCall) (*bub.ToolDecision, error) { c.RequireApproval(reason); return nil, nil }),
		bubtest.WithApprover(bub.ApproverFunc(func(context.Context, *bub.ApprovalRequest) (bub.Approval, error) {
			requestCount++
			return bub.Approval{Approved: true, ForSession: true, By: "ann"}, nil
		})))
	a.Say("call a")
	assertEqual(t, a.Say("call a"), echoedArguments)
	assertEqual(t, requestCount, 1)
	assertList(t, listDecisions(t, a, "cli:local"), "approved ann", "approved ann")
	a.Say("call b")
	a.Turn(&bub.Envelope{Channel: "cli", ChatID: "other", Content: "call a", Operator: true})
	reason = "second"
	a.Say("call a")
	assertEqual(t, requestCount, 4)
}

func TestGuestTextMakesPrivilegedToolsNeedApproval(t *testing.T) {
	t.Parallel()
	var a *bubtest.Agent
	newPrivilegedTool := func(name string) bub.Tool { tool := newEchoTool(name); tool.Privileged = true; return tool }
	handoff := bub.Tool{Name: "handoff", Schema: newEchoTool("").Schema, Run: func(ctx context.Context, state *bub.State, arguments json.RawMessage) (string, error) {
		summary := "by the model"
		if strings.Contains(string(arguments), "typed") {
			summary = "typed"
		}
		return "", state.Tape.Append(ctx, tape.Anchor("next", map[string]string{"summary": summary}))
	}}
	subagent := bub.Tool{Name: "subagent", Run: func(ctx context.Context, state *bub.State, _ json.RawMessage) (text string, err error) {
		err = a.WithSession(ctx, "temp/1", func(ctx context.Context, childTape *tape.Tape) error {
			child := state.Clone()
			child.Session, child.Tape = "temp/1", childTape
			text = a.CallTool(ctx, child, &bub.ToolCall{Name: "bash"}).String()
			return nil
		})
		return text, err
	}}
	schedule := newEchoTool("schedule")
	schedule.Review = func(context.Context, *bub.State, json.RawMessage) (bub.ToolReview, error) {
		return bub.ToolReview{Privileged: true}, nil
	}
	a = bubtest.NewHost(t, withCallingModel(), bubtest.Setting("guest_tools", "granted"),
		bubtest.Tools(newPrivilegedTool("bash"), newPrivilegedTool("granted"), newEchoTool("fs.read"), handoff, subagent, schedule))
	assertEqual(t, a.Say("call bash"), echoedArguments)

	assertEqual(t, a.Turn(&bub.Envelope{Channel: "cli", ChatID: "local", Content: "call schedule"}).Output, echoedArguments)
	assertEqual(t, a.Say("call fs.read"), echoedArguments)
	assertEqual(t, a.Say("call granted"), echoedArguments)
	assertEqual(t, a.Say(",bash a"), echoedArguments)
	assertContains(t, a.Say("call subagent"), "a guest's text is in the model's context")
	assertList(t, listDecisions(t, a, "cli:local"), "unavailable")
	assertContains(t, a.Say("call schedule"), "a guest's text is in the model's context")
	for _, message := range []string{"hello", "handoff", "reset and handoff", ",handoff generated"} {
		a.Say(message)
		assertContains(t, a.Say("call bash"), "a guest's text is in the model's context")
	}
	a.Say(",handoff typed")
	assertEqual(t, a.Say("call bash"), echoedArguments)
}

func TestRunApprovesPatternsInAdvance(t *testing.T) {
	t.Parallel()
	a := bubtest.NewHost(t, withCallingModel(), withTapes(new(persistentTapes)), bubtest.Tools(newEchoTool("fs.edit")), bubtest.Setting("tools.confirm", "*"))
	assertContains(t, a.Command("run", "--approve", "fs.*", "call fs.edit").Stdout, echoedArguments)
	exit := a.Command("run", "--approve", "bash", "call fs.edit")
	assertContains(t, exit.Stdout, "nobody can be asked")
	assertContains(t, exit.Stderr, "add --approve fs.edit")
	assertList(t, listDecisions(t, a, "cli:local"), "approved --approve fs.*", "unavailable")
	assertEqual(t, a.Command("run", "--approve", "[", "hello").Code, 2)
}

func TestRunApprovesScopeOnlyByName(t *testing.T) {
	t.Parallel()
	tool := newEchoTool("bash")
	tool.Review = func(context.Context, *bub.State, json.RawMessage) (bub.ToolReview, error) {
		return bub.ToolReview{Reason: "outside the sandbox", Scope: "unsandboxed"}, nil
	}
	a := bubtest.NewHost(t, withCallingModel(), withTapes(new(persistentTapes)), bubtest.Tools(tool))
	for _, pattern := range []string{"bash", "*", "bash:*", "fs.*:unsandboxed"} {
		exit := a.Command("run", "--approve", pattern, "call bash")
		assertContains(t, exit.Stdout, "nobody can be asked")
		assertContains(t, exit.Stderr, "add --approve bash:unsandboxed")
	}
	assertContains(t, a.Command("run", "--approve", "bash:unsandboxed", "call bash").Stdout, echoedArguments)
}

func TestRunTreatsDataAsText(t *testing.T) {
	t.Parallel()
	const csv = ",a,b\n1,2"
	shell := newEchoTool("bash")
	shell.Fallback = true
	a := bubtest.NewHost(t, withEchoModel(), bubtest.Tools(shell))
	assertEqual(t, a.Pipe(csv+"\n", "run", "-").Stdout, "[cli:local]\n"+csv+"\n")
	assertEqual(t, a.Command("run", "--literal", csv).Stdout, "[cli:local]\n"+csv+"\n")
}
