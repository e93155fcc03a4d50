package provider

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
)

// An Answer accumulates what a [Protocol] has decoded from a stream.
type Answer struct {
	Usage bub.Usage
	// Finished reports that the provider has sent a finish reason. A stream that ends without one is an error.
	Finished bool
	// Truncated reports that the finish reason is the token limit.
	Truncated bool

	emit        func(bub.Event)
	emitted     bool
	maxTokens   int
	text        strings.Builder
	calls       []*bub.ToolCall
	opaqueParts []opaquePart[any]
}

// Text appends delta to the answer's text, and emits it.
func (a *Answer) Text(delta string) {
	a.text.WriteString(delta)
	a.emitDelta(bub.EventText, delta)
}

// Reasoning emits delta as the model's reasoning.
func (a *Answer) Reasoning(delta string) { a.emitDelta(bub.EventReasoning, delta) }

func (a *Answer) emitDelta(kind bub.EventKind, text string) {
	if text != "" && a.emit != nil {
		a.emitted = true
		a.emit(bub.Event{Kind: kind, Text: text})
	}
}

// Call appends an empty tool call, and returns it for the caller to fill in.
func (a *Answer) Call() *bub.ToolCall {
	call := new(bub.ToolCall)
	a.calls = append(a.calls, call)
	return call
}

// AddOpaqueData records a value that later requests must send back, positioned after the current text and calls.
// value is marshalled when the stream ends, and is later available as [Piece.OpaqueData].
func (a *Answer) AddOpaqueData(value any) {
	a.opaqueParts = append(a.opaqueParts, opaquePart[any]{TextOffset: a.text.Len(), CallCount: len(a.calls), Data: value})
}

// PrependOpaqueData is [Answer.AddOpaqueData] for a value that applies to the whole message.
func (a *Answer) PrependOpaqueData(value any) {
	a.opaqueParts = slices.Insert(a.opaqueParts, 0, opaquePart[any]{Data: value})
}

// IsEmpty reports whether there is neither text nor a call.
func (a *Answer) IsEmpty() bool { return a.text.Len() == 0 && len(a.calls) == 0 }

// FinishWithoutReason marks an answer as finished whose stream is complete, but has no finish reason. It infers
// Truncated from Usage.
func (a *Answer) FinishWithoutReason() {
	a.Finished, a.Truncated = true, a.maxTokens > 0 && a.Usage.OutputTokens >= a.maxTokens
}

func (a *Answer) checkFinished() *Failure {
	switch {
	case !a.Finished:
		return &Failure{Message: "stream ended without a finish reason", phase: phaseStream}
	case a.Truncated && a.IsEmpty() && !a.emitted && a.Usage.InputTokens > 0 && a.Usage.OutputTokens <= 1:
		return &Failure{Message: "response reached the token limit before any output"} // The input may fill the window.
	}
	return nil
}

func (a *Answer) buildResult(provider, api string, restart bool) (*bub.LLMResult, error) {
	message := bub.Message{Role: bub.RoleAssistant}
	if a.text.Len() > 0 {
		message.Content = bub.Text(a.text.String())
	}
	message.Calls = a.buildCalls()
	if len(a.opaqueParts) > 0 || restart {
		data, err := json.Marshal(opaqueEnvelope[any]{Version: opaqueVersion, API: api, Restart: restart, Parts: a.opaqueParts})
		if err != nil {
			return nil, err
		}
		message.Opaque = &bub.Opaque{Provider: provider, Data: data}
	}
	return &bub.LLMResult{Message: message, Truncated: a.Truncated, Usage: a.Usage}, nil
}
