package bub

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bubgen/bubgen/internal/schema"
)

// A Tool is a function that the model, or an operator's comma command, can call.
type Tool struct {
	// Name is the declared name, such as "fs.read".
	Name        string
	Description string
	// Schema is the JSON Schema of the arguments, which must be an object. A comma command's
	// positional arguments are assigned to its properties in order.
	Schema json.RawMessage

	// Command hides the tool from the model, so that only operators can call it.
	Command bool
	// Privileged restricts the tool to turns started by an operator, unless the guest_tools
	// setting lists it.
	Privileged bool
	// Fallback routes every comma command that names no tool to this tool, as its first argument.
	Fallback bool
	// ReadOnly declares that the tool has no side effects. Consecutive read-only calls of one step
	// run concurrently; any other call runs alone, in the model's order.
	ReadOnly bool

	// Review, if not nil, receives the final arguments of each call by the model, after
	// BeforeToolCall and before Run. It can require approval, and supply a preview for the prompt.
	// An error fails the call. A function marked "//bub:review NAME" sets it for a declared tool: it
	// takes the same parameters as the tool, and returns a [ToolReview] and optionally an error.
	Review func(ctx context.Context, state *State, arguments json.RawMessage) (ToolReview, error)
	// Run executes the tool. It may be called concurrently.
	Run func(ctx context.Context, state *State, arguments json.RawMessage) (string, error)

	// parseSchema is set by [Bind].
	parseSchema schemaParser
}

// ModelToolName returns the name that is sent to models for a declared tool name, such as
// "fs_read" for "fs.read".
func ModelToolName(declared string) string { return strings.ReplaceAll(declared, ".", "_") }

// A ToolCall is one call of a tool.
type ToolCall struct {
	ID   string
	Name string
	// Arguments is the caller's unvalidated input, after [Tool.CoerceArguments]. It should be a
	// JSON object, but a model may produce malformed JSON.
	Arguments json.RawMessage
	// ApprovalReasons lists why the call needs approval. See [ToolCall.RequireApproval].
	ApprovalReasons []string
	// ApprovalScope is the call's [ToolReview.Scope]. The kernel sets it after BeforeToolCall.
	ApprovalScope string
}

// A ToolResult is the outcome of a tool call.
type ToolResult struct {
	// Text is the tool's output.
	Text string
	// Media holds the parts that the tool passed to [AttachMedia]. The model receives them after Text.
	Media []Part
	// Err is not nil if the call failed or was denied.
	Err     error
	Elapsed time.Duration
}

// String formats the result as it is sent to the model.
func (r *ToolResult) String() string {
	switch {
	case r.Err == nil:
		return r.Text
	case r.Text == "":
		return "error: " + r.Err.Error()
	default:
		return "error: " + r.Err.Error() + "\n" + r.Text
	}
}

// A ToolDecision is the result of a BeforeToolCall hook that completes a call without running
// the tool. Create one with [Deny] or [Answer].
type ToolDecision struct {
	Denied bool
	// Text is the reason if Denied is true, and the call's result otherwise.
	Text string
}

// Deny returns a decision that rejects the call. The caller receives reason.
func Deny(reason string) *ToolDecision { return &ToolDecision{Denied: true, Text: reason} }

// Answer returns a decision that uses result as the call's output.
func Answer(result string) *ToolDecision { return &ToolDecision{Text: result} }

// Bind returns t with a Run function that validates the arguments against t.Schema, applies
// coercions and the schema's defaults, decodes them into Args, calls the Validate methods of
// the decoded values, and calls run. Generated code binds every //bub:tool function with it.
//
//go:noinline
func Bind[Args any](t Tool, run func(context.Context, *State, Args) (string, error)) Tool {
	t.parseSchema = newSchemaParser(t.Schema) // Not generic and not inlined, so that it is not recompiled for every tool.
	parseSchema := t.parseSchema
	t.Run = func(ctx context.Context, state *State, arguments json.RawMessage) (string, error) {
		var args Args
		if err := decodeArguments(parseSchema, arguments, &args); err != nil {
			return "", err
		}
		return run(ctx, state, args)
	}
	return t
}

// A schemaParser returns a tool's schema, which it parses on first use.
type schemaParser func() (*schema.Schema, error)

//go:noinline
func newSchemaParser(text json.RawMessage) schemaParser {
	return sync.OnceValues(func() (*schema.Schema, error) { return schema.Parse(text) })
}

func decodeArguments(parseSchema schemaParser, arguments json.RawMessage, target any) error {
	s, err := parseSchema()
	if err != nil {
		return err
	}
	if err := s.Decode(arguments, target); err != nil {
		return &Error{Kind: ErrorInvalidInput, Err: err}
	}
	return nil
}

// CoerceArguments returns arguments with each value converted to the type that a tool from [Bind]
// will read it as, such as "1" to 1. The kernel calls it before BeforeToolCall, so that a hook
// sees what the tool receives. Arguments that need no conversion, or are invalid, are unchanged.
func (t *Tool) CoerceArguments(arguments json.RawMessage) json.RawMessage {
	if t.parseSchema != nil {
		if s, err := t.parseSchema(); err == nil {
			return s.CoerceArguments(arguments)
		}
	}
	return arguments
}

// KeepToolIf returns tools if isPresent is true, and otherwise a copy without the tool called
// name. Generated code calls it for the when option of //bub:tool.
func KeepToolIf(tools []Tool, name string, isPresent bool) []Tool {
	if isPresent {
		return tools
	}
	return slices.DeleteFunc(slices.Clone(tools), func(t Tool) bool { return t.Name == name })
}

// JSONResult encodes a tool function's result as JSON for the model, with each time.Duration as
// a string such as "1m30s". If err is not nil, it returns err instead.
func JSONResult[R any](result R, err error) (string, error) {
	if err != nil {
		return "", err
	}
	text, err := schema.Marshal(result)
	if err != nil {
		return "", err
	}
	return string(text), nil
}
