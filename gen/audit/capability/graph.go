package capability

import (
	"go/types"
	"path"
	"strconv"
)

// A node is a declaration, merged over all targets, or the initialization of a package.
type node struct {
	// label identifies the node in a path.
	label        string
	capabilities []Capability
	references   []*node
	// calls are the methods that the declaration calls without a known receiver type.
	calls []dynamicCall
	// methods are those of a type. Each is reachable if the type is, and a dynamic call matches it.
	methods []method
	// isReflective is true for a boundary function that calls exported methods through reflection.
	isReflective bool
}

// A methodKey matches the methods that a dynamic call may reach. It has counts instead of types, which
// differ between instantiations and targets.
type methodKey struct {
	name string
	// paramCount is anyParamCount if the signature is unknown.
	paramCount, resultCount int
}

const anyParamCount = -1

func newMethodKey(fn *types.Func) methodKey {
	return methodKey{fn.Name(), fn.Signature().Params().Len(), fn.Signature().Results().Len()}
}

func newNameKey(name string) methodKey { return methodKey{name: name, paramCount: anyParamCount} }

type dynamicCall struct {
	key methodKey
	// includesBoundary is true if the receiver may be a type of a boundary package.
	includesBoundary bool
}

type method struct {
	key        methodKey
	node       *node
	isBoundary bool
}

// A symbol names a package-level declaration. A method's name is TYPE.METHOD.
type symbol struct{ pkg, name string }

// initName is the name of the node for all of a package's init functions and variable initializers.
const initName = "init"

// A graph holds the declarations of a set of packages.
type graph struct {
	rules    ruleSet
	packages packageSet
	nodes    map[symbol]*node
	// exported and unexported list each package's declarations in source order.
	exported, unexported map[string][]*node
	// hasMethods marks the boundary types whose methods have been added.
	hasMethods map[*node]bool
}

func newGraph(rules ruleSet, packages packageSet) *graph {
	g := &graph{
		rules: rules, packages: packages, nodes: map[symbol]*node{},
		exported: map[string][]*node{}, unexported: map[string][]*node{}, hasMethods: map[*node]bool{},
	}
	for importPath, pkg := range packages {
		if pkg.isBoundary {
			continue
		}
		initNode := g.getNode(importPath, initName)
		for _, imported := range pkg.Imports {
			if imported != "C" && !packages[imported].isBoundary {
				initNode.references = append(initNode.references, g.getNode(imported, initName))
			}
		}
		if pkg.isMissing() {
			initNode.label, initNode.capabilities = importPath+" (cannot be loaded)", []Capability{Unsafe}
		} else if pkg.skippedFile != "" {
			initNode.references = append(initNode.references, newUnsafeNode(strconv.Quote(pkg.skippedFile)+" (not analyzed)"))
		}
	}
	return g
}

func newUnsafeNode(label string) *node {
	return &node{label: label, capabilities: []Capability{Unsafe}}
}

// isBoundary reports whether the graph ends at the package. Export data may mention a package that was not listed.
func (g *graph) isBoundary(importPath string) bool {
	pkg := g.packages[importPath]
	return pkg == nil || pkg.isBoundary
}

// getNode returns the node of a declaration in an analyzed package, and creates it if necessary.
func (g *graph) getNode(importPath, name string) *node {
	key := symbol{importPath, name}
	if g.nodes[key] == nil {
		g.nodes[key] = &node{label: path.Base(importPath) + "." + name}
	}
	return g.nodes[key]
}

// getBoundaryNode is like getNode for a boundary package, and classifies the symbol.
func (g *graph) getBoundaryNode(importPath, name string, isData bool) *node {
	key := symbol{importPath, name}
	if g.nodes[key] == nil {
		rule := g.rules.classifySymbol(importPath, name, isData)
		g.nodes[key] = &node{label: formatBoundaryPackage(importPath) + "." + name, capabilities: rule.capabilities, isReflective: rule.isReflective}
	}
	return g.nodes[key]
}

// getTypeNode returns the node of a package-level type. For a boundary type, it adds the methods that have a capability.
func (g *graph) getTypeNode(declared *types.TypeName) *node {
	importPath := declared.Pkg().Path()
	if !g.isBoundary(importPath) {
		return g.getNode(importPath, declared.Name())
	}
	typeNode := g.getBoundaryNode(importPath, declared.Name(), true)
	if g.hasMethods[typeNode] {
		return typeNode
	}
	g.hasMethods[typeNode] = true
	receiver := declared.Type()
	if !types.IsInterface(receiver) {
		receiver = types.NewPointer(receiver)
	}
	for selection := range types.NewMethodSet(receiver).Methods() {
		if fn := selection.Obj().(*types.Func); fn.Exported() {
			if target := g.getMethodNode(fn); target != nil && target.capabilities != nil {
				typeNode.methods = append(typeNode.methods, method{newMethodKey(fn), target, true})
			}
		}
	}
	return typeNode
}

// getMethodNode returns the node of the method fn, or nil if its receiver is not a package's named type.
func (g *graph) getMethodNode(fn *types.Func) *node {
	receiver := findTypeName(fn.Signature().Recv().Type())
	switch {
	case receiver == nil:
		return nil
	case g.isBoundary(receiver.Pkg().Path()):
		return g.getBoundaryNode(receiver.Pkg().Path(), receiver.Name()+"."+fn.Name(), false)
	}
	return g.getNode(receiver.Pkg().Path(), receiver.Name()+"."+fn.Name())
}

// findTypeName returns the package-level declaration of t or of the type that t points to, or nil.
func findTypeName(t types.Type) *types.TypeName {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if named, ok := types.Unalias(t).(*types.Named); ok && isPackageLevel(named.Obj()) {
		return named.Obj()
	}
	return nil
}

func isPackageLevel(object types.Object) bool {
	return object.Pkg() != nil && object.Pkg().Scope().Lookup(object.Name()) == object
}
