package provider

import (
	"encoding/json"
	"unicode/utf8"

	"github.com/bubgen/bubgen/runtime/bub"
)

const opaqueVersion = 1

// opaqueEnvelope is the format of [bub.Opaque.Data] on the tape.
type opaqueEnvelope[T any] struct {
	Version int    `json:"version"`
	API     string `json:"api"`
	// Restart records that the request omitted the opaque data of all earlier messages. A signature covers the
	// content before it, so later requests must omit that data too.
	Restart bool            `json:"restart,omitempty"`
	Parts   []opaquePart[T] `json:"kept,omitempty"`
}

// opaquePart is a provider's value and its position: the number of text bytes and of calls that precede it.
type opaquePart[T any] struct {
	TextOffset int `json:"text,omitempty"`
	CallCount  int `json:"calls,omitempty"`
	Data       T   `json:"data"`
}

// decodeOpaqueData decodes stored. It returns the zero value if stored is invalid or is from another provider or
// api.
func decodeOpaqueData(stored *bub.Opaque, provider, api string) opaqueEnvelope[json.RawMessage] {
	if stored == nil || stored.Provider != provider || !utf8.Valid(stored.Data) {
		return opaqueEnvelope[json.RawMessage]{}
	}
	var o opaqueEnvelope[json.RawMessage]
	if json.Unmarshal(stored.Data, &o) != nil || o.Version != opaqueVersion || o.API != api {
		return opaqueEnvelope[json.RawMessage]{}
	}
	return o
}

// A Piece is a part of an assistant message. Exactly one field is set.
type Piece struct {
	Text string
	Call *bub.ToolCall
	// OpaqueData is the JSON of a value passed to [Answer.AddOpaqueData].
	OpaqueData json.RawMessage
}

// Pieces returns the parts of an assistant message in the order in which the provider sent them. It omits opaque
// data that follows all text and calls, which no API accepts.
func (m Message) Pieces() []Piece { return m.appendPieces(make([]Piece, 0, 4)) } // Inlining keeps the slice on the caller's stack.

func (m Message) appendPieces(pieces []Piece) []Piece {
	text, offset, callCount := m.Content.String(), 0, 0
	appendUpTo := func(textEnd, callsEnd int) {
		// A hook may have edited the message after the offsets were recorded.
		if textEnd > offset && (textEnd == len(text) || textEnd < len(text) && utf8.RuneStart(text[textEnd])) {
			pieces, offset = append(pieces, Piece{Text: text[offset:textEnd]}), textEnd
		}
		for ; callCount < min(callsEnd, len(m.Calls)); callCount++ {
			pieces = append(pieces, Piece{Call: &m.Calls[callCount]})
		}
	}
	for _, part := range m.opaqueParts {
		if appendUpTo(part.TextOffset, part.CallCount); offset < len(text) || callCount < len(m.Calls) {
			pieces = append(pieces, Piece{OpaqueData: part.Data})
		}
	}
	appendUpTo(len(text), len(m.Calls))
	return pieces
}

// clearOpaqueData removes the opaque data of messages in place.
func clearOpaqueData(messages []Message) {
	for i := range messages {
		messages[i].opaqueParts = nil
	}
}
