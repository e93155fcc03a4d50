package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

func startHTTPServer(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func newStreamableHandler(options *sdk.StreamableHTTPOptions) http.Handler {
	server := newServer()
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, options)
}

func TestHTTPTransports(t *testing.T) {
	for name, c := range map[string]struct {
		transport string
		handler   http.Handler
	}{
		"sessions":         {"", newStreamableHandler(nil)},
		"stateless":        {"streamable-http", newStreamableHandler(&sdk.StreamableHTTPOptions{Stateless: true, JSONResponse: true})},
		"sse without type": {"", sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return newServer() }, nil)},
		"sse":              {"sse", sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return newServer() }, nil)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := startHTTPServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "Bearer marker-token" || r.UserAgent() != "acme" {
					http.Error(w, "who?", http.StatusUnauthorized)
					return
				}
				c.handler.ServeHTTP(w, r)
			}))
			a := startAgent(t, map[string]Server{
				"s":            {Transport: c.transport, URL: address, Headers: map[string]string{"Authorization": "Bearer ${TOKEN}"}},
				"unauthorized": {Transport: c.transport, URL: address + "/?key=marker-in-url"},
			}, bubtest.Env("TOKEN", "marker-token"))
			a.assertCall("mcp.s_echo", `{"a":1}`, `{"a":1}`)
			a.assertCall("mcp.s_grow", "", "ok")
			bubtest.WaitUntil(t, "the new tool", func() bool { return a.hasTool("mcp.s_new", true) })
			if output := a.callTool("mcp", "") + a.Log(); !strings.Contains(output, "set a valid token") || strings.Contains(output, "marker") {
				t.Errorf("output:\n%s", output)
			}
		})
	}
}

func TestToolCountAndResponseSizeLimits(t *testing.T) {
	t.Parallel()
	many := newServer()
	for i := range maxTools {
		addTool(many, fmt.Sprint("t", i), nil)
	}
	newRemoteServer := func(s *sdk.Server, asJSON bool) Server {
		return Server{URL: startHTTPServer(t, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s }, &sdk.StreamableHTTPOptions{JSONResponse: asJSON}))}
	}
	a := startAgent(t, map[string]Server{"many": newRemoteServer(many, false), "whole": newRemoteServer(newServer(), true), "streamed": newRemoteServer(newServer(), false), "local": newTestServer("server")})
	if output := a.callTool("mcp", ""); !strings.Contains(output, "more than 1000 tools") {
		t.Errorf("output:\n%.2000s", output)
	}
	for _, tool := range []string{"mcp.whole_flood", "mcp.streamed_flood", "mcp.local_flood"} {
		if got := a.callTool(tool, ""); !strings.HasPrefix(got, "error: ") || strings.Contains(got, "no tool") {
			t.Errorf("%s gives %.200q", tool, got)
		}
	}
}

func TestCallIsRetriedAfterServerRestart(t *testing.T) {
	t.Parallel()
	var current atomic.Value
	current.Store(newStreamableHandler(nil))
	address := startHTTPServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { current.Load().(http.Handler).ServeHTTP(w, r) }))
	a := startAgent(t, map[string]Server{"s": {URL: address}})
	a.assertCall("mcp.s_echo", `{"a":1}`, `{"a":1}`)
	current.Store(newStreamableHandler(nil))
	a.assertCall("mcp.s_echo", `{"a":2}`, `{"a":2}`)
}

func TestHeadersDoNotFollowARedirect(t *testing.T) {
	t.Parallel()
	otherOrigin := startHTTPServer(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other origin received a request") }))
	a := startAgent(t, map[string]Server{"s": {URL: startHTTPServer(t, http.RedirectHandler(otherOrigin, http.StatusTemporaryRedirect))}})
	if got := a.callTool("mcp", ""); !strings.Contains(got, "failed: server redirected to another origin, "+otherOrigin) {
		t.Errorf("got %q", got)
	}
}

func TestUnresponsiveHTTPServerTimesOut(t *testing.T) {
	t.Parallel()
	address := startHTTPServer(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_ = json.NewDecoder(r.Body).Decode(new(any)) // Only then does a server notice the client leave.
		<-r.Context().Done()
	}))
	a := startAgent(t, map[string]Server{"s": {URL: address}}, bubtest.Setting("mcp.init_timeout_seconds", "0.05"))
	if got := a.callTool("mcp", ""); !strings.Contains(got, "failed: timed out after 50ms") {
		t.Errorf("got %q", got)
	}
}

// BenchmarkCall compares a call through the kernel's tool hooks with the bare SDK's, to the same child.
func BenchmarkCall(b *testing.B) {
	const arguments = `{"text":"hello"}`
	b.Run("plugin", func(b *testing.B) {
		a := startAgent(b, map[string]Server{"s": newTestServer("quiet")})
		state, call := a.State(bubtest.Message("")), &bub.ToolCall{Name: "mcp.s_echo", Arguments: json.RawMessage(arguments)}
		a.assertCall(call.Name, arguments, arguments)
		for b.Loop() {
			if result := a.CallTool(b.Context(), state, call); result.Err != nil {
				b.Fatal(result.Err)
			}
		}
	})
	b.Run("sdk", func(b *testing.B) {
		cmd := exec.Command(newTestServer("").Command)
		cmd.Env = []string{roleVar + "=quiet"}
		session, err := sdk.NewClient(&sdk.Implementation{Name: "bare"}, nil).Connect(context.Background(), &sdk.CommandTransport{Command: cmd}, nil)
		if err != nil {
			b.Fatal(err)
		}
		defer session.Close()
		for b.Loop() {
			if _, err := session.CallTool(b.Context(), &sdk.CallToolParams{Name: "echo", Arguments: json.RawMessage(arguments)}); err != nil {
				b.Fatal(err)
			}
		}
	})
}
