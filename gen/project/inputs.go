package project

import (
	"path/filepath"

	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/lockfile"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/watch"
)

// ListInputs returns the user's files that the binaries are built from: those that
// the manifests name, and those that the analysis of modules discovered.
func (p *Project) ListInputs(modules ...*ModuleResult) watch.Inputs {
	inputs := watch.Inputs{}
	for _, m := range modules {
		for _, file := range m.sources.ModFiles {
			inputs.Add(file, watch.File)
		}
		for _, dir := range m.sources.PackageDirs {
			inputs.Add(dir, watch.Package)
		}
	}
	for _, b := range p.Brands {
		m := b.Manifest
		for _, file := range append([]string{filepath.Join(b.moduleRoot, "go.mod"), filepath.Join(b.moduleRoot, lockfile.FileName), m.File}, m.Extends...) {
			if filepath.IsAbs(file) { // A relative path is a manifest embedded in bubgen.
				inputs.Add(file, watch.File)
			}
		}
		for _, file := range m.Instructions {
			inputs.Add(file.Path, watch.File)
		}
		for _, dir := range m.Skills {
			inputs.Add(dir.Text, watch.Tree)
		}
		unresolved, _ := manifest.Load(m.File) // Unlike m, it includes the plugins whose directories are missing.
		for _, plugin := range unresolved.Plugins {
			if _, containsManifest := files.RelWithin(plugin.Dir, m.Dir()); containsManifest {
				inputs.Add(plugin.Dir, watch.Package)
			} else if plugin.Dir != "" {
				inputs.Add(plugin.Dir, watch.Tree) // The tree includes embedded files.
			}
		}
	}
	return inputs
}
