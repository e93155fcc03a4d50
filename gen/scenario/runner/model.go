package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/scenario/protocol"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

func (o *observer) instrumentModel(hooks *bub.Hooks) {
	if hooks.ProvideModel == nil { // Without a provider, the model stage's prompt is what the model is sent.
		runModel := hooks.RunModelStream
		hooks.RunModelStream = func(ctx context.Context, args bub.ModelArgs) (bub.Stream, error) {
			o.mu.Lock()
			o.trace.Prompts = append(o.trace.Prompts, args.Prompt.String())
			o.mu.Unlock()
			return runModel.Call(ctx, args)
		}
	}
	hooks.ProvideModel = func(_ context.Context, args bub.ProviderArgs) (bub.Model, error) {
		return &scenarioModel{o, args.Spec}, nil
	}
}

// A scenarioModel answers from the turn's script, the real model, or the recording.
type scenarioModel struct {
	observer *observer
	spec     bub.ModelSpec
}

// Generate implements [bub.Model].
func (m *scenarioModel) Generate(ctx context.Context, request *bub.LLMRequest, emit func(bub.Event)) (*bub.LLMResult, error) {
	masked, model := m.observer.selectModel(request, m.spec)
	if model == nil {
		return nil, bub.Errorf(bub.ErrorConfig, "the scenario has no response for this model request")
	}
	result, err := model.Generate(ctx, request, emit)
	m.observer.recordExchange(masked, result, err)
	return result, err
}

// selectModel returns request in its masked form, and the model that answers it, or nil.
func (o *observer) selectModel(request *bub.LLMRequest, spec bub.ModelSpec) (protocol.Request, bub.Model) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.trace.Prompts = append(o.trace.Prompts, formatPrompt(request))
	masked := o.masker.maskRequest(request)
	switch {
	case len(o.turn.Script) > 0:
		response := o.turn.Script[0]
		o.turn.Script = o.turn.Script[1:]
		return masked, o.newScriptedModel(response)
	case o.turn.Script != nil:
	case o.provider != nil:
		return masked, providerModel{o.provider, spec}
	default: // Concurrent subagents send their requests in any order.
		digest := masked.ComputeDigest()
		if i := slices.IndexFunc(o.turn.Recorded, func(r protocol.RecordedResponse) bool { return r.Digest == digest }); i >= 0 {
			response := o.turn.Recorded[i].Response
			o.turn.Recorded = slices.Delete(o.turn.Recorded, i, i+1)
			return masked, o.newScriptedModel(response)
		}
	}
	o.trace.Unanswered = cmp.Or(o.trace.Unanswered, &masked)
	return masked, nil
}

// A scriptedModel adds the truncation flag, which a [bubtest.Step] cannot set, to the result of its Model.
type scriptedModel struct {
	*bubtest.Model
	isTruncated bool
}

// Generate implements [bub.Model].
func (m scriptedModel) Generate(ctx context.Context, request *bub.LLMRequest, emit func(bub.Event)) (*bub.LLMResult, error) {
	result, err := m.Model.Generate(ctx, request, emit)
	if err == nil {
		result.Truncated = m.isTruncated
	}
	return result, err
}

// newScriptedModel returns a model that answers one request with response. The caller holds o.mu.
func (o *observer) newScriptedModel(response protocol.Response) bub.Model {
	message := bub.Message{Content: bub.Text(o.masker.unmaskText(response.Text))}
	for _, call := range response.Calls {
		message.Calls = append(message.Calls, bub.ToolCall{ID: o.newCallID(), Name: call.Name, Arguments: json.RawMessage(o.masker.unmaskText(call.Arguments))})
	}
	step := bubtest.Step(func(context.Context, *bub.LLMRequest) (bub.Message, error) { return message, nil })
	return scriptedModel{bubtest.NewModel(step.WithUsage(bub.Usage(response.Usage))), response.Truncated}
}

func (o *observer) newCallID() string {
	o.callCount++
	return fmt.Sprint("scenario_call_", o.callCount)
}

// recordExchange traces result or err as the outcome of request. It gives each call in result an ID, if it has none.
func (o *observer) recordExchange(request protocol.Request, result *bub.LLMResult, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err != nil {
		o.trace.ModelError = cmp.Or(o.trace.ModelError, o.masker.maskText(err.Error()))
	}
	if err != nil || result == nil {
		return
	}
	for i := range result.Message.Calls {
		call := &result.Message.Calls[i]
		if call.ID == "" {
			call.ID = o.newCallID()
		}
		o.trace.Calls = append(o.trace.Calls, &protocol.CallTrace{ID: call.ID, Name: call.Name, Arguments: string(call.Arguments)})
	}
	message := convertMessage(result.Message, o.masker.maskText)
	response := protocol.Response{Text: message.Text, Calls: message.Calls, Truncated: result.Truncated, Usage: protocol.Usage(result.Usage)}
	o.trace.Exchanges = append(o.trace.Exchanges, protocol.Exchange{Request: request, Response: response})
}

// formatPrompt returns all the text of request.
func formatPrompt(request *bub.LLMRequest) string {
	texts := []string{request.System}
	for _, tool := range request.Tools {
		texts = append(texts, tool.Name, tool.Description, string(tool.Schema))
	}
	for _, message := range request.Messages {
		texts = append(texts, message.Content.String())
		for _, call := range message.Calls {
			texts = append(texts, string(call.Arguments))
		}
	}
	return strings.Join(texts, "\n")
}
