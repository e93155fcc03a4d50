package resolve

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/manifest"
)

// Tidy runs go mod tidy on the stage, as if the generated files were written.
// manifestFiles are the manifests that they were generated from. In
// [manifest.SDKCopy] mode, it also trims the copy to the plugins that are in use.
func (s *Stage) Tidy(ctx context.Context, generated files.Set, manifestFiles []string) error {
	m := s.module
	overlay := maps.Clone(generated)
	maps.DeleteFunc(overlay, func(path string, _ []byte) bool { return filepath.Ext(path) != ".go" })
	overlay[filepath.Join(m.Root, "bubgen.pins", "pins.go")] = m.generatePinsFile(ctx, s.Go.Env, manifestFiles)
	// This run sees the full SDK, so indirect requirements get the versions that bubgen was tested with.
	tidyErr := s.runTidy(ctx, overlay)
	if m.SDKMode != manifest.SDKCopy {
		return tidyErr
	}

	// The project can be built even if tidying failed, so the copy is selected in either case.
	importPaths, listErr := s.listTransitiveImports(ctx, slices.Concat(m.listedPackages, m.listImports(overlay)))
	if listErr != nil {
		importPaths = m.copiedPackages
	}
	sdk, err := buildTrimmedSDK(importPaths)
	if err != nil {
		return err
	}
	m.setSDKFiles(sdk)
	if err := cmp.Or(tidyErr, listErr); err != nil {
		return err
	}
	// The trimmed go.mod gives a smaller module graph, and so another go.sum.
	overlay[filepath.Join(s.sdkDir, "go.mod")] = sdk["go.mod"]
	return s.runTidy(ctx, overlay)
}

func (s *Stage) runTidy(ctx context.Context, overlay files.Set) error {
	if err := s.writeOverlay(overlay); err != nil {
		return err
	}
	// The -e flag would drop the version of a module that cannot be downloaded at the moment.
	_, err := s.Go.Run(ctx, append([]string{"mod", "tidy"}, s.Go.ModFlags()...)...)
	return err
}

// generatePinsFile returns a Go file that imports the plugins and bases of the module's manifests
// other than manifestFiles. Their generated code may be missing or invalid, and
// go mod tidy would then drop the versions of those plugins.
func (m *Module) generatePinsFile(ctx context.Context, env, manifestFiles []string) []byte {
	source := []byte("package pins\n")
	for _, mf := range m.loadOtherManifests(manifestFiles) {
		if m.FindProvider(mf.UnresolvedBase) != "" {
			mf, _ = (&BaseLoader{Root: m.Root, Env: env}).LoadManifest(ctx, mf)
		}
		for _, base := range mf.BaseModules {
			mf.Plugins = append(mf.Plugins, manifest.Plugin{Package: base.Package})
		}
		for _, p := range mf.Plugins {
			if p.Dir != "" { // Importing a local module also retains the versions of its dependencies.
				p.Package = m.getExternalImportPath(p.Dir)
			}
			if mf.Name.Text != "" && m.FindProvider(p.Package) != "" {
				source = fmt.Appendf(source, "import _ %q\n", p.Package)
			}
		}
	}
	return source
}

// loadOtherManifests returns the module's manifests other than manifestFiles.
func (m *Module) loadOtherManifests(manifestFiles []string) (manifests []*manifest.Manifest) {
	allFiles, _ := manifest.FindRecursive(m.Root) // Open has just read the root.
	for _, file := range allFiles {
		if !slices.Contains(manifestFiles, file) && FindModuleRoot(filepath.Dir(file), nil) == m.Root {
			mf, _ := manifest.Load(file) // Its own build reports its diagnostics.
			manifests = append(manifests, mf)
		}
	}
	return manifests
}
