package capability

import (
	"go/ast"
	"go/types"
	"slices"
	"strconv"
	"strings"
)

// An extractor adds the declarations of one type-checked file to a graph.
type extractor struct {
	graph *graph
	pkg   *listedPackage
	info  *types.Info
	// packageName is the name in the file's package clause.
	packageName string
}

func (e *extractor) addFile(file *ast.File) {
	e.packageName = file.Name.Name
	initNode := e.getNode(initName)
	for _, label := range listOpaqueConstructs(file) {
		initNode.references = append(initNode.references, newUnsafeNode(label))
	}
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			e.addFunc(decl)
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					e.newCollector(e.declareNode(spec.Name.Name, false)).addSyntax(spec)
				case *ast.ValueSpec:
					e.addValues(spec, initNode)
				}
			}
		}
	}
}

// listOpaqueConstructs describes the constructs in file whose effect does not depend on a visible reference.
func listOpaqueConstructs(file *ast.File) (labels []string) {
	for _, spec := range file.Imports {
		switch importPath, _ := strconv.Unquote(spec.Path.Value); {
		case importPath == "C":
			labels = append(labels, "cgo")
		case spec.Name != nil && spec.Name.Name == "." && (isSystemPackage(importPath) || importPath == "unsafe"):
			labels = append(labels, "a dot import of "+importPath)
		}
	}
	for _, group := range file.Comments {
		if slices.ContainsFunc(group.List, func(c *ast.Comment) bool { return strings.HasPrefix(c.Text, "//go:linkname") }) {
			return append(labels, "go:linkname")
		}
	}
	return labels
}

// getNode returns the node of a declaration in e.pkg, labelled with the package's name.
func (e *extractor) getNode(name string) *node {
	n := e.graph.getNode(e.pkg.ImportPath, name)
	n.label = e.packageName + "." + name
	return n
}

// declareNode is like getNode, and also lists the node among the package's declarations.
func (e *extractor) declareNode(name string, isExportedFunc bool) *node {
	n, declarations := e.getNode(name), e.graph.unexported
	if isExportedFunc {
		declarations = e.graph.exported
	}
	declarations[e.pkg.ImportPath] = append(declarations[e.pkg.ImportPath], n)
	return n
}

func (e *extractor) addFunc(decl *ast.FuncDecl) {
	name := decl.Name.Name
	var receiver *types.TypeName
	fn, _ := e.info.Defs[decl.Name].(*types.Func)
	if fn != nil && fn.Signature().Recv() != nil {
		receiver = findTypeName(fn.Signature().Recv().Type())
	}
	if receiver != nil {
		name = receiver.Name() + "." + name
	}
	n := e.declareNode(name, decl.Name.IsExported())
	if receiver != nil {
		typeNode := e.getNode(receiver.Name())
		typeNode.methods = append(typeNode.methods, method{key: newMethodKey(fn), node: n})
	}
	if decl.Body == nil {
		n.references = append(n.references, newUnsafeNode("assembly"))
	}
	e.newCollector(n).addSyntax(decl)
}

// addValues adds constants or variables. The calls in their initializers run even if they are unused, and so belong to initNode.
func (e *extractor) addValues(spec *ast.ValueSpec, initNode *node) {
	for _, name := range spec.Names {
		c := e.newCollector(e.declareNode(name.Name, false))
		c.addSyntax(spec)
		if object := e.info.Defs[name]; object != nil {
			c.addType(object.Type()) // A constant may repeat the previous one's type implicitly.
		}
	}
	ast.Inspect(spec, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncLit:
			return false
		case *ast.CallExpr:
			if e.runsCode(n) {
				e.newCollector(initNode).addSyntax(n)
				return false
			}
		}
		return true
	})
}

// runsCode is false if call is a conversion, a built-in, or a call such as sync.OnceValue that only stores its argument.
func (e *extractor) runsCode(call *ast.CallExpr) bool {
	callee := ast.Unparen(call.Fun)
	if pointer, ok := callee.(*ast.StarExpr); ok {
		callee = pointer.X
	}
	if selector, ok := callee.(*ast.SelectorExpr); ok {
		callee = selector.Sel
	}
	name, _ := callee.(*ast.Ident)
	switch object := e.info.Uses[name].(type) {
	case *types.TypeName, *types.Builtin:
		return false
	case *types.Func:
		return !strings.HasPrefix(object.FullName(), "sync.Once")
	}
	return true
}
