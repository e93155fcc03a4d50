package project

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/emit"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/release"
	"github.com/bubgen/bubgen/gen/release/image"
	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/runtime/settings"
)

// Release writes result's changes, and releases every brand for each of its targets. p must
// have been opened with ForRelease. options.Dir may be relative to the working directory.
func (p *Project) Release(ctx context.Context, result *Result, options release.Options) (release.Result, error) {
	options.Dir = p.options.ResolvePath(options.Dir)
	options.LicenseCacheDir = filepath.Join(p.options.CacheDir, "licenses", bubgen.GetVersion())
	if options.Image != nil {
		for _, b := range result.Brands {
			b.checkImage(*options.Image)
		}
	}
	if err := p.Write(ctx, result); err != nil {
		return release.Result{}, err
	}
	var builds []release.Build
	for _, m := range result.Modules {
		for _, batch := range m.brands.groupByTags() {
			build := release.Build{Go: m.Module.NewBuildCommand(batch[0].getBuildTags()), VersionVar: analyze.KernelPath + ".releasedAs", RevisionVar: analyze.KernelPath + ".releasedRevision"}
			for _, b := range batch {
				build.Programs = append(build.Programs, b.newReleaseProgram(build.Go.Dir))
			}
			builds = append(builds, build)
		}
	}
	artifacts, err := release.BuildArtifacts(ctx, options, p.options.StartStep, builds...)
	if err == nil {
		p.Commit(result)
	}
	return artifacts, err
}

// selectReleaseTarget returns preferred if a brand is released for it, and otherwise a target
// that is released. The analysis compiles the plugins' imports, which the release then reuses.
func selectReleaseTarget(brands []*Brand, preferred manifest.Target) manifest.Target {
	var targets []manifest.Target
	for _, b := range brands {
		targets = append(targets, b.getReleaseTargets()...)
	}
	if len(targets) == 0 || slices.Contains(targets, preferred) {
		return preferred
	}
	return targets[0]
}

func (b *Brand) getReleaseTargets() []manifest.Target {
	if b.Manifest.Targets == nil {
		return manifest.ReleaseTargets()
	}
	return removeDuplicates(b.Manifest.Targets)
}

// skipsTarget reports whether p is opened for a release, and b is not released for the analysis target.
func (p *Project) skipsTarget(b *Brand) bool {
	return p.options.ForRelease && !slices.Contains(b.getReleaseTargets(), p.options.Target)
}

func (b *BrandResult) checkImage(options image.Options) {
	if !slices.ContainsFunc(b.getReleaseTargets(), image.SupportsTarget) {
		b.Diagnostics.Errorf(diag.MissingLinuxTarget, b.Manifest.Name.Pos, "an image requires a Linux target, but %s has none", b.Name()).
			Fixf(`add "linux/amd64" to targets under [build]`)
	}
	b.checkBaseImage()
	if options.Base == "" && b.Manifest.Release.BaseImage.Text == "" && slices.Contains(b.listPluginPackages(), bubgen.Module+"/runtime/plugins/shell") {
		b.Diagnostics.Warnf(diag.MissingImageShell, b.Manifest.Name.Pos, "%s has the shell plugin, but its image has no shell", b.Name()).
			Fixf(`set base_image = "debian:13-slim" under [release], or add "shell" to without`)
	}
}

func (b *BrandResult) checkBaseImage() {
	base := b.Manifest.Release.BaseImage
	if err := (image.Options{Base: base.Text}).Validate(); err != nil {
		b.Diagnostics.Errorf(diag.InvalidBaseImage, base.Pos, "release.base_image %q is not an image reference", base.Text).Fixf(`write it as "debian:13-slim"`)
	}
}

// checkReleaseTable reports the values of b's [release] table that would fail a release. A missing file is only a
// warning, since a step before the release may create it.
func (b *BrandResult) checkReleaseTable() {
	b.checkBaseImage()
	for _, file := range b.Manifest.Release.Files {
		if !filesystem.Exists(file.Path) {
			b.Diagnostics.Warnf(diag.InvalidReleaseFile, file.Pos, "%s does not exist, so a release would fail", file.Name).
				Fixf("give the path of a file or directory, relative to this manifest")
		}
	}
}

func (b *BrandResult) newReleaseProgram(moduleRoot string) *release.Program {
	m := b.Manifest
	program := &release.Program{
		Name: b.Name(), Version: m.Version, Description: m.Description,
		Package:  b.getMainPackage(),
		HomeVar:  settings.Field{Key: m.Namespace + ".home"}.VariableName(),
		Licenses: release.FindLicenseFiles(m.Dir(), moduleRoot), Files: m.Release.Files,
		BaseImage: m.Release.BaseImage.Text, URL: m.Release.URL,
	}
	for _, target := range b.getReleaseTargets() {
		// A release target without a variant is an analysis error, so the index is valid.
		plan := b.variants[slices.IndexFunc(b.variants, func(v emit.Variant) bool { return slices.Contains(v.Targets, target) })].Plan
		edition := release.Edition{Target: target, Skills: plan.Skills}
		for _, plugin := range plan.Plugins {
			edition.Plugins = append(edition.Plugins, plugin.Path)
		}
		program.Editions = append(program.Editions, edition)
	}
	return program
}
