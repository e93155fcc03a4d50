package project

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/bubgen/bubgen/gen/audit"
	"github.com/bubgen/bubgen/gen/audit/capability"
	"github.com/bubgen/bubgen/gen/buildcache"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/plan"
)

// auditModule sets m.Audits, and reports each plugin that has more than its entry in the lock file.
// It adds an entry for a plugin that has none. A brand that has an error is not audited.
func (p *Project) auditModule(ctx context.Context, m *ModuleResult) error {
	var plans []*plan.Plan
	for _, b := range m.brands {
		for _, variant := range b.variants {
			plans = append(plans, variant.Plan)
		}
	}
	m.Audits = slices.DeleteFunc(audit.CollectPlugins(m.Module.Path, plans), func(plugin *audit.Plugin) bool {
		return !p.options.AuditAll && plugin.Origin != audit.OriginModule
	})
	for _, batch := range m.brands.groupByTags() {
		if err := p.findCapabilities(ctx, m, batch); err != nil {
			return fmt.Errorf("auditing plugins: %w", err)
		}
	}
	for _, plugin := range m.Audits {
		if plugin.CompareWithLock(m.storedLock.File); plugin.IsNew {
			m.recordEntry(plugin)
		}
		for _, b := range m.brands {
			if entry, ok := b.findPluginEntry(plugin.Package); ok {
				b.Diagnostics.Add(plugin.ReportGains(entry.Use.Pos, m.storedLock))
			}
		}
	}
	return nil
}

func (b *BrandResult) findPluginEntry(importPath string) (manifest.Plugin, bool) {
	for _, variant := range b.variants {
		if i := slices.IndexFunc(variant.Plan.Plugins, func(plugin *plan.Plugin) bool { return plugin.Path == importPath }); i >= 0 {
			return variant.Plan.Plugins[i].Entry, true
		}
	}
	return manifest.Plugin{}, false
}

// findCapabilities adds capabilities to the audits of batch's plugins. It analyzes only those that are not cached for m's go.sum.
func (p *Project) findCapabilities(ctx context.Context, m *ModuleResult, batch brandList) error {
	plugins := slices.DeleteFunc(slices.Clone(m.Audits), func(plugin *audit.Plugin) bool {
		return !slices.ContainsFunc(batch, func(b *BrandResult) bool { _, ok := b.findPluginEntry(plugin.Package); return ok })
	})
	if len(plugins) == 0 {
		return nil
	}
	tags := batch[0].getBuildTags()
	memo := buildcache.NewMemo[capability.Root, []capability.Finding](filepath.Join(p.options.CacheDir, "audits"),
		m.ReadPlannedFile("go.mod"), m.ReadPlannedFile("go.sum"), fmt.Append(nil, tags))
	var uncached []*audit.Plugin
	var roots []capability.Root
	for _, plugin := range plugins {
		if findings, ok := memo.Load(plugin.Root); ok {
			plugin.AddCapabilities(findings)
		} else {
			uncached, roots = append(uncached, plugin), append(roots, plugin.Root)
		}
	}
	if roots == nil {
		return nil
	}
	defer p.options.StartStep("auditing plugins")()
	results, err := capability.Analyze(ctx, m.Module.NewLoadCommand(tags), roots)
	if err != nil {
		return err
	}
	for i, result := range results {
		uncached[i].AddCapabilities(result.Findings)
		if result.EditableDirs != nil { // An edit to a function body there can add a capability.
			m.sources.PackageDirs, m.sources.IncludeBodies = sortUnique(append(m.sources.PackageDirs, result.EditableDirs...)), true
		} else if !result.IsIncomplete {
			memo.Save(roots[i], result.Findings)
		}
	}
	return nil
}

func (m *ModuleResult) recordEntry(plugin *audit.Plugin) {
	m.lock.Plugins[plugin.Package] = plugin.NewEntry(m.lock.Plugins[plugin.Package])
}

// AcceptDifferences makes r record each audited plugin as it is, and removes the errors about its differences.
func (r *Result) AcceptDifferences() {
	for _, m := range r.Modules {
		for _, plugin := range m.Audits {
			if plugin.Differences != nil {
				m.recordEntry(plugin)
				m.planLockChange()
			}
		}
	}
	for _, b := range r.Brands {
		b.Diagnostics = slices.DeleteFunc(b.Diagnostics, func(d *diag.Diagnostic) bool { return d.Code == diag.UnreviewedPlugin })
	}
}

// ListAudits returns the audits of all modules.
func (r *Result) ListAudits() (audits []*audit.Plugin) {
	for _, m := range r.Modules {
		audits = append(audits, m.Audits...)
	}
	return audits
}
