package plan_test

import (
	"go/types"
	"testing"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/pack"
)

func TestDependenciesAreConstructedFirst(t *testing.T) {
	f := newFixture(t)
	a, b, c := f.addPlugin("a", f.load), f.addPlugin("b"), f.addPlugin("c")
	addDependency(a, c.Instance.Type)
	addDependency(c, analyze.Deref(b.Instance.Type))
	p := f.makePlan("a b c", "")
	assertNames(t, p.Startup, getPluginName, "b c a")
	if input := p.Plugins[2].Inputs[0]; input.From != p.Plugins[1] || input.Op != "*" {
		t.Errorf("c's input = %+v, expected b's instance, dereferenced", input)
	}
}

func TestUnresolvableDependenciesAreReported(t *testing.T) {
	f := newFixture(t)
	a, b := f.addPlugin("a", f.load), f.addPlugin("b", f.load)
	addDependency(a, b.Instance.Type)
	f.makePlan("a", "", diag.MissingDependency)

	f.addPlugin("c", f.load).Instance.Type = b.Instance.Type
	f.makePlan("a b c", "", diag.AmbiguousDependency)

	addDependency(b, a.Instance.Type)
	f.makePlan("a b", "", diag.DependencyCycle)
}

func TestHooksParameterCreatesNoCycle(t *testing.T) {
	f := newFixture(t)
	a, b := f.addPlugin("a", f.load), f.addPlugin("b", f.load)
	a.Hooks = newPointerType(a, "Hooks").Elem()
	addDependency(a, b.Instance.Type)
	addDependency(b, types.NewPointer(a.Hooks))
	assertNames(t, f.makePlan("a b", "").Startup, getPluginName, "b a")
}

func TestUnusablePluginsAreReported(t *testing.T) {
	f := newFixture(t)
	f.addPlugin("a", f.load)
	f.addPlugin("other/a", f.load).Name = "a"
	f.addPlugin("kernel", f.load)
	f.addPlugin("main", f.load)
	f.addPlugin("lib/internal/b", f.load).Name = "b"
	f.addPlugin("missing").MissingReason = "no such package"
	f.addPlugin("empty")
	for plugins, code := range map[string]diag.Code{
		"a other/a":      diag.PluginNameConflict,
		"kernel":         diag.PluginNameConflict,
		"main":           diag.UnimportablePlugin,
		"lib/internal/b": diag.UnimportablePlugin,
		"missing":        diag.MissingPackage,
		"empty":          diag.EmptyPlugin,
	} {
		f.makePlan(plugins, "", code)
	}
}

func TestLoadFailureSuppressesUnknownNames(t *testing.T) {
	f := newFixture(t)
	f.addPlugin("a").MissingReason = "no such package"
	f.makePlan("a", "[order]\nScore = [\"a\"]\n[config.a]\nlimit = 1\n", diag.MissingPackage)
}

func TestExclusionAlsoDropsInheritedReferences(t *testing.T) {
	f := newFixture(t)
	f.addPlugin("a", f.load)
	f.addPlugin("b", f.load)
	f.writeFile("base.toml", `plugins = ["x.test/a", "x.test/b"]
locked = ["a"]
order.Load = ["a", "b"]
config.a.limit = 1
`)
	assertNames(t, f.makePlan("", `extends = "./base.toml"`+"\n"+`without = ["a"]`).Plugins, getPluginName, "b")
	f.makePlan("", `extends = "./base.toml"`+"\n"+`without = ["a", "z"]`, diag.UnknownExclusion)
}

func TestLaterSkillReplacesSkillOfSameName(t *testing.T) {
	f := newFixture(t)
	f.addPlugin("a", f.load)
	f.writeFile("one/pdf/SKILL.md", "---\nname: pdf\ndescription: old\n---\n")
	f.writeFile("one/zip/SKILL.md", "---\nname: zip\ndescription: kept\n---\n")
	f.writeFile("two/pdf/SKILL.md", "---\nname: pdf\ndescription: new\n---\n")
	skills := f.makePlan("a", `skills = ["./one", "./two"]`).Skills
	assertNames(t, skills, func(s pack.Skill) string { return s.Name + "=" + s.Description }, "pdf=new zip=kept")
}
