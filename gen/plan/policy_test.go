package plan_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/plan"
)

// newPolicyFixture has the plugins "files" and "shell", and "remote", which provides tools at run time.
func newPolicyFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.addPlugin("files").Tools = []*analyze.Tool{{ToolName: "fs.read"}, {ToolName: "fs.write"}}
	f.addPlugin("shell").Tools = []*analyze.Tool{{ToolName: "bash", Privileged: true}}
	f.addPlugin("remote", f.tools).Tools = []*analyze.Tool{{ToolName: "mcp", Command: true}}
	f.program.Contract.Config = &analyze.Config{
		Section: analyze.TopLevel, Settings: []*analyze.Setting{{Name: "guest_tools", DecodeType: reflect.TypeFor[[]string]()}},
	}
	return f
}

func TestDerivedManifestOnlyTightensPolicy(t *testing.T) {
	f := newPolicyFixture(t)
	f.writeFile("base.toml", "[tools]\nallow = ['fs.*']\nconfirm = ['fs.read']\n")
	describe := func(tool *plan.Tool) string {
		return fmt.Sprint(tool.ToolName, ":", tool.Denied, ",", tool.NeedsApproval)
	}
	p := f.makePlan("files shell", "extends = './base.toml'\n[tools]\nallow = ['*']\ndeny = ['fs_write']\nconfirm = []\n")
	assertNames(t, p.Tools, describe, "bash:true,false fs.read:false,true fs.write:true,false")
	assertNames(t, f.makePlan("shell", "[tools]\nallow = []\n").Tools, describe, "bash:true,false")
	f.makePlan("files shell", "extends = './base.toml'\n[tools]\nallow = ['bash']\n", diag.InvalidToolPattern)
}

func TestIneffectivePatternsAreReported(t *testing.T) {
	f := newPolicyFixture(t)
	for _, key := range []string{"tools.allow", "tools.deny", "tools.confirm", "config.guest_tools"} {
		for _, pattern := range []string{"fs.wrte", "Bash", "bsh*", "fss.*", "fs.wrte*"} {
			f.makePlan("files shell remote", fmt.Sprintf("%s = [%q]", key, pattern), diag.UnknownTool)
		}
		for _, pattern := range []string{"fs.[read", "fs read", "fs/read"} {
			f.makePlan("files shell remote", fmt.Sprintf("%s = [%q]", key, pattern), diag.InvalidToolPattern)
		}
		f.makePlan("files shell remote", key+" = ['mcp.*', 'mcp.docs_*', 'fs.[rw]*']")
		f.makePlan("files shell", key+" = ['mcp.docs_*']", diag.UnknownTool)
	}
}

func TestInheritedPatternMayNameExcludedPluginsTool(t *testing.T) {
	f := newPolicyFixture(t)
	f.writeFile("base.toml", "plugins = ['x.test/shell']\n[tools]\nconfirm = ['bash*']\n")
	f.makePlan("files", "extends = './base.toml'\nwithout = ['shell']\n")
}

func TestReplacementInheritsPrivilege(t *testing.T) {
	f := newPolicyFixture(t)
	f.addPlugin("custom").Tools = []*analyze.Tool{{ToolName: "bash"}}
	if tool := f.makePlan("shell custom", "").Tools[0]; tool.Plugin.Name != "custom" || !tool.ReplacesPrivileged {
		t.Errorf("got %+v, expected custom's tool to be privileged", tool)
	}
}
