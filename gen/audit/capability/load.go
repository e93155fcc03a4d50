package capability

import (
	"bytes"
	"context"
	"encoding/json"
	"go/build"
	"go/parser"
	"go/token"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/internal/gocmd"
	"github.com/bubgen/bubgen/gen/manifest"
)

const contractPath = bubgen.Module + "/runtime/bub"

// maxRareFileSize is the size of the largest file that is analyzed if no default release target builds it. A library
// that is translated from C has megabytes of source for each of dozens of targets.
const maxRareFileSize = 256 << 10

// A listedPackage is a package in the output of go list.
type listedPackage struct {
	ImportPath, Dir, Export string
	Standard                bool
	// Imports are those of all configurations. For a boundary package, they are its boundary imports on the go command's target.
	Imports []string
	Module  *struct {
		Path    string
		Main    bool
		Replace *struct{ Version string }
	}

	isBoundary bool
	// files and skippedFile are not set for a boundary package. skippedFile names a file that may be linked, but is not analyzed.
	files       []*sourceFile
	skippedFile string
}

func (p *listedPackage) isMissing() bool { return !p.isBoundary && p.Dir == "" }

// isEditable reports whether p is in the main module, or in a directory other than the SDK that replaces a module.
func (p *listedPackage) isEditable() bool {
	m := p.Module
	return m != nil && (m.Main || m.Replace != nil && m.Replace.Version == "" && m.Path != bubgen.Module)
}

// A sourceFile is a Go file that at least one configuration builds.
type sourceFile struct {
	path    string
	imports []string
	// isBuilt has one element for each of [listConfigurations].
	isBuilt []bool
	// isReleased is true if one of [manifest.ReleaseTargets] builds the file.
	isReleased bool
	size       int
}

// A packageSet maps import paths to packages.
type packageSet map[string]*listedPackage

// listClosure returns the packages at paths and their transitive imports.
func (s packageSet) listClosure(paths ...string) (closure []*listedPackage) {
	visited := map[string]bool{}
	for queue := paths; len(queue) > 0; queue = queue[1:] {
		if pkg := s[queue[0]]; pkg != nil && !visited[queue[0]] {
			visited[queue[0]] = true
			closure, queue = append(closure, pkg), append(queue, pkg.Imports...)
		}
	}
	return closure
}

// listConfigurations returns every target with and without cgo.
func listConfigurations(tags []string) (configurations []build.Context) {
	experiments := slices.DeleteFunc(slices.Clone(build.Default.ToolTags), func(tag string) bool { return !strings.HasPrefix(tag, "goexperiment.") })
	for _, cgo := range []bool{false, true} {
		for _, name := range manifest.KnownTargets() {
			target, _ := manifest.ParseTarget(name)
			configurations = append(configurations, build.Context{
				GOOS: target.OS, GOARCH: target.Arch, CgoEnabled: cgo, Compiler: "gc",
				BuildTags: tags, ToolTags: append(slices.Clip(experiments), target.Arch+".v1"), ReleaseTags: build.Default.ReleaseTags,
			})
		}
	}
	return configurations
}

// loadPackages lists paths and their imports in every configuration. The go command lists the imports of one
// target, so it runs again for those that only other targets have.
func loadPackages(ctx context.Context, g gocmd.Go, rules ruleSet, paths []string) (packageSet, error) {
	listed, loaded, configurations := packageSet{}, packageSet{}, listConfigurations(g.Tags)
	isBoundary := func(path string) bool { return listed[path] != nil && listed[path].Standard || rules[path] != nil }
	for len(paths) > 0 {
		if err := listed.runGoList(ctx, g, paths); err != nil {
			return nil, err
		}
		queue := paths
		for paths = nil; len(queue) > 0; queue = queue[1:] {
			switch path, pkg := queue[0], listed[queue[0]]; {
			case path == "C" || loaded[path] != nil:
			case pkg == nil:
				paths = append(paths, path)
			default:
				if pkg.isBoundary = isBoundary(path); pkg.isBoundary {
					pkg.Imports = slices.DeleteFunc(pkg.Imports, func(imported string) bool { return !isBoundary(imported) })
				} else if err := pkg.readFiles(configurations); err != nil {
					return nil, err
				}
				loaded[path], queue = pkg, append(queue, pkg.Imports...)
			}
		}
	}
	return loaded, nil
}

// runGoList adds paths and their imports on g's target to s.
func (s packageSet) runGoList(ctx context.Context, g gocmd.Go, paths []string) error {
	args := []string{"list", "-e", "-deps", "-export", "-json=ImportPath,Dir,Export,Standard,Imports,Module"}
	output, err := g.Run(ctx, slices.Concat(args, g.BuildFlags(), []string{"--"}, paths)...)
	for decoder := json.NewDecoder(bytes.NewReader(output)); err == nil && decoder.More(); {
		pkg := new(listedPackage)
		if err = decoder.Decode(pkg); s[pkg.ImportPath] == nil {
			s[pkg.ImportPath] = pkg
		}
	}
	for _, path := range paths {
		if s[path] == nil {
			s[path] = &listedPackage{ImportPath: path}
		}
	}
	return err
}

// readFiles sets p.files, p.skippedFile and p.Imports from p.Dir.
func (p *listedPackage) readFiles(configurations []build.Context) error {
	if p.Imports = nil; p.Dir == "" {
		return nil
	}
	entries, err := os.ReadDir(p.Dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasSuffix(name, ".syso") {
			p.skippedFile = name
		}
		if entry.IsDir() || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || strings.ContainsAny(name[:1], "._") {
			continue
		}
		file, err := readSourceFile(filepath.Join(p.Dir, name), configurations)
		if err != nil {
			return err
		}
		switch {
		case !slices.Contains(file.isBuilt, true):
		case file.size > maxRareFileSize && !file.isReleased:
			p.skippedFile = name
		default:
			p.files, p.Imports = append(p.files, file), append(p.Imports, file.imports...)
		}
	}
	p.Imports = slices.Compact(slices.Sorted(slices.Values(p.Imports)))
	return nil
}

func readSourceFile(path string, configurations []build.Context) (*sourceFile, error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file := &sourceFile{path: path, size: len(source)}
	header, _ := parser.ParseFile(token.NewFileSet(), path, source, parser.ImportsOnly) // The compiler reports syntax errors.
	for _, spec := range header.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value)
		file.imports = append(file.imports, importPath)
	}
	source = source[:min(max(header.Name.End()-header.FileStart, 0), token.Pos(len(source)))]
	isConstrained := strings.Contains(filepath.Base(path), "_") || bytes.Contains(source, []byte("build"))
	for _, configuration := range configurations {
		isBuilt := configuration.CgoEnabled || !slices.Contains(file.imports, "C")
		if isBuilt && isConstrained {
			configuration.OpenFile = func(string) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(source)), nil }
			isBuilt, _ = configuration.MatchFile(filepath.Split(path)) // No target builds a file with an invalid constraint.
		}
		file.isBuilt = append(file.isBuilt, isBuilt)
		file.isReleased = file.isReleased || isBuilt && slices.Contains(manifest.ReleaseTargets(), manifest.Target{OS: configuration.GOOS, Arch: configuration.GOARCH})
	}
	return file, nil
}
