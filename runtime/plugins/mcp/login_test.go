package mcp

import (
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// A fakeHostedServer is an MCP server and its authorization server. Each refresh token is valid once.
type fakeHostedServer struct {
	url string

	mu sync.Mutex
	// generation numbers the current tokens.
	generation                   int
	isAccessRevoked, isSignedOut bool
	requiredScope                string
}

func (f *fakeHostedServer) withLock(action func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	action()
}

func (f *fakeHostedServer) serveToken(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	isValidCode := r.FormValue("code") == "CODE" && r.FormValue("code_verifier") != "" && r.FormValue("resource") == f.url+"/mcp"
	if f.isSignedOut || r.FormValue("client_id") != "client" || !isValidCode && r.FormValue("refresh_token") != fmt.Sprint("marker-refresh-", f.generation) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error": "invalid_grant"}`)
		return
	}
	f.generation, f.isAccessRevoked = f.generation+1, false
	fmt.Fprintf(w, `{"access_token": "marker-access-%d", "refresh_token": "marker-refresh-%[1]d", "token_type": "Bearer", "expires_in": 3600}`, f.generation)
}

func startHostedServer(t *testing.T) *fakeHostedServer {
	f, mux, handler := &fakeHostedServer{}, http.NewServeMux(), newStreamableHandler(nil)
	for path, body := range map[string]string{
		"/.well-known/oauth-protected-resource/mcp": `{"resource": "URL/mcp", "authorization_servers": ["URL"]}`,
		"/.well-known/oauth-authorization-server": `{"issuer": "URL", "authorization_endpoint": "URL/authorize", "token_endpoint": "URL/token",
			"registration_endpoint": "URL/register", "code_challenge_methods_supported": ["S256"], "response_types_supported": ["code"]}`,
		"/register": `{"client_id": "client", "token_endpoint_auth_method": "none"}`,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, strings.ReplaceAll(body, "URL", "http://"+r.Host))
		})
	}
	mux.HandleFunc("/token", f.serveToken)
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		var isValid bool
		var scope string
		f.withLock(func() {
			isValid, scope = !f.isAccessRevoked && r.Header.Get("Authorization") == fmt.Sprint("Bearer marker-access-", f.generation), f.requiredScope
		})
		switch {
		case !isValid:
			w.WriteHeader(http.StatusUnauthorized)
		case scope != "":
			w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="`+scope+`"`)
			w.WriteHeader(http.StatusForbidden)
		default:
			handler.ServeHTTP(w, r)
		}
	})
	f.withLock(func() { f.url = startHTTPServer(t, mux) })
	return f
}

func TestOAuthSignIn(t *testing.T) {
	t.Parallel()
	f := startHostedServer(t)
	a := startAgent(t, map[string]Server{"s": {URL: f.url + "/mcp"}, "local": {Command: "x", Disabled: true}})
	assertOutput := func(stdin, args string, code int, expected string) {
		t.Helper()
		got := a.Pipe(stdin, strings.Fields("mcp "+args)...)
		if output := got.Stdout + got.Stderr; got.Code != code || !strings.Contains(output, expected) || strings.Contains(output, "marker") {
			t.Fatalf("%s: got %+v, expected %q", args, got, expected)
		}
	}
	assertOutput("", "list", 1, "run `acme mcp login s`")
	assertOutput("", "login local", 1, "is a command")
	assertOutput("?error=access_denied", "login s --no-browser", 1, "authorization was denied")
	assertOutput("?code=CODE&state=other", "login s --no-browser", 1, "state does not match")
	assertOutput("CODE", "login s --no-browser", 0, "Signed in to s; tools: 7.")
	if info, err := os.Stat(newTokenFile(a.Agent, f.url+"/mcp").path); err != nil || runtime.GOOS != "windows" && info.Mode() != 0o600 {
		t.Errorf("token file: %v, %v", info, err)
	}
	a.assertCall("mcp.s_echo", `{"a":"marker-access-1"}`, `{"a":"[secret]"}`)

	// Another process rotates the tokens, and this one must not reuse its refresh token.
	f.withLock(func() { f.isAccessRevoked = true })
	assertOutput("", "list", 0, "mcp.s_echo")
	a.assertCall("mcp.s_echo", "", "{}")

	f.withLock(func() { f.requiredScope = "write" })
	if got := a.callTool("mcp.s_echo", ""); !strings.Contains(got, `requires the OAuth scope "write"`) {
		t.Errorf("got %q", got)
	}
	f.withLock(func() { f.isAccessRevoked, f.isSignedOut = true, true })
	assertOutput("", "list", 1, "run `acme mcp login s`")
	assertOutput("", "logout s", 0, "Signed out")
	assertOutput("", "logout s", 1, "has no sign-in")
}
