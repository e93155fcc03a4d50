package plan

import (
	"go/types"
	"slices"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
)

// resolveConstructors resolves each constructor's parameters, and sorts the plugins topologically into Startup.
func (p *planner) resolveConstructors() {
	for _, plugin := range p.Plugins {
		if plugin.Instance == nil || plugin.Instance.New == nil {
			continue
		}
		for _, param := range plugin.Instance.New.Params {
			input := Input{ConstructorParam: param}
			if param.Kind == analyze.DependencyPlugin {
				input = p.resolveDependency(plugin, param)
			}
			plugin.Inputs = append(plugin.Inputs, input)
			p.checkEmbeddedDependency(plugin, input)
		}
	}
	visited := map[*Plugin]bool{}
	for _, plugin := range p.Plugins {
		p.appendToStartup(plugin, visited, nil)
	}
}

// resolveDependency finds the instance or the Hooks that satisfies param of plugin's constructor. If there is
// none, or more than one, it reports an error and returns an Input without From.
func (p *planner) resolveDependency(plugin *Plugin, param analyze.ConstructorParam) Input {
	var candidates []Input
	for _, owner := range p.listOwners() {
		if owner.Hooks != nil && types.Identical(param.Type, types.NewPointer(owner.Hooks)) {
			return Input{ConstructorParam: param, From: owner, IsHooks: true}
		}
		if owner.Instance == nil {
			continue
		}
		switch instanceType := owner.Instance.Type; {
		case types.Identical(param.Type, instanceType):
			candidates = append(candidates, Input{ConstructorParam: param, From: owner})
		case types.Identical(param.Type, types.NewPointer(instanceType)):
			candidates = append(candidates, Input{ConstructorParam: param, From: owner, Op: "&"})
		case types.Identical(types.NewPointer(param.Type), instanceType):
			candidates = append(candidates, Input{ConstructorParam: param, From: owner, Op: "*"})
		}
	}
	if len(candidates) > 1 { // A decorator returns the type that it takes, and does not depend on itself.
		candidates = slices.DeleteFunc(candidates, func(candidate Input) bool { return candidate.From == plugin })
	}
	switch len(candidates) {
	case 0:
		p.reportMissingDependency(plugin, param)
	case 1:
		return candidates[0]
	default:
		p.problems.Errorf(diag.AmbiguousDependency, param.Pos, "%s is the instance of both %s and %s", analyze.FormatType(param.Type, plugin.Path), candidates[0].From.Name, candidates[1].From.Name).
			Fixf("make each New return a type declared in its own package")
	}
	return Input{ConstructorParam: param}
}

func (p *planner) reportMissingDependency(plugin *Plugin, param analyze.ConstructorParam) {
	fix := "New may take its Config, a *slog.Logger, the bub.Host, a listed plugin's instance, and a pointer to any Hooks"
	if named, ok := types.Unalias(analyze.Deref(param.Type)).(*types.Named); ok && named.Obj().Pkg() != nil {
		pkg, name := named.Obj().Pkg(), named.Obj().Name()
		listed := slices.ContainsFunc(p.Manifest.Plugins, func(entry manifest.Plugin) bool { return entry.Package == pkg.Path() })
		switch qualified := pkg.Path() + "." + name; {
		case listed && p.incomplete:
			return // That plugin's own error has been reported.
		case qualified == "context.Context":
			fix = "constructors do no I/O and receive no context; take it in the hook that needs it"
		case qualified == "log/slog.Logger":
			fix = "take *slog.Logger"
		case qualified == analyze.ContractPath+".Host":
			fix = "take bub.Host, which is an interface"
		case name == "Hooks" && analyze.Deref(param.Type) == param.Type:
			fix = "take a pointer: the tables are assigned after the constructors have run"
		case !listed && (name == "Plugin" || name == "Hooks"):
			fix = "add " + pkg.Path() + " to the manifest's plugins"
		}
	}
	p.problems.Errorf(diag.MissingDependency, param.Pos, "nothing provides the %s that %s.New takes", analyze.FormatType(param.Type, plugin.Path), plugin.Name).
		Notef(plugin.Entry.Use.Pos, "needed by %s, which is listed here", plugin.Name).Fix = fix
}

// checkEmbeddedDependency reports a plugin that embeds the instance passed as input, since the promoted hooks
// would run twice.
func (p *planner) checkEmbeddedDependency(plugin *Plugin, input Input) {
	if input.From == nil || input.From == plugin || input.IsHooks {
		return
	}
	for _, embedded := range plugin.Instance.EmbeddedProviders {
		if embedded.Hooks != nil && types.Identical(analyze.Deref(embedded.Field.Type()), analyze.Deref(input.Type)) {
			p.problems.Errorf(diag.EmbeddedPlugin, embedded.Pos, "%s embeds the instance of %s, so %s would run twice", plugin.Name, input.From.Name, analyze.JoinWords(embedded.Hooks, "and")).
				Fixf("give the field a name").Warning = !plugin.Editable
		}
	}
}

// checkUncalledHooks warns of implemented hookspecs whose Hooks no constructor receives.
func (p *planner) checkUncalledHooks() {
	called := map[*Plugin]bool{p.Kernel: true}
	for _, plugin := range p.Plugins {
		for _, input := range plugin.Inputs {
			called[input.From] = called[input.From] || input.IsHooks
		}
	}
	for _, table := range p.Tables {
		if table.Entries != nil && !called[table.Owner] && !p.incomplete {
			p.problems.Warnf(diag.UncalledHook, table.Spec.Pos, "nothing can call %s, so its implementations would never run", table.Spec.Name).
				Fixf("take *%s.Hooks in the New of the plugin that calls it", table.Owner.Package.Name)
		}
	}
}

// A dependencyEdge is plugin's dependency on input.From.
type dependencyEdge struct {
	plugin *Plugin
	input  Input
}

// appendToStartup appends plugin to Startup after its dependencies, depth first. path holds the edges that led to
// plugin, for reporting a cycle.
func (p *planner) appendToStartup(plugin *Plugin, visited map[*Plugin]bool, path []dependencyEdge) {
	if i := slices.IndexFunc(path, func(s dependencyEdge) bool { return s.plugin == plugin }); i >= 0 {
		cycle := p.problems.Errorf(diag.DependencyCycle, plugin.Instance.New.Pos, "%s cannot be constructed: dependency cycle", plugin.Name).
			Fixf("remove one of these parameters; two plugins can call each other through a pointer to Hooks without a cycle")
		for _, s := range path[i:] {
			cycle.Notef(s.input.Pos, "%s needs %s", s.plugin.Name, s.input.From.Name)
		}
		return
	}
	if visited[plugin] {
		return
	}
	visited[plugin] = true
	for _, input := range plugin.Inputs {
		if input.From != nil && !input.IsHooks {
			p.appendToStartup(input.From, visited, append(path, dependencyEdge{plugin, input}))
		}
	}
	p.Startup = append(p.Startup, plugin)
}
