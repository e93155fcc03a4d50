// Package plan combines a manifest with its analyzed plugins. It determines the construction order, the call order
// of each hook, and the distribution's settings, tools and skills. The check, explain and generate commands all
// use the resulting [Plan].
package plan

import (
	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/pack"
)

// KernelName is the plugin name of the kernel's own hooks and settings.
const KernelName = "kernel"

// A Plan describes one distribution on one target.
type Plan struct {
	Manifest *manifest.Manifest
	// MainPath is the import path of the generated package.
	MainPath string

	// Kernel owns the contract's hooks and the settings that every agent has.
	Kernel *Plugin
	// Plugins are in manifest order, and Startup holds them in construction order.
	Plugins, Startup []*Plugin
	// Tables has one table per hookspec, except for hookspecs that join another's table.
	Tables []*Table
	// Tools are sorted by descending priority, Settings by plugin, and Skills by name.
	Tools    []*Tool
	Settings []*Setting
	Skills   []pack.Skill

	// Advice holds the warnings that only the check command prints.
	Advice diag.List
}

// A Plugin is an analyzed package with its name in the distribution.
type Plugin struct {
	*analyze.Package
	Name  string
	Entry manifest.Plugin
	// Inputs are the arguments of its constructor.
	Inputs []Input
}

// An Input is one argument of a constructor.
type Input struct {
	analyze.ConstructorParam
	// From is the plugin whose instance is passed, or whose Hooks if IsHooks is true.
	From    *Plugin
	IsHooks bool
	// Op is "&" or "*" if the parameter and the instance differ by one pointer indirection.
	Op string
}

// A Table is a hookspec with its implementations, in call order.
type Table struct {
	Spec    *analyze.Spec
	Owner   *Plugin
	Entries []*Entry
}

// An Entry is one implementation in a table.
type Entry struct {
	Plugin *Plugin
	// Impl is nil for the entry that provides a plugin's //bub:tool functions.
	Impl *analyze.Impl
	// BlockedBy is an earlier entry that always ends the call, or nil if this entry is reachable.
	BlockedBy *Entry
}

// A Tool is a plugin's //bub:tool or //bub:command function.
type Tool struct {
	*analyze.Tool
	Plugin *Plugin
	// ReplacedBy is the higher-priority tool of the same name, or nil.
	ReplacedBy *Tool
	// ReplacesPrivileged is true if the tool replaces a privileged one, and is therefore privileged too.
	ReplacesPrivileged bool
	// Denied and NeedsApproval are the results of the manifest's [tools] table.
	Denied, NeedsApproval bool
}

// A Setting is a declared setting with its fully qualified key.
type Setting struct {
	*analyze.Setting
	Plugin *Plugin
	// Key includes the section. Var, if set, replaces Key in the name of the environment variable.
	Key, Var string
	// Baked is the manifest's value as JSON, or "".
	Baked  string
	Locked bool
	// bakedFrom is the manifest value that Baked encodes.
	bakedFrom *manifest.Value
}

// Make plans the distribution of mf, whose main package has the import path mainPath. It returns every diagnostic
// that it finds. If any is an error, the plan is incomplete.
func Make(mf *manifest.Manifest, mainPath string, program *analyze.Program, sources *pack.SourceCache) (*Plan, diag.List) {
	p := &planner{
		Plan:       &Plan{Manifest: mf, MainPath: mainPath, Kernel: &Plugin{Package: program.Contract, Name: KernelName}},
		incomplete: mf.Incomplete, matchedExclusions: map[int]bool{},
	}
	p.selectPlugins(program)
	p.resolveConstructors()
	p.buildTables()
	p.collectTools()
	p.collectSettings()
	p.bakeConfig()
	p.applyLocks()
	p.checkProvidedNames()
	p.applyToolPolicy()
	p.collectSkills(sources)
	p.checkExclusions()
	p.checkFinal()
	p.checkContributions()
	p.checkUncalledHooks()
	return p.Plan, p.problems
}

type planner struct {
	*Plan
	problems diag.List
	// incomplete is true if a plugin or skill failed to load. Unknown names are then not reported, since they may
	// refer to it.
	incomplete bool
	// matchedExclusions holds the indexes of the without entries that excluded a plugin or skill.
	matchedExclusions map[int]bool
	// excludedPlugins holds the plugins that a without entry matched by package name rather than by directory.
	excludedPlugins []*Plugin
	// listedSkills holds every skill, including those that are replaced or excluded.
	listedSkills []listedSkill
}

// listOwners returns the kernel followed by the plugins.
func (p *planner) listOwners() []*Plugin { return append([]*Plugin{p.Kernel}, p.Plugins...) }
