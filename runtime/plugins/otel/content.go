package otel

import (
	"encoding/json"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/bubgen/bubgen/runtime/bub"
)

// Captured content is limited, because a collector rejects a whole batch that is too large.
const (
	maxTextBytes = 8 << 10
	maxMessages  = 20
)

// A message follows the GenAI conventions' JSON schemas for input and output messages.
type message struct {
	Role         bub.Role `json:"role"`
	Parts        []part   `json:"parts"`
	FinishReason string   `json:"finish_reason,omitempty"`
}

type part struct {
	Type      string  `json:"type"`
	Content   *string `json:"content,omitempty"`
	ID        string  `json:"id,omitempty"`
	Name      string  `json:"name,omitempty"`
	Arguments string  `json:"arguments,omitempty"`
	Response  *string `json:"response,omitempty"`
}

func (r *recorder) encodeInstructions(system string) attribute.KeyValue {
	return newJSONAttribute(semconv.GenAISystemInstructionsKey, []part{r.newTextPart(system)})
}

func (r *recorder) encodeInput(messages []bub.Message) attribute.KeyValue {
	messages = messages[max(len(messages)-maxMessages, 0):]
	list := make([]message, len(messages))
	for i, m := range messages {
		list[i] = message{Role: m.Role, Parts: r.convertParts(m)}
	}
	return newJSONAttribute(semconv.GenAIInputMessagesKey, list)
}

func (r *recorder) encodeOutput(m bub.Message, reason string) attribute.KeyValue {
	return newJSONAttribute(semconv.GenAIOutputMessagesKey, []message{{bub.RoleAssistant, r.convertParts(m), reason}})
}

func (r *recorder) convertParts(m bub.Message) []part {
	if m.Role == bub.RoleTool {
		return []part{{Type: "tool_call_response", ID: m.CallID, Response: new(r.sanitizeText(m.Content.String()))}}
	}
	parts := make([]part, 0, len(m.Content)+len(m.Calls))
	for _, p := range m.Content {
		if p.IsMedia() {
			p.Text = "[" + p.MIME + "]"
		}
		parts = append(parts, r.newTextPart(p.Text))
	}
	for _, c := range m.Calls {
		parts = append(parts, part{Type: "tool_call", ID: c.ID, Name: c.Name, Arguments: r.sanitizeText(string(c.Arguments))})
	}
	return parts
}

func (r *recorder) newTextPart(s string) part {
	return part{Type: "text", Content: new(r.sanitizeText(s))}
}

// sanitizeText redacts text, truncates it to maxTextBytes, and makes it valid UTF-8, which protobuf requires.
func (r *recorder) sanitizeText(text string) string {
	if text = r.redact(text); len(text) > maxTextBytes {
		return strings.ToValidUTF8(text[:maxTextBytes], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func newJSONAttribute[T message | part](key attribute.Key, list []T) attribute.KeyValue {
	text, _ := json.Marshal(list) // Strings always marshal.
	return key.String(string(text))
}
