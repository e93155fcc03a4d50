//go:build linux

package manual_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// TestMain makes the test binary act as a fake npx or codex when it is run under that name.
func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "npx":
		_ = newMCPServer("read").Run(context.Background(), &mcp.StdioTransport{}) // It returns when the agent closes stdin.
	case "codex":
		_, _ = io.Copy(io.Discard, os.Stdin)
		fmt.Println(`{"type":"thread.started","thread_id":"0199a213-81c0-7800-8aa1-bbab2a035a53"}
{"type":"item.completed","item":{"id":"1","type":"agent_message","text":"The parser has a test now."}}
{"type":"turn.completed","usage":{}}`)
	default:
		os.Exit(m.Run())
	}
}

func newMCPServer(tool string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "stand-in"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: tool}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{}, nil, nil
	})
	return server
}

// startFailingProxy returns the URL of an HTTP proxy that fails the test on any request, which catches requests to
// hosts other than loopback.
func startFailingProxy(t *testing.T) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("unexpected request to %s, which has no fake", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// fakeServices implements just enough of Telegram, WeChat, a sign-in, an MCP server and a collector for the pages'
// commands. Each plugin's own tests have a strict fake.
type fakeServices struct {
	url       string
	mcp       http.Handler
	delivered atomic.Bool
	paths     sync.Map
}

const docsToken = "token-for-the-docs"

func startServices(t *testing.T) *fakeServices {
	s := &fakeServices{mcp: mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return newMCPServer("search") }, nil)}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *fakeServices) clearPaths() { s.paths.Clear() }

// wasRequested reports whether a path whose last element is last was requested.
func (s *fakeServices) wasRequested(last string) bool {
	_, ok := s.paths.Load(last)
	return ok || last == ""
}

func (s *fakeServices) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	last := path.Base(r.URL.Path)
	s.paths.Store(last, true)
	if last == "mcp" && r.Header.Get("Authorization") == "Bearer "+docsToken {
		s.mcp.ServeHTTP(w, r)
		return
	}
	_, _ = io.Copy(io.Discard, r.Body) // The server detects a cancelled poll only after the body is read.
	w.Header().Set("Content-Type", "application/json")
	switch {
	case last == "getMe":
		fmt.Fprint(w, `{"ok":true,"result":{"id":1,"is_bot":true,"username":"acme_bot"}}`)
	case last == "getUpdates" && !s.delivered.Swap(true):
		fmt.Fprintf(w, `{"ok":true,"result":[{"update_id":1,"message":{"message_id":1,"date":%d,"text":"hello",
			"from":{"id":42},"chat":{"id":42,"type":"private"}}}]}`, time.Now().Unix())
	case strings.EqualFold(last, "getUpdates"):
		<-r.Context().Done()
	case last == "sendMessage":
		fmt.Fprint(w, `{"ok":true,"result":{"message_id":2}}`)
	case strings.HasPrefix(r.URL.Path, "/bot"):
		fmt.Fprint(w, `{"ok":true,"result":true}`)
	case last == "get_bot_qrcode":
		fmt.Fprint(w, `{"qrcode":"1","qrcode_img_content":"https://example.com/1"}`)
	case last == "get_qrcode_status":
		fmt.Fprint(w, `{"status":"confirmed","bot_token":"token-of-the-bot","ilink_bot_id":"bot","ilink_user_id":"ada"}`)
	case last == "token":
		claims := fmt.Appendf(nil, `{"exp":%d,"https://api.openai.com/auth":{"chatgpt_account_id":"ada"}}`, time.Now().Add(24*time.Hour).Unix())
		fmt.Fprintf(w, `{"access_token":"e30.%s.x","refresh_token":"token-to-refresh","expires_in":86400}`, base64.RawURLEncoding.EncodeToString(claims))
	case last == "traces" || last == "metrics":
		w.Header().Set("Content-Type", "application/x-protobuf")
	default:
		http.NotFound(w, r)
	}
}
