package capability

import (
	"cmp"
	"context"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// A checker type-checks packages and adds their declarations to a graph. It checks each file's function bodies
// once, in the first configuration that builds the file.
//
// Boundary packages come from the export data of a single target. Type errors are therefore expected and
// ignored, and [extractor] handles a name without a type conservatively.
type checker struct {
	graph *graph
	fset  *token.FileSet
	// syntax holds the files that are in the graph, without their function bodies.
	syntax map[*sourceFile]*ast.File
	// byConfiguration caches checkPackage by its arguments, and byInputs by the files and imports that they select.
	byConfiguration map[configuredPackage]*types.Package
	byInputs        map[string]*types.Package
	// imported caches importPackage, which reads from exportData.
	imported   map[string]*types.Package
	exportData types.Importer
	// readErr is the first failure to read a file.
	readErr error
}

type configuredPackage struct {
	pkg           *listedPackage
	configuration int
}

func newChecker(g *graph) *checker {
	fset := token.NewFileSet()
	openExportData := func(importPath string) (io.ReadCloser, error) { return os.Open(g.packages[importPath].Export) }
	return &checker{
		graph: g, fset: fset, syntax: map[*sourceFile]*ast.File{},
		byConfiguration: map[configuredPackage]*types.Package{}, byInputs: map[string]*types.Package{},
		imported: map[string]*types.Package{"unsafe": types.Unsafe}, exportData: importer.ForCompiler(fset, "gc", openExportData),
	}
}

// checkAll adds every file of every package to the graph.
func (c *checker) checkAll(ctx context.Context) error {
	for _, importPath := range slices.Sorted(maps.Keys(c.graph.packages)) {
		pkg := c.graph.packages[importPath]
		for _, file := range pkg.files {
			if c.syntax[file] == nil && ctx.Err() == nil {
				c.checkPackage(pkg, slices.Index(file.isBuilt, true))
			}
		}
	}
	return ctx.Err()
}

// checkPackage returns the types of pkg in the configuration with the given index, or nil in an import cycle.
func (c *checker) checkPackage(pkg *listedPackage, configuration int) *types.Package {
	if pkg.isBoundary {
		return c.importPackage(pkg)
	}
	key := configuredPackage{pkg, configuration}
	if checked, ok := c.byConfiguration[key]; ok {
		return checked
	}
	c.byConfiguration[key] = nil

	var files []*sourceFile
	var inputs strings.Builder
	imports := importMap{}
	inputs.WriteString(pkg.ImportPath)
	for i, file := range pkg.files {
		if !file.isBuilt[configuration] {
			continue
		}
		files = append(files, file)
		fmt.Fprint(&inputs, " ", i)
		for _, importPath := range file.imports {
			if importPath != "C" && imports[importPath] == nil {
				imports[importPath] = c.checkPackage(c.graph.packages[importPath], configuration)
				fmt.Fprintf(&inputs, " %p", imports[importPath])
			}
		}
	}
	if c.byInputs[inputs.String()] == nil {
		c.byInputs[inputs.String()] = c.checkFiles(pkg, files, imports)
	}
	c.byConfiguration[key] = c.byInputs[inputs.String()]
	return c.byConfiguration[key]
}

// checkFiles type-checks files as pkg, and adds those that are new to the graph.
func (c *checker) checkFiles(pkg *listedPackage, files []*sourceFile, imports importMap) *types.Package {
	var all, added []*ast.File
	for _, file := range files {
		if c.syntax[file] == nil {
			source, err := os.ReadFile(file.path)
			c.readErr = cmp.Or(c.readErr, err)
			c.syntax[file], _ = parser.ParseFile(c.fset, file.path, string(source), parser.ParseComments|parser.SkipObjectResolution)
			added = append(added, c.syntax[file])
		}
		all = append(all, c.syntax[file])
	}
	config := types.Config{Importer: imports, FakeImportC: true, IgnoreFuncBodies: added == nil, DisableUnusedImportCheck: true, Error: func(error) {}}
	info := &types.Info{Uses: map[*ast.Ident]types.Object{}, Defs: map[*ast.Ident]types.Object{}}
	checked, _ := config.Check(pkg.ImportPath, c.fset, all, info)
	for _, file := range added {
		(&extractor{graph: c.graph, pkg: pkg, info: info}).addFile(file)
		file.Comments = nil
		for _, decl := range file.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok {
				fn.Body = nil
			}
		}
	}
	return checked
}

// An importMap is a [types.Importer] of packages that are already checked.
type importMap map[string]*types.Package

func (m importMap) Import(importPath string) (*types.Package, error) {
	if pkg := m[importPath]; pkg != nil && pkg.Name() != "" {
		return pkg, nil
	}
	return nil, fmt.Errorf("package %s has no files for this target", importPath)
}

// importPackage reads the export data of a boundary package. The result is empty if the go command's target lacks pkg.
func (c *checker) importPackage(pkg *listedPackage) *types.Package {
	if c.imported[pkg.ImportPath] == nil {
		var imported *types.Package
		if pkg.Export != "" {
			var err error
			imported, err = c.exportData.Import(pkg.ImportPath)
			c.readErr = cmp.Or(c.readErr, err)
		}
		if imported == nil {
			imported = types.NewPackage(pkg.ImportPath, path.Base(pkg.ImportPath))
			imported.MarkComplete()
		}
		c.imported[pkg.ImportPath] = imported
	}
	return c.imported[pkg.ImportPath]
}

// listInterfaceMethods returns the methods of the exported interfaces of the boundary package pkg, which its code may call.
func (c *checker) listInterfaceMethods(pkg *listedPackage) (keys []methodKey) {
	if c.graph.rules[pkg.ImportPath] == nil || isSystemPackage(pkg.ImportPath) {
		return nil
	}
	scope := c.importPackage(pkg).Scope()
	for _, name := range scope.Names() {
		if declared, ok := scope.Lookup(name).(*types.TypeName); ok && declared.Exported() && types.IsInterface(declared.Type()) {
			for method := range declared.Type().Underlying().(*types.Interface).Methods() {
				keys = append(keys, newMethodKey(method))
			}
		}
	}
	return keys
}
