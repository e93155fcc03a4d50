package agent_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

const constraint = "RULE-never-edit-main"

// extractRules returns the summary that the fake models write: the distinct rules in text.
func extractRules(text string) string {
	rules := regexp.MustCompile(`RULE-[a-z-]+`).FindAllString(text, -1)
	slices.Sort(rules)
	return "summary: " + strings.Join(slices.Compact(rules), " ")
}

func isSummaryRequest(system string) bool { return strings.HasPrefix(system, "Summarize") }

func formatRequest(r *bub.LLMRequest) string {
	var text strings.Builder
	text.WriteString(r.System)
	for _, m := range r.Messages {
		text.WriteString("\n" + m.Content.String())
		for _, call := range m.Calls {
			text.Write(call.Arguments)
		}
	}
	return text.String()
}

// A windowedModel has a context window, in tokens of 4 bytes. It summarizes with extractRules, and passes other
// requests to script.
type windowedModel struct {
	window int
	// refusal is the error for a request that exceeds window. If it is nil, the request is truncated silently.
	refusal error
	// summaryErr, unless nil, fails each summary request.
	summaryErr error
	script     *bubtest.Model

	refusalCount, summaryCount int
}

func (m *windowedModel) Generate(ctx context.Context, r *bub.LLMRequest, emit func(bub.Event)) (result *bub.LLMResult, err error) {
	tokens := len(formatRequest(r)) / 4
	switch {
	case tokens > m.window && m.refusal != nil:
		m.refusalCount++
		return nil, m.refusal
	case isSummaryRequest(r.System):
		m.summaryCount++
		result, err = &bub.LLMResult{Message: bub.Message{Content: bub.Text(extractRules(formatRequest(r)))}}, m.summaryErr
	default:
		result, err = m.script.Generate(ctx, r, emit)
	}
	if err != nil {
		return nil, err
	}
	result.Usage.InputTokens = min(tokens, m.window)
	return result, nil
}

func (m *windowedModel) formatLastRequest() string {
	return formatRequest(new(getLastRequest(m.script)))
}

func newUnknownRefusal() error {
	return &bub.ModelError{Recovery: bub.RecoveryUnknown, Err: bub.Errorf(bub.ErrorProvider, "request rejected: E1234")}
}

func newFiller(byteCount int) string { return strings.Repeat("filler ", byteCount/7) }

func listNotices(turn bubtest.Turn) (notices []string) {
	for _, e := range turn.Events {
		if e.Kind == bub.EventNotice {
			notices = append(notices, e.Text)
		}
	}
	return notices
}

func countCompactions(a *bubtest.Agent) int {
	return strings.Count(a.Say(",tape.anchors"), "auto_handoff/context_overflow")
}

func TestOverflowKeepsConstraintAndLatestResult(t *testing.T) {
	for name, c := range map[string]struct {
		refusal      error
		setting      string
		refusalCount int
	}{
		"context_window":  {bub.ErrContextLength, "9000", 0},
		"stated window":   {&bub.ModelError{Recovery: bub.RecoveryCompact, ContextWindow: 9000, Err: bub.ErrContextLength}, "0", 1},
		"unstated window": {bub.ErrContextLength, "0", 1},
		"unknown wording": {newUnknownRefusal(), "0", 1},
	} {
		t.Run(name, func(t *testing.T) {
			steps := append([]bubtest.Step{bubtest.Say("noted")}, slices.Repeat([]bubtest.Step{bubtest.Call("read", "{}")}, 9)...)
			model := &windowedModel{window: 9000, refusal: c.refusal, script: bubtest.NewModel(append(steps, bubtest.Say("read"), bubtest.Say("next"))...)}
			a := startAgent(t, model, withFixedTool("read", newFiller(13_000)+"END"), bubtest.Setting("context_window", c.setting))
			a.Say(constraint)
			turn := a.Turn(bubtest.Message("read the files"))
			assertEqual(t, turn.Output, "read")
			assertContains(t, listNotices(turn), "compacted")
			assertContains(t, model.formatLastRequest(), "summary: "+constraint, "read the files", "END")
			assertEqual(t, model.refusalCount, c.refusalCount)

			a.Say("do the next step")
			assertContains(t, model.formatLastRequest(), constraint, "do the next step")
			assertContains(t, a.Say(",tape.search 'read the files'"), "matches: 1")
		})
	}
}

func TestOversizedMessageIsRejectedAndContextKept(t *testing.T) {
	for _, refusal := range []error{bub.ErrContextLength, newUnknownRefusal()} {
		for _, setting := range []string{"0", "9000"} {
			model := &windowedModel{window: 9000, refusal: refusal, script: bubtest.NewModel(bubtest.Say("noted"), bubtest.Say("X"))}
			a := startAgent(t, model, bubtest.Setting("context_window", setting))
			a.Say("remember X")
			assertEqual(t, errors.Is(a.Turn(bubtest.Message(newFiller(50_000))).Err, refusal), true)
			a.Say("what was it?")
			assertList(t, summarizeMessages(getLastRequest(model.script).Messages), "user: remember X", "assistant: noted", "user: what was it?")
		}
	}
}

func TestHistoryOfSeveralWindowsIsSummarizedInChunks(t *testing.T) {
	for _, refusal := range []error{bub.ErrContextLength, newUnknownRefusal()} {
		model := &windowedModel{window: 1 << 20, refusal: refusal, script: bubtest.NewModel(slices.Repeat([]bubtest.Step{bubtest.Say("ok")}, 22)...)}
		a := startAgent(t, model)
		a.Say(constraint + " " + newFiller(9000))
		for range 20 {
			a.Say(newFiller(9000))
		}
		a.Say(",model groq:small")
		model.window = 8000
		turn := a.Turn(bubtest.Message("continue"))
		assertEqual(t, turn.Err, nil)
		assertEqual(t, turn.Output, "ok")
		assertContains(t, model.formatLastRequest(), "summary: "+constraint)
		assertEqual(t, model.summaryCount > 5, true)
	}
}

func TestOversizedResultIsTruncated(t *testing.T) {
	model := &windowedModel{window: 3000, refusal: bub.ErrContextLength, script: bubtest.NewModel(bubtest.Call("read", "{}"), bubtest.Say("ok"))}
	a := startAgent(t, model, withFixedTool("read", "START"+newFiller(15_000)+"END"), bubtest.Setting("context_window", "3000"))
	a.Say("read it")
	assertContains(t, model.formatLastRequest(), "read it", "START", "omitted to fit", "END")
}

func TestFailedSummaryLeavesContextUnchanged(t *testing.T) {
	ok := bubtest.Say("ok")
	model := &windowedModel{window: 4000, refusal: bub.ErrContextLength, summaryErr: errors.New("down"), script: bubtest.NewModel(ok, ok, ok)}
	a := startAgent(t, model, bubtest.Setting("context_window", "4000"))
	a.Say(constraint + " " + newFiller(12_000))
	assertContains(t, listNotices(a.Turn(bubtest.Message("two"))), "compaction failed: down")
	assertEqual(t, len(getLastRequest(model.script).Messages), 3)
	assertContains(t, a.Turn(bubtest.Message("three "+newFiller(4000))).Err, "too long", "compaction failed: down")
	assertContains(t, a.Turn(bubtest.Message(",tape.handoff")).Err, "unchanged", "down")
	assertEqual(t, a.Say(",tape.anchors"), "- session/start")

	model.summaryErr = nil
	a.Say("four")
	assertContains(t, model.formatLastRequest(), constraint, "four")
}

func TestCompactionIsUndoneIfUnknownRefusalPersists(t *testing.T) {
	refuse := bubtest.Fail(newUnknownRefusal())
	model := &windowedModel{window: 9000, script: bubtest.NewModel(bubtest.Say("noted"), refuse, refuse, bubtest.Say("ok"))}
	a := startAgent(t, model)
	a.Say("one")
	turn := a.Turn(bubtest.Message("two"))
	assertContains(t, turn.Err, "E1234")
	assertList(t, listNotices(turn))
	assertEqual(t, model.summaryCount, 1)
	a.Say("three")
	assertList(t, summarizeMessages(getLastRequest(model.script).Messages), "user: one", "assistant: noted", "user: three")
}

func TestUnknownRefusalOfSmallerRequestDoesNotCompact(t *testing.T) {
	ok := bubtest.Say("ok")
	model := &windowedModel{window: 9000, script: bubtest.NewModel(ok, ok, bubtest.Fail(newUnknownRefusal()))}
	a := startAgent(t, model)
	large := bubtest.Message(newFiller(20_000))
	large.SessionID = "other"
	a.Turn(large)
	a.Say("one")
	assertContains(t, a.Turn(bubtest.Message("two")).Err, "E1234")
	assertEqual(t, model.summaryCount, 0)
}

func TestOutputLimitIsReducedToStatedWindow(t *testing.T) {
	model := bubtest.NewModel(bubtest.Fail(&bub.ModelError{Recovery: bub.RecoveryCompact, ContextWindow: 8192, Err: bub.ErrContextLength}), bubtest.Say("ok"))
	a := startAgent(t, model)
	assertEqual(t, a.Say("go"), "ok")
	assertEqual(t, getLastRequest(model).MaxTokens < 8192, true)
	assertEqual(t, countCompactions(a), 0)
}

func TestSilentTruncationIsDetectedAcrossProcesses(t *testing.T) {
	model := &windowedModel{window: 4096, script: bubtest.NewModel(slices.Repeat([]bubtest.Step{bubtest.Say("ok")}, 30)...)}
	options := []bubtest.Option{withStore(new(tape.Memory)), bubtest.Workspace(t.TempDir())}
	var notices []string
	for i := range 30 {
		content := strings.Repeat("x", 2000)
		if i == 0 {
			content = constraint
		}
		turn := startAgent(t, model, options...).Turn(bubtest.Message(content))
		assertEqual(t, turn.Err, nil)
		notices = append(notices, listNotices(turn)...)
	}
	assertContains(t, notices[0], "truncated", "4096", "context_window")
	assertEqual(t, strings.Count(fmt.Sprint(notices), "truncated"), 1)
	assertContains(t, model.formatLastRequest(), constraint)
	assertEqual(t, len(model.formatLastRequest())/4 < 4096, true)
}

func TestCallFromTruncatedRequestDoesNotRun(t *testing.T) {
	model := &windowedModel{window: 2048, script: bubtest.NewModel(bubtest.Call("read", "{}"), bubtest.Call("delete", "{}"), bubtest.Say("ok"))}
	a := startAgent(t, model, withFixedTool("read", strings.Repeat("a b ", 3500)),
		withTool("delete", func(context.Context, string) (string, error) { t.Error("the call ran"); return "", nil }))
	assertEqual(t, a.Say("go"), "ok")
	assertEqual(t, countCompactions(a), 1)
}

func TestReportedUsageCorrectsEstimate(t *testing.T) {
	const window = 8000
	a := startAgent(t, modelFunc(func(_ context.Context, r *bub.LLMRequest, _ func(bub.Event)) (*bub.LLMResult, error) {
		tokens := len(formatRequest(r)) * 2 / 3
		if tokens > window {
			t.Errorf("request has %d tokens, expected at most %d", tokens, window)
		}
		return &bub.LLMResult{Message: bub.Message{Content: bub.Text("ok")}, Usage: bub.Usage{InputTokens: tokens}}, nil
	}), bubtest.Setting("context_window", fmt.Sprint(window)))
	for range 20 {
		a.Say(newFiller(1500))
	}
}

func TestHandoffWithoutSummaryWritesOne(t *testing.T) {
	ok := bubtest.Say("ok")
	model := &windowedModel{window: 9000, script: bubtest.NewModel(ok, ok, bubtest.Call("tape.handoff", "{}"), ok)}
	a := startAgent(t, model)
	a.Say(",tape.handoff")
	assertEqual(t, model.summaryCount, 0)
	a.Say(constraint)
	a.Say(",tape.handoff")
	a.Say("next")
	assertList(t, summarizeMessages(getLastRequest(model.script).Messages), "user: summary: "+constraint, "user: next")
	a.Say("hand off")
	assertList(t, summarizeMessages(getLastRequest(model.script).Messages), "user: summary: "+constraint, "user: hand off")
}

func TestHandoffSkipsInvalidEntry(t *testing.T) {
	a := startAgent(t, bubtest.NewModel(bubtest.Say("ok")))
	assertEqual(t, a.State(bubtest.Message("")).Tape.Append(t.Context(), transcript.NewMessageEntry(bub.Message{Role: "robot"})), nil)
	assertContains(t, a.Turn(bubtest.Message("go")).Err, ",tape.handoff")
	a.Say(",tape.handoff")
	assertEqual(t, a.Say("go"), "ok")
}

func TestSummarizeContextHookReplacesSummarizer(t *testing.T) {
	model := bubtest.NewModel(bubtest.Say("one"), bubtest.Say("two"))
	a := startAgent(t, model, bubtest.Setting("context_window", "2000"), bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.SummarizeContext, "test.SummarizeContext", func(_ context.Context, in bub.SummaryArgs) (string, error) {
			return fmt.Sprintf("%d message, limited: %t", len(in.Messages), in.MaxTokens > 0 && in.MaxTokens < 500), nil
		})
	}))
	a.Say(newFiller(6000))
	a.Say("next")
	assertList(t, summarizeMessages(getLastRequest(model).Messages), "user: 1 message, limited: true", "assistant: one", "user: next")
}

func TestInheritingSubagentDoesNotCompactParent(t *testing.T) {
	read := bubtest.Call("read", "{}")
	model := &windowedModel{window: 6000, refusal: bub.ErrContextLength, script: bubtest.NewModel(
		bubtest.Call("subagent", `{"prompt":"task","session":"inherit"}`), read, read, read, bubtest.Say("done"), bubtest.Say("ok"))}
	a := startAgent(t, model, withFixedTool("read", newFiller(8000)), bubtest.Setting("context_window", "6000"))
	a.Say("go")
	assertEqual(t, model.summaryCount > 0, true)
	assertList(t, summarizeMessages(getLastRequest(model.script).Messages), "user: go", "assistant: <subagent>", "tool: done")
	assertEqual(t, countCompactions(a), 0)
}

func TestOnlyEmptyTruncatedResponseIndicatesFullWindow(t *testing.T) {
	for text, expected := range map[string]int{"Half": 0, "": 1} {
		a := startAgent(t, modelFunc(func(_ context.Context, r *bub.LLMRequest, _ func(bub.Event)) (*bub.LLMResult, error) {
			result := &bub.LLMResult{Message: bub.Message{Content: bub.Text("ok")}, Usage: bub.Usage{InputTokens: len(formatRequest(r)) / 4}}
			if result.Usage.InputTokens > 4000 {
				result.Message.Content, result.Truncated = bub.Text(text), true
			}
			return result, nil
		}))
		for range 4 {
			a.Say(newFiller(5000))
		}
		assertEqual(t, countCompactions(a), expected)
	}
}
