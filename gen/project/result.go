package project

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/gen/audit"
	"github.com/bubgen/bubgen/gen/buildcache"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/emit"
	"github.com/bubgen/bubgen/gen/gitskill"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/lockfile"
	"github.com/bubgen/bubgen/gen/pack"
	"github.com/bubgen/bubgen/gen/plan"
	"github.com/bubgen/bubgen/gen/workspace"
)

// ErrDiagnostics indicates that a [Result] has a diagnostic that is an error.
var ErrDiagnostics = errors.New("project has errors")

// A Result is the output of an analysis. A command that takes it may add diagnostics.
type Result struct {
	// Brands are in the order of the project's.
	Brands []*BrandResult
	// Modules omits a module whose go.mod has an error.
	Modules []*ModuleResult
}

// A BrandResult is a copy of a brand, with its analysis.
type BrandResult struct {
	Brand
	// Plan is nil if an error prevented planning, or if the result is from the cache.
	Plan *plan.Plan

	variants  []emit.Variant
	generated files.Set
}

// A ModuleResult is the analysis of the brands that share a module.
type ModuleResult struct {
	Module *workspace.Module
	// Changes are the files that Generate writes.
	Changes files.Set
	// IsIncomplete is true if the module on disk lacks a requirement or a vendored package.
	IsIncomplete bool
	// Audits are those of the plugins from other modules or, with AuditAll, of all plugins.
	Audits    []*audit.Plugin
	GitSkills []gitskill.State

	// storedLock is the lock file on disk, and lock the one that Generate writes.
	storedLock lockfile.Stored
	lock       lockfile.File

	brands  brandList
	skills  *pack.SourceCache
	sources buildcache.Sources
	// startTime is when the analysis began to read sources.
	startTime               time.Time
	isFromCache, tidyFailed bool
}

// newResult returns a result that has only the diagnostics of Open.
func (p *Project) newResult() *Result {
	result, skills, byBrand := new(Result), new(pack.SourceCache), map[*Brand]*BrandResult{}
	for _, b := range p.Brands {
		byBrand[b] = &BrandResult{Brand: *b}
		byBrand[b].Diagnostics = slices.Clone(b.Diagnostics)
		result.Brands = append(result.Brands, byBrand[b])
	}
	for _, brands := range p.groupByModule() {
		m := &ModuleResult{Module: brands[0].Module, skills: skills}
		for _, b := range brands {
			m.brands = append(m.brands, byBrand[b])
		}
		if m.Module != nil {
			result.Modules = append(result.Modules, m)
		}
	}
	return result
}

// Diagnostics returns the errors and warnings of all brands, sorted and without duplicates.
func (r *Result) Diagnostics() diag.List {
	var all diag.List
	for _, b := range r.Brands {
		all.Add(b.Diagnostics)
	}
	return all.Sorted()
}

// Err returns [ErrDiagnostics] if any brand has an error.
func (r *Result) Err() error {
	if brandList(r.Brands).hasErrors() {
		return ErrDiagnostics
	}
	return nil
}

// readSkills returns the skill directories that the brands list. Each is read only once.
func (m *ModuleResult) readSkills() (sources []*pack.Source) {
	for _, b := range m.brands {
		for _, dir := range b.Manifest.Skills {
			sources = append(sources, m.skills.ReadDir(dir.Text, dir.Pos))
		}
	}
	return sources
}

type brandList []*BrandResult

func (brands brandList) hasErrors() bool {
	return slices.ContainsFunc(brands, func(b *BrandResult) bool { return b.Diagnostics.HasErrors() })
}

func (brands brandList) addDiagnostics(diagnostics diag.List) {
	for _, b := range brands {
		b.Diagnostics.Add(diagnostics)
	}
}

// groupByTags returns batches of brands with equal build tags, which can share a go command.
func (brands brandList) groupByTags() []brandList {
	return groupBy(brands, func(b *BrandResult) string { return strings.Join(b.getBuildTags(), ",") })
}

func (b *Brand) getBuildTags() []string { return sortUnique(b.Manifest.Tags) }

func sortUnique(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
