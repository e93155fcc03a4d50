package plan

import (
	"fmt"
	"go/types"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
)

// selectPlugins fills Plugins with the manifest's entries that loaded and are not excluded, and reports duplicate
// names.
func (p *planner) selectPlugins(program *analyze.Program) {
	byName := map[string]*Plugin{KernelName: p.Kernel}
	byPath := map[string]*Plugin{}
	for _, entry := range p.Manifest.Plugins {
		pkg := program.Plugins[entry.Package]
		plugin := &Plugin{Package: pkg, Name: entry.As, Entry: entry}
		if plugin.Name == "" {
			plugin.Name = pkg.Name
		}
		if p.applyExclusions(plugin.Name, entry.Use.Depth) {
			p.excludedPlugins = append(p.excludedPlugins, plugin)
			continue
		}
		if !p.checkLoadable(plugin) {
			p.incomplete = true
			continue
		}
		p.problems.Add(pkg.Problems)
		p.incomplete = p.incomplete || pkg.Problems.HasErrors()

		pos := entry.Use.Pos
		rename := fmt.Sprintf("rename this plugin: { use = %q, as = %q }", entry.Use.Text, plugin.Name+"2")
		switch other := byName[plugin.Name]; {
		case byPath[pkg.Path] != nil:
			p.problems.Errorf(diag.DuplicatePlugin, pos, "%s is listed twice", pkg.Path).Notef(byPath[pkg.Path].Entry.Use.Pos, "first listed here").Fixf("keep one of the two")
		case other == p.Kernel:
			p.problems.Errorf(diag.PluginNameConflict, pos, "the name %s is reserved for the kernel", KernelName).Fix, p.incomplete = rename, true
		case other != nil:
			p.problems.Errorf(diag.PluginNameConflict, pos, "two plugins are named %s", plugin.Name).Notef(other.Entry.Use.Pos, "the other is %s", other.Entry.Use.Text).Fix = rename
			p.incomplete = true
		default:
			byName[plugin.Name], byPath[pkg.Path], p.Plugins = plugin, plugin, append(p.Plugins, plugin)
		}
	}
}

// checkLoadable reports whether the main package can import plugin, and adds a diagnostic if it cannot.
func (p *planner) checkLoadable(plugin *Plugin) bool {
	use := plugin.Entry.Use
	switch {
	case plugin.MissingReason != "":
		fix := "check the import path; a private module needs GOPRIVATE, and a directory is written as \"./directory\""
		if plugin.Entry.Dir != "" || plugin.Dir != "" {
			fix = "a plugin needs a .go file that this target and these build tags include"
		}
		p.problems.Errorf(diag.MissingPackage, use.Pos, "cannot load %s: %s", use.Text, plugin.MissingReason).Fix = fix
	case plugin.Package.Name == "main":
		p.problems.Errorf(diag.UnimportablePlugin, use.Pos, "%s is a main package, which cannot be imported", use.Text).Fixf("give the package a name other than main")
	case !analyze.IsImportable(plugin.Path, p.MainPath):
		p.problems.Errorf(diag.UnimportablePlugin, use.Pos, "%s is an internal package that this agent cannot import", use.Text).Fixf("move it out of the internal directory")
	case plugin.HasCompileErrors:
		p.problems.Add(plugin.Problems)
	default:
		return true
	}
	return false
}

// applyExclusions reports whether a without entry excludes name, which was listed at the given manifest depth. It
// marks the entries that do as matched.
func (p *planner) applyExclusions(name string, depth int) bool {
	found := false
	for i, exclusion := range p.Manifest.Without {
		if exclusion.Text == name && exclusion.Depth < depth {
			p.matchedExclusions[i], found = true, true
		}
	}
	return found
}

// listExcludedBy returns the plugins that exclusion removed.
func (p *planner) listExcludedBy(exclusion manifest.Exclusion) []manifest.Plugin {
	removed := slices.Clone(exclusion.Removed)
	for _, plugin := range p.excludedPlugins {
		if plugin.Name == exclusion.Text && exclusion.Depth < plugin.Entry.Use.Depth {
			removed = append(removed, plugin.Entry)
		}
	}
	return removed
}

// refersToExcludedPlugin reports whether reference, which resolves to nothing, is inherited and refers to a plugin
// that a derived manifest excluded. Such a reference is ignored. A plugin's settings need not contain its name, so
// if exact is false, any excluded plugin matches.
func (p *planner) refersToExcludedPlugin(reference manifest.StringValue, exact bool) bool {
	section, _, _ := strings.Cut(reference.Text, ".")
	return slices.ContainsFunc(p.Manifest.Without, func(exclusion manifest.Exclusion) bool {
		isReferenced := func(plugin manifest.Plugin) bool { return !exact || plugin.InferName() == section }
		return exclusion.Depth < reference.Depth && (exclusion.Text == section || slices.ContainsFunc(p.listExcludedBy(exclusion), isReferenced))
	})
}

// checkExclusions reports the without entries that match nothing, or several plugins.
func (p *planner) checkExclusions() {
	names := p.listPluginNames()
	for _, s := range p.Skills {
		names = append(names, s.Name)
	}
	for i, exclusion := range p.Manifest.Without {
		removed := p.listExcludedBy(exclusion)
		if len(removed) > 1 {
			problem := p.problems.Errorf(diag.AmbiguousExclusion, exclusion.Pos, "%s would exclude %d plugins", exclusion.Text, len(removed))
			for _, plugin := range removed {
				problem.Notef(plugin.Use.Pos, "it names %s", plugin.Use.Text)
			}
			problem.Fixf("write each plugin to exclude exactly as it is listed, such as %q", removed[0].Use.Text)
		}
		if len(removed) > 0 || p.matchedExclusions[i] || p.incomplete {
			continue
		}
		problem := p.problems.Errorf(diag.UnknownExclusion, exclusion.Pos, "no plugin or skill named %s is inherited", exclusion.Text)
		if slices.Contains(names, exclusion.Text) {
			problem.Fixf("without applies only to entries inherited through extends; remove %s from this manifest's own list instead", exclusion.Text)
		} else {
			problem.Suggest(exclusion.Text, names, "remove this entry")
		}
	}
}

func (p *planner) listPluginNames() []string {
	names := make([]string, len(p.Plugins))
	for i, plugin := range p.Plugins {
		names[i] = plugin.Name
	}
	return names
}

// checkContributions reports the plugins that have no effect on the distribution.
func (p *planner) checkContributions() {
	contributes := map[*Plugin]bool{}
	for _, table := range p.Tables {
		contributes[table.Owner] = true
		for _, entry := range table.Entries {
			contributes[entry.Plugin] = true
		}
	}
	for _, plugin := range p.Plugins {
		for _, input := range plugin.Inputs {
			contributes[input.From] = true
		}
	}
	for _, plugin := range p.Plugins {
		// Implementations that are in no table have a more specific diagnostic.
		if contributes[plugin] || plugin.Skills != nil || plugin.Impls != nil || plugin.Problems.HasErrors() || p.incomplete && plugin.Instance != nil {
			continue
		}
		problem := p.problems.Errorf(diag.EmptyPlugin, plugin.Entry.Use.Pos, "%s contributes nothing: it has no hook, tool or skill", plugin.Name).
			Fixf("export a function named after a hook (bubgen list hooks shows them), or remove the plugin")
		problem.Related = plugin.Hints
	}
}

// checkAccessible reports an error at pos if the generated package cannot name t, which may be nil.
func (p *planner) checkAccessible(t types.Type, pos diag.Pos) {
	if t == nil {
		return
	}
	switch obj := analyze.FindInaccessibleObject(analyze.ResolveInaccessibleAlias(t, p.MainPath), p.MainPath); {
	case obj == nil:
	case obj.Exported():
		p.problems.Errorf(diag.InaccessibleType, pos, "the generated code cannot name %s.%s, which is in an internal package", obj.Pkg().Name(), obj.Name()).
			Fixf("move it, or use an exported alias of it: type %s = %s.%[1]s", obj.Name(), obj.Pkg().Name())
	default:
		p.problems.Errorf(diag.InaccessibleType, pos, "the generated code cannot name %s, which is not exported", obj.Name()).Fixf("start its name with a capital")
	}
}
