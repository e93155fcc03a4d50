package openai_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/oauth2"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/plugins/openai"
)

// A fakeSubscription is an OAuth server and a model server on loopback. Each refresh token is valid once.
type fakeSubscription struct {
	t      *testing.T
	cfg    openai.Config
	models *modeltest.Server
	file   string

	mu          sync.Mutex
	challenge   string
	issuedCount int
	unavailable bool
}

func newFakeSubscription(t *testing.T) *fakeSubscription {
	a := &fakeSubscription{t: t, models: modeltest.Start(t), file: filepath.Join(t.TempDir(), "codex", "auth.json")}
	a.models.SetReplyFunc(func(modeltest.Request) modeltest.Reply { return modeltest.TextReply("ok") })
	issuer := httptest.NewServer(http.HandlerFunc(a.serveToken))
	t.Cleanup(issuer.Close)
	a.cfg = openai.Config{LoginBase: issuer.URL, SubscriptionBase: a.models.BaseURL("chatgpt")}
	return a
}

func newAccessToken(n int, lifetime time.Duration) string {
	claims := fmt.Sprintf(`{"exp":%d,"https://api.openai.com/auth":{"chatgpt_account_id":"acct-1"}}`, time.Now().Add(lifetime).Unix())
	return fmt.Sprintf("e30.%s.marker%d", base64.RawURLEncoding.EncodeToString([]byte(claims)), n)
}

func (a *fakeSubscription) serveToken(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	granted := r.FormValue("refresh_token") == fmt.Sprint("refresh-marker", a.issuedCount) ||
		r.FormValue("code") == "the-code" && oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == a.challenge
	switch {
	case a.unavailable:
		w.WriteHeader(http.StatusServiceUnavailable)
	case !granted || r.URL.Path != "/oauth/token" || r.FormValue("client_id") == "":
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error":"invalid_grant"}`)
	default:
		a.issuedCount++
		access := newAccessToken(a.issuedCount, time.Hour)
		a.models.RequireKey(access)
		fmt.Fprintf(w, `{"access_token":%q,"refresh_token":"refresh-marker%d","id_token":"id-marker","expires_in":3600}`, access, a.issuedCount)
	}
}

// newPlugin returns a plugin that shares the token file, as another process would.
func (a *fakeSubscription) newPlugin() *openai.Plugin {
	p, _ := startPlugin(a.t, a.cfg, bubtest.Env("CODEX_HOME", filepath.Dir(a.file)))
	return p
}

func (a *fakeSubscription) sendRequest(p *openai.Plugin) error {
	_, err := generateMessage(a.t, p, bub.ModelSpec{Provider: "openai", Name: "m"})
	return err
}

// writeTokenFile writes Python Bub's token file with a byte order mark and CRLF line endings.
func (a *fakeSubscription) writeTokenFile(lifetime time.Duration, refresh string) {
	text := fmt.Sprintf("\ufeff{\r\n\"other\": 1, \"tokens\": {\"access_token\": %q, \"refresh_token\": %q}}\r\n", newAccessToken(0, lifetime), refresh)
	if err := errors.Join(os.MkdirAll(filepath.Dir(a.file), 0o700), os.WriteFile(a.file, []byte(text), 0o644)); err != nil {
		a.t.Fatal(err)
	}
}

// runLogin runs the login command, and calls respond with the state from the URL that it prints.
func (a *fakeSubscription) runLogin(respond func(state string, input io.Writer), args ...string) (string, error) {
	var out bubtest.Buffer
	stdin, input := io.Pipe()
	defer input.Close()
	root := &cobra.Command{Use: "acme", SilenceUsage: true}
	a.newPlugin().RegisterCLICommands(root)
	root.SetArgs(append([]string{"login", "openai"}, args...))
	root.SetIn(stdin)
	root.SetOut(&out)
	root.SetErr(&out)
	done := make(chan error)
	go func() { done <- root.ExecuteContext(a.t.Context()) }()

	var page []string
	bubtest.WaitUntil(a.t, "the sign-in URL", func() bool {
		page = regexp.MustCompile(`/oauth/authorize\?(\S+)\n`).FindStringSubmatch(out.String())
		return page != nil
	})
	query, _ := url.ParseQuery(page[1])
	a.mu.Lock()
	a.challenge = query.Get("code_challenge")
	a.mu.Unlock()
	respond(query.Get("state"), input)
	err := <-done
	return out.String(), err
}

func (a *fakeSubscription) assertSignedIn(out string, err error) {
	a.t.Helper()
	if err != nil || !strings.Contains(out, "acct-1") || !strings.Contains(out, "ACME_MODEL") || strings.Contains(out, "marker") {
		a.t.Fatalf("the command failed with %v, or printed unexpected output: %s", err, out)
	}
	data, _ := os.ReadFile(a.file)
	info, err := os.Stat(a.file)
	if err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 || !strings.Contains(string(data), "id-marker") {
		a.t.Errorf("the token file is %v, %v: %s", info, err, data)
	}
	if err := a.sendRequest(a.newPlugin()); err != nil || a.models.LastRequest().Header.Get("Chatgpt-Account-Id") != "acct-1" {
		a.t.Errorf("request headers %v: %v", a.models.LastRequest().Header, err)
	}
}

func TestLoginWithPastedCallback(t *testing.T) {
	for pasted, expected := range map[string]string{
		"http://localhost:1455/auth/callback?code=the-code&state=STATE\r\n": "",
		"the-code\r\n":                "",
		"code=the-code&state=other\n": "state does not match",
		"?error=access_denied\n":      "access_denied",
		"other-code\n":                "HTTP 400 Bad Request invalid_grant",
		"\n":                          "no code",
	} {
		a := newFakeSubscription(t)
		out, err := a.runLogin(func(state string, input io.Writer) {
			fmt.Fprint(input, strings.Replace(pasted, "STATE", state, 1))
		}, "--no-browser")
		if expected == "" {
			a.assertSignedIn(out, err)
		} else if _, statErr := os.Stat(a.file); !strings.Contains(fmt.Sprint(err), expected) || statErr == nil {
			t.Errorf("for %q: got %v, expected %s and no file", pasted, err, expected)
		}
	}
	if _, err := newFakeSubscription(t).runLogin(func(string, io.Writer) {}, "--no-browser", "--timeout=0.01"); !strings.Contains(fmt.Sprint(err), "--timeout") {
		t.Errorf("without a callback: %v", err)
	}
}

func TestLoginWithCallbackServer(t *testing.T) {
	const callback = "127.0.0.1:1455"
	listener, err := net.Listen("tcp", callback)
	if err != nil {
		t.Skip("another program has the callback's port:", err)
	}
	listener.Close()
	t.Setenv("PATH", t.TempDir()) // No real browser opens.

	a := newFakeSubscription(t)
	a.assertSignedIn(a.runLogin(func(state string, _ io.Writer) {
		for _, c := range []struct {
			query  string
			status int
		}{{"code=stray", http.StatusBadRequest}, {"code=the-code&state=" + state, http.StatusOK}} {
			response, err := http.Get("http://" + callback + "/auth/callback?" + c.query)
			if err != nil {
				t.Fatal(err)
			}
			if response.Body.Close(); response.StatusCode != c.status {
				t.Errorf("%s got %s", c.query, response.Status)
			}
		}
	}))
}

func TestConcurrentProcessesRefreshTokenOnce(t *testing.T) {
	a := newFakeSubscription(t)
	a.writeTokenFile(-time.Minute, "refresh-marker0")
	var all sync.WaitGroup
	for range 8 {
		p := a.newPlugin()
		all.Go(func() {
			if err := a.sendRequest(p); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if data, _ := os.ReadFile(a.file); a.issuedCount != 1 || !strings.Contains(string(data), `"other": 1`) || !strings.Contains(string(data), "refresh-marker1") {
		t.Errorf("%d tokens were issued, and the file is %s", a.issuedCount, data)
	}
}

func TestTokenRefresh(t *testing.T) {
	for name, c := range map[string]struct {
		lifetime             time.Duration
		refresh              string
		revoked, unavailable bool
		expected             string
	}{
		"a revoked token":      {lifetime: time.Hour, refresh: "refresh-marker0", revoked: true, expected: "<nil>"},
		"outage before expiry": {lifetime: 110 * time.Second, refresh: "refresh-marker0", unavailable: true, expected: "<nil>"},
		"outage after expiry":  {lifetime: -time.Hour, refresh: "refresh-marker0", unavailable: true, expected: "(HTTP 503 Service Unavailable): try again later"},
		"a used refresh token": {lifetime: -time.Hour, refresh: "used", expected: `(HTTP 400 Bad Request invalid_grant): sign in with "acme login openai"`},
	} {
		a := newFakeSubscription(t)
		a.writeTokenFile(c.lifetime, c.refresh)
		if a.unavailable = c.unavailable; c.revoked {
			a.models.RequireKey("another")
		}
		if err := a.sendRequest(a.newPlugin()); !strings.HasSuffix(fmt.Sprint(err), c.expected) {
			t.Errorf("%s: got %v, expected %s", name, err, c.expected)
		}
	}
}

func TestTokensAreNotSentToCustomBaseURL(t *testing.T) {
	a, other := newFakeSubscription(t), modeltest.Start(t)
	a.writeTokenFile(time.Hour, "refresh-marker0")
	if _, err := generateMessage(t, a.newPlugin(), bub.ModelSpec{Provider: "openai", Name: "m", Base: other.URL}); bub.KindOf(err) != bub.ErrorConfig || other.Requests() != nil {
		t.Errorf("got %v after %d requests", err, len(other.Requests()))
	}
}
