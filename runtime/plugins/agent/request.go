package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/provider"
)

// maxTimeoutSeconds caps model_timeout_seconds, so that it cannot overflow a [time.Duration].
const maxTimeoutSeconds = 1e9

// A modelResponse is the result of one step's model request.
type modelResponse struct {
	*bub.LLMResult
	model string
	// sent reports that the request reached the model's client. A response without it is from BeforeLLMCall.
	sent bool
}

func (l *loop) getCurrentModel() string { return l.candidates[l.candidateIndex] }

// newRequest returns the current model's request for a step with messages.
func (l *loop) newRequest(messages []bub.Message) *bub.LLMRequest {
	return &bub.LLMRequest{
		Model: l.getCurrentModel(), System: l.system, Messages: messages, Tools: l.tools.forModel,
		MaxTokens: l.cfg.MaxTokens, ReasoningEffort: l.overrides.effort, Extra: l.cfg.CompletionArgs,
	}
}

// requestStep sends messages to the current model once, and streams the response.
func (l *loop) requestStep(ctx context.Context, messages []bub.Message) (modelResponse, error) {
	request := l.newRequest(messages)
	decision, err := l.prepareRequest(ctx, request)
	if err != nil {
		return modelResponse{}, err
	}
	if decision != nil {
		return modelResponse{LLMResult: &bub.LLMResult{Message: newAssistantMessage(decision.Text)}, model: request.Model}, nil
	}
	result, err := l.sendRequest(ctx, request, l.out.emitEvent, func(result *bub.LLMResult) error { return l.checkStepResult(request, result) })
	return modelResponse{result, request.Model, true}, err
}

// checkStepResult returns an error if result, the response to r, must be discarded.
func (l *loop) checkStepResult(r *bub.LLMRequest, result *bub.LLMResult) error {
	if window := l.windows.observeUsage(r, result); window > 0 {
		description := fmt.Sprintf("%s truncated the conversation to its context window of about %d tokens; "+
			"raise the server's limit (OLLAMA_CONTEXT_LENGTH for Ollama), and set context_window to it", r.Model, window)
		if l.out.streamedText.Len() == 0 {
			return bub.Errorf(bub.ErrorInvalidInput, "%w: %s", bub.ErrContextLength, description)
		}
		l.out.emitNotice("This response may have missed earlier messages, because " + description + ".")
	}
	if l.isReplyRequired() && isEmptyResult(result) {
		return bub.Errorf(bub.ErrorProvider, "%s %w; try again, or choose another model", r.Model, errEmptyResponse)
	}
	return nil
}

// prepareRequest fits the output limit of r to the window, runs BeforeLLMCall, and checks the turn's budget.
func (l *loop) prepareRequest(ctx context.Context, r *bub.LLMRequest) (*bub.LLMDecision, error) {
	r.MaxTokens = l.windows.limitOutputTokens(r)
	if decision, err := l.runBeforeLLMCall(ctx, r); decision != nil || err != nil {
		return decision, err
	}
	return nil, l.budget.checkRemaining(r.Model)
}

// runBeforeLLMCall runs BeforeLLMCall on copies of the slices and the map in r, so that edits affect only this
// request.
func (l *loop) runBeforeLLMCall(ctx context.Context, r *bub.LLMRequest) (*bub.LLMDecision, error) {
	if l.hooks.BeforeLLMCall == nil {
		return nil, nil
	}
	r.Messages, r.Tools, r.Extra = slices.Clone(r.Messages), slices.Clone(r.Tools), maps.Clone(r.Extra)
	for i := range r.Messages {
		m := &r.Messages[i]
		m.Content, m.Calls = slices.Clone(m.Content), slices.Clone(m.Calls)
	}
	decision, err := l.hooks.BeforeLLMCall.Call(ctx, bub.LLMCallArgs{Request: r, State: l.state})
	if errors.Is(err, hook.Skip) {
		return nil, nil
	}
	return decision, err
}

// sendRequest sends r to one model, and passes the result or the error to AfterLLMCall. An error from check fails
// the request.
func (l *loop) sendRequest(ctx context.Context, r *bub.LLMRequest, emit func(bub.Event), check func(*bub.LLMResult) error) (*bub.LLMResult, error) {
	start := time.Now()
	result, err := l.generateWithTimeout(ctx, r, emit)
	if err == nil {
		err = check(result)
	} else if window := getStatedWindow(err); window > 0 {
		l.limits.mergeLimits(r.Model, modelLimits{statedWindow: window})
	}
	if result == nil {
		result = new(bub.LLMResult)
	}
	result.Elapsed, result.Err = time.Since(start), err
	l.budget.addUsage(r, result)
	if meter := bub.FindUsageMeter(ctx); meter != nil && result.Usage != (bub.Usage{}) {
		info, isPriceKnown := provider.LookupModel(r.Model)
		meter.AddUsage(result.Usage, info.Cost(result.Usage), isPriceKnown)
	}
	if err := l.hooks.AfterLLMCall.Call(ctx, bub.LLMResultArgs{Request: r, Result: result, State: l.state}); err != nil {
		l.log.WarnContext(ctx, "AfterLLMCall failed", "error", err)
	}
	return result, err
}

func (l *loop) generateWithTimeout(ctx context.Context, r *bub.LLMRequest, emit func(bub.Event)) (*bub.LLMResult, error) {
	client, err := l.models.getClient(ctx, r.Model)
	if err != nil {
		return nil, err
	}
	requestCtx := ctx
	if seconds := l.cfg.ModelTimeoutSeconds; seconds > 0 {
		var cancel context.CancelFunc
		requestCtx, cancel = context.WithTimeout(ctx, time.Duration(min(seconds, maxTimeoutSeconds)*float64(time.Second)))
		defer cancel()
	}
	result, err := client.Generate(requestCtx, r, emit)
	switch {
	case err != nil && requestCtx.Err() != nil && ctx.Err() == nil:
		err = bub.Errorf(bub.ErrorTemporary, "%s timed out after %v s; try again, or raise model_timeout_seconds",
			r.Model, l.cfg.ModelTimeoutSeconds)
	case errors.Is(err, bub.ErrContextLength):
		err = &bub.Error{Kind: bub.ErrorInvalidInput, Err: err}
	case err == nil && result == nil:
		err = fmt.Errorf("client for %s returned a nil result and a nil error", r.Model)
	}
	return result, err
}

// isReplyRequired reports whether an empty response is an error. It is not for an ambient message, or once tools
// have run or text has been emitted.
func (l *loop) isReplyRequired() bool {
	return !l.calledTools && !l.out.hasEarlierText && (l.state.Message == nil || !l.state.Message.Ambient)
}

func isEmptyResult(r *bub.LLMResult) bool {
	return !r.Truncated && len(r.Message.Calls) == 0 && isBlankPrompt(r.Message.Content)
}
