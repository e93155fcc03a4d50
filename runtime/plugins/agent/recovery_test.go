package agent_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/provider"
)

func TestRecoveryDeterminesWhetherMessageStays(t *testing.T) {
	for _, c := range []struct {
		recovery bub.Recovery
		kind     bub.ErrorKind
		stays    bool
	}{
		{bub.RecoveryRetry, bub.ErrorProvider, true},
		{bub.RecoveryDrop, bub.ErrorTemporary, false},
		{bub.RecoveryFail, bub.ErrorProvider, false},
		{bub.RecoveryFail, bub.ErrorTemporary, true},
	} {
		model := bubtest.NewModel(bubtest.Say("noted"), bubtest.Fail(&bub.ModelError{Recovery: c.recovery, Err: bub.Errorf(c.kind, "failed")}), bubtest.Say("ok"))
		a := startAgent(t, model)
		a.Say("one")
		assertContains(t, a.Turn(bubtest.Message("two")).Err, "failed")
		a.Say("three")
		messages := summarizeMessages(getLastRequest(model).Messages)
		assertList(t, messages[:2], "user: one", "assistant: noted")
		assertEqual(t, slices.Contains(messages, "user: two"), c.stays)
	}
}

func TestInvalidResponseIsReturnedToModel(t *testing.T) {
	invalid := bubtest.Fail(&bub.ModelError{Recovery: bub.RecoveryFeedback, Feedback: "fix the call", Err: errors.New("tool_use_failed")})
	model := bubtest.NewModel(invalid, bubtest.Say("ok"), invalid, invalid, invalid, invalid)
	a := startAgent(t, model)
	assertEqual(t, a.Say("go"), "ok")
	assertList(t, summarizeMessages(getLastRequest(model).Messages), "user: go", "user: fix the call")
	assertContains(t, a.Turn(bubtest.Message("again")).Err, "tool_use_failed")
}

func TestMessageThatCausesServerErrorDoesNotBlockSession(t *testing.T) {
	a := startAgent(t, modelFunc(func(_ context.Context, r *bub.LLMRequest, _ func(bub.Event)) (*bub.LLMResult, error) {
		if slices.ContainsFunc(r.Messages, func(m bub.Message) bool { return slices.ContainsFunc(m.Content, bub.Part.IsMedia) }) {
			return nil, &bub.Error{Kind: bub.ErrorTemporary, Err: &provider.Failure{Status: http.StatusInternalServerError, Message: "E1234"}}
		}
		return &bub.LLMResult{Message: bub.Message{Content: bub.Text("ok")}}, nil
	}))
	photo := bubtest.Message("look")
	photo.Media = []bub.Part{{MIME: "image/png", Data: []byte{1}}}
	assertContains(t, a.Turn(photo).Err, "E1234")
	assertEqual(t, a.Say("hello?"), "ok")
}

func TestBlockedToolResultDoesNotBlockSession(t *testing.T) {
	var accepted []string
	a := startAgent(t, modelFunc(func(_ context.Context, r *bub.LLMRequest, _ func(bub.Event)) (*bub.LLMResult, error) {
		lines := summarizeMessages(r.Messages)
		if strings.Contains(strings.Join(lines, "\n"), "forbidden") {
			return nil, &bub.ModelError{Recovery: bub.RecoveryDrop, Err: bub.Errorf(bub.ErrorProvider, "data_inspection_failed")}
		}
		accepted = lines
		if name, ok := strings.CutPrefix(lines[len(lines)-1], "user: call "); ok {
			return &bub.LLMResult{Message: bub.Message{Calls: []bub.ToolCall{{Name: name, Arguments: []byte("{}")}}}}, nil
		}
		return &bub.LLMResult{Message: bub.Message{Content: bub.Text("ok")}}, nil
	}), withFixedTool("read", "notes"), withFixedTool("fetch", "forbidden page"))
	a.Say("call read")
	turn := a.Turn(bubtest.Message("call fetch"))
	assertEqual(t, turn.Err, nil)
	assertContains(t, listNotices(turn), "tool results were removed", "data_inspection_failed")
	assertContains(t, a.Turn(bubtest.Message("forbidden message")).Err, "data_inspection_failed")
	assertEqual(t, a.Say("next"), "ok")
	assertList(t, accepted[:6], "user: call read", "assistant: <read>", "tool: notes", "assistant: ok", "user: call fetch", "assistant: <fetch>")
	assertContains(t, accepted[6], "its result is omitted")
	assertList(t, accepted[7:], "assistant: ok", "user: next")
	assertContains(t, a.Say(",tape.search 'forbidden page'"), "matches: 1")
}
