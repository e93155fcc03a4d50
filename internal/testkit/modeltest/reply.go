package modeltest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// The token counts that every reply reports. InputTokens includes CachedTokens.
const (
	InputTokens  = 100
	CachedTokens = 60
	OutputTokens = 7
	// CacheWriteTokens is a part of InputTokens that only the Messages API and OpenRouter report.
	CacheWriteTokens = 10
)

// A Reply is the scripted response to one request.
type Reply struct {
	// Reasoning and Text are streamed word by word, and then the calls.
	Reasoning, Text string
	Calls           []Call
	// Truncated ends the reply at the token limit.
	Truncated bool

	// Hold, if not nil, delays the end of the stream until it is closed or the client disconnects.
	Hold <-chan struct{}
	// OmitEnd closes the stream without its final events.
	OmitEnd bool
	// Error is an error message. It is the response body if Status is set, and otherwise the last event of the
	// stream.
	Error  string
	Status int
	Header http.Header
	// Raw, if set, is the whole body.
	Raw string
}

// A Call is one call of a tool.
type Call struct {
	// ID, if empty in a reply, is "call_001", "call_002" and so on.
	ID, Name, Arguments string
}

// TextReply returns a reply of text.
func TextReply(text string) Reply { return Reply{Text: text} }

// ToolCallReply returns a reply that calls one tool.
func ToolCallReply(name, arguments string) Reply {
	return Reply{Calls: []Call{{Name: name, Arguments: arguments}}}
}

// ErrorReply returns an HTTP error with a Retry-After of 0.
func ErrorReply(status int, message string) Reply {
	return Reply{Status: status, Error: message, Header: http.Header{"Retry-After": {"0"}}}
}

// ContextLengthReply returns the error for a request that exceeds the model's context window.
func ContextLengthReply() Reply {
	return ErrorReply(http.StatusBadRequest, "This model's maximum context length is 8192 tokens.")
}

type object = map[string]any

// eventWriter writes server-sent events.
type eventWriter struct{ io.Writer }

// writeData writes an event without a name.
func (w *eventWriter) writeData(value object) { fmt.Fprintf(w, "data: %s\n\n", mustMarshal(value)) }

// writeTypedEvent writes an event whose name is also its type field.
func (w *eventWriter) writeTypedEvent(name string, value object) {
	value["type"] = name
	fmt.Fprintf(w, "event: %s\n", name)
	w.writeData(value)
}

func mustMarshal(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// splitWords splits text after each space, and omits empty strings.
func splitWords(text string) []string {
	return slices.DeleteFunc(strings.SplitAfter(text, " "), func(word string) bool { return word == "" })
}

// computeSignature simulates a provider's signature or encryption of text.
func computeSignature(text string) string {
	return fmt.Sprintf("sig%.12x", sha256.Sum256([]byte(text)))
}
