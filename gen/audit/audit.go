// Package audit describes what each plugin does, and compares that with its entry in the lock file.
package audit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/audit/capability"
	"github.com/bubgen/bubgen/gen/lockfile"
	"github.com/bubgen/bubgen/gen/plan"
)

// An Origin is where a plugin's code comes from.
type Origin string

// The origins. The lock file has entries only for OriginModule.
const (
	OriginBuiltin Origin = "built-in"
	OriginLocal   Origin = "local"
	OriginModule  Origin = "module"
)

// A Plugin is the audit of one package, merged over the brands and targets that use it.
type Plugin struct {
	Name         string               `json:"name"`
	Package      string               `json:"package"`
	Origin       Origin               `json:"origin"`
	Version      string               `json:"version,omitempty"`
	Hooks        []string             `json:"hooks"`
	Tools        []lockfile.Tool      `json:"tools"`
	Capabilities []capability.Finding `json:"capabilities"`
	// IsNew is true if the plugin needs an entry and has none.
	IsNew bool `json:"new"`
	// Differences are those from the plugin's entry.
	Differences []Difference `json:"differences"`

	// Root is the input of the capability analysis.
	Root capability.Root `json:"-"`
}

// CollectPlugins returns the plugins of plans, without capabilities. mainModule is the path of the plans' module.
func CollectPlugins(mainModule string, plans []*plan.Plan) (plugins []*Plugin) {
	byPath := map[string]*Plugin{}
	for _, p := range plans {
		for _, planned := range p.Plugins {
			if byPath[planned.Path] == nil {
				byPath[planned.Path] = newPlugin(mainModule, planned)
				plugins = append(plugins, byPath[planned.Path])
			}
			byPath[planned.Path].addDeclarations(planned)
		}
		for _, tool := range p.Tools {
			if tool.ReplacedBy != nil {
				replacer := byPath[tool.ReplacedBy.Plugin.Path].findTool(tool.ToolName)
				replacer.Replaces = sortUnique(append(replacer.Replaces, tool.Plugin.Name))
			}
		}
	}
	return plugins
}

// IsBuiltin reports whether importPath is the package of a built-in plugin.
func IsBuiltin(importPath string) bool {
	return strings.HasPrefix(importPath, bubgen.Module+"/runtime/")
}

func newPlugin(mainModule string, planned *plan.Plugin) *Plugin {
	p := &Plugin{Name: planned.Name, Package: planned.Path, Origin: OriginModule, Root: capability.Root{Package: planned.Path}}
	switch {
	case IsBuiltin(planned.Path):
		p.Origin = OriginBuiltin
	case planned.Module == mainModule || planned.Entry.Dir != "":
		p.Origin = OriginLocal
	case !planned.Editable:
		p.Version = planned.Version
	}
	return p
}

func (p *Plugin) addDeclarations(planned *plan.Plugin) {
	for _, impl := range planned.Impls {
		p.Hooks, p.Root.Methods = append(p.Hooks, impl.Spec.Name), append(p.Root.Methods, impl.Name)
	}
	for _, declared := range planned.Tools {
		p.Root.Methods = append(p.Root.Methods, declared.Name)
		if declared.Review != nil {
			p.Root.Methods = append(p.Root.Methods, declared.Review.Name)
		}
		if declared.Condition != nil && declared.Condition.Func != nil {
			p.Root.Methods = append(p.Root.Methods, declared.Condition.Func.Name)
		}
		if tool := p.findTool(declared.ToolName); tool != nil { // Where targets differ, the least restricted form counts.
			tool.Privileged, tool.Command = tool.Privileged && declared.Privileged, tool.Command && declared.Command
		} else {
			p.Tools = append(p.Tools, lockfile.Tool{Name: declared.ToolName, Privileged: declared.Privileged, Command: declared.Command})
		}
	}
	for _, input := range planned.Inputs {
		if input.From != nil && !input.IsHooks {
			p.Root.Dependencies = append(p.Root.Dependencies, input.From.Path)
		}
	}
	p.Hooks, p.Root.Methods, p.Root.Dependencies = sortUnique(p.Hooks), sortUnique(p.Root.Methods), sortUnique(p.Root.Dependencies)
	slices.SortFunc(p.Tools, func(a, b lockfile.Tool) int { return cmp.Compare(a.Name, b.Name) })
}

func (p *Plugin) findTool(name string) *lockfile.Tool { return findTool(p.Tools, name) }

func findTool(tools []lockfile.Tool, name string) *lockfile.Tool {
	if i := slices.IndexFunc(tools, func(tool lockfile.Tool) bool { return tool.Name == name }); i >= 0 {
		return &tools[i]
	}
	return nil
}

// AddCapabilities adds the findings of an analysis with one set of build tags.
func (p *Plugin) AddCapabilities(findings []capability.Finding) {
	all := slices.Concat(p.Capabilities, findings)
	p.Capabilities = nil
	for _, name := range capability.ListAll() {
		if i := slices.IndexFunc(all, func(f capability.Finding) bool { return f.Capability == name }); i >= 0 {
			p.Capabilities = append(p.Capabilities, all[i])
		}
	}
}

// NewEntry returns the lock file entry that records p. It retains the replacements of the
// previous entry, since they may occur in a brand that was not analyzed.
func (p *Plugin) NewEntry(previous lockfile.Plugin) lockfile.Plugin {
	entry := lockfile.Plugin{Hooks: p.Hooks}
	for _, tool := range p.Tools {
		if old := findTool(previous.Tools, tool.Name); old != nil {
			tool.Replaces = sortUnique(slices.Concat(tool.Replaces, old.Replaces))
		}
		entry.Tools = append(entry.Tools, tool)
	}
	for _, finding := range p.Capabilities {
		entry.Capabilities = append(entry.Capabilities, finding.Capability)
	}
	return entry
}

func sortUnique(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
