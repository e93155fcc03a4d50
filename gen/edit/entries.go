package edit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/audit"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/plan"
	"github.com/bubgen/bubgen/gen/project"
	"github.com/bubgen/bubgen/internal/suggest"
)

// A PlannedPlugin is a plugin with the plan that contains it.
type PlannedPlugin struct {
	Plan   *plan.Plan
	Plugin *plan.Plugin
	// Audit is nil unless the plugin comes from another module.
	Audit *audit.Plugin
}

// String returns the plugin's name, followed by its manifest entry if that differs, and by its version if it is published.
func (p PlannedPlugin) String() string {
	entry := p.Plugin.Entry.Use.Text
	if entry == p.Plugin.Name {
		return entry
	}
	if entry == p.Plugin.Path && !p.Plugin.Editable {
		entry += " " + p.Plugin.Version
	}
	return p.Plugin.Name + " (" + entry + ")"
}

// findPlannedPlugin returns entry's plugin from the first plan in result that has it.
func findPlannedPlugin(result *project.Result, entry manifest.Plugin) (PlannedPlugin, bool) {
	for _, b := range result.Brands {
		if b.Plan == nil {
			continue
		}
		for _, plugin := range b.Plan.Plugins {
			if matchEntry(entry)(plugin.Entry) {
				planned := PlannedPlugin{Plan: b.Plan, Plugin: plugin}
				audits := result.ListAudits()
				if i := slices.IndexFunc(audits, func(a *audit.Plugin) bool { return a.Package == plugin.Path }); i >= 0 {
					planned.Audit = audits[i]
				}
				return planned, true
			}
		}
	}
	return PlannedPlugin{}, false
}

// parseEntry parses a command-line argument of the form PLUGIN or PLUGIN@VERSION.
func (e *Editor) parseEntry(arg string) (entry manifest.Plugin, version string) {
	if manifest.IsPath(arg) {
		entry.Dir = e.options.ResolvePath(strings.ReplaceAll(arg, `\`, "/"))
		entry.Use.Text = manifest.FormatPathEntry(e.options.Dir, entry.Dir)
		return entry, ""
	}
	entry.Use.Text, version, _ = strings.Cut(arg, "@")
	if entry.Package = entry.Use.Text; slices.Contains(manifest.Builtins(), entry.Use.Text) {
		entry.Package = manifest.BuiltinPackage(entry.Use.Text)
	}
	return entry, version
}

// checkEmptyVersion rejects "PLUGIN@", which usually comes from an unset shell variable.
func checkEmptyVersion(arg string) error {
	if strings.HasSuffix(arg, "@") {
		return fmt.Errorf("%s has an empty version; specify a tag, branch or commit, or omit the @", arg)
	}
	return nil
}

func isPublished(entry manifest.Plugin) bool {
	return entry.Dir == "" && !strings.HasPrefix(entry.Package, bubgen.Module+"/")
}

// matchEntry returns a predicate for the entries that refer to the same plugin as entry.
func matchEntry(entry manifest.Plugin) func(manifest.Plugin) bool {
	return func(other manifest.Plugin) bool {
		return entry.Dir == other.Dir && (entry.Dir != "" || entry.Package == other.Package)
	}
}

// findEntry returns the original manifest's plugin whose entry or name is arg.
func (e *Editor) findEntry(arg string) (manifest.Plugin, error) {
	listed := e.original.Plugins
	parsed, _ := e.parseEntry(arg)
	if i := slices.IndexFunc(listed, matchEntry(parsed)); i >= 0 {
		return listed[i], nil
	}
	var names []string
	var matches []manifest.Plugin
	for _, entry := range listed {
		if names = append(names, entry.InferName()); entry.InferName() == arg {
			matches = append(matches, entry)
		}
	}
	if len(matches) == 1 {
		return matches[0], nil
	}
	for _, entry := range listed { // A package's name may differ from its directory's.
		if planned, ok := findPlannedPlugin(e.analyzeOriginal(), entry); ok && planned.Plugin.Name == arg {
			return entry, nil
		}
	}
	if closest, ok := suggest.FindClosestMatch(arg, names); ok && closest != arg {
		return parsed, fmt.Errorf("the manifest has no plugin %s; did you mean %s?", arg, closest)
	}
	return parsed, fmt.Errorf("the manifest has no plugin %s; listed plugins: %s", arg, cmp.Or(strings.Join(names, ", "), "none"))
}
