package codex_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/plugins/codex"
	"github.com/bubgen/bubgen/runtime/skill"
)

const cliConfig = `check_for_update_on_startup = false
model = "mock"
model_provider = "loopback"
analytics.enabled = false
feedback.enabled = false

[features]
apps = false
plugins = false
daemon_updates = false

[model_providers.loopback]
name = "loopback"
base_url = %q
wire_api = "responses"
env_key = "LOOPBACK_KEY"
request_max_retries = 0
stream_max_retries = 0
`

// A testFixture holds the directories of an agent and of Codex, and the mock model server that Codex calls.
type testFixture struct {
	t                        *testing.T
	model                    *modeltest.Server
	home, workspace, cliHome string
	proxy                    string
	skills                   []skill.Skill
}

// newCLIFixture returns a fixture for tests that need the real CLI.
func newCLIFixture(t *testing.T, replies ...modeltest.Reply) *testFixture {
	if _, err := exec.LookPath("codex"); err != nil {
		if os.Getenv("CI") != "" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	return newFixture(t, replies...)
}

func newFixture(t *testing.T, replies ...modeltest.Reply) *testFixture {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("Codex tried to reach %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	f := &testFixture{t: t, model: modeltest.Start(t, replies...), home: t.TempDir(), workspace: t.TempDir(), cliHome: t.TempDir(), proxy: proxy.URL}
	f.model.RequireKey("key-marker-1")
	f.writeFile(filepath.Join(f.cliHome, "config.toml"), fmt.Sprintf(cliConfig, f.model.URL))
	return f
}

func (f *testFixture) writeFile(path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		f.t.Fatal(err)
	}
}

// startAgent starts another agent instance on the fixture's directories.
func (f *testFixture) startAgent(cfg codex.Config, options ...bubtest.Option) *bubtest.Agent {
	cfg.Program, cfg.Sandbox = cmp.Or(cfg.Program, "codex"), cmp.Or(cfg.Sandbox, "read-only")
	cfg.PassEnv = []string{"LOOPBACK_KEY"}
	d := kernel.Distribution{Brand: bub.Brand{Name: "acme", Namespace: "acme"}, Skills: f.skills, Wire: func(w *kernel.Wiring) error {
		p, hooks := codex.New(cfg, w.Logger("codex"), w.Host()), w.Hooks()
		hooktest.PrependFirst(&hooks.RunModelStream, "codex.RunModelStream", func(ctx context.Context, a bub.ModelArgs) (bub.Stream, error) {
			return p.RunModelStream(ctx, a.Prompt, a.State)
		})
		hooktest.PrependEach(&hooks.AfterToolCall, "codex.AfterToolCall", func(ctx context.Context, a bub.ToolResultArgs) error {
			return p.AfterToolCall(ctx, a.Call, a.Result, a.State)
		})
		hooktest.PrependAll(&hooks.ProvideTools, "codex.Reset", func(context.Context, bub.StateArgs) ([]bub.Tool, error) {
			return []bub.Tool{
				{Name: "codex.reset", Command: true, Run: func(ctx context.Context, s *bub.State, _ json.RawMessage) (string, error) { return p.Reset(ctx, s) }},
				{Name: "tape.reset", Run: func(context.Context, *bub.State, json.RawMessage) (string, error) { return "ok", nil }},
			}, nil
		})
		return nil
	}}
	return bubtest.Start(f.t, d, append([]bubtest.Option{
		bubtest.Home(f.home), bubtest.Workspace(f.workspace),
		bubtest.Env("CODEX_HOME", f.cliHome), bubtest.Env("HOME", f.t.TempDir()), bubtest.Env("LOOPBACK_KEY", "key-marker-1"),
		bubtest.Env("HTTPS_PROXY", f.proxy), bubtest.Env("NO_PROXY", "127.0.0.1"),
	}, options...)...)
}

// newCommandReply returns a model reply that makes Codex run command.
func newCommandReply(command string) modeltest.Reply {
	return modeltest.ToolCallReply("exec_command", fmt.Sprintf(`{"cmd":%q,"login":false,"yield_time_ms":30000}`, command))
}

// isThreadResumed reports whether the last model request contains "quince", the marker that tests send in an
// earlier turn.
func (f *testFixture) isThreadResumed() bool {
	return bytes.Contains(f.model.LastRequest().Body, []byte("quince"))
}

func assertTurnError(t *testing.T, turn bubtest.Turn, expected string) {
	t.Helper()
	if text := fmt.Sprint(turn.Err); !strings.Contains(text, expected) || strings.Contains(text, "\n") || strings.Contains(text, "marker") {
		t.Errorf("got %v with the output %q, expected one line with %q", turn.Err, turn.Output, expected)
	}
}
