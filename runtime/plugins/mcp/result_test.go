package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

func TestResultsKeepAllData(t *testing.T) {
	t.Parallel()
	server := newServer()
	server.AddTool(&sdk.Tool{Name: "result", InputSchema: json.RawMessage(emptySchema)}, func(_ context.Context, r *sdk.CallToolRequest) (result *sdk.CallToolResult, err error) {
		err = json.Unmarshal(r.Params.Arguments, &result)
		return result, err
	})
	a := startAgent(t, map[string]Server{"s": {URL: startHTTPServer(t, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))}})
	for result, expected := range map[string]string{
		`{"content": [{"type": "text", "text": "2 items"}], "structuredContent": {"items": [1, 2]}}`:                     "2 items\n{\"items\":[1,2]}",
		`{"content": [{"type": "text", "text": "{\"b\": 2, \"a\": 1}"}], "structuredContent": {"a": 1, "b": 2}}`:         `{"b": 2, "a": 1}`,
		`{"content": [{"type": "text", "text": "text"}], "structuredContent": {"result": "text"}}`:                       "text",
		`{"content": [{"type": "image", "mimeType": "image/png", "data": "UE5H"}], "structuredContent": {"a": "UE5H"}}`:  "[Binary content: image image/png]\n{\"a\":\"[attached]\"} image/png:PNG",
		`{"content": [{"type": "resource", "resource": {"uri": "a:b", "mimeType": "application/pdf", "blob": "UERG"}}]}`: "[Resource content: a:b (application/pdf)] application/pdf:PDF",
	} {
		converted := a.CallTool(t.Context(), a.State(bubtest.Message("")), &bub.ToolCall{Name: "mcp.s_result", Arguments: json.RawMessage(result)})
		got := converted.String()
		for _, part := range converted.Media {
			got += fmt.Sprintf(" %s:%s", part.MIME, part.Data)
		}
		if got != expected {
			t.Errorf("%s: got %q, expected %q", result, got, expected)
		}
	}
}

func TestInstructionsAccompanyAvailableTools(t *testing.T) {
	t.Parallel()
	a := startAgent(t, map[string]Server{"s": newTestServer("server")})
	p := New(Config{WaitSeconds: 120, InitTimeoutSeconds: 120}, a.Agent, slog.New(slog.DiscardHandler))
	defer p.Close()
	for isOperator, expected := range map[bool]string{true: "The MCP server s says about its tools:\n\nCall echo first.", false: ""} {
		if got, err := p.SystemPrompt(t.Context(), a.State(&bub.Envelope{Operator: isOperator})); got != expected || err != nil {
			t.Errorf("operator %v: got %q, %v", isOperator, got, err)
		}
	}
	if got := truncateInstructions(strings.Repeat("é", maxInstructionsLength+1)); got != strings.Repeat("é", maxInstructionsLength)+"\n[truncated]" {
		t.Errorf("got %d bytes", len(got))
	}
}

func TestClosedSubscriptionIsReopened(t *testing.T) {
	t.Parallel()
	server, streams := newServer(), make(chan context.CancelFunc, 10)
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true})
	a := startAgent(t, map[string]Server{"s": {URL: startHTTPServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		handler.ServeHTTP(flushNotifier{w, func() {
			if r.Header.Get("Mcp-Method") == "subscriptions/listen" {
				streams <- cancel
			}
		}}, r.WithContext(ctx))
	}))}})
	a.assertCall("mcp.s_echo", "", "{}")
	bubtest.WaitUntil(t, "the subscription", func() bool { return len(streams) > 0 })
	(<-streams)()
	for _, name := range []string{"first", "second"} {
		addTool(server, name, nil)
		bubtest.WaitUntil(t, name, func() bool { return a.hasTool("mcp.s_"+name, true) })
	}
}

// A flushNotifier calls onFlush after each flush of a response.
type flushNotifier struct {
	http.ResponseWriter
	onFlush func()
}

func (w flushNotifier) Flush() {
	_ = http.NewResponseController(w.ResponseWriter).Flush()
	w.onFlush()
}
