package audit

import (
	"strings"
	"testing"

	"github.com/bubgen/bubgen/gen/audit/capability"
	"github.com/bubgen/bubgen/gen/lockfile"
)

func TestCompareWithLockSeparatesGainsFromLosses(t *testing.T) {
	const path = "example.com/jira"
	entry := lockfile.Plugin{
		Hooks: []string{"OnError", "SaveState"}, Capabilities: []capability.Capability{capability.Env, capability.Network},
		Tools: []lockfile.Tool{{Name: "a", Privileged: true}, {Name: "b", Command: true}, {Name: "c", Replaces: []string{"web"}}, {Name: "d"}},
	}
	p := &Plugin{
		Name: "jira", Package: path, Origin: OriginModule, Version: "v1.0.1", Hooks: []string{"BeforeToolCall", "OnError"},
		Tools:        []lockfile.Tool{{Name: "a"}, {Name: "b"}, {Name: "c", Privileged: true, Replaces: []string{"files"}}, {Name: "e", Privileged: true}},
		Capabilities: []capability.Finding{{Capability: capability.Network}, {Capability: capability.Exec, Path: []string{"jira.Sync", "os/exec.Command"}}},
	}
	p.CompareWithLock(lockfile.File{Plugins: map[string]lockfile.Plugin{path: entry}})
	var got strings.Builder
	WriteDifferences(&got, []*Plugin{p}, "")
	const expected = `jira (example.com/jira v1.0.1)
+ hook BeforeToolCall
+ tool a: no longer privileged
+ tool b: no longer only a command
- tool c: now privileged
+ tool c: replaces that of files
+ tool e: privileged
+ capability exec: jira.Sync > os/exec.Command
- hook SaveState
- tool d
- capability env
`
	if got.String() != expected {
		t.Errorf("got:\n%sexpected:\n%s", &got, expected)
	}

	p.Differences = nil
	if p.CompareWithLock(lockfile.File{Plugins: map[string]lockfile.Plugin{path: p.NewEntry(entry)}}); p.Differences != nil || p.IsNew {
		t.Errorf("the plugin differs from its own entry: %v", p.Differences)
	}
}
