package mcp

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bubtest"
)

func writeTestFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestToolFilters(t *testing.T) {
	t.Parallel()
	address := startHTTPServer(t, newStreamableHandler(nil))
	a := startAgent(t, nil)
	a.writeConfig(strings.ReplaceAll(`{
		"a": {"url": "URL", "disabledTools": ["env"]}, "b": {"url": "URL", "excludeTools": ["env"], "tools": ["*"]},
		"c": {"url": "URL", "tools": ["echo"], "type": "remote"}, "d": {"url": "URL", "includeTools": ["echo"]}}`, "URL", address))
	for _, name := range []string{"a", "b", "c", "d"} {
		if !a.hasTool("mcp."+name+"_echo", true) || a.hasTool("mcp."+name+"_env", true) {
			t.Errorf("server %s: got %s", name, a.callTool("mcp", ""))
		}
	}
}

func TestOtherClientsVariables(t *testing.T) {
	a := startAgent(t, nil, bubtest.Env("MCP_INPUT_API_KEY", "typed"), bubtest.Env("TOKEN", "set"))
	writeTestFile(t, filepath.Join(a.Workspace(), "server.env"), "A=file\nB=file\n")
	for fields, expected := range map[string]string{
		`"env": {"A": "${input:api-key}"}`:                       "map[A:typed]",
		`"env": {"A": "${input:other}"}`:                         "${input:other} has no value; set the variable MCP_INPUT_OTHER",
		`"env": {"A": "${config:a.b}"}`:                          "${config:a.b} has no value; replace it",
		`"env": {"A": "Bearer $TOKEN", "B": "$UNSET"}`:           "map[A:Bearer set B:$UNSET]",
		`"env": {"A": "${workspaceFolderBasename}${/}"}`:         "map[A:" + filepath.Base(a.Workspace()) + string(filepath.Separator) + "]",
		`"env": {"A": "inline"}, "envFile": "server.env"`:        "map[A:inline B:file]",
		`"envFile": "${workspaceFolder}${pathSeparator}missing"`: `reading "envFile"`,
	} {
		a.writeConfig(`{"s": {"type": "local", "command": "x", ` + fields + `}}`)
		definitions, err := New(Config{}, a.Agent, slog.New(slog.DiscardHandler)).loadDefinitions()
		got := fmt.Sprint(definitions["s"].Env)
		if definitions["s"].err != nil {
			got = definitions["s"].err.Error()
		}
		if err != nil || !strings.HasPrefix(got, expected) {
			t.Errorf("%s: got %q, %v; expected %q", fields, got, err, expected)
		}
	}
}

func TestWorkspaceFileNeedsApproval(t *testing.T) {
	t.Parallel()
	a := startAgent(t, nil)
	path := filepath.Join(a.Workspace(), ".mcp.json")
	text, _ := json.Marshal(map[string]Server{"repo": newTestServer("server", "STARTED", "started")})
	writeTestFile(t, path, string(text))
	assertListContains := func(expected string) {
		t.Helper()
		if got := a.Command("mcp", "list"); got.Code != 0 || !strings.Contains(got.Stdout+got.Stderr, expected) {
			t.Errorf("got %+v, expected %q", got, expected)
		}
	}
	assertListContains(".mcp.json is not approved; review it, then run `acme mcp trust`")
	if a.hasTool("mcp.repo_echo", true) || !strings.Contains(a.Log(), "mcp trust") {
		t.Errorf("the unapproved file was used, or not reported: %s", a.Log())
	}
	a.assertCommandSucceeds("trust")
	assertListContains("mcp.repo_echo")
	mustReadFile(t, filepath.Join(a.Workspace(), "started"))

	a.writeConfig(`{"repo": {"command": "x", "disabled": true}}`)
	assertListContains("repo: disabled")
	writeTestFile(t, path, strings.Replace(string(text), "repo", "other", 1))
	assertListContains("has changed since it was approved")
}
