package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bubtest"
)

// newWorkspace returns a directory whose AGENTS.md, skill and notes.txt all contain marker.
func newWorkspace(t *testing.T, marker string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{
		"AGENTS.md":                              "instructions of " + marker,
		"notes.txt":                              "notes of " + marker,
		".agents/skills/" + marker + "/SKILL.md": "---\nname: " + marker + "\ndescription: skill of " + marker + "\n---\nBody.\n",
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestBuiltInPluginsUseTheTurnWorkspace(t *testing.T) {
	t.Parallel()
	processDir := newWorkspace(t, "alpha")
	model := bubtest.NewModel(bubtest.Call("fs.read", `{"path":"notes.txt"}`), bubtest.Repeat())
	agent := bubtest.Start(t, distribution(), bubtest.Workspace(processDir), bubtest.WithModel(model), bubtest.Setting("model", "test:model"))
	turnDir := newWorkspace(t, "bravo")

	for _, test := range []struct{ content, expected string }{
		{"Read the notes.", "notes of bravo"},
		{",cat notes.txt", "notes of bravo"},
		{",skill", "skill of bravo"},
		{",fs.read " + filepath.ToSlash(filepath.Join(processDir, "notes.txt")), "outside the workspace"},
	} {
		message := bubtest.Message(test.content)
		message.Workspace = turnDir
		turn := agent.Turn(message)
		if turn.Err != nil {
			turn.Output = turn.Err.Error()
		}
		if !strings.Contains(turn.Output, test.expected) {
			t.Errorf("%s: got %q, expected it to contain %q", test.content, turn.Output, test.expected)
		}
	}
	system := model.Requests()[0].System
	if !strings.Contains(system, "instructions of bravo") || !strings.Contains(system, "skill of bravo") || strings.Contains(system, "of alpha") {
		t.Errorf("the system prompt is not that of the turn's workspace:\n%s", system)
	}
	if got := agent.Say(",skill"); !strings.Contains(got, "skill of alpha") || strings.Contains(got, "bravo") {
		t.Errorf("without a workspace, the skills are %q", got)
	}
}
