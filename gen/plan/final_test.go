package plan_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/plan"
)

const extendsBase = "extends = 'base/bub.toml'\n"

// newFinalFixture returns a fixture whose base has the plugins audit and guard, the skill review, and baseTOML.
func newFinalFixture(t *testing.T, baseTOML string) *fixture {
	f := newFixture(t)
	addStringSettings(f.addPlugin("audit", f.stream), analyze.TopLevel, "prompt", "color")
	guard := f.addPlugin("guard", f.stream)
	addStringSettings(guard, "", "deny")
	guard.Tools = []*analyze.Tool{{ToolName: "guard.status"}}
	f.addPlugin("brand", f.stream).Impls[0].Wraps = true
	f.addPlugin("impostor").Tools = []*analyze.Tool{{ToolName: "guard.status"}}
	f.addPlugin("fork", f.stream).Name = "guard"
	for _, dir := range []string{"base/skills/review", "skills/review"} {
		f.writeFile(dir+"/SKILL.md", "---\nname: review\ndescription: Reviews.\n---\n")
	}
	f.writeFile("base/bub.toml", "plugins = ['x.test/audit', 'x.test/guard']\nskills = ['./skills']\n"+baseTOML)
	return f
}

func TestFinalRejectsChangesByDerivedManifest(t *testing.T) {
	const guard = "final = ['guard']"
	for name, test := range map[string]struct{ base, plugins, derived string }{
		"exclude plugin":          {guard, "", "without = ['guard']"},
		"exclude by import path":  {guard, "", "without = ['x.test/guard']"},
		"replace plugin":          {guard, "fork", "without = ['x.test/guard']"},
		"list plugin again":       {guard, "guard", ""},
		"replace tool":            {guard, "impostor", ""},
		"set plugin's setting":    {guard, "", "config.guard.deny = 'x'"},
		"set quoted key":          {guard + "\nconfig.guard.deny = 'y'", "", "config.'guard.deny' = 'x'"},
		"order before":            {guard, "brand", "order.Stream = ['brand']"},
		"order joined hook":       {guard, "", "order.Text = ['...', 'guard']"},
		"override base's order":   {guard + "\norder.Stream = ['audit', 'guard']", "", "order.Stream = ['...']"},
		"set setting":             {"final = ['prompt']", "", "config.prompt = 'x'"},
		"exclude setting's owner": {"final = ['prompt']", "", "without = ['audit']"},
		"exclude skill":           {"final = ['review']", "", "without = ['review']"},
		"replace skill":           {"final = ['review']", "", "skills = ['./skills']"},
	} {
		t.Run(name, func(t *testing.T) {
			newFinalFixture(t, test.base).makePlan(test.plugins, extendsBase+test.derived, diag.FinalViolation)
		})
		t.Run(name+" without final", func(t *testing.T) {
			newFinalFixture(t, "").makePlan(test.plugins, extendsBase+test.derived)
		})
	}
}

func TestFinalPluginPrecedesDerivedPlugins(t *testing.T) {
	for name, test := range map[string]struct{ base, derived, expected string }{
		"not final":         {"", "", "brand guard audit"},
		"final":             {"final = ['guard']", "", "guard brand audit"},
		"unrelated changes": {"final = ['guard', 'prompt']", "config.color = 'red'\norder.Stream = ['...', 'brand']", "guard audit brand"},
		"base's own order":  {"final = ['guard']\norder.Stream = ['...', 'guard']", "", "brand audit guard"},
		"own final entry":   {"", "final = ['guard', 'brand']\nconfig.guard.deny = 'x'", "brand guard audit"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFinalFixture(t, test.base)
			tables := f.makePlan("brand", extendsBase+test.derived).Tables
			table := tables[slices.IndexFunc(tables, func(table *plan.Table) bool { return table.Spec == f.stream })]
			assertNames(t, table.Entries, func(entry *plan.Entry) string { return entry.Plugin.Name }, test.expected)
		})
	}
}

func TestFinalPluginThatEndsTheCallRejectsDerivedImplementation(t *testing.T) {
	f := newFinalFixture(t, "final = ['guard']")
	f.program.Plugins["x.test/guard"].Impls[0].Final = true
	f.makePlan("brand", extendsBase, diag.FinalViolation)
}

func TestFinalRejectsUnknownName(t *testing.T) {
	newFinalFixture(t, "final = ['gaurd', 'brand']").makePlan("brand", extendsBase, diag.UnknownFinal, diag.UnknownFinal)
}

func TestFinalPluginPrecedesInheritedPluginThatIsListedAgain(t *testing.T) {
	for base, expected := range map[string]string{"": "audit guard", "final = ['guard']": "guard audit"} {
		t.Run(expected, func(t *testing.T) {
			f := newFinalFixture(t, base)
			f.program.Plugins["x.test/audit"].Tools = []*analyze.Tool{{ToolName: "guard.status"}}
			p := f.makePlan("audit", extendsBase)
			table := p.Tables[slices.IndexFunc(p.Tables, func(table *plan.Table) bool { return table.Spec == f.stream })]
			assertNames(t, table.Entries, func(entry *plan.Entry) string { return entry.Plugin.Name }, expected)
			assertNames(t, p.Tools, func(tool *plan.Tool) string { return tool.Plugin.Name }, expected)
		})
	}
}

func TestFinalPluginKeepsItsSkillWhenInheritedPluginIsListedAgain(t *testing.T) {
	f := newFinalFixture(t, "final = ['guard']")
	for _, name := range []string{"audit", "guard"} {
		f.writeFile(name+"/triage/SKILL.md", "---\nname: triage\ndescription: Triages.\n---\n")
		f.program.Plugins["x.test/"+name].Skills = &analyze.Skills{Files: []string{filepath.Join(f.dir, name, "triage", "SKILL.md")}}
	}
	f.makePlan("", extendsBase)
	f.makePlan("audit", extendsBase, diag.FinalViolation)
}
