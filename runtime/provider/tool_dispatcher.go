package provider

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/internal/rawjson"
	"github.com/bubgen/bubgen/runtime/bub"
)

// The dispatcher is a tool through which the model calls the tools that a request cannot declare. It exists only in
// requests and responses: callers, hooks and the tape see the tool that it names.
const (
	dispatcherName   = "call_unlisted_tool"
	dispatcherSchema = `{"type":"object","properties":{"name":{"type":"string"},` +
		`"arguments":{"type":"string","description":"A JSON object that matches the tool's schema."}},"required":["name","arguments"]}`
)

// routeExcessTools returns r if the provider accepts all of its tools. Otherwise it returns a copy that declares at
// most maxCount tools, including the dispatcher, and describes the others in the system prompt. 0 means no limit.
func routeExcessTools(r *Request, maxCount int) *Request {
	if (maxCount == 0 || len(r.Tools) <= maxCount) && !slices.ContainsFunc(r.Tools, r.isRejectedTool) {
		return r
	}
	routed, unlisted := *r, map[string]bool{}
	routed.Tools = nil
	var system strings.Builder
	fmt.Fprintf(&system, "%s\n\nCall the following tools through %s.", r.System, dispatcherName)
	for _, tool := range r.Tools {
		if r.isRejectedTool(tool) || len(routed.Tools) == maxCount-1 {
			unlisted[tool.Name] = true
			fmt.Fprintf(&system, "\n\n%s: %s\nSchema: %s", tool.Name, tool.Description, tool.Schema)
		} else {
			routed.Tools = append(routed.Tools, tool)
		}
	}
	routed.System = strings.TrimSpace(system.String())
	routed.Tools = append(routed.Tools, bub.Tool{
		Name: dispatcherName, Description: "Calls a tool that the system prompt describes.", Schema: json.RawMessage(dispatcherSchema),
	})
	routed.Messages = slices.Clone(r.Messages)
	for i, m := range routed.Messages {
		routed.Messages[i].Message = wrapUnlistedCalls(*m.Message, unlisted)
	}
	return &routed
}

// wrapUnlistedCalls returns m with its references to the tools in unlisted replaced by references to the dispatcher.
func wrapUnlistedCalls(m bub.Message, unlisted map[string]bool) *bub.Message {
	if unlisted[m.ToolName] {
		m.ToolName = dispatcherName
	}
	m.Calls = slices.Clone(m.Calls)
	for i, call := range m.Calls {
		if unlisted[call.Name] {
			arguments := rawjson.AppendMember(rawjson.AppendMember(nil, `{"name":`, call.Name), `,"arguments":`, string(call.Arguments))
			arguments = append(arguments, '}')
			m.Calls[i].Name, m.Calls[i].Arguments = dispatcherName, arguments
		}
	}
	return &m
}

// unwrapDispatcherCalls replaces each well-formed call of the dispatcher with the call that it describes.
func unwrapDispatcherCalls(calls []*bub.ToolCall) {
	for _, call := range calls {
		var inner struct {
			Name      string
			Arguments json.RawMessage // a string, or from some models the object itself
		}
		if call.Name != dispatcherName || json.Unmarshal(call.Arguments, &inner) != nil || inner.Name == "" {
			continue
		}
		call.Name, call.Arguments = inner.Name, inner.Arguments
		if text, ok := rawjson.DecodeString(inner.Arguments); ok {
			call.Arguments = json.RawMessage(text)
		}
	}
}
