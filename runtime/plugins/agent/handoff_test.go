package agent_test

import (
	"context"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/tape"
)

func listKinds(entries []tape.Entry) (all []tape.Kind) {
	for _, e := range entries {
		if e.Kind != tape.KindEvent {
			all = append(all, e.Kind)
		}
	}
	return all
}

func TestHandoffIsAppliedAfterStepResults(t *testing.T) {
	model := bubtest.NewModel(
		bubtest.Calls(bub.ToolCall{Name: "tape.handoff", Arguments: []byte(`{"name":"two","summary":"so far, so good"}`)}, bub.ToolCall{Name: "x"}),
		bubtest.Say("ok"), bubtest.Say("ok"))
	a := startAgent(t, model, withFixedTool("x", "1"))
	a.Say("go")
	assertList(t, listKinds(a.Entries(session)), "anchor", "message", "tool_call", "tool_result", "anchor", "message", "tool_call", "tool_result", "message")
	assertList(t, summarizeMessages(getLastRequest(model).Messages), "user: so far, so good", "user: go", "assistant: <tape_handoff><x>", "tool: handed off to two", "tool: 1")

	a.Say(",tape.handoff three 'from the operator'")
	a.Say("next")
	assertList(t, summarizeMessages(getLastRequest(model).Messages), "user: from the operator", "user: next")
	assertEqual(t, a.Say(",tape.anchors"), "- session/start\n- two\n- three")
}

func TestHandoffAsOnlyCallKeepsOnlySummary(t *testing.T) {
	model := bubtest.NewModel(bubtest.Call("tape.handoff", `{"summary":"so far, so good"}`), bubtest.Say("ok"))
	startAgent(t, model).Say("go")
	assertList(t, summarizeMessages(getLastRequest(model).Messages), "user: so far, so good", "user: go")
	assertContains(t, getLastRequest(model).Messages[1].Content, "Do not repeat it")
}

// resetRecorder records the archive argument of the last Reset.
type resetRecorder struct {
	tape.Store
	archiveRequested bool
}

func (s *resetRecorder) Reset(ctx context.Context, name string, archive bool) (string, error) {
	s.archiveRequested = archive
	return s.Store.Reset(ctx, name, archive)
}

func TestOnlyOperatorCommandResetsWithoutArchive(t *testing.T) {
	for _, m := range []*bub.Envelope{newGuestMessage(), bubtest.Message("go"), bubtest.Message(",subagent go session=inherit"), bubtest.Message(",tape.reset")} {
		s := &resetRecorder{Store: new(tape.Memory)}
		a := startAgent(t, bubtest.NewModel(bubtest.Call("tape.reset", `{"archive":false}`), bubtest.Say("gone")).AllowUnusedSteps(), withStore(s))
		assertEqual(t, a.Turn(m).Err, nil)
		assertEqual(t, s.archiveRequested, m.Content != ",tape.reset")
	}
}

func TestReset(t *testing.T) {
	model := bubtest.NewModel(bubtest.Say("noted"), bubtest.Call("tape.reset", "{}"), bubtest.Say("gone"), bubtest.Say("hi"))
	a := startAgent(t, model)
	a.Say(",model groq:b")
	a.Say("remember this")
	a.Say("forget")
	assertList(t, summarizeMessages(getLastRequest(model).Messages), "user: forget")
	assertList(t, listKinds(a.Entries(session)), "anchor", "message", "message")

	assertContains(t, a.Say(",tape.reset archive=true"), ".bak")
	a.Say("hello")
	assertList(t, summarizeMessages(getLastRequest(model).Messages), "user: hello")
	assertEqual(t, getLastRequest(model).Model, "openai:main")
}

func TestInfoAndSearch(t *testing.T) {
	a := startAgent(t, modelFunc(func(context.Context, *bub.LLMRequest, func(bub.Event)) (*bub.LLMResult, error) {
		return &bub.LLMResult{Message: bub.Message{Content: bub.Text("ok")}, Usage: bub.Usage{InputTokens: 100, CachedTokens: 25, OutputTokens: 7}}, nil
	}))
	a.Say("first Needle")
	a.Say(strings.Repeat("行", 5000) + "second needle" + strings.Repeat("行", 5000))
	a.Say(",tape.handoff two done")
	assertContains(t, a.Say(",tape.info"), "entries: 9\nanchors: 2\nlast_anchor: two\nentries_since_last_anchor: 1\n", "usage: 107", "25.00%")

	assertContains(t, a.Say(",tape.search NEEDLE"), "matches: 2", "first Needle", "行second needle行")
	latest := a.Say(",tape.search needle limit=1")
	if assertContains(t, latest, "second"); strings.Contains(latest, "first") || len(latest) > 1500 {
		t.Errorf("got %q, expected an excerpt of the latest match", latest)
	}
	day := a.Entries(session)[4].Date[:10]
	assertContains(t, a.Say(",tape.search second start="+day+" end="+day), "matches: 1")
	assertContains(t, a.Say(",tape.search needle end=2001-01-01T00:00:00+08:00"), "matches: 0")
	assertContains(t, a.Say(",tape.search two kinds=anchor"), "matches: 1")
	assertContains(t, a.Turn(bubtest.Message(",tape.search needle start=Friday")).Err, `invalid date "Friday"`)
}

func TestSearchSkipsEarlierSearchResults(t *testing.T) {
	search := bub.ToolCall{Name: "tape.search", Arguments: []byte(`{"query":"needle"}`)}
	a := startAgent(t, bubtest.NewModel(bubtest.Calls(search, bub.ToolCall{Name: "x"}), bubtest.Say("ok")), withFixedTool("x", "a thread"))
	a.Say("a needle")
	assertContains(t, a.Say(",tape.search needle"), "matches: 1")
	assertContains(t, a.Say(",tape.search thread"), "matches: 1")
}

func TestFallbackOverflowAfterTemporaryErrorKeepsContext(t *testing.T) {
	model := bubtest.NewModel(bubtest.Fail(bub.Errorf(bub.ErrorTemporary, "overloaded")), bubtest.Fail(bub.ErrContextLength))
	a := startAgent(t, model, bubtest.Setting("fallback_models", "groq:small"))
	assertContains(t, a.Turn(bubtest.Message("go")).Err, "overloaded")
	assertEqual(t, a.Say(",tape.anchors"), "- session/start")
}
