// Package tape defines an agent's history: one append-only list of entries per session, persisted in a [Store].
package tape

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/bubgen/bubgen/internal/rawjson"
)

// Kind identifies the shape of an entry's payload.
type Kind string

// The kinds of entry, with their payloads.
const (
	KindMessage    Kind = "message"     // an OpenAI chat message
	KindSystem     Kind = "system"      // {content}
	KindAnchor     Kind = "anchor"      // {name, state}: the context starts here
	KindToolCall   Kind = "tool_call"   // {calls}
	KindToolResult Kind = "tool_result" // {results}, matched to the calls by position
	KindError      Kind = "error"       // {kind, message}
	KindEvent      Kind = "event"       // {name, data}
)

// An Entry is one line of a tape.
type Entry struct {
	// ID is assigned by the store, and increases along a tape.
	ID   int64 `json:"id"`
	Kind Kind  `json:"kind"`
	// Payload and Meta are JSON objects. A store returns an empty Meta as {}.
	Payload json.RawMessage `json:"payload"`
	Meta    json.RawMessage `json:"meta"`
	// Date is ISO 8601 text, stored verbatim.
	Date string `json:"date"`
}

// Name returns the name of an anchor or an event, and "" for any other entry.
func (e Entry) Name() string {
	if e.Kind != KindAnchor && e.Kind != KindEvent {
		return ""
	}
	value, _ := rawjson.GetMember(e.Payload, "name")
	name, _ := rawjson.DecodeString(value) // A payload of another shape has no name.
	return name
}

// Text returns the searchable text of e: the payload's string values in order, trimmed, one per line.
func (e Entry) Text() string {
	// A search calls this for every entry of a tape, and json.Decoder's tokens take ten times as long.
	var lines []string
	for rest := []byte(e.Payload); ; {
		var literal []byte
		if literal, rest = cutStringLiteral(rest); literal == nil {
			return strings.Join(lines, "\n")
		}
		if bytes.HasPrefix(bytes.TrimLeft(rest, " \t\r\n"), []byte(":")) {
			continue // The literal is an object key.
		}
		text := string(literal[1 : len(literal)-1])
		if strings.Contains(text, `\`) {
			_ = json.Unmarshal(literal, &text) // A literal with an invalid escape is searched undecoded.
		}
		if text = strings.TrimSpace(text); text != "" {
			lines = append(lines, text)
		}
	}
}

// cutStringLiteral returns the first string literal in JSON text, with its quotes, and what follows it.
func cutStringLiteral(text []byte) (literal, rest []byte) {
	start := bytes.IndexByte(text, '"')
	for i := start + 1; start >= 0 && i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return text[start : i+1], text[i+1:]
		}
	}
	return nil, nil
}

// New returns an entry whose payload is the JSON form of payload.
func New(kind Kind, payload any) (Entry, error) {
	data, err := json.Marshal(payload)
	return Entry{Kind: kind, Payload: data}, err
}

// Anchor returns an anchor. Its state carries over into the context that it starts.
func Anchor(name string, state map[string]string) Entry {
	e, _ := New(KindAnchor, struct { // Strings always marshal.
		Name  string            `json:"name"`
		State map[string]string `json:"state,omitempty"`
	}{name, state})
	return e
}

// Event returns an event whose data is the JSON form of data.
func Event(name string, data any) (Entry, error) {
	return New(KindEvent, struct {
		Name string `json:"name"`
		Data any    `json:"data"`
	}{name, data})
}
