// Package provider is the HTTP client that model provider plugins share. A plugin describes a [Service] and a
// [Protocol], from which a [Client] creates a [bub.Model] that streams responses, retries, enforces limits and
// formats errors.
package provider

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/bubgen/bubgen/runtime/bub"
)

// A Protocol is the wire format of one API.
type Protocol interface {
	// Name returns the API's path relative to the base URL, such as "messages".
	Name() string
	// ValidCallID reports whether the API accepts id for a tool call. It must accept nine alphanumeric characters,
	// the form of the replacement for an invalid id.
	ValidCallID(id string) bool
	// Encode returns the fields of the request body. Each value is a [Written] or any value that encoding/json
	// marshals.
	Encode(r *Request) map[string]any
	// Decoder returns a function that adds the data of each server-sent event to a, and returns [io.EOF] for the
	// last event. The function must not retain data.
	Decoder(a *Answer) func(data []byte) error
}

// A Request is a normalized [bub.LLMRequest]: see [Message]. Each tool's schema has the type "object" and
// properties, and no combinator at its root.
type Request struct {
	// Model is the model name without the provider prefix.
	Model     string
	System    string
	Messages  []Message
	Tools     []bub.Tool
	MaxTokens int
	// Effort is the reasoning effort, or "" for the model's default.
	Effort string
	// AlternateRoles reports that the server requires user and assistant messages to alternate.
	AlternateRoles bool

	// rejectedTools names the tools whose schemas the provider has rejected.
	rejectedTools []string
	// restart reports that the opaque data of Messages has been dropped.
	restart bool
}

// Model returns a model that sends requests to e in protocol p.
func (c *Client) Model(e *Endpoint, p Protocol) bub.Model {
	m := &model{Client: c, name: e.Provider + ":" + e.Model, endpoint: e, protocol: p}
	if limiter, ok := p.(ToolLimiter); ok {
		m.toolLimits = limiter.ToolLimits(e.Model)
	}
	return m
}

type model struct {
	*Client
	name     string // "provider:model", for logs
	endpoint *Endpoint
	protocol Protocol

	toolLimits ToolLimits
	// schemaCache maps a tool's name to its [adaptedSchema].
	schemaCache sync.Map
	// lastRepairs holds the repairs of the last request that needed any, or nil.
	lastRepairs atomic.Pointer[repairSet]
}

// Generate implements [bub.Model].
//
// A provider can reject a part of a request that would also fail every later turn of the session, such as signed
// reasoning after a change of model. The request is then repaired and sent again: see [model.listFailureRules].
func (m *model) Generate(ctx context.Context, in *bub.LLMRequest, emit func(bub.Event)) (*bub.LLMResult, error) {
	request, extra, err := m.prepareRequest(in)
	if err != nil {
		return nil, err
	}
	requestedEffort := request.Effort
	m.lastRepairs.Load().applyTo(request)
	for repairCount := 0; ; repairCount++ {
		sent := routeExcessTools(request, m.toolLimits.MaxCount)
		body, err := encodeBody(m.protocol.Encode(sent), extra, sent.estimateBodySize())
		if err != nil {
			return nil, err
		}
		answer, d := m.streamWithRetry(ctx, request, body, emit)
		switch {
		case d.err == nil:
			if repairCount > 0 {
				m.lastRepairs.Store(&repairSet{requestedEffort, request.Effort, request.AlternateRoles, request.rejectedTools})
			}
			if sent != request {
				unwrapDispatcherCalls(answer.calls)
			}
			return answer.buildResult(m.endpoint.Provider, m.protocol.Name(), request.restart)
		case d.repaired == nil || answer.emitted || repairCount == maxRepairs:
			return nil, d.err
		}
		level := slog.LevelWarn
		if d.lossless {
			level = slog.LevelInfo
		}
		m.log.Log(ctx, level, "retrying model request without the rejected part", "model", m.name, "error", d.reason)
		request = d.repaired
	}
}

// prepareRequest returns the normalized request and the extra fields of its body.
func (m *model) prepareRequest(in *bub.LLMRequest) (*Request, map[string]any, error) {
	tools, err := m.adaptTools(in.Tools)
	if err != nil {
		return nil, nil, err
	}
	r := &Request{
		Model: m.endpoint.Model, System: in.System, MaxTokens: in.MaxTokens, Effort: in.ReasoningEffort, Tools: tools,
		Messages: normalizeHistory(in.Messages, m.endpoint.Provider, m.protocol),
	}

	// Settings written for the Python SDKs nest fields in extra_body, and use reasoning_effort for every provider.
	extra := maps.Clone(in.Extra)
	if nested, ok := extra["extra_body"].(map[string]any); ok {
		maps.Copy(extra, nested)
	}
	if r.Effort == "" {
		r.Effort, _ = extra["reasoning_effort"].(string)
	}
	if r.Effort == "auto" {
		r.Effort = ""
	}
	for _, reserved := range []string{
		"extra_body", "reasoning_effort",
		"model", "system", "instructions", "messages", "input", "tools", "max_tokens", "stream",
	} {
		delete(extra, reserved)
	}
	return r, extra, nil
}
