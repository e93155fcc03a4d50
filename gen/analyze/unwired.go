package analyze

import (
	"go/types"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
)

// checkUnwiredDeclarations reports declarations that look like a hook, a constructor or Close, but that the wiring
// cannot call.
func (r *reader) checkUnwiredDeclarations(specs []*Spec) {
	scope := r.pkg.Types.Scope()
	for _, name := range scope.Names() {
		switch obj := scope.Lookup(name).(type) {
		case *types.Var:
			hasWiredName := name == "New" || slices.ContainsFunc(specs, func(s *Spec) bool { return s.Name == name })
			if _, isFunc := obj.Type().Underlying().(*types.Signature); isFunc && hasWiredName && !r.isIgnored(r.findDecl(obj)) {
				r.reportLikelyError(diag.UnwiredDeclaration, r.getObjectPos(obj), "%s is a variable, so it would never run", name).Fixf("should it? Then declare it with func. %s", ignoreFix)
			}
		case *types.Func:
			r.checkUnwiredFunction(obj, specs)
		case *types.TypeName:
			if !r.isHelperType(obj) && !types.IsInterface(obj.Type()) && !obj.IsAlias() && !r.isIgnored(r.findDecl(obj)) {
				r.checkUnwiredMethods(obj, specs)
			}
		}
	}
}

func (r *reader) checkUnwiredFunction(fn *types.Func, specs []*Spec) {
	instance := r.result.Instance
	result, _, _ := splitResults(fn.Signature())
	returnsPlugin := instance != nil && instance.New == nil && result != nil && types.Identical(Deref(result), instance.Type)
	switch name := fn.Name(); {
	case !fn.Exported():
		if similar := r.findSimilarSpecs(fn, specs); similar != nil {
			r.result.Hints = append(r.result.Hints, diag.Note{Pos: r.getObjectPos(fn), Message: name + " is not exported; did you mean " + similar[0].Name + "?"})
		}
	case name == "Close" && isErrorOnlyFunc(fn) && (instance == nil || !instance.IsCloser) && !r.isExemptFromHookCheck(fn):
		r.reportLikelyError(diag.UnwiredDeclaration, r.getObjectPos(fn), "Close would not run at exit, because it is not a method").
			Fixf("should it? Then make it a method of the plugin's instance. %s", ignoreFix)
	case strings.HasPrefix(name, "New") && returnsPlugin && !r.isExemptFromHookCheck(fn):
		r.reportLikelyError(diag.UnwiredDeclaration, r.getObjectPos(fn), "%s would never run, and the hooks would get a zero Plugin", name).Fixf("is it the constructor? Then call it New. %s", ignoreFix)
	}
}

// isHelperType reports whether t is an unexported type whose methods the instance is assumed to call itself. A
// type that New may return as an interface is not a helper, because only the interface's methods are wired.
func (r *reader) isHelperType(t *types.TypeName) bool {
	if t.Exported() || r.result.Instance == nil {
		return false
	}
	returned, ok := r.result.Instance.Type.Underlying().(*types.Interface)
	return !ok || isGeneric(t.Type()) || !types.Implements(types.NewPointer(t.Type()), returned)
}

func (r *reader) checkUnwiredMethods(t *types.TypeName, specs []*Spec) {
	for _, fn := range listMethods(t.Type()) {
		// The implementation of the same name may delegate to this method.
		if fn.Pkg() != r.pkg.Types || !r.matchesAnySpec(fn, specs) || r.isIgnored(r.findDecl(fn)) || r.declaresName(fn.Name()) {
			continue
		}
		r.consumeDirectives(r.findDecl(fn), "order")
		d := r.reportLikelyError(diag.UnwiredDeclaration, r.getObjectPos(fn), "%s would never run: %s is not the plugin's instance", fn.Name(), t.Name())
		if r.result.Instance == nil {
			d.Fixf("should it? Then call the type Plugin, or add func New() *%s. %s", t.Name(), ignoreFix)
		} else {
			d.Fixf("should it? Then make it a method of %s. %s", r.formatType(r.result.Instance.Type), ignoreFix)
		}
	}
}

// declaresName reports whether name is declared at package level, or is a method of the instance, even an
// ambiguous one.
func (r *reader) declaresName(name string) bool {
	return r.pkg.Types.Scope().Lookup(name) != nil || r.result.Instance != nil && (lookupMethod(r.result.Instance.Type, name) != nil || r.isAmbiguous(name))
}
