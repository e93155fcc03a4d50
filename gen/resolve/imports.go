package resolve

import (
	"context"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/internal/filesystem"
)

// parseImports returns the import paths of a Go file, up to its first syntax error.
// Like go mod tidy, it disregards the target platform.
func parseImports(source []byte) (importPaths []string) {
	file, _ := parser.ParseFile(token.NewFileSet(), "", string(source), parser.ImportsOnly|parser.SkipObjectResolution)
	for _, spec := range file.Imports {
		if importPath, err := strconv.Unquote(spec.Path.Value); err == nil {
			importPaths = append(importPaths, importPath)
		}
	}
	return importPaths
}

// walkImports calls getImports once for each package that is reachable from roots, and returns these packages.
func walkImports(roots []string, getImports func(pkg string) []string) []string {
	visited := map[string]bool{}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		if pkg := queue[0]; !visited[pkg] {
			visited[pkg] = true
			queue = append(queue, getImports(pkg)...)
		}
	}
	return slices.Collect(maps.Keys(visited))
}

// listImports returns the imports of the module's Go files, tests included, as they will be once overlay is applied.
func (m *Module) listImports(overlay files.Set) (importPaths []string) {
	for _, source := range overlay {
		importPaths = append(importPaths, parseImports(source)...)
	}
	root := os.DirFS(m.Root)
	_ = fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error { // The go command reports what is unreadable.
		_, isOverlaid := overlay[filepath.Join(m.Root, name)]
		switch {
		case err != nil || name == ".":
		case entry.IsDir() && m.isIgnoredDir(name):
			return fs.SkipDir
		case strings.HasSuffix(name, ".go") && !isOverlaid:
			source, _ := fs.ReadFile(root, name)
			importPaths = append(importPaths, parseImports(source)...)
		}
		return nil
	})
	return importPaths
}

// isIgnoredDir reports whether the pattern ./... skips dir, a slash-separated path relative to the module root.
func (m *Module) isIgnoredDir(dir string) bool {
	name := filepath.Base(dir)
	return name == "vendor" || name == "testdata" || name[0] == '.' || name[0] == '_' ||
		m.hasIgnore("./"+dir) || filesystem.Exists(filepath.Join(m.Root, dir, "go.mod"))
}

func (m *Module) hasIgnore(path string) bool {
	return slices.ContainsFunc(m.file.Ignore, func(directive *modfile.Ignore) bool { return directive.Path == path })
}

// listTransitiveImports extends importPaths with what they import from the staged
// requirements. It includes their tests, because go mod tidy resolves those imports too.
func (s *Stage) listTransitiveImports(ctx context.Context, importPaths []string) ([]string, error) {
	goMod, err := readModFile(s.dir)
	if err != nil {
		return nil, err
	}
	moduleDirs, err := s.findPluginModuleDirs(ctx, goMod)
	if err != nil {
		return nil, err
	}
	return walkImports(importPaths, func(pkg string) (imports []string) {
		provider := findProvider(goMod, pkg)
		if moduleDirs[provider] == "" {
			return nil
		}
		dir := os.DirFS(filepath.Join(moduleDirs[provider], strings.TrimPrefix(pkg, provider)))
		names, _ := fs.Glob(dir, "*.go") // The pattern is valid.
		for _, name := range names {
			source, _ := fs.ReadFile(dir, name) // The go command reports what is unreadable.
			imports = append(imports, parseImports(source)...)
		}
		return imports
	}), nil
}

// findPluginModuleDirs returns, by module path, the directories of the requirements
// of goMod that may import the SDK: all except bubgen and its own dependencies.
func (s *Stage) findPluginModuleDirs(ctx context.Context, goMod *modfile.File) (map[string]string, error) {
	sdkMod, err := parseSDKModFile()
	if err != nil {
		return nil, err
	}
	var modulePaths []string
	for _, r := range goMod.Require {
		if r.Mod.Path != bubgen.Module && getRequiredVersion(sdkMod, r.Mod.Path) == "" {
			modulePaths = append(modulePaths, r.Mod.Path)
		}
	}
	dirs := map[string]string{}
	if len(modulePaths) == 0 {
		return dirs, nil
	}
	output, err := s.Go.Run(ctx, slices.Concat([]string{"list", "-m", "-e", "-f", "{{.Path}} {{.Dir}}"}, s.Go.BuildFlags(), modulePaths)...)
	for line := range strings.Lines(string(output)) {
		modulePath, dir, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		dirs[modulePath] = dir
	}
	return dirs, err
}
