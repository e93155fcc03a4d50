package plan_test

import (
	"slices"
	"testing"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/plan"
)

func findEntries(p *plan.Plan, spec *analyze.Spec) []*plan.Entry {
	return p.Tables[slices.IndexFunc(p.Tables, func(table *plan.Table) bool { return table.Spec == spec })].Entries
}

func assertCallOrder(t *testing.T, p *plan.Plan, spec *analyze.Spec, expected string) {
	t.Helper()
	assertNames(t, findEntries(p, spec), func(e *plan.Entry) string { return e.Plugin.Name }, expected)
}

func TestLaterPluginIsCalledFirstUnlessReversed(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"a", "b", "c"} {
		f.addPlugin(name, f.stream, f.load)
	}
	p := f.makePlan("a b c", "")
	assertCallOrder(t, p, f.stream, "c b a")
	assertCallOrder(t, p, f.load, "a b c")
}

func TestWrappersPrecedeOrderDirectives(t *testing.T) {
	f := newFixture(t)
	f.addPlugin("wrapper", f.stream).Impls[0].Wraps = true
	f.addPlugin("first", f.stream).Impls[0].Order = "first"
	f.addPlugin("plain", f.stream)
	f.addPlugin("last", f.stream).Impls[0].Order = "last"
	assertCallOrder(t, f.makePlan("wrapper first plain last", ""), f.stream, "wrapper first plain last")
}

func TestJoinedHookSharesTheTable(t *testing.T) {
	f := newFixture(t)
	f.addPlugin("a", f.text, f.stream)
	f.addPlugin("b", f.text)
	getSite := func(e *plan.Entry) string { return e.Plugin.Name + "." + e.Impl.Name }
	assertNames(t, findEntries(f.makePlan("a b", ""), f.stream), getSite, "b.Text a.Stream a.Text")
}

func TestManifestOverridesCallOrder(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"a", "b", "c"} {
		f.addPlugin(name, f.stream)
	}
	for order, expected := range map[string]string{
		`Stream = ["a"]`:               "a c b",
		`Stream = ["...", "c"]`:        "b a c",
		`Text = ["b", "...", "c"]`:     "b a c",
		`"kernel.Stream" = ["a", "b"]`: "a b c",
	} {
		assertCallOrder(t, f.makePlan("a b c", "[order]\n"+order), f.stream, expected)
	}
}

func TestInvalidCallOrderIsReported(t *testing.T) {
	f := newFixture(t)
	f.addPlugin("a", f.stream)
	f.addPlugin("b", f.load)
	for order, code := range map[string]diag.Code{
		`Straem = ["a"]`:                     diag.UnknownHook,
		`Stream = ["z"]`:                     diag.UnknownPlugin,
		`Stream = ["b"]`:                     diag.InvalidOrder,
		`Stream = ["a", "a"]`:                diag.InvalidOrder,
		"Stream = [\"a\"]\nText = [\"a\"]\n": diag.InvalidOrder,
	} {
		f.makePlan("a b", "[order]\n"+order, code)
	}
}

func TestFinalImplementationBlocksLaterEntries(t *testing.T) {
	f := newFixture(t)
	f.addPlugin("a", f.stream)
	f.addPlugin("b", f.stream).Impls[0].Final = true
	f.addPlugin("c", f.stream)
	entries := findEntries(f.makePlan("a b c", ""), f.stream)
	if entries[0].BlockedBy != nil || entries[1].BlockedBy != nil || entries[2].BlockedBy != entries[1] {
		t.Errorf("BlockedBy = %v, %v, %v; expected only a to be blocked, by b", entries[0].BlockedBy, entries[1].BlockedBy, entries[2].BlockedBy)
	}
}

func TestPluginHookspecNeedsAnOwnerAndACaller(t *testing.T) {
	f := newFixture(t)
	owner := f.addPlugin("owner")
	score := &analyze.Spec{Name: "Score", Table: analyze.All, Owner: owner.Path}
	hooks := newPointerType(owner, "Hooks")
	owner.Specs, owner.Hooks = []*analyze.Spec{score}, hooks.Elem()
	f.addPlugin("a", score)

	f.makePlan("a", "", diag.MissingHookOwner)
	f.makePlan("owner a", "", diag.UncalledHook)
	addDependency(owner, hooks)
	assertCallOrder(t, f.makePlan("owner a", ""), score, "a")
}

func TestLaterPluginReplacesToolOfSameName(t *testing.T) {
	f := newFixture(t)
	for name, toolName := range map[string]string{"a": "fs.read", "b": "fs.read", "c": "fs_read"} {
		f.addPlugin(name).Tools = []*analyze.Tool{{ToolName: toolName}}
	}
	tools := f.makePlan("a b", "").Tools
	assertNames(t, tools, func(tool *plan.Tool) string { return tool.Plugin.Name }, "b a")
	if tools[0].ReplacedBy != nil || tools[1].ReplacedBy != tools[0] {
		t.Errorf("ReplacedBy = %v, %v; expected b's tool to replace a's", tools[0].ReplacedBy, tools[1].ReplacedBy)
	}
	f.makePlan("a c", "", diag.ToolNameConflict)
}
