package analyze

import (
	"go/types"

	"github.com/bubgen/bubgen/gen/diag"
)

// readInstance determines the plugin's instance: the result of New, or else a zero Plugin. It returns false if an
// error leaves the instance's type unknown.
func (r *reader) readInstance() bool {
	scope := r.pkg.Types.Scope()
	takesConfig := false
	if fn, ok := scope.Lookup("New").(*types.Func); ok && !r.isIgnored(r.findDecl(fn)) {
		if !r.readConstructor(fn) {
			return false
		}
		for _, param := range r.result.Instance.New.Params {
			takesConfig = takesConfig || param.Kind == DependencyConfig || param.Kind == DependencyConfigPointer
		}
	} else if t, ok := scope.Lookup("Plugin").(*types.TypeName); ok && !r.isIgnored(r.findDecl(t)) {
		if isGeneric(t.Type()) || isReference(t.Type()) {
			r.reportError(diag.InvalidConstructor, r.getObjectPos(t), "Plugin is generic, a pointer or an interface, so its zero value is not usable").Fixf("add a func New that returns one")
			return false
		}
		r.result.Instance = &Instance{Type: t.Type()}
	}
	if r.result.Config != nil && !takesConfig {
		r.reportLikelyError(diag.UnusedConfig, r.result.Config.Pos, "no constructor takes Config, so its settings would have no effect").
			Fixf("are they settings? Then take it in a constructor: func New(cfg Config) *Plugin. %s", ignoreFix)
		r.result.Config = nil
	}
	if r.result.Instance != nil {
		r.readClose()
	}
	return true
}

func (r *reader) readConstructor(fn *types.Func) bool {
	sig := fn.Signature()
	result, fails, ok := splitResults(sig)
	switch {
	case sig.TypeParams().Len() > 0:
		r.reportError(diag.InvalidConstructor, r.getObjectPos(fn), "New cannot have type parameters").Fixf("give it concrete types")
		return false
	case !ok || result == nil:
		r.reportError(diag.InvalidConstructor, r.getResultPos(fn), "New must return the plugin's instance, but this returns %s", r.formatResults(sig)).
			Fixf("declare its result as *Plugin or (*Plugin, error)")
		return false
	}
	constructor := &Constructor{Pos: r.getObjectPos(fn), ReturnsError: fails}
	count := sig.Params().Len()
	if sig.Variadic() { // The wiring passes no variadic arguments.
		count--
	}
	for i := range count {
		t := sig.Params().At(i).Type()
		constructor.Params = append(constructor.Params, ConstructorParam{Kind: r.getDependencyKind(t), Type: t, Pos: r.getParamPos(fn, i)})
	}
	r.result.Instance = &Instance{Type: result, New: constructor}
	return true
}

func (r *reader) getDependencyKind(t types.Type) DependencyKind {
	if r.result.Config != nil {
		switch config := r.pkg.Types.Scope().Lookup("Config").Type(); {
		case types.Identical(t, config):
			return DependencyConfig
		case types.Identical(t, types.NewPointer(config)):
			return DependencyConfigPointer
		}
	}
	switch {
	case isNamed(Deref(t), "log/slog.Logger") && Deref(t) != t:
		return DependencyLogger
	case types.Identical(t, r.lookupContractType("Host")):
		return DependencyHost
	}
	return DependencyPlugin
}

func (r *reader) readClose() {
	switch fn := lookupMethod(r.result.Instance.Type, "Close"); {
	case fn == nil || r.isIgnored(r.findDecl(fn)):
	case isErrorOnlyFunc(fn):
		r.result.Instance.IsCloser = true
	case fn.Pkg() == r.pkg.Types && !r.isExemptFromHookCheck(fn):
		r.reportLikelyError(diag.UnwiredDeclaration, r.getObjectPos(fn), "Close would not run at exit, because it does not implement io.Closer").
			Fixf("should it? Then declare it as Close() error. %s", ignoreFix)
	}
}
