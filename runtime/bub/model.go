package bub

import (
	"context"
	"encoding/json"
	"time"

	"github.com/bubgen/bubgen/runtime/tape"
)

// A Model is a client for one provider's model.
type Model interface {
	// Generate sends one request and returns the complete response. It calls emit on the caller's
	// goroutine with text and reasoning events as they arrive. If request exceeds the context
	// window, the error wraps [ErrContextLength]. [RecoveryOf] classifies any error.
	Generate(ctx context.Context, request *LLMRequest, emit func(Event)) (*LLMResult, error)
}

// A ModelSpec identifies a model, and the endpoint and credentials for it.
type ModelSpec struct {
	// Provider and Name are the two parts of "provider:name".
	Provider, Name string
	// Key is the API key, and Base the API's base URL. If unset, they default to the provider's
	// standard environment variable and endpoint.
	Key  Secret
	Base string
	// Headers are added to every HTTP request.
	Headers map[string]string
}

// ModelOptions lists the models that a session may select, each as "provider:name".
type ModelOptions struct{ Models []string }

// A Role identifies the author of a [Message].
type Role string

// The roles of a conversation.
const (
	RoleSystem    Role = "system"
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// A Message is one element of the conversation that is sent to a model.
type Message struct {
	Role Role
	// Content of a tool message is one text part, followed by [ToolResult.Media].
	Content Prompt
	// Calls are an assistant message's tool calls, named by [ModelToolName].
	Calls []ToolCall
	// CallID and ToolName identify the call whose result a tool message contains.
	CallID, ToolName string
	// Opaque is the provider's data for an assistant message, or nil.
	Opaque *Opaque
}

// Opaque is provider-specific data, such as signed reasoning, that must accompany an assistant
// message in later requests. It is stored on the tape, and sent only to Provider.
type Opaque struct {
	Provider string          `json:"provider"`
	Data     json.RawMessage `json:"data"`
}

// A TapeContext converts a tape's last anchor and the entries after it to messages.
type TapeContext func(entries []tape.Entry) ([]Message, error)

// An LLMRequest is one request to a model.
type LLMRequest struct {
	// Model is "provider:name".
	Model string
	// System is the system prompt.
	System   string
	Messages []Message
	// Tools are the tools that the model may call, named by [ModelToolName].
	Tools           []Tool
	MaxTokens       int
	ReasoningEffort string
	// Extra holds additional fields for the provider's request body.
	Extra map[string]any
}

// An LLMResult is the outcome of one request to a model.
type LLMResult struct {
	// Message is the assistant's response.
	Message Message
	// Truncated is true if the response stopped at the output token limit.
	Truncated bool
	Usage     Usage
	// Elapsed and Err are the request's duration and error. They are set for the AfterLLMCall
	// hook.
	Elapsed time.Duration
	Err     error
}

// Usage counts the tokens of one request.
type Usage struct {
	// InputTokens includes CachedTokens, which were read from the provider's prompt cache, and
	// CacheWriteTokens. OutputTokens includes reasoning tokens.
	InputTokens, CachedTokens, OutputTokens int
	// CacheWriteTokens counts the input tokens that were written to the prompt cache.
	CacheWriteTokens int
}

// An LLMDecision is the result of a BeforeLLMCall hook that ends the turn without sending the
// request.
type LLMDecision struct {
	// Text is used as the model's response.
	Text string
}
