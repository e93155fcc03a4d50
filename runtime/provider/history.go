package provider

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bubgen/bubgen/internal/rawjson"
	"github.com/bubgen/bubgen/runtime/bub"
)

// A Message is a [bub.Message] that the API accepts regardless of which model generated it: each call has a unique
// id, a valid name and a JSON object as its arguments.
type Message struct {
	// Message may point to the caller's own message, and must not be modified.
	*bub.Message

	opaqueParts []opaquePart[json.RawMessage]
}

// normalizeHistory adapts the messages in to protocol p. The result for a message depends only on earlier
// messages, so the request's prefix is stable as the history grows.
func normalizeHistory(in []bub.Message, provider string, p Protocol) []Message {
	out := make([]Message, 0, len(in))
	normalizer := toolCallNormalizer{protocol: p, usedIDs: map[string]bool{"": true}}
	restartIndex := 0
	for i := range in {
		m := Message{Message: &in[i]}
		switch m.Role {
		case bub.RoleAssistant:
			m.Message = normalizer.normalizeCalls(m.Message)
			o := decodeOpaqueData(m.Opaque, provider, p.Name())
			if m.opaqueParts = o.Parts; o.Restart {
				clearOpaqueData(out[restartIndex:])
				restartIndex = len(out)
			}
			if len(m.Calls) == 0 && strings.TrimSpace(m.Content.String()) == "" {
				continue
			}
		case bub.RoleTool:
			m.Message = normalizer.normalizeResult(m.Message)
		}
		out = append(out, m)
	}
	return out
}

// A toolCallNormalizer gives calls and their results ids and names that protocol accepts.
type toolCallNormalizer struct {
	protocol Protocol
	usedIDs  map[string]bool
	// pending holds the ids of the last assistant message's calls that have no result yet.
	pending []idMapping
}

func (normalizer *toolCallNormalizer) normalizeCalls(m *bub.Message) *bub.Message {
	if normalizer.pending = normalizer.pending[:0]; len(m.Calls) == 0 {
		return m
	}
	normalized := *m
	normalized.Calls = make([]bub.ToolCall, len(m.Calls))
	for i, call := range m.Calls {
		id := call.ID
		for n := 0; normalizer.usedIDs[id] || !normalizer.protocol.ValidCallID(id); n++ {
			id = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, call.ID, len(normalizer.usedIDs), n)))[:9]
		}
		normalizer.usedIDs[id], normalizer.pending = true, append(normalizer.pending, idMapping{call.ID, id})
		if !rawjson.IsObject(call.Arguments) || !utf8.Valid(call.Arguments) {
			call.Arguments = json.RawMessage("{}")
		}
		normalized.Calls[i] = bub.ToolCall{ID: id, Name: cmp.Or(sanitizeToolName(call.Name), "unnamed"), Arguments: call.Arguments}
	}
	return &normalized
}

func (normalizer *toolCallNormalizer) normalizeResult(m *bub.Message) *bub.Message {
	normalized := *m
	normalized.ToolName = sanitizeToolName(m.ToolName)
	if index := slices.IndexFunc(normalizer.pending, func(r idMapping) bool { return r.from == m.CallID }); index >= 0 {
		normalized.CallID = normalizer.pending[index].to
		normalizer.pending = slices.Delete(normalizer.pending, index, index+1)
	}
	return &normalized
}

type idMapping struct{ from, to string }

// IsIdentifier reports whether text contains only ASCII letters, digits, "_" and "-".
func IsIdentifier(text string) bool { return !strings.ContainsFunc(text, isNonIdentifierRune) }

func isNonIdentifierRune(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
}

// sanitizeToolName replaces invalid characters in name with "_", and truncates it to the 64 bytes that every API
// allows.
func sanitizeToolName(name string) string {
	name = strings.Map(func(r rune) rune {
		if isNonIdentifierRune(r) {
			return '_'
		}
		return r
	}, name)
	return name[:min(len(name), 64)]
}
