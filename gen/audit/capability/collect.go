package capability

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// A collector adds the references of one declaration to its node.
type collector struct {
	*graph
	info    *types.Info
	source  *node
	visited map[types.Object]bool
	// typeNames marks the expressions that the syntax shows to be types. A system package's types are
	// harmless, except those that call into a Windows library.
	typeNames map[ast.Expr]bool
}

func (e *extractor) newCollector(source *node) *collector {
	return &collector{e.graph, e.info, source, map[types.Object]bool{}, map[ast.Expr]bool{}}
}

func (c *collector) addReference(target *node) {
	if target != nil {
		c.source.references = append(c.source.references, target)
	}
}

func (c *collector) addSyntax(root ast.Node) {
	ast.Inspect(root, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.Field:
			c.markType(n.Type)
		case *ast.ValueSpec:
			c.markType(n.Type)
		case *ast.CompositeLit:
			c.markType(n.Type)
		case *ast.SelectorExpr:
			return c.addSelector(n)
		case *ast.Ident:
			if object := c.info.Uses[n]; object != nil && !c.visited[object] {
				c.visited[object] = true
				c.addObject(object)
			}
		}
		return true
	})
}

func (c *collector) markType(expr ast.Expr) {
	if pointer, ok := expr.(*ast.StarExpr); ok {
		expr = pointer.X
	}
	c.typeNames[expr] = true
}

// addSelector handles a selector that is classified by name, because its type is unknown or depends on the host.
// It reports whether the selector's operands remain to be visited.
func (c *collector) addSelector(selector *ast.SelectorExpr) bool {
	name, isResolved := selector.Sel.Name, c.info.Uses[selector.Sel] != nil
	qualifier, _ := selector.X.(*ast.Ident)
	imported, isQualified := c.info.Uses[qualifier].(*types.PkgName)
	if !isQualified {
		if !isResolved {
			c.source.calls = append(c.source.calls, dynamicCall{newNameKey(name), true})
		}
		return true
	}
	switch importPath := imported.Imported().Path(); {
	case isResolved && !isSystemPackage(importPath) && importPath != "unsafe":
		return true
	case c.typeNames[selector] && isSystemPackage(importPath) && !strings.HasSuffix(name, "DLL") && !strings.HasSuffix(name, "Proc"):
	case c.isBoundary(importPath):
		c.addReference(c.getBoundaryNode(importPath, name, false))
	default:
		c.addReference(c.getNode(importPath, name))
	}
	return false
}

func (c *collector) addObject(object types.Object) {
	if fn, ok := object.(*types.Func); ok && fn.Signature().Recv() != nil {
		c.addMethodCall(fn)
	}
	if object.Pkg() == nil {
		return
	}
	importPath := object.Pkg().Path()
	if !c.isBoundary(importPath) {
		if isPackageLevel(object) {
			c.addReference(c.getNode(importPath, object.Name()))
		}
		return
	}
	switch object := object.(type) {
	case *types.Const, *types.TypeName, *types.PkgName:
	case *types.Var:
		if object.IsField() {
			c.addReference(c.getBoundaryNode(importPath, fieldPrefix+object.Name(), true))
		} else {
			c.addReference(c.getBoundaryNode(importPath, object.Name(), false))
		}
	default:
		if isPackageLevel(object) {
			c.addReference(c.getBoundaryNode(importPath, object.Name(), false))
		}
	}
	c.addType(object.Type())
}

func (c *collector) addMethodCall(fn *types.Func) {
	c.addReference(c.getMethodNode(fn))
	if types.IsInterface(fn.Signature().Recv().Type()) {
		c.source.calls = append(c.source.calls, dynamicCall{newMethodKey(fn), true})
	} else if pkg := c.packages[fn.Pkg().Path()]; pkg != nil && slices.ContainsFunc(pkg.files, isTargetSpecific) {
		// On another target, the same expression may have another receiver type.
		c.source.calls = append(c.source.calls, dynamicCall{key: newMethodKey(fn)})
	}
}

func isTargetSpecific(file *sourceFile) bool { return slices.Contains(file.isBuilt, false) }

// addType adds the named types of the values that an object of type t provides.
func (c *collector) addType(t types.Type) {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if declared := findTypeName(t); declared != nil && !isSystemPackage(declared.Pkg().Path()) {
			c.addReference(c.getTypeNode(declared))
		}
	case *types.Signature:
		for result := range t.Results().Variables() {
			c.addType(result.Type())
		}
	case interface{ Elem() types.Type }:
		c.addType(t.Elem())
	}
}
