package analyze

import (
	"go/types"
	"reflect"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
)

// A specSet is the hookspecs of one package.
type specSet struct {
	hooks    types.Type
	specs    []*Spec
	problems diag.List
}

// getSpecSet returns the hookspecs in pkg's Hooks struct. The result is cached.
func (p *Program) getSpecSet(pkg *types.Package) *specSet {
	if set := p.specs[pkg]; set != nil {
		return set
	}
	set := new(specSet)
	p.specs[pkg] = set
	obj, ok := pkg.Scope().Lookup("Hooks").(*types.TypeName)
	if !ok {
		return set
	}
	// An alias declares no hookspecs; they belong to the package of the aliased type.
	fields, ok := p.inspectUnderlying(obj.Type()).(*types.Struct)
	if !ok || obj.IsAlias() {
		return set
	}
	for field := range fields.Fields() {
		spec := newSpec(field)
		if spec == nil {
			p.checkNestedTables(field, &set.problems)
			continue
		}
		d := p.findDecl(field)
		spec.Owner, spec.Pos, spec.Doc = pkg.Path(), d.pos, d.getDescription(field.Name())
		before := len(set.problems)
		if isGeneric(obj.Type()) {
			set.problems.Errorf(diag.InvalidHookspec, p.getObjectPos(obj), "Hooks cannot have type parameters").Fixf("give its hooks concrete types")
		}
		p.checkSpec(spec, field, &set.problems)
		if len(set.problems) == before {
			set.hooks, set.specs = obj.Type(), append(set.specs, spec)
		}
	}
	for i := range fields.NumFields() {
		if spec := set.findSpec(fields.Field(i).Name()); spec != nil {
			set.applyTag(spec, reflect.StructTag(fields.Tag(i)).Get("bub"))
		}
	}
	return set
}

func (set *specSet) findSpec(name string) *Spec {
	if i := slices.IndexFunc(set.specs, func(s *Spec) bool { return s.Name == name }); i >= 0 {
		return set.specs[i]
	}
	return nil
}

// newSpec returns the hookspec that field declares, or nil if its type is not a table.
func newSpec(field *types.Var) *Spec {
	for _, table := range []Table{First, All, Each} {
		if t := Deref(field.Type()); isNamed(t, HookPath+"."+string(table)) {
			args := types.Unalias(t).(*types.Named).TypeArgs()
			spec := &Spec{Name: field.Name(), Table: table, Type: t, Args: args.At(0)}
			if table != Each {
				spec.Result = args.At(1)
			}
			return spec
		}
	}
	return nil
}

// checkNestedTables reports field if it is a struct that contains tables.
func (p *Program) checkNestedTables(field *types.Var, problems *diag.List) {
	inner, ok := p.inspectUnderlying(Deref(field.Type())).(*types.Struct)
	if ok && slices.ContainsFunc(slices.Collect(inner.Fields()), func(f *types.Var) bool { return newSpec(f) != nil }) {
		problems.Errorf(diag.InvalidHookspec, p.getObjectPos(field), "the tables in %s would stay empty: a hook is a field of Hooks itself", field.Name()).
			Fixf("move them into Hooks; to call another plugin's hooks, take a pointer to its Hooks in New")
	}
}

func (p *Program) checkSpec(spec *Spec, field *types.Var, problems *diag.List) {
	switch {
	case !field.Exported() || field.Embedded():
		problems.Errorf(diag.InvalidHookspec, spec.Pos, "the hook %s is unexported or embedded, so no plugin can implement it", spec.Name).Fixf("give the field an exported name")
	case !types.Identical(field.Type(), spec.Type):
		problems.Errorf(diag.InvalidHookspec, spec.Pos, "the hook %s is a pointer to a table", spec.Name).Fixf("drop the *")
	case spec.Name == "New" || spec.Name == "Close":
		problems.Errorf(diag.InvalidHookspec, spec.Pos, "a hook cannot be called %s, which is a reserved name in a plugin", spec.Name).Fixf("rename it")
	case spec.Owner != ContractPath && p.getSpecSet(p.loaded[ContractPath].Types).findSpec(spec.Name) != nil:
		problems.Errorf(diag.InvalidHookspec, spec.Pos, "bub.Hooks already has a hook %s", spec.Name).Fixf("rename it")
	case spec.Result != nil && isError(spec.Result):
		problems.Errorf(diag.InvalidHookspec, spec.Pos, "the result of %s cannot be error, which is reserved for failures", spec.Name).Fixf("use hook.Each")
	}
	args, ok := p.inspectUnderlying(spec.Args).(*types.Struct)
	if !ok {
		problems.Errorf(diag.InvalidHookspec, spec.Pos, "the arguments of %s must be a struct, not %s", spec.Name, FormatType(spec.Args, spec.Owner)).
			Fixf("declare type %sArgs struct{ … } with a field for each argument", spec.Name)
		return
	}
	for arg := range args.Fields() {
		duplicateIndex := slices.IndexFunc(spec.Fields, func(f *types.Var) bool { return types.Identical(f.Type(), arg.Type()) })
		switch {
		case !arg.Exported():
			problems.Errorf(diag.InvalidHookspec, p.getObjectPos(arg), "%s cannot pass %s to its implementations", spec.Name, arg.Name()).Fixf("export the field")
		case isContext(arg.Type()):
			problems.Errorf(diag.InvalidHookspec, p.getObjectPos(arg), "%s already passes a context.Context to its implementations", spec.Name).Fixf("remove the field %s", arg.Name())
		case duplicateIndex >= 0:
			problems.Errorf(diag.InvalidHookspec, p.getObjectPos(arg), "%s and %s are both of type %s, and %s's arguments are matched by type",
				spec.Fields[duplicateIndex].Name(), arg.Name(), FormatType(arg.Type(), spec.Owner), spec.Name).
				Fixf("give one a type of its own: type %s %s", arg.Name(), FormatType(arg.Type(), spec.Owner))
		}
		spec.Fields = append(spec.Fields, arg)
	}
}

// applyTag applies the options in tag to spec. All options except reversed need kernel support, so only bub.Hooks
// may use them.
func (set *specSet) applyTag(spec *Spec, tag string) {
	for option := range strings.FieldsFuncSeq(tag, func(r rune) bool { return r == ',' }) {
		switch key, value, _ := strings.Cut(option, "="); {
		case option == "reversed":
			spec.Reversed = true
		case spec.Owner != ContractPath:
			set.problems.Errorf(diag.UnknownTag, spec.Pos, "unknown option %q in a hookspec's tag", option).Fixf(`the only option is bub:"reversed"`)
		case key == "default":
			spec.Default = true
		case key == "tools":
			spec.Tools = true
		case key == "join":
			spec.Join = set.findSpec(value)
		case key == "to":
			spec.To = value
		case key == "from":
			spec.From = value
		}
	}
}

// listSpecsInScope returns the hookspecs that the package can implement: those of runtime/bub, its own, and those
// of its direct imports.
func (r *reader) listSpecsInScope() []*Spec {
	specs := slices.Concat(r.Contract.Specs, r.result.Specs)
	for _, imported := range r.pkg.Types.Imports() {
		if imported.Path() != ContractPath {
			specs = append(specs, r.getSpecSet(imported).specs...)
		}
	}
	return specs
}

// FormatSignature returns the signature of an implementation that takes every argument, as the package with the
// import path from would spell it.
func (s *Spec) FormatSignature(from string) string {
	params := []string{"context.Context"}
	for _, field := range s.Fields {
		params = append(params, FormatType(field.Type(), from))
	}
	result := "error"
	if s.Result != nil {
		result = "(" + FormatType(s.Result, from) + ", error)"
	}
	return s.Name + "(" + strings.Join(params, ", ") + ") " + result
}

// DispatchSpec returns the hookspec whose table dispatches to the implementations of s.
func (s *Spec) DispatchSpec() *Spec {
	if s.Join != nil {
		return s.Join
	}
	return s
}

// IsStreaming reports whether the hook's result is an iter.Seq2 of values and errors.
func (s *Spec) IsStreaming() bool {
	return s.Result != nil && isNamed(s.Result, "iter.Seq2") && isError(types.Unalias(s.Result).(*types.Named).TypeArgs().At(1))
}
