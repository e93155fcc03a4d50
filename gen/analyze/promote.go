package analyze

import (
	"go/types"
	"maps"
	"slices"

	"github.com/bubgen/bubgen/gen/diag"
)

// checkPromotions records which embedded field promotes which method. It reports methods that Go does not promote,
// or that would be called on a nil field.
func (r *reader) checkPromotions(specs []*Spec) {
	instance := r.result.Instance
	if instance == nil {
		return
	}
	r.checkAmbiguousPromotions(specs)
	for _, impl := range r.result.Impls {
		for _, provider := range r.findEmbeddedProviders(impl.Func) {
			provider.Hooks = append(provider.Hooks, impl.Name)
		}
	}
	for _, provider := range r.findEmbeddedProviders(Func{Name: "Close", Method: instance.IsCloser}) {
		provider.Hooks = append(provider.Hooks, "Close")
	}
	for _, tool := range r.result.Tools {
		for _, provider := range r.findEmbeddedProviders(tool.Func) {
			provider.Tools = append(provider.Tools, tool.Name)
		}
	}
	for _, provider := range instance.EmbeddedProviders {
		if instance.New == nil && isReference(provider.Field.Type()) {
			r.reportLikelyError(diag.NilEmbeddedField, provider.Pos, "%s is nil in a zero Plugin, so %s would be called on nil", provider.Field.Name(), JoinWords(slices.Concat(provider.Hooks, provider.Tools), "and")).
				Fixf("add a func New that sets it, or embed a struct without a *")
		}
	}
}

// findEmbeddedProviders returns the embedded fields through which fn is promoted, and adds new ones to the
// instance.
func (r *reader) findEmbeddedProviders(fn Func) []*EmbeddedProvider {
	if !fn.Method {
		return nil
	}
	instance := r.result.Instance
	t := instance.Type
	_, path, _ := types.LookupFieldOrMethod(t, true, nil, fn.Name)
	var providers []*EmbeddedProvider
	for _, fieldIndex := range path[:len(path)-1] {
		field := Deref(t.Underlying()).Underlying().(*types.Struct).Field(fieldIndex)
		i := slices.IndexFunc(instance.EmbeddedProviders, func(l *EmbeddedProvider) bool { return l.Field == field })
		if i < 0 {
			i, instance.EmbeddedProviders = len(instance.EmbeddedProviders), append(instance.EmbeddedProviders, &EmbeddedProvider{Field: field, Pos: r.getObjectPos(field)})
		}
		providers, t = append(providers, instance.EmbeddedProviders[i]), field.Type()
	}
	return providers
}

// checkAmbiguousPromotions reports a hook or Close method that several embedded fields have, so that Go promotes
// none.
func (r *reader) checkAmbiguousPromotions(specs []*Spec) {
	conflicts := map[string][]*types.Func{}
	for _, field := range r.listEmbeddedFields(r.result.Instance.Type, map[types.Type]bool{}) {
		for _, fn := range listMethods(field.Type()) {
			if r.isAmbiguous(fn.Name()) && !slices.Contains(conflicts[fn.Name()], fn) {
				conflicts[fn.Name()] = append(conflicts[fn.Name()], fn)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(conflicts)) {
		i := slices.IndexFunc(conflicts[name], func(fn *types.Func) bool {
			return (name == "Close" && isErrorOnlyFunc(fn) || r.matchesAnySpec(fn, specs)) && !r.isIgnored(r.findDecl(fn))
		})
		if i < 0 {
			continue
		}
		pos := r.getObjectPos(conflicts[name][i])
		if !r.isInPluginModule(conflicts[name][i]) {
			pos = r.result.Pos
		}
		d := r.reportLikelyError(diag.AmbiguousPromotion, pos, "%s would never run: more than one embedded field has it, so Go promotes none", name).
			Fixf("give %s a method %s that calls the intended ones", r.formatType(Deref(r.result.Instance.Type)), name)
		for _, fn := range conflicts[name] {
			r.consumeDirectives(r.findDecl(fn), "order")
			if r.getObjectPos(fn) != pos {
				d.Notef(r.getObjectPos(fn), "also declared here")
			}
		}
	}
}

func (r *reader) isAmbiguous(name string) bool {
	obj, path, _ := types.LookupFieldOrMethod(r.result.Instance.Type, true, nil, name)
	return obj == nil && path != nil
}

// listEmbeddedFields returns the embedded fields of the struct t, recursively.
func (r *reader) listEmbeddedFields(t types.Type, seen map[types.Type]bool) []*types.Var {
	t = Deref(t)
	fields, ok := r.inspectUnderlying(t).(*types.Struct)
	if !ok || seen[t] {
		return nil
	}
	seen[t] = true
	var all []*types.Var
	for field := range fields.Fields() {
		if field.Embedded() {
			all = append(append(all, field), r.listEmbeddedFields(field.Type(), seen)...)
		}
	}
	return all
}
