package provider

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"slices"

	"github.com/bubgen/bubgen/runtime/bub"
)

// buildCalls returns the answer's calls without repetitions, each with a unique id.
func (a *Answer) buildCalls() (calls []bub.ToolCall) {
	for _, call := range a.calls {
		index := slices.IndexFunc(calls, func(earlier bub.ToolCall) bool { return isSameCall(earlier, *call) })
		if index < 0 {
			calls = append(calls, *call)
			continue
		}
		if len(call.Arguments) > len(calls[index].Arguments) {
			calls[index].Arguments = call.Arguments
		}
		for i := range a.opaqueParts {
			if a.opaqueParts[i].CallCount > len(calls) {
				a.opaqueParts[i].CallCount--
			}
		}
	}

	usedIDs := map[string]bool{"": true}
	for i := range calls {
		call := &calls[i]
		if usedIDs[call.ID] {
			call.ID = "call_" + rand.Text()
		}
		usedIDs[call.ID] = true
		switch arguments := string(bytes.TrimSpace(call.Arguments)); {
		case arguments != "" && arguments != "{}":
		case a.Truncated && i == len(calls)-1:
			call.Arguments = json.RawMessage("{") // The call ended before its arguments, so it must not run with defaults.
		default:
			call.Arguments = json.RawMessage("{}")
		}
	}
	return calls
}

// isSameCall reports whether a and b are one call that a server streamed twice, possibly once only in part. The id
// alone is not enough, because some servers give every call the same id.
func isSameCall(a, b bub.ToolCall) bool {
	if a.ID == "" || a.ID != b.ID || a.Name != b.Name {
		return false
	}
	if bytes.HasPrefix(a.Arguments, b.Arguments) || bytes.HasPrefix(b.Arguments, a.Arguments) {
		return true
	}
	x, y := a.Arguments.Clone(), b.Arguments.Clone()
	return x.Compact() == nil && y.Compact() == nil && bytes.Equal(x, y)
}
