package project

import (
	"context"
	"errors"

	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/resolve"
)

// loadModuleBases completes the manifest of each brand that extends a base in another module.
func (p *Project) loadModuleBases(ctx context.Context) {
	for _, b := range p.Brands {
		if b.Manifest.UnresolvedBase != "" {
			stop := p.options.StartStep("downloading the base of " + b.Name())
			b.Manifest, b.Diagnostics = p.getBaseLoader(b.moduleRoot).LoadManifest(ctx, b.Manifest)
			b.Diagnostics.Add(b.Manifest.RequireName())
			stop()
		}
	}
}

// CompleteManifest returns m merged with its bases from other modules. m belongs to the first brand's module.
func (p *Project) CompleteManifest(ctx context.Context, m *manifest.Manifest) *manifest.Manifest {
	if m.UnresolvedBase != "" {
		m, _ = p.getBaseLoader(p.Brands[0].moduleRoot).LoadManifest(ctx, m) // The brands have the same diagnostics.
	}
	return m
}

func (p *Project) getBaseLoader(root string) *resolve.BaseLoader {
	if p.baseLoaders[root] == nil {
		p.baseLoaders[root] = &resolve.BaseLoader{Root: root, Env: p.options.Env, Versions: map[string]string{}}
	}
	return p.baseLoaders[root]
}

// errBaseMoved indicates that the go command selected another version of a base than the one that was loaded.
var errBaseMoved = errors.New("the version of a base does not converge; select one with: go get MODULE@VERSION")

// checkBaseVersions returns errBaseMoved if the staged go.mod has another version of one of m's bases, after an
// update or because another module requires it. It records the new versions for the next load.
func (p *Project) checkBaseVersions(m *ModuleResult) (err error) {
	for _, b := range m.brands {
		for _, base := range b.Manifest.BaseModules {
			if selected := m.Module.GetSelectedVersion(base.Path); selected != "" && selected != base.Version {
				p.getBaseLoader(b.moduleRoot).Versions[base.Path], err = selected, errBaseMoved
			}
		}
	}
	return err
}

// analyzeModules calls analyze for each module of a new result. If the version of a base changes, it loads the
// manifests again and starts over, since the new version may list other plugins.
func (p *Project) analyzeModules(ctx context.Context, analyze func(*ModuleResult) error) (*Result, error) {
	for attempt := 0; ; attempt++ {
		result := p.newResult()
		var err error
		for _, m := range result.Modules {
			if err = analyze(m); err != nil {
				break
			}
		}
		if !errors.Is(err, errBaseMoved) || attempt == manifest.MaxExtends {
			return result, err
		}
		p.reloadBrands(ctx)
	}
}
