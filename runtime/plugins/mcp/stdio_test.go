package mcp

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
)

func TestReferenceServers(t *testing.T) {
	t.Parallel()
	var hookedCalls []string
	a := startAgent(t, map[string]Server{
		"every": {Command: requireProgram(t, "mcp-server-everything")},
		"files": {Command: requireProgram(t, "mcp-server-filesystem"), Args: []string{"${workspaceFolder}"}},
	}, bubtest.WithModel(bubtest.NewModel(bubtest.Call("mcp.every_get-sum", `{"a":1,"b":2}`), bubtest.Repeat())),
		bubtest.Hooks(func(h *bub.Hooks) {
			hooktest.PrependFirst(&h.BeforeToolCall, "test.BeforeToolCall", func(_ context.Context, in bub.ToolCallArgs) (*bub.ToolDecision, error) {
				hookedCalls = append(hookedCalls, in.Call.Name)
				return nil, nil
			})
		}))
	if got := a.Say("add"); !strings.Contains(got, "is 3") || len(hookedCalls) != 1 || hookedCalls[0] != "mcp.every_get-sum" {
		t.Errorf("got %q, and the hook saw %q", got, hookedCalls)
	}
	a.Say(`,mcp.files_write_file path=note.txt content=你好`)
	if got, _ := os.ReadFile(filepath.Join(a.Workspace(), "note.txt")); string(got) != "你好" {
		t.Errorf("the file holds %q", got)
	}
	for tool, c := range map[string]struct{ arguments, expected string }{
		"mcp.every_get-tiny-image":     {"", "[Binary content: image image/png]"},
		"mcp.every_get-resource-links": {`{"count":1}`, "[Resource content: demo://"},
		"mcp.every_get-sum":            {`{"a":"x"}`, "error: "},
		"mcp.files_read_text_file":     {`{"path":"missing.txt"}`, "error: ENOENT"},
		"mcp":                          {"", "files (mcp-server-filesystem): ready\n  mcp.files_"},
	} {
		if got := a.callTool(tool, c.arguments); !strings.Contains(got, c.expected) {
			t.Errorf("%s returned %q, expected %q in it", tool, got, c.expected)
		}
	}
}

func TestCalls(t *testing.T) {
	t.Parallel()
	a := startAgent(t, map[string]Server{"s": newTestServer("server")})
	a.assertCall("mcp_s_echo", "{\n\"id\": 9007199254740993}", `{"id":9007199254740993}`)
	a.assertCall("mcp.s_echo", "", "{}")
	a.assertCall("mcp.s_echo", `{"a":`, "error: the arguments must be one JSON object")
	a.assertCall("mcp.s_refuse", "", "error: refused")

	a.assertCall("mcp.s_grow", "", "ok")
	bubtest.WaitUntil(t, "the new list", func() bool { return a.hasTool("mcp.s_new", true) && !a.hasTool("mcp.s_grow", true) })

	a.assertCall("mcp.s_crash", "", "error: MCP server s: process exited: exit status 4; stderr: out of memory")
	a.assertCall("mcp.s_echo", `{"again":1}`, `{"again":1}`)
}

func TestCallTimeout(t *testing.T) {
	t.Parallel()
	a := startAgent(t, map[string]Server{"s": newTestServer("server")}, bubtest.Setting("mcp.call_timeout_seconds", "0.05"))
	a.assertCall("mcp.s_hang", "", "error: MCP server s: timed out after 50ms; increase mcp.call_timeout_seconds")
}

func TestServerFailuresAreIsolated(t *testing.T) {
	t.Parallel()
	a := startAgent(t, map[string]Server{
		"good": newTestServer("server"), "unresponsive": newTestServer("unresponsive"), "broken": newTestServer("broken"),
		"absent": {Command: "no-such-program"}, "empty": {}, "unset": newTestServer("server", "KEY", "${NOT_SET}"),
	}, bubtest.Setting("mcp.wait_seconds", "0"), bubtest.Setting("mcp.init_timeout_seconds", "3600"))
	bubtest.WaitUntil(t, "the good server", func() bool { return a.hasTool("mcp.good_echo", true) })
	for _, expected := range []string{
		"absent (no-such-program): failed: cannot find the program no-such-program; install it",
		"failed: process exited: exit status 3; stderr: Error: no database\n",
		`empty: failed: missing "command" or "url"; fix it in `,
		"): starting\n",
		"failed: ${NOT_SET} has no value",
	} {
		bubtest.WaitUntil(t, expected, func() bool { return strings.Contains(a.callTool("mcp", ""), expected) })
	}
	if n := strings.Count(a.Log(), "cannot find the program"); n != 1 {
		t.Errorf("the missing program was reported %d times", n)
	}
}

func TestListTimesOutOnUnresponsiveServer(t *testing.T) {
	t.Parallel()
	got := startAgent(t, map[string]Server{"unresponsive": newTestServer("unresponsive"), "off": {Disabled: true}}, bubtest.Setting("mcp.init_timeout_seconds", "0.05")).Command("mcp", "list")
	if got.Code != 1 || !strings.HasSuffix(got.Stdout, "timed out after 50ms; increase mcp.init_timeout_seconds\noff: disabled\n") {
		t.Errorf("got %+v", got)
	}
}

func TestGuestToolAuthorization(t *testing.T) {
	t.Parallel()
	open := newTestServer("server")
	open.Guests = true
	a := startAgent(t, map[string]Server{"closed": newTestServer("server"), "open": open}, bubtest.Setting("guest_tools", "mcp.closed_echo"))
	for tool, expected := range map[string]bool{"mcp.open_env": true, "mcp.closed_echo": true, "mcp.closed_env": false, "mcp": false} {
		if a.hasTool(tool, false) != expected || !a.hasTool(tool, true) {
			t.Errorf("%s is offered to a guest: %v; to an operator: %v", tool, a.hasTool(tool, false), a.hasTool(tool, true))
		}
	}
}

func TestServerInheritsOnlyItsOwnSecrets(t *testing.T) {
	t.Parallel()
	a := startAgent(t, map[string]Server{
		"a": newTestServer("server", "OWN", "${A_TOKEN}", "PATH", "${PATH}"),
		"b": newTestServer("server", "OWN", "${env:OTHER_TOKEN}"),
		"c": newTestServer("server", "OWN", "${NOT_SET:-abc}"),
	}, bubtest.Env("A_TOKEN", "marker-of-a"), bubtest.Env("OTHER_TOKEN", "marker-of-other"))
	a.assertCall("mcp.a_env", "", "11 0 true")
	a.assertCall("mcp.b_env", "", "15 0 true")
	a.assertCall("mcp.c_env", "", "3 0 true")
}

func TestLiteralCredentialsAreRedacted(t *testing.T) {
	t.Parallel()
	a := startAgent(t, map[string]Server{"off": {
		Disabled: true, Command: "x", Env: map[string]string{"GITHUB_TOKEN": "marker-a", "MODE": "production"},
		Args: []string{"--api-key", "marker-b", "--password=marker-c", "--header", "Authorization: Bearer marker-d", "postgres://ann:marker-e@db", "readonly"},
	}})
	a.Say(",help")
	got := a.Settings().Redact("marker-a marker-b marker-c marker-d marker-e production readonly")
	if expected := strings.Repeat("[secret] ", 5) + "production readonly"; got != expected {
		t.Errorf("got %q", got)
	}
}

func TestNonSecretVariablesAreInheritedAndNotRedacted(t *testing.T) {
	t.Parallel()
	vars := map[string]string{
		"DISPLAY": "localhost:10.0", "AWS_PROFILE": "production", "http_proxy": "http://127.0.0.1:3128",
		"HTTPS_PROXY": "ann:marker-a@127.0.0.1", "TRACKER": "marker-b",
	}
	server := Server{Disabled: true, Command: "x", Env: map[string]string{}}
	var options []bubtest.Option
	for name, value := range vars {
		server.Env[name], options = "${"+name+"}", append(options, bubtest.Env(name, value))
	}
	settings := startAgent(t, map[string]Server{"off": server}, options...).Settings()
	for name, value := range vars {
		inherited, shown := slices.Contains(settings.Environ(), name+"="+value), settings.Redact(value) == value
		if expected := !strings.Contains(value, "marker"); inherited != expected || shown != expected {
			t.Errorf("%s: inherited %v, shown %v", name, inherited, shown)
		}
	}
}

func TestServerStartsLazilyAndExitsWithCommand(t *testing.T) {
	t.Parallel()
	pidFile := filepath.Join(t.TempDir(), "pid")
	a := startAgent(t, map[string]Server{"s": newTestServer("server", "STARTED", pidFile)})
	a.Command("--help")
	a.Command("mcp", "--help")
	if _, err := os.Stat(pidFile); err == nil {
		t.Fatal("--help started the server")
	}
	if got := a.Command("run", ",mcp.s_echo"); got.Stdout != "[cli:local]\n{}\n" {
		t.Fatalf("got %+v", got)
	}
	text, _ := os.ReadFile(pidFile)
	pid, err := strconv.Atoi(string(text))
	if err != nil {
		t.Fatal(err)
	}
	if process, err := os.FindProcess(pid); err == nil && process.Signal(syscall.Signal(0)) == nil {
		t.Error("the server has outlived the command")
	}
}
