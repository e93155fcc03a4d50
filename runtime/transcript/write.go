// Package transcript converts between a conversation's messages and tape entries.
//
// The entries use Python Bub's formats, with additions that Python Bub ignores. The text that accompanies tool calls
// is "content" in the tool_call payload. An entry's meta has a provider's opaque data under "opaque", the media of
// tool results under "media", and "copy" if the entry repeats an earlier one.
package transcript

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"slices"

	"github.com/bubgen/bubgen/internal/rawjson"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
)

type errorPayload struct {
	Kind    bub.ErrorKind `json:"kind"`
	Message string        `json:"message"`
}

// NewMessageEntry encodes m as a tool_call entry if it has calls, and otherwise as a message entry. A tool_call
// entry must be followed by a [NewResultsEntry]. Opaque data that is not valid JSON is omitted.
func NewMessageEntry(m bub.Message) tape.Entry {
	var e tape.Entry
	if len(m.Calls) > 0 {
		e.Kind, e.Payload = tape.KindToolCall, encodeCalls(m)
	} else {
		e.Kind, e.Payload = tape.KindMessage, encodeMessage(m)
	}
	if m.Opaque != nil {
		e.Meta = marshalUnescaped(&entryMeta{Opaque: m.Opaque})
	}
	return e
}

// payloadOverhead estimates the size of the JSON keys and short values around a payload's text.
const payloadOverhead = 40

// encodeMessage returns an OpenAI chat message, whose content is a string or a list of parts.
func encodeMessage(m bub.Message) json.RawMessage {
	content := m.Content.String()
	out := rawjson.AppendMember(make([]byte, 0, payloadOverhead+len(content)), `{"role":`, string(m.Role))
	if len(m.Content) == 0 || len(m.Content) == 1 && !m.Content[0].IsMedia() {
		out = rawjson.AppendMember(out, `,"content":`, content)
	} else {
		out = append(append(out, `,"content":`...), marshalUnescaped(toParts(m.Content))...)
	}
	out = rawjson.AppendOptional(out, `,"tool_call_id":`, m.CallID)
	return append(rawjson.AppendOptional(out, `,"name":`, m.ToolName), '}')
}

func encodeCalls(m bub.Message) json.RawMessage {
	out := rawjson.AppendList(append(make([]byte, 0, 4*payloadOverhead), `{"calls":`...), m.Calls, appendCall)
	return append(rawjson.AppendOptional(out, `,"content":`, m.Content.String()), '}')
}

// NewResultsEntry returns the entry with the results of a message's calls, in call order.
func NewResultsEntry(results ...string) tape.Entry {
	out := rawjson.AppendList(append(make([]byte, 0, payloadOverhead), `{"results":`...), results, rawjson.AppendString)
	return tape.Entry{Kind: tape.KindToolResult, Payload: append(out, '}')}
}

// NewMediaResultsEntry is [NewResultsEntry] for results that consist of text followed by any media.
func NewMediaResultsEntry(results ...bub.Prompt) tape.Entry {
	var media [][]contentPart
	texts := make([]string, len(results))
	for i, result := range results {
		texts[i] = result.String()
		if start := slices.IndexFunc(result, bub.Part.IsMedia); start >= 0 {
			if media == nil {
				media = make([][]contentPart, len(results))
			}
			media[i] = toParts(result[start:])
		}
	}
	e := NewResultsEntry(texts...)
	if media != nil {
		e.Meta = marshalUnescaped(&entryMeta{Media: media})
	}
	return e
}

// NewCopyEntries encodes messages that are already on the tape, to repeat them after an anchor. An error entry
// does not remove them from the context.
func NewCopyEntries(messages []bub.Message) (entries []tape.Entry) {
	for len(messages) > 0 {
		var results []bub.Prompt
		for ; len(messages) > 0 && messages[0].Role == bub.RoleTool; messages = messages[1:] {
			results = append(results, messages[0].Content)
		}
		var e tape.Entry
		if results != nil {
			e = NewMediaResultsEntry(results...)
		} else {
			e, messages = NewMessageEntry(messages[0]), messages[1:]
		}
		m := decodeMeta(e.Meta)
		m.Copy = true
		e.Meta = marshalUnescaped(&m)
		entries = append(entries, e)
	}
	return entries
}

// NewErrorEntry returns the entry that records a turn's error. Unless kind is [bub.ErrorTemporary], it removes the
// preceding unanswered user messages from the context, so that a message that the provider rejects does not fail
// every later turn.
func NewErrorEntry(kind bub.ErrorKind, text string) tape.Entry {
	return tape.Entry{Kind: tape.KindError, Payload: marshalUnescaped(&errorPayload{kind, text})}
}

// ExcludeFromContext returns e, an entry created by this package, marked so that [DecodeMessages] skips it.
func ExcludeFromContext(e tape.Entry) tape.Entry {
	m := decodeMeta(e.Meta)
	m.Context = new(false)
	e.Meta = marshalUnescaped(&m)
	return e
}

// marshalUnescaped does not escape <, > and &, so that grep finds them in a tape. It returns nil if v contains
// invalid raw JSON, which is the only possible error here.
func marshalUnescaped(v any) json.RawMessage {
	text, err := jsonv2.Marshal(v, json.DefaultOptionsV1(), jsontext.EscapeForHTML(false))
	if err != nil {
		return nil
	}
	return text
}
