//go:build unix

package mcp

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bubtest"
)

// Each failing server prints its directory and a variable, which the doctor command reports.
func TestServerStartsOutsideWorkspaceWithoutCredentials(t *testing.T) {
	t.Parallel()
	args := []string{"-c", `echo "in $(basename "$PWD") with [$GITHUB_TOKEN]" >&2`}
	a := startAgent(t, map[string]Server{
		"default": {Command: "sh", Args: args}, "explicit": {Command: "sh", Args: args, Cwd: "."}, "working": newTestServer("server"),
	}, bubtest.Env("GITHUB_TOKEN", "dummy"))
	exit := a.Command("doctor")
	for _, expected := range []string{"in mcp with []", "in " + filepath.Base(a.Workspace()) + " with []", "ok mcp working connected", "fix: correct the server"} {
		if exit.Code != 1 || !strings.Contains(strings.Join(strings.Fields(exit.Stdout), " "), expected) {
			t.Errorf("got %+v, expected %q", exit, expected)
		}
	}
}
