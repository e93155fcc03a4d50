package project

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/plan"
)

// Analyze plans and emits every brand, and modifies no file. It first applies
// versionQueries, each PACKAGE@VERSION, to the staged go.mod.
//
// Errors in manifests and plugins are the result's diagnostics, not the returned
// error. The result is never nil: after an error it has the diagnostics found so far.
func (p *Project) Analyze(ctx context.Context, versionQueries ...string) (*Result, error) {
	return p.analyzeModules(ctx, func(m *ModuleResult) error {
		if len(versionQueries) > 0 {
			if err := p.downloadVersions(ctx, m, versionQueries); err != nil || m.brands.hasErrors() {
				return err
			}
			if err := p.checkBaseVersions(m); err != nil {
				return err
			}
		}
		return p.analyzeModule(ctx, m)
	})
}

func (p *Project) analyzeModule(ctx context.Context, m *ModuleResult) error {
	m.startTime = time.Now()
	if !m.readLock() || !p.syncGitSkills(ctx, m) {
		return ctx.Err()
	}
	for _, batch := range m.brands.groupByTags() {
		if err := p.analyzeBatch(ctx, m, batch); err != nil {
			return err
		}
	}
	for _, b := range m.brands {
		for _, d := range b.Diagnostics {
			d.Pos = m.Module.UnstagePos(d.Pos)
			for i := range d.Related {
				d.Related[i].Pos = m.Module.UnstagePos(d.Related[i].Pos)
			}
		}
	}
	m.IsIncomplete = m.Module.IsStaged()
	if err := p.collectChanges(ctx, m); err != nil {
		return err
	}
	err := m.Module.CheckRequestedVersions(ctx)
	if conflicts, ok := errors.AsType[diag.List](err); ok {
		m.brands.addDiagnostics(conflicts)
		return nil
	}
	if err := cmp.Or(err, p.checkBaseVersions(m)); err != nil {
		return err
	}
	m.pruneLockedPlugins()
	err = errors.Join(m.planGitSkillChanges(), p.auditModule(ctx, m))
	m.planLockChange()
	return err
}

func (p *Project) analyzeBatch(ctx context.Context, m *ModuleResult, batch brandList) error {
	var paths []string
	for _, b := range batch {
		paths = append(paths, b.listPluginPackages()...)
	}
	if len(paths) == 0 && !slices.ContainsFunc(batch, func(b *BrandResult) bool { return !b.Manifest.Incomplete }) {
		return nil // Every manifest has an error, and there is no plugin to check.
	}
	m.Module.QueryToolchain(ctx) // It runs concurrently with the load.
	var prefetch sync.WaitGroup
	prefetch.Go(func() { m.readSkills() })
	program, err := p.loadPlugins(ctx, &batch[0].Brand, sortUnique(paths))
	if prefetch.Wait(); ctx.Err() != nil {
		return ctx.Err()
	}
	if !checkLoad(ctx, m.Module, batch, program, err) {
		return nil
	}
	checkEnvironmentTags(ctx, m, batch, program)
	plans := m.planBatch(batch, program)
	for i, b := range batch {
		if b.Plan = plans[i].plan; !p.skipsTarget(&b.Brand) {
			b.Diagnostics.Add(plans[i].diagnostics)
		}
	}
	return p.emitBatch(ctx, m, batch, program, plans)
}

func (b *Brand) listPluginPackages() (paths []string) {
	for _, plugin := range b.Manifest.Plugins {
		paths = append(paths, plugin.Package)
	}
	return paths
}

// loadPlugins loads paths with b's module and build tags. It stages the module
// if that has pending edits or lacks a requirement.
func (p *Project) loadPlugins(ctx context.Context, b *Brand, paths []string) (*analyze.Program, error) {
	defer p.options.StartStep("loading plugins (the first run downloads and compiles their dependencies)")()
	if !b.Module.IsStaged() && b.Module.IsUpToDate() {
		program, err := analyze.Load(ctx, b.Module.NewLoadCommand(b.getBuildTags()), paths)
		if err == nil && !program.Unresolved || ctx.Err() != nil {
			return program, err
		}
	}
	if _, err := b.Module.GetOrCreateStage(); err != nil {
		return nil, err
	}
	return analyze.Load(ctx, b.Module.NewLoadCommand(b.getBuildTags()), paths)
}

// A targetPlan is one brand's plan for one target.
type targetPlan struct {
	plan        *plan.Plan
	diagnostics diag.List
}

// planBatch plans each brand of batch with program, and records program's source files in m.
func (m *ModuleResult) planBatch(batch brandList, program *analyze.Program) []targetPlan {
	m.recordSources(program)
	plans := make([]targetPlan, len(batch))
	for i, b := range batch {
		plans[i].plan, plans[i].diagnostics = plan.Make(b.Manifest, b.getMainPackage(), program, m.skills)
	}
	return plans
}
