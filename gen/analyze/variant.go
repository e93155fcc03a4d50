package analyze

import (
	"bytes"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/bubgen/bubgen/gen/manifest"
)

// GroupTargets partitions targets into groups that are guaranteed to have the same wiring, ordered by their first
// members. There is usually one group, because most target-specific files do not affect the wiring.
func (p *Program) GroupTargets(targets []manifest.Target, cgo bool) [][]manifest.Target {
	// typeNamesByPackage holds the plugins and the packages of inspected types, with the names of those types.
	typeNamesByPackage := map[string][]string{}
	for path := range p.Plugins {
		typeNamesByPackage[path] = nil
	}
	for name := range p.inspectedTypes {
		if name.Pkg() != nil {
			typeNamesByPackage[name.Pkg().Path()] = append(typeNamesByPackage[name.Pkg().Path()], name.Name())
		}
	}

	fingerprints := make([]strings.Builder, len(targets)) // For each target, which of the relevant files it builds.
	for _, path := range slices.Sorted(maps.Keys(typeNamesByPackage)) {
		pkg := p.loaded[path]
		if pkg == nil || pkg.Module == nil {
			continue
		}
		for _, built := range p.buildFileMatrix(pkg, typeNamesByPackage[path], targets, cgo) {
			for i := range targets {
				fingerprints[i].WriteByte(built[i])
			}
		}
	}

	var groups [][]manifest.Target
	index := map[string]int{}
	for i, target := range targets {
		key := fingerprints[i].String()
		if _, ok := index[key]; !ok {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], target)
	}
	return groups
}

// buildFileMatrix returns a row for pkg as a whole, and one for each target-specific file that affects the wiring.
// A row has a 1 for each of targets that builds it.
func (p *Program) buildFileMatrix(pkg *packages.Package, typeNames []string, targets []manifest.Target, cgo bool) [][]byte {
	rows := [][]byte{make([]byte, len(targets))}
	for _, name := range slices.Concat(pkg.GoFiles, pkg.IgnoredFiles) {
		src, ok := readNonTestSource(name)
		if !ok {
			continue
		}
		row := bytes.Repeat([]byte{1}, len(targets))
		constrained := strings.Contains(filepath.Base(name), "_") || bytes.Contains(src, []byte("go:build")) || bytes.Contains(src, []byte("+build"))
		for i, target := range targets {
			if constrained && !p.matchesTarget(name, src, target, cgo) {
				row[i] = 0
			}
			rows[0][i] |= row[i]
		}
		if slices.Min(row) != slices.Max(row) && affectsWiring(src, typeNames, p.Plugins[pkg.ID] != nil) {
			rows = append(rows, row)
		}
	}
	return rows
}

func (p *Program) matchesTarget(name string, src []byte, target manifest.Target, cgo bool) bool {
	ctx := build.Context{
		GOOS: target.OS, GOARCH: target.Arch, CgoEnabled: cgo, Compiler: "gc", BuildTags: p.tags, ReleaseTags: build.Default.ReleaseTags,
		OpenFile: func(string) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(src)), nil },
	}
	match, err := ctx.MatchFile(filepath.Split(name))
	return match || err != nil
}

// affectsWiring reports whether src declares one of typeNames, a constant or an exported method of one or, if isPlugin, a name
// that bubgen looks up.
func affectsWiring(src []byte, read []string, isPlugin bool) bool {
	file, err := parser.ParseFile(token.NewFileSet(), "", src, parser.SkipObjectResolution)
	if err != nil {
		return true
	}
	found := false
	checkName := func(id *ast.Ident) {
		found = found || slices.Contains(read, id.Name) || isPlugin && slices.Contains([]string{"Plugin", "Config", "Hooks", "Skills"}, id.Name)
	}
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl:
			found = found || n.Name.IsExported() && n.Recv == nil && isPlugin
			if n.Name.IsExported() && n.Recv != nil && len(n.Recv.List) > 0 {
				for part := range ast.Preorder(n.Recv.List[0].Type) {
					if id, ok := part.(*ast.Ident); ok {
						checkName(id)
					}
				}
			}
			return false
		case *ast.GenDecl:
			for part := range ast.Preorder(n) { // Constants make their type an enum.
				if id, ok := part.(*ast.Ident); ok && n.Tok == token.CONST {
					checkName(id)
				}
			}
		case *ast.TypeSpec:
			checkName(n.Name)
		case *ast.ValueSpec:
			for _, id := range n.Names {
				checkName(id)
			}
		}
		return true
	})
	return found
}
