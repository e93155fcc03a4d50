package analyze

import (
	"go/types"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/internal/suggest"
)

const ignoreFix = "If not, mark it //bub:ignore"

// readImpl binds fn to the hookspec of the same name, or reports a mismatched signature or a likely typo.
func (r *reader) readImpl(fn *types.Func, d *decl, specs []*Spec) {
	var matches []*Impl
	var mismatches diag.List
	for _, spec := range specs {
		if spec.Name != fn.Name() {
			continue
		}
		if impl, problems := r.matchSignature(fn, spec); problems == nil {
			matches = append(matches, impl)
		} else if mismatches == nil {
			mismatches = problems
		}
	}
	switch {
	case len(matches) == 1:
		r.addImpl(matches[0], d)
	case len(matches) > 1:
		r.reportError(diag.AmbiguousHook, d.pos, "%s matches the hooks of both %s and %s", fn.Name(), matches[0].Spec.Owner, matches[1].Spec.Owner).
			Fixf("take the argument struct of the intended hook")
	case mismatches != nil && r.isInPluginModule(fn):
		if !slices.ContainsFunc(r.Contract.Specs, func(s *Spec) bool { return s.Name == fn.Name() }) {
			mismatches[0].Fix += "\nor, if it is not meant as that hook, mark it //bub:ignore"
		}
		r.result.Problems.Add(mismatches)
	case mismatches != nil: // A type embedded from another module may have an unrelated method of that name.
		r.result.Problems.Warnf(diag.PromotedMethodMismatch, r.result.Pos, "the promoted method %s does not match the signature of the hook of that name, and is not called", fn.Name()).
			Notef(d.pos, "declared here").Fixf("to silence this, make the embedded type a named field")
	default:
		similar := r.findSimilarSpecs(fn, specs)
		if similar == nil || !r.isInPluginModule(fn) {
			return
		}
		typo := r.reportLikelyError(diag.UnknownHook, d.pos, "%s is not a hook, so it would never run", fn.Name()).Fixf("did you mean %s? %s", similar[0].Name, ignoreFix)
		if len(similar) == 1 {
			r.setRenameEdit(typo, fn, similar[0].Name)
		}
	}
	r.consumeDirectives(d, "order") // The directive is correctly placed, even if the function has errors.
}

// matchesAnySpec reports whether the name and signature of fn match one of specs.
func (r *reader) matchesAnySpec(fn *types.Func, specs []*Spec) bool {
	return slices.ContainsFunc(specs, func(spec *Spec) bool {
		if spec.Name != fn.Name() {
			return false
		}
		_, problems := r.matchSignature(fn, spec)
		return problems == nil
	})
}

// findSimilarSpecs returns the hookspecs that fn may be a misspelling of, closest first: those within an edit distance
// of 2 that its signature matches, and those whose name differs only in case, whatever the signature.
func (r *reader) findSimilarSpecs(fn *types.Func, specs []*Spec) (similar []*Spec) {
	maxDistance := min(len(fn.Name())/5, 2)
	getDistance := func(spec *Spec) int { return suggest.GetEditDistance(fn.Name(), spec.Name) }
	for _, spec := range specs {
		if distance := getDistance(spec); distance <= maxDistance {
			if _, problems := r.matchSignature(fn, spec); problems == nil || distance == 0 && fn.Exported() {
				similar = append(similar, spec)
			}
		}
	}
	slices.SortStableFunc(similar, func(a, b *Spec) int { return getDistance(a) - getDistance(b) })
	return similar
}

func (r *reader) addImpl(impl *Impl, d *decl) {
	r.readProvidedNames(impl, d)
	for _, order := range r.consumeDirectives(d, "order") {
		switch position := strings.Join(order.args, " "); {
		case position != "first" && position != "last":
			r.reportError(diag.InvalidDirective, order.pos, "//bub:order takes first or last, not %q", position).Fixf("for any other order, use [order] in the manifest").
				SetEditIfUnambiguous(order.getLastWordPos(position), position, []string{"first", "last"})
		case impl.Order != "":
			r.reportError(diag.InvalidDirective, order.pos, "%s has two //bub:order lines", impl.Name).Fixf("keep one")
		default:
			impl.Order = position
		}
	}
	if i := slices.IndexFunc(r.result.Impls, func(other *Impl) bool { return other.Spec == impl.Spec }); i >= 0 {
		r.reportError(diag.DuplicateImplementation, impl.Pos, "%s is both a method and a function", impl.Name).Notef(r.result.Impls[i].Pos, "the function is here").
			Fixf("rename one, or mark it //bub:ignore")
		return
	}
	if impl.Spec.Owner == r.result.Path && callsTable(d.fn, impl.Name) {
		r.reportLikelyError(diag.RecursiveHook, impl.Pos, "%s implements the hook that it calls, and so would recurse infinitely", impl.Name).
			Fixf("if it only calls the hook, rename it, or mark it //bub:ignore")
	}
	impl.Final = isFinal(impl, d.fn)
	r.result.Impls = append(r.result.Impls, impl)
}

// matchSignature binds the parameters and results of fn to spec, and returns a diagnostic for each mismatch.
func (r *reader) matchSignature(fn *types.Func, spec *Spec) (*Impl, diag.List) {
	var problems diag.List
	sig := fn.Signature()
	impl := &Impl{Func: r.newFunc(fn), Spec: spec}
	if sig.TypeParams().Len() > 0 {
		problems.Errorf(diag.InvalidHookParameter, impl.Pos, "%s cannot have type parameters", fn.Name()).Fixf("the full signature is %s", spec.FormatSignature(r.pkg.PkgPath))
		return nil, problems
	}
	for i := range sig.Params().Len() {
		t := sig.Params().At(i).Type()
		param, ok := spec.bindParam(t)
		switch {
		case sig.Variadic() && i == sig.Params().Len()-1:
			problems.Errorf(diag.InvalidHookParameter, r.getParamPos(fn, i), "%s cannot be variadic", fn.Name()).Fix = r.getParamFix(t, spec)
		case !ok:
			problems.Errorf(diag.InvalidHookParameter, r.getParamPos(fn, i), "%s passes no %s", spec.Name, r.formatType(t)).Fix = r.getParamFix(t, spec)
		case slices.Contains(impl.Params, param):
			problems.Errorf(diag.InvalidHookParameter, r.getParamPos(fn, i), "%s takes %s twice", fn.Name(), r.formatType(t)).Fixf("arguments are matched by type: keep one")
		default:
			impl.Params = append(impl.Params, param)
			impl.Wraps = impl.Wraps || param.Kind == ParamNext
		}
	}

	switch result, _, ok := splitResults(sig); {
	case spec.Result == nil && (!ok || result != nil):
		problems.Errorf(diag.InvalidHookResult, r.getResultPos(fn), "%s has no result, but this returns %s", spec.Name, r.formatResults(sig)).Fixf("return nothing, or only an error")
	case spec.Result != nil && (!ok || result == nil || !types.Identical(result, spec.Result)):
		expected := r.formatType(spec.Result)
		problems.Errorf(diag.InvalidHookResult, r.getResultPos(fn), "%s must return %s, but this returns %s", spec.Name, expected, r.formatResults(sig)).
			Fixf("declare its result as %s or (%[1]s, error)", expected)
	}
	return impl, problems
}

func (s *Spec) bindParam(t types.Type) (Param, bool) {
	for _, field := range s.Fields {
		if types.Identical(t, field.Type()) {
			return Param{Kind: ParamField, Field: field.Name()}, true
		}
	}
	switch {
	case isContext(t):
		return Param{Kind: ParamContext}, true
	case types.Identical(t, s.Args):
		return Param{Kind: ParamArgs}, true
	}
	return Param{Kind: ParamNext}, s.Table == First && types.Identical(t, s.Type)
}

// getParamFix returns the fix hint for a parameter of type t: the similar argument types of spec, or else all of
// them.
func (r *reader) getParamFix(t types.Type, spec *Spec) string {
	if isNamed(Deref(t), HookPath+".First") {
		if spec.Table != First {
			return "only a hook that stops at its first result can be wrapped, and " + spec.Name + " calls every implementation"
		}
		return "to wrap the implementations after this one, take " + r.formatType(spec.Type)
	}
	available := []string{"context.Context"}
	var similar []string
	for _, field := range spec.Fields {
		available = append(available, r.formatType(field.Type()))
		if types.Identical(Deref(t).Underlying(), Deref(field.Type()).Underlying()) {
			similar = append(similar, r.formatType(field.Type()))
		}
	}
	if types.Identical(Deref(t), spec.Args) {
		similar = []string{r.formatType(spec.Args)}
	}
	if similar != nil {
		return "take " + JoinWords(similar, "or") + " instead"
	}
	return "take any of " + JoinWords(available, "and")
}

func (r *reader) formatResults(sig *types.Signature) string {
	var all []string
	for v := range sig.Results().Variables() {
		all = append(all, r.formatType(v.Type()))
	}
	switch len(all) {
	case 0:
		return "nothing"
	case 1:
		return all[0]
	}
	return "(" + strings.Join(all, ", ") + ")"
}
