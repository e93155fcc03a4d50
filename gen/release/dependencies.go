package release

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/release/notices"
)

// A listedPackage is the part of "go list -json" that a release needs.
type listedPackage struct {
	ImportPath, Dir             string
	Deps                        []string
	GoFiles, SFiles, EmbedFiles []string
	// Module is nil for the standard library.
	Module *listedModule
}

type listedModule struct {
	Path, Version string
	Main          bool
	Replace       *listedModule
}

// isLocal reports whether the module's source is a directory instead of a published version.
func (m *listedModule) isLocal() bool { return cmp.Or(m.Replace, m).Version == "" }

// A packageGraph maps import paths to the packages that a build links on one target.
type packageGraph map[string]listedPackage

func (b Build) loadPackageGraph(ctx context.Context, target manifest.Target) (packageGraph, error) {
	g := b.Go
	g.Target = target
	args := append([]string{"list", "-deps", "-json=ImportPath,Dir,Deps,GoFiles,SFiles,EmbedFiles,Module"}, g.BuildFlags()...)
	for _, p := range b.Programs {
		if p.findEdition(target) != nil {
			args = append(args, p.Package)
		}
	}
	out, err := g.Run(ctx, args...)
	graph := packageGraph{}
	for d := json.NewDecoder(bytes.NewReader(out)); err == nil && d.More(); {
		var p listedPackage
		err = d.Decode(&p)
		graph[p.ImportPath] = p
	}
	return graph, err
}

// A linkedModule is a module that has packages in a binary.
type linkedModule struct {
	*listedModule
	notices.Component
	root string
	// packageDirs are slash-separated and relative to root.
	packageDirs []string
}

// readModules returns the modules that mainPackage links, sorted by path, with their notice files.
func (g packageGraph) readModules(mainPackage string) ([]*linkedModule, error) {
	byPath := map[string]*linkedModule{}
	for _, importPath := range g[mainPackage].Deps {
		p := g[importPath]
		if p.Module == nil {
			continue
		}
		subdir := strings.TrimPrefix(p.ImportPath, p.Module.Path)
		if byPath[p.Module.Path] == nil {
			// go list reports no directory for a vendored module, so derive it from the package's.
			byPath[p.Module.Path] = &linkedModule{listedModule: p.Module, root: strings.TrimSuffix(p.Dir, filepath.FromSlash(subdir))}
		}
		m := byPath[p.Module.Path]
		m.packageDirs = append(m.packageDirs, path.Join(".", subdir))
	}
	var modules []*linkedModule
	for _, modulePath := range slices.Sorted(maps.Keys(byPath)) {
		m := byPath[modulePath]
		files, err := notices.ReadFiles(m.root, m.packageDirs...)
		if err != nil {
			return nil, err
		}
		m.Component = notices.Component{Title: m.Path, Files: files}
		if published := cmp.Or(m.Replace, m.listedModule); !m.isLocal() {
			m.Title = published.Path + " " + published.Version
		}
		if m.Main { // The project's own licence is not a third party's, but that of a copied package is.
			m.Files = slices.DeleteFunc(m.Files, func(f notices.File) bool { return path.Dir(f.Path) == "." })
		}
		modules = append(modules, m)
	}
	return modules, nil
}

// checkLicenses returns a warning for each of modules that has no licence file. The project's own modules need none.
func (b Build) checkLicenses(modules []*linkedModule) (warnings diag.List) {
	for _, m := range modules {
		isOwn := m.Main || m.isLocal() && filepath.IsLocal(m.Replace.Path) && m.Path != bubgen.Module
		if !isOwn && !m.HasLicense() {
			warnings.Warnf(diag.MissingLicense, b.findModulePos(m.Path), "%s has no licence file, so %s cannot include its terms", m.Path, notices.FileName).
				Fixf("ask its owner for permission before you redistribute the binary")
		}
	}
	return warnings
}
