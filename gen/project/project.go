// Package project runs manifests through the generator's stages:
//
//	manifest → resolve → analyze → plan → emit → go build
//
// [Open] loads the manifests, and locks and resolves their modules.
// [Project.Analyze] runs the other stages in memory, and returns a [Result] with
// the diagnostics and the files that would change. The commands take that result:
//
//	Check     reports those files as stale
//	Generate  writes them
//	Build     writes them and compiles
//	Release   writes them and compiles for every target
//
// Nothing is written if any manifest has an error, and [Project.Close] rolls back
// the writes of a command that failed.
package project

import (
	"cmp"
	"context"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/gocmd"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/release"
	"github.com/bubgen/bubgen/gen/resolve"
	"github.com/bubgen/bubgen/gen/workspace"
)

// Options configure a project. A zero Target selects GOOS and GOARCH from Env.
type Options struct {
	workspace.Options
	// Locked forbids changing go.mod, go.sum or generated code.
	Locked bool
	// ForRelease selects a reproducible build environment, and requires each brand to be
	// valid on its release targets instead of on Target. [Project.Release] needs it.
	ForRelease bool
	// AuditAll also audits the built-in and local plugins, which have no entry in the lock file.
	AuditAll bool
}

// A Project is the manifests that one command operates on.
type Project struct {
	Brands    []*Brand
	Workspace *workspace.Workspace
	// ShouldUpdateSkill, if not nil, selects the git skills whose refs an analysis resolves again.
	ShouldUpdateSkill func(manifest.GitSource) bool

	options Options
	// loadManifest is the function with which the brands were last loaded.
	loadManifest func(file string) (*manifest.Manifest, diag.List)
	// baseLoaders holds a loader for each module root.
	baseLoaders map[string]*resolve.BaseLoader
}

// A Brand is a manifest that builds one binary.
type Brand struct {
	Manifest *manifest.Manifest
	// Module is nil if go.mod has an error.
	Module      *workspace.Module
	Diagnostics diag.List

	moduleRoot string
	// isShipped is true for a distribution that is embedded in bubgen, and built in the cache directory.
	isShipped bool
}

// Name returns the name of the brand's binary.
func (b *Brand) Name() string { return b.Manifest.Name.Text }

func (b *Brand) getMainPackage() string { return b.Module.GetImportPath(b.Manifest.MainDir()) }

// Open loads the manifests that args name, by default the one in options.Dir,
// and locks their modules. The caller must call Close.
func Open(ctx context.Context, options Options, args []string) (*Project, error) {
	if err := gocmd.CheckInstalled(); err != nil {
		return nil, err
	}
	brands, err := loadBrands(options, args)
	if err == nil && options.ForRelease {
		options.Env, err = release.BuildEnviron(ctx, options.Env)
	}
	if err != nil {
		return nil, err
	}
	options.Target = cmp.Or(options.Target, gocmd.DefaultTarget(options.Env))
	if options.ForRelease {
		options.Target = selectReleaseTarget(brands, options.Target)
	}
	p := &Project{Brands: brands, options: options, loadManifest: manifest.Load, baseLoaders: map[string]*resolve.BaseLoader{}}
	if p.Workspace, err = workspace.Lock(ctx, options.Options, assignModuleRoots(brands)...); err != nil {
		return nil, err
	}
	p.loadModuleBases(ctx)
	p.resolveBrands()
	return p, nil
}

// Reload replaces each brand with the manifest that load returns for its file, and resolves the modules again.
func (p *Project) Reload(ctx context.Context, load func(file string) (*manifest.Manifest, diag.List)) {
	clear(p.baseLoaders)
	p.loadManifest = load
	p.reloadBrands(ctx)
}

// reloadBrands is like Reload, but keeps the versions that an analysis selected for the bases.
func (p *Project) reloadBrands(ctx context.Context) {
	for i, old := range p.Brands {
		m, diagnostics := p.loadManifest(old.Manifest.File)
		p.Brands[i] = &Brand{Manifest: m, Diagnostics: append(diagnostics, m.RequireName()...), moduleRoot: old.moduleRoot, isShipped: old.isShipped}
	}
	p.loadModuleBases(ctx)
	p.resolveBrands()
}

// Close rolls back uncommitted writes and unlocks the modules.
func (p *Project) Close() error { return p.Workspace.Close() }
