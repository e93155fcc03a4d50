package bubtest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bubgen/bubgen/runtime/bub"
)

// A Step produces a [Model]'s response to one request.
type Step func(ctx context.Context, request *bub.LLMRequest) (bub.Message, error)

// Say returns a step that responds with text.
func Say(text string) Step {
	return func(context.Context, *bub.LLMRequest) (bub.Message, error) {
		return bub.Message{Content: bub.Text(text)}, nil
	}
}

// Call returns a step that calls tool, given by its declared name, with the JSON arguments.
func Call(tool, arguments string) Step {
	return Calls(bub.ToolCall{Name: tool, Arguments: json.RawMessage(arguments)})
}

// Calls returns a step that makes all of calls in one response.
func Calls(calls ...bub.ToolCall) Step {
	return func(context.Context, *bub.LLMRequest) (bub.Message, error) {
		return bub.Message{Calls: slices.Clone(calls)}, nil
	}
}

// Fail returns a step that fails with err.
func Fail(err error) Step {
	return func(context.Context, *bub.LLMRequest) (bub.Message, error) { return bub.Message{}, err }
}

// Repeat returns a step that responds with the text of the request's last message, such as a tool result.
func Repeat() Step {
	return func(_ context.Context, request *bub.LLMRequest) (bub.Message, error) {
		return bub.Message{Content: bub.Text(request.Messages[len(request.Messages)-1].Content.String())}, nil
	}
}

// usageKey is the context key of the *bub.Usage that [Model.Generate] reports.
type usageKey struct{}

// WithUsage returns a step that responds as s does, and reports usage as the request's token counts.
func (s Step) WithUsage(usage bub.Usage) Step {
	return func(ctx context.Context, request *bub.LLMRequest) (bub.Message, error) {
		if reported, ok := ctx.Value(usageKey{}).(*bub.Usage); ok {
			*reported = usage
		}
		return s(ctx, request)
	}
}

// A Model is a [bub.Model] that runs one step per request, and fails once its steps
// are exhausted. It streams text word by word. It is safe for concurrent use.
type Model struct {
	mu                sync.Mutex
	steps             []Step
	requests          []bub.LLMRequest
	allowsUnusedSteps bool
}

// NewModel returns a model that runs steps in order.
func NewModel(steps ...Step) *Model { return &Model{steps: steps} }

// AllowUnusedSteps keeps [WithModel] from failing a test that ends before m has run all of its steps. It returns m.
func (m *Model) AllowUnusedSteps() *Model {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.allowsUnusedSteps = true
	return m
}

// checkStepsUsed returns an error if a step has not run, unless that is allowed.
func (m *Model) checkStepsUsed() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.requests) >= len(m.steps) || m.allowsUnusedSteps {
		return nil
	}
	return fmt.Errorf("the scripted model ran only %d of its %d steps; remove the others, or call AllowUnusedSteps", len(m.requests), len(m.steps))
}

// Requests returns the requests so far.
func (m *Model) Requests() []bub.LLMRequest {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Generate implements [bub.Model].
func (m *Model) Generate(ctx context.Context, request *bub.LLMRequest, emit func(bub.Event)) (*bub.LLMResult, error) {
	snapshot := *request
	snapshot.Messages, snapshot.Tools = slices.Clone(snapshot.Messages), slices.Clone(snapshot.Tools)
	m.mu.Lock()
	m.requests = append(m.requests, snapshot)
	requestNumber := len(m.requests)
	m.mu.Unlock()
	if requestNumber > len(m.steps) {
		return nil, fmt.Errorf("the scripted model has no step for request %d", requestNumber)
	}

	var usage bub.Usage
	answer, err := m.steps[requestNumber-1](context.WithValue(ctx, usageKey{}, &usage), request)
	if err != nil {
		return nil, err
	}
	answer.Role = bub.RoleAssistant
	for i := range answer.Calls {
		call := &answer.Calls[i]
		if call.Name = bub.ModelToolName(call.Name); call.ID == "" {
			call.ID = fmt.Sprintf("call_%d_%d", requestNumber, i+1)
		}
	}
	for word := range strings.SplitAfterSeq(answer.Content.String(), " ") {
		if word != "" {
			emit(bub.Event{Kind: bub.EventText, Text: word})
		}
	}
	return &bub.LLMResult{Message: answer, Usage: usage}, nil
}

// runModelLoop is a minimal model stage with tool calls and steering. It keeps no history between turns.
func runModelLoop(ctx context.Context, host bub.Host, model bub.Model, in bub.ModelArgs) bub.Stream {
	return func(yield func(bub.Event, error) bool) {
		reading := true
		emit := func(e bub.Event) { reading = reading && yield(e, nil) }
		request := &bub.LLMRequest{Messages: []bub.Message{{Role: bub.RoleUser, Content: in.Prompt}}}
		for more := true; more && reading; {
			var err error
			if more, err = runModelStep(ctx, host, model, in.State, request, emit); err != nil && reading {
				yield(bub.Event{}, err)
			}
		}
	}
}

func runModelStep(ctx context.Context, host bub.Host, model bub.Model, state *bub.State, request *bub.LLMRequest, emit func(bub.Event)) (more bool, err error) {
	if request.Tools, err = host.Tools(ctx, state); err != nil {
		return false, err
	}
	for i := range request.Tools {
		request.Tools[i].Name = bub.ModelToolName(request.Tools[i].Name)
	}
	result, err := model.Generate(ctx, request, emit)
	if err != nil {
		return false, err
	}
	if result.Usage != (bub.Usage{}) {
		emit(bub.Event{Kind: bub.EventUsage, Usage: &result.Usage})
	}
	request.Messages = append(request.Messages, result.Message)
	for _, call := range result.Message.Calls {
		emit(bub.Event{Kind: bub.EventToolCall, Call: &call})
		toolResult := host.CallTool(ctx, state, &call)
		emit(bub.Event{Kind: bub.EventToolResult, Call: &call, Result: toolResult})
		request.Messages = append(request.Messages, bub.Message{Role: bub.RoleTool, Content: bub.Text(toolResult.String()), CallID: call.ID, ToolName: call.Name})
	}
	steered, err := host.Steering(ctx, state.Session)
	for _, m := range steered {
		request.Messages = append(request.Messages, bub.Message{Role: bub.RoleUser, Content: bub.Text(m.Content)})
	}
	return err == nil && len(result.Message.Calls)+len(steered) > 0, err
}
