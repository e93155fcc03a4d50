package agent_test

import (
	"context"
	"errors"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
)

func newFailingStep(message string) bubtest.Step {
	return bubtest.Fail(bub.Errorf(bub.ErrorProvider, "%s", message))
}

func TestFallbackModelIsUsedForRestOfTurn(t *testing.T) {
	model := bubtest.NewModel(newFailingStep("a"), newFailingStep("b"), bubtest.Call("x", "{}"), bubtest.Say("ok"), newFailingStep("first"), newFailingStep("second"), newFailingStep("third"))
	a := startAgent(t, model, withFixedTool("x", "1"), bubtest.Setting("fallback_models", "groq:b,groq:c"))
	assertEqual(t, a.Say("go"), "ok")
	assertContains(t, a.Turn(bubtest.Message("again")).Err, "first", "groq:b also failed: second", "groq:c also failed: third")
	assertList(t, listRequestedModels(model), "openai:main", "groq:b", "groq:c", "groq:c", "openai:main", "groq:b", "groq:c")
}

func TestNoFallbackAfterStreamedText(t *testing.T) {
	a := startAgent(t, modelFunc(func(_ context.Context, _ *bub.LLMRequest, emit func(bub.Event)) (*bub.LLMResult, error) {
		emit(newTextEvent("The answer"))
		return nil, bub.Errorf(bub.ErrorProvider, "cut off")
	}), bubtest.Setting("fallback_models", "groq:b"))
	streamed, err := bub.StreamText(a.Run(t.Context(), bubtest.Message("go")))
	assertEqual(t, streamed, "The answer")
	assertContains(t, err, "cut off")
}

func TestModelTimeout(t *testing.T) {
	stall := func(ctx context.Context, _ *bub.LLMRequest) (bub.Message, error) {
		<-ctx.Done()
		return bub.Message{}, ctx.Err()
	}
	a := startAgent(t, bubtest.NewModel(stall, stall),
		bubtest.Setting("model_timeout_seconds", "0.01"), bubtest.Setting("fallback_models", "groq:b"))
	assertContains(t, a.Turn(bubtest.Message("go")).Err, "openai:main timed out", "groq:b timed out", "model_timeout_seconds")
}

func TestUnstreamedTruncatedResponse(t *testing.T) {
	answer := "Half"
	a := startAgent(t, modelFunc(func(context.Context, *bub.LLMRequest, func(bub.Event)) (*bub.LLMResult, error) {
		return &bub.LLMResult{Message: bub.Message{Content: bub.Text(answer)}, Truncated: true}, nil
	}))
	turn := a.Turn(bubtest.Message("go"))
	assertEqual(t, turn.Output, "Half")
	assertContains(t, turn.Events[len(turn.Events)-2].Err, "max_tokens")
	assertEqual(t, a.Command("run", "go"), bubtest.Exit{Code: 1, Stdout: "[cli:local]\nHalf\n",
		Stderr: "acme: response truncated at the output token limit; ask the model to continue, or raise max_tokens\n"})
	assertContains(t, a.Say(",subagent task"), "Half\n[response truncated")
	answer = ""
	assertContains(t, a.Turn(bubtest.Message("go")).Err, "max_tokens")
}

func TestLLMHooks(t *testing.T) {
	var observed []string
	model := bubtest.NewModel(newFailingStep("down"), bubtest.Call("x", "{}"), bubtest.Say("ok"))
	a := startAgent(t, model, withFixedTool("x", "1"), bubtest.Setting("fallback_models", "groq:b"), bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.BeforeLLMCall, "test.BeforeLLMCall", func(_ context.Context, in bub.LLMCallArgs) (*bub.LLMDecision, error) {
			switch in.State.Message.Content {
			case "decide":
				return &bub.LLMDecision{Text: "Over budget."}, nil
			case "fail":
				return nil, errors.New("guard is down")
			}
			in.Request.Messages[0].Content[0].Text += "!"
			return nil, nil
		})
		hooktest.PrependEach(&h.AfterLLMCall, "test.AfterLLMCall", func(_ context.Context, in bub.LLMResultArgs) error {
			if in.Result.Err != nil {
				observed = append(observed, in.Result.Err.Error())
			} else {
				observed = append(observed, summarizeMessages([]bub.Message{in.Result.Message})...)
			}
			return errors.New("this does not end the turn")
		})
	}))
	assertEqual(t, a.Say("go"), "ok")
	assertEqual(t, summarizeMessages(getLastRequest(model).Messages)[0], "user: go!")
	assertEqual(t, a.Say("decide"), "Over budget.")
	assertContains(t, a.Turn(bubtest.Message("fail")).Err, "guard is down")
	assertList(t, observed, "down", "assistant: <x>", "assistant: ok")
}

func TestEmptyResponse(t *testing.T) {
	emptyResponse := bubtest.Say("")
	a := startAgent(t, bubtest.NewModel(emptyResponse, emptyResponse, bubtest.Call("x", "{}"), emptyResponse), withFixedTool("x", "1"))
	assertContains(t, a.Turn(bubtest.Message("go")).Err, "openai:main returned an empty response")
	ambient := newGuestMessage()
	ambient.Ambient = true
	assertEqual(t, a.Turn(ambient).Err, nil)
	assertEqual(t, a.Turn(bubtest.Message("do it")).Err, nil)

	a = startAgent(t, bubtest.NewModel(emptyResponse, bubtest.Say("ok")), bubtest.Setting("fallback_models", "groq:b"))
	assertEqual(t, a.Say("go"), "ok")
}

func TestHugeTimeoutDoesNotOverflow(t *testing.T) {
	a := startAgent(t, modelFunc(func(ctx context.Context, _ *bub.LLMRequest, _ func(bub.Event)) (*bub.LLMResult, error) {
		return &bub.LLMResult{Message: bub.Message{Content: bub.Text("ok")}}, ctx.Err()
	}), bubtest.Setting("model_timeout_seconds", "1e30"))
	assertEqual(t, a.Say("go"), "ok")
}
