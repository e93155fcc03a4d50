package analyze

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/bubgen/bubgen/gen/diag"
)

// A reader analyzes pkg into result.
type reader struct {
	*Program
	pkg    *packages.Package
	result *Package
	// usedDirectives holds the directives that a declaration has consumed.
	usedDirectives map[*ast.Comment]bool
	// renames holds, by hook name, the first diagnostic that proposed renaming a function to it.
	renames map[string]*diag.Diagnostic
}

func (r *reader) readPackage() {
	for _, file := range r.pkg.Syntax {
		pos := r.resolvePos(file.Name.Pos())
		if slices.Contains(r.pkg.GoFiles, pos.File) && (file.Doc != nil || r.result.Pos.File == "") { // Skip the files that cgo generates.
			r.result.Pos, r.result.Doc = pos, (&decl{doc: file.Doc}).getDescription("Package "+r.pkg.Name)
		}
	}
	own := r.getSpecSet(r.pkg.Types)
	r.result.Hooks, r.result.Specs = own.hooks, own.specs
	r.result.Problems.Add(own.problems)
	r.readConfig()
	if r.result.Path == ContractPath || r.pkg.Name == "main" {
		return
	}

	isInstanceKnown := r.readInstance()
	specs := r.listSpecsInScope()
	for _, fn := range r.listFunctions() {
		if d := r.findDecl(fn); !r.readTools(fn, d) && !r.isExemptFromHookCheck(fn) {
			r.readImpl(fn, d, specs)
		}
	}
	r.readReviews()
	for _, tool := range r.result.Tools {
		tool.Args = findExportedAlias(tool.Args, r.pkg.Types)
	}
	r.readSkills()
	if isInstanceKnown { // Otherwise the methods were not read, and all would be reported as unwired.
		r.checkCgoFiles(specs)
		r.checkPromotions(specs)
		r.checkUnwiredDeclarations(specs)
		r.checkDirectives()
	}
}

// listFunctions returns the exported functions other than New, and the instance's exported methods.
func (r *reader) listFunctions() []*types.Func {
	var all []*types.Func
	scope := r.pkg.Types.Scope()
	for _, name := range scope.Names() {
		if fn, ok := scope.Lookup(name).(*types.Func); ok && fn.Exported() && name != "New" {
			all = append(all, fn)
		}
	}
	if r.result.Instance != nil {
		all = append(all, listMethods(r.result.Instance.Type)...)
	}
	return all
}

// listMethods returns the exported listMethods that can be called on a variable of type t.
func listMethods(t types.Type) []*types.Func {
	if !isReference(t) {
		t = types.NewPointer(t)
	}
	var all []*types.Func
	for sel := range types.NewMethodSet(t).Methods() {
		if sel.Obj().Exported() {
			all = append(all, sel.Obj().(*types.Func))
		}
	}
	return all
}

func (r *reader) newFunc(fn *types.Func) Func {
	result, returnsError, _ := splitResults(fn.Signature())
	return Func{Name: fn.Name(), Pos: r.getObjectPos(fn), Method: fn.Signature().Recv() != nil, HasResult: result != nil, ReturnsError: returnsError}
}

// splitResults splits results of the form (), (R), (error) or (R, error). ok is false for any other form.
func splitResults(sig *types.Signature) (result types.Type, returnsError, ok bool) {
	all := sig.Results()
	n := all.Len()
	if returnsError = n > 0 && isError(all.At(n-1).Type()); returnsError {
		n--
	}
	if n == 1 {
		result = all.At(0).Type()
	}
	return result, returnsError, n == 0 || n == 1 && !isError(result)
}

func (r *reader) reportError(code diag.Code, pos diag.Pos, format string, args ...any) *diag.Diagnostic {
	return r.result.Problems.Errorf(code, pos, format, args...)
}

// reportLikelyError reports code that is probably wrong but may be intentional. It is an error in an editable
// package, where the user can add //bub:ignore, and a warning elsewhere.
func (r *reader) reportLikelyError(code diag.Code, pos diag.Pos, format string, args ...any) *diag.Diagnostic {
	d := r.reportError(code, pos, format, args...)
	d.Warning = !r.result.Editable
	return d
}

// isInPluginModule reports whether obj is declared in the plugin's module, where its author can change it.
func (r *reader) isInPluginModule(obj types.Object) bool {
	pkg := r.findPackage(obj)
	return pkg != nil && pkg.Module != nil && pkg.Module.Path == r.result.Module
}

// formatType returns t as the analyzed package would spell it.
func (r *reader) formatType(t types.Type) string { return FormatType(t, r.pkg.PkgPath) }

// FormatType returns t as the package with the import path from would spell it.
func FormatType(t types.Type, from string) string {
	return types.TypeString(t, func(pkg *types.Package) string {
		if pkg.Path() == from {
			return ""
		}
		return pkg.Name()
	})
}

// lookupContractType returns the type of runtime/bub that is called name.
func (p *Program) lookupContractType(name string) types.Type {
	return p.loaded[ContractPath].Types.Scope().Lookup(name).Type()
}

// isNamed reports whether t is the named type "path.Name", or an instance of it.
func isNamed(t types.Type, qualified string) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && named.Obj().Pkg() != nil && named.Obj().Pkg().Path()+"."+named.Obj().Name() == qualified
}

func isError(t types.Type) bool   { return types.Identical(t, types.Universe.Lookup("error").Type()) }
func isContext(t types.Type) bool { return isNamed(t, "context.Context") }

// Deref returns the element type of t if t is a pointer, and t otherwise.
func Deref(t types.Type) types.Type {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}

// isReference reports whether t is a pointer or an interface, whose method set does not depend on addressability.
func isReference(t types.Type) bool {
	_, isPointer := t.Underlying().(*types.Pointer)
	return isPointer || types.IsInterface(t)
}

// lookupMethod returns the exported method called name of an addressable value of type t, or nil.
func lookupMethod(t types.Type, name string) *types.Func {
	obj, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
	fn, _ := obj.(*types.Func)
	return fn
}

// isErrorOnlyFunc reports whether fn is a func() error.
func isErrorOnlyFunc(fn *types.Func) bool {
	result, returnsError, ok := splitResults(fn.Signature())
	return ok && returnsError && result == nil && fn.Signature().Params().Len() == 0
}

func isGeneric(t types.Type) bool {
	generic, ok := t.(interface {
		TypeParams() *types.TypeParamList
		TypeArgs() *types.TypeList
	})
	return ok && generic.TypeParams().Len() > generic.TypeArgs().Len()
}

// inspectUnderlying returns the underlying type of t, and records that the wiring depends on t's declaration.
func (p *Program) inspectUnderlying(t types.Type) types.Type {
	for alias, ok := t.(*types.Alias); ok; alias, ok = alias.Rhs().(*types.Alias) {
		p.inspectedTypes[alias.Obj()] = true
	}
	if named, ok := types.Unalias(t).(*types.Named); ok {
		p.inspectedTypes[named.Obj()] = true
	}
	return t.Underlying()
}

// JoinWords joins words with commas, and with conjunction before the last one.
func JoinWords(words []string, conjunction string) string {
	if n := len(words); n > 1 {
		return strings.Join(words[:n-1], ", ") + " " + conjunction + " " + words[n-1]
	}
	return strings.Join(words, "")
}
