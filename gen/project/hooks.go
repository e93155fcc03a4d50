package project

import (
	"cmp"
	"context"
	"errors"

	"github.com/bubgen/bubgen/gen/catalog"
	"github.com/bubgen/bubgen/gen/manifest"
)

// ListHooks returns the hooks of the manifest in options.Dir or, if there is none, of the echo distribution.
func ListHooks(ctx context.Context, options Options) (catalog.Hooks, error) {
	arg := "."
	if _, err := manifest.Find(options.Dir, arg); err != nil {
		arg, options.Dir = "echo", options.CacheDir
	}
	p, err := Open(ctx, options, []string{arg})
	if err != nil {
		return nil, err
	}
	hooks, err := p.ListHooks(ctx)
	return hooks, errors.Join(err, p.Close())
}

// ListHooks returns the hooks that a plugin of the first brand can implement.
// It omits the hookspecs of a plugin that does not compile.
func (p *Project) ListHooks(ctx context.Context) (hooks catalog.Hooks, _ error) {
	b := p.Brands[0]
	if b.Module == nil {
		return nil, b.Diagnostics
	}
	program, err := p.loadPlugins(ctx, b, b.listPluginPackages())
	if err != nil {
		return nil, err
	}
	for _, spec := range program.Contract.Specs {
		hooks = append(hooks, catalog.Hook{Name: spec.Name, Spec: spec})
	}
	for _, plugin := range b.Manifest.Plugins {
		pkg := program.Plugins[plugin.Package]
		for _, spec := range pkg.Specs {
			hooks = append(hooks, catalog.Hook{Name: cmp.Or(plugin.As, pkg.Name) + "." + spec.Name, Spec: spec, Local: pkg.Editable})
		}
	}
	return hooks, nil
}
