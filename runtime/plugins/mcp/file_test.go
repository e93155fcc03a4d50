package mcp

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/kernel"
)

func (a agent) assertCommandSucceeds(args ...string) {
	a.t.Helper()
	if got := a.Command(append([]string{"mcp"}, args...)...); got.Code != 0 {
		a.t.Errorf("%q: %+v", args, got)
	}
}

func mustReadFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func loadServers(t *testing.T, path string) map[string]definition {
	t.Helper()
	f, err := readFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return f.decodeServers()
}

func TestAddWritesTheFrozenFile(t *testing.T) {
	a := startAgent(t, nil)
	a.assertCommandSucceeds("add", "--env", "LEVEL=a=<b>", "files", "--", "npx", "-y", "server", "a b")
	a.assertCommandSucceeds("add", "--header", "Authorization: Bearer ${DOCS_TOKEN}", "--guests", "docs", "https://docs.example/mcp?a=1&b=2")
	if got, expected := mustReadFile(t, a.getConfigPath()), mustReadFile(t, "testdata/frozen.json"); got != strings.ReplaceAll(expected, "\r", "") {
		t.Errorf("got:\n%s", got)
	}
	expected := Server{Transport: "http", URL: "https://docs.example/mcp?a=1&b=2", Headers: map[string]string{"Authorization": "Bearer ${DOCS_TOKEN}"}, Guests: true}
	if got := loadServers(t, "testdata/frozen.json")["docs"]; !reflect.DeepEqual(got, definition{Server: expected}) {
		t.Errorf("got %+v", got)
	}
}

func TestFileEncodingsAndDialects(t *testing.T) {
	const clean = "{\n\"mcpServers\": {\"é\": {\"command\": \"x\", \"args\": [\"1\"], \"env\": {\"ON\": \"true\"}}}\n}\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	expected := map[string]definition{"é": {Server: Server{Command: "x", Args: []string{"1"}, Env: map[string]string{"ON": "true"}}}}
	for name, text := range map[string]string{
		"Notepad":          "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"PowerShell":       utf16,
		"VS Code":          `{"inputs": [], "servers": {"é": {"command": "x", /* why */ "args": ["1",], "env": {"ON": "true"},}}} // end`,
		"no wrapper":       `{"$schema": "s", "é": {"command": "x", "args": ["1"], "env": {"ON": "true"}}}`,
		"OpenCode":         `{"mcp": {"é": {"command": ["x", "1"], "environment": {"ON": true}, "oauth": false}}}`,
		"VS Code settings": `{"mcp": {"servers": {"é": {"command": "x", "args": ["1"], "env": {"ON": "true"}, "tools": [{"name": "t"}]}}}}`,
		"bare values":      `{"mcpServers": {"é": {"command": "x", "args": [1], "env": {"ON": true}, "autoApprove": []}}}`,
	} {
		a := startAgent(t, nil)
		a.writeConfig(text)
		if got := loadServers(t, a.getConfigPath()); !reflect.DeepEqual(got, expected) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestEditsPreserveCommentsAndUnknownKeys(t *testing.T) {
	a := startAgent(t, nil)
	a.writeConfig("{\r\n// mine\r\n\"theme\": 12345678901234567890, \"mcpServers\": {\"z\": {\"command\": \"x\", \"autoApprove\": [\"a\"]}, \"a/b\": 5,}}")
	a.assertCommandSucceeds("add", "new", "--", "y")
	a.assertCommandSucceeds("remove", "a/b")
	got := strings.Join(strings.Fields(mustReadFile(t, a.getConfigPath())), "")
	for _, expected := range []string{"//mine", "12345678901234567890", `"autoApprove":["a"]},"new":{"command":"y"}`} {
		if !strings.Contains(got, expected) || strings.Contains(got, "a/b") {
			t.Errorf("got %s, expected %s in it", got, expected)
		}
	}
	if info, _ := os.Stat(a.getConfigPath()); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestConcurrentEditsAreAllSaved(t *testing.T) {
	a := startAgent(t, nil)
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() { a.assertCommandSucceeds("add", fmt.Sprint(i), "x") })
	}
	wg.Wait()
	if got := loadServers(t, a.getConfigPath()); len(got) != 8 {
		t.Errorf("got %v", got)
	}
}

func TestInvalidInputLeavesFileUnchanged(t *testing.T) {
	const good = `{"mcpServers": {"files": {"command": "x", "args": "-y"}}}`
	for _, c := range []struct {
		file, args string
		code       int
		expected   string
	}{
		{"{\n\"a\": 1 \"b\"}", "add s x", 1, "mcp.json: line 2, column 8"},
		{`[]`, "list", 1, `must have the form`},
		{"{\n\"caf\xe9\": 1}", "list", 1, "mcp.json:2: text is not valid UTF-8"},
		{strings.Repeat("[", maxFileBytes), "list", 1, "fix the JSON"},
		{strings.Repeat(" ", maxFileBytes+1), "list", 1, "larger than 256 KiB"},
		{good, "list", 1, "args cannot be a JSON string"},
		{good, "add files x", 1, "already exists"},
		{good, "remove file", 1, "did you mean files?"},
		{good, "add s", 2, "expected NAME"},
		{good, "add s ftp://x", 2, "http://"},
		{good, "add --transport ws s x", 2, "expected stdio, http or sse"},
		{good, "add --env marker s x", 2, "expected --env NAME=VALUE"},
	} {
		a := startAgent(t, nil)
		a.writeConfig(c.file)
		got := a.Command(strings.Fields("mcp " + c.args)...)
		if got.Code != c.code || !strings.Contains(got.Stdout+got.Stderr, c.expected) || mustReadFile(t, a.getConfigPath()) != c.file {
			t.Errorf("%s: got %+v, expected %q", c.args, got, c.expected)
		}
	}
}

func TestBakedServers(t *testing.T) {
	baked := func(s Server, locked ...string) agent {
		text, _ := json.Marshal(map[string]Server{"baked": s})
		a := agent{bubtest.Start(t, kernel.Distribution{Wire: wirePlugin, Baked: map[string]string{"mcp.servers": string(text)}, Locked: locked}), t}
		text, _ = json.Marshal(map[string]any{"mcpServers": map[string]Server{"own": newTestServer("server")}})
		a.writeConfig(string(text))
		return a
	}
	if a := baked(newTestServer("server")); !a.hasTool("mcp.baked_echo", true) || !a.hasTool("mcp.own_echo", true) {
		t.Error("a server is missing")
	}
	if a := baked(newTestServer("server"), "mcp.servers"); !a.hasTool("mcp.baked_echo", true) || a.hasTool("mcp.own_echo", true) || a.Command("mcp", "add", "s", "x").Code != 1 {
		t.Error("locked mcp.servers was not enforced")
	}
	got := baked(newTestServer("server", "API_KEY", "marker")).Command("run", ",help")
	if got.Code != 1 || !strings.Contains(got.Stderr, "API_KEY looks like a secret") || strings.Contains(got.Stderr, "marker") {
		t.Errorf("got %+v", got)
	}
}

// FuzzEdit checks that a server can be added to any file that parses.
func FuzzEdit(f *testing.F) {
	f.Add(mustReadFile(f, "testdata/frozen.json"), "a/~b")
	f.Add(`{"servers": {"a": [], "a": {"env": {"x": [1]}}, /**/}} //`, "b")
	f.Fuzz(func(t *testing.T, text, name string) {
		path := filepath.Join(t.TempDir(), "mcp.json")
		_ = os.WriteFile(path, []byte(text), 0o600)
		parsed, err := readFile(path)
		if err != nil || !utf8.ValidString(name) || parsed.hasServer(name) {
			return
		}
		before := parsed.decodeServers()
		if err := editFile(path, func(f *file) error { return f.addServer(name, Server{Command: "x"}) }); err != nil {
			t.Fatal(err)
		}
		after := loadServers(t, path)
		if after[name].Command != "x" || len(after) != len(before)+1 {
			t.Fatalf("got %v, from %v", after, before)
		}
	})
}
