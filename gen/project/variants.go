package project

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/emit"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/internal/gocmd"
	"github.com/bubgen/bubgen/gen/manifest"
)

// emitBatch generates batch's code for all targets. program and plans are those of the
// analysis target. Another target is loaded only if its wiring may differ.
func (p *Project) emitBatch(ctx context.Context, m *ModuleResult, batch brandList, program *analyze.Program, plans []targetPlan) error {
	if !slices.ContainsFunc(batch, func(b *BrandResult) bool { return !b.Diagnostics.HasErrors() }) {
		return nil
	}
	var targets []manifest.Target
	for _, b := range batch {
		targets = append(targets, b.getWiredTargets()...)
	}
	groups := program.GroupTargets(removeDuplicates(append(targets, p.options.Target)), gocmd.Getenv(p.options.Env, "CGO_ENABLED", "0") == "1")
	// The build does not compile the function bodies that are only for other targets.
	m.sources.IncludeBodies = m.sources.IncludeBodies || len(groups) > 1

	plansByBrand := make([][]targetPlan, len(batch))
	for _, group := range groups {
		groupPlans := plans
		if !slices.Contains(group, p.options.Target) {
			command := m.Module.NewLoadCommand(batch[0].getBuildTags())
			command.Target = group[0]
			stop := p.options.StartStep("loading plugins for " + group[0].String())
			retargeted, err := program.Retarget(ctx, command)
			if stop(); err != nil {
				return fmt.Errorf("loading plugins for %s: %w", group[0], err)
			}
			groupPlans = m.planBatch(batch, retargeted)
		}
		for i := range batch {
			plansByBrand[i] = append(plansByBrand[i], groupPlans[i])
		}
	}

	var emitters errgroup.Group
	emitters.SetLimit(runtime.GOMAXPROCS(0))
	for i, b := range batch {
		if !b.Diagnostics.HasErrors() {
			emitters.Go(func() error { return p.emitBrand(b, groups, plansByBrand[i]) })
		}
	}
	return emitters.Wait()
}

// emitBrand generates b's code. plans has one element for each group of targets.
func (p *Project) emitBrand(b *BrandResult, groups [][]manifest.Target, plans []targetPlan) error {
	wired := b.getWiredTargets()
	if target := p.options.Target; len(groups) > 1 && !p.skipsTarget(&b.Brand) && !slices.Contains(wired, target) {
		b.Diagnostics.Errorf(diag.UnwiredTarget, b.Manifest.Name.Pos, "the plugins differ by target, and no wiring is generated for %s", target).
			Fixf("add %q to targets under [build]", target.String())
	}
	coversAllTargets := true
	for i, group := range groups {
		group = slices.DeleteFunc(slices.Clone(group), func(t manifest.Target) bool { return !slices.Contains(wired, t) })
		switch {
		case len(group) == 0:
		case plans[i].diagnostics.HasErrors():
			b.reportTargetErrors(group, plans[i].diagnostics, p.options.ForRelease)
			coversAllTargets = false
		default:
			b.variants = append(b.variants, emit.Variant{Plan: plans[i].plan, Targets: group})
		}
	}
	if b.Diagnostics.HasErrors() {
		return nil
	}
	sources, err := emit.GeneratePackage(b.variants, coversAllTargets)
	b.generated = files.Set{}
	for name, source := range sources {
		b.generated[filepath.Join(b.Manifest.MainDir(), name)] = source
	}
	return err
}

// reportTargetErrors reports errors that occur on targets but not on the analysis target. They remain errors if the
// manifest or a release requires one of targets. Otherwise they are warnings, or omitted if the manifest lists its targets.
func (b *BrandResult) reportTargetErrors(targets []manifest.Target, diagnostics diag.List, forRelease bool) {
	listed := b.Manifest.Targets
	isRequired := forRelease && listed == nil || slices.ContainsFunc(targets, func(t manifest.Target) bool { return slices.Contains(listed, t) })
	if !isRequired && listed != nil {
		return
	}
	for _, d := range diagnostics {
		if !d.Warning {
			clone := *d
			clone.Message, clone.Warning = fmt.Sprintf("on %s: %s", targets[0], d.Message), !isRequired
			if listed == nil {
				clone.Fix += "\nor, if the agent does not support " + targets[0].String() + ", list its targets under [build]"
			}
			b.Diagnostics = append(b.Diagnostics, &clone)
		}
	}
}

// getWiredTargets returns the targets of b's generated code. They do not depend on the host, so that the code is reproducible.
func (b *Brand) getWiredTargets() []manifest.Target {
	return slices.Concat(manifest.ReleaseTargets(), b.Manifest.Targets)
}

// removeDuplicates returns the first occurrence of each target, in order.
func removeDuplicates(targets []manifest.Target) (unique []manifest.Target) {
	for _, target := range targets {
		if !slices.Contains(unique, target) {
			unique = append(unique, target)
		}
	}
	return unique
}
