package emit

import (
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/plan"
)

// describeHooks returns the kernel.Hook literals that the hooks command prints.
func (w *wiringGenerator) describeHooks() []jen.Code {
	var hooks []jen.Code
	for _, table := range w.Tables {
		var names []string
		for _, entry := range table.Entries {
			names = append(names, entry.Plugin.Name)
		}
		if table.Spec.Default {
			names = append(names, plan.KernelName)
		}
		var plugins []jen.Code
		for _, name := range slices.Compact(names) {
			plugins = append(plugins, jen.Lit(name))
		}
		name := table.Spec.Name
		if table.Owner != w.Kernel {
			name = table.Owner.Name + "." + name
		}
		if plugins != nil {
			hooks = append(hooks, jen.Values(buildField("Name", jen.Lit(name)), buildField("Plugins", jen.Index().String().Values(plugins...))))
		}
	}
	return hooks
}

// writeTables assigns a dispatch function to each hook that a plugin implements.
func (w *wiringGenerator) writeTables() {
	if slices.ContainsFunc(w.Tables, func(table *plan.Table) bool { return table.Entries != nil && callsDefault(table) }) {
		w.body.Line().Comment("The tables initially hold the kernel's implementations, which are called last.")
		w.body.Id("defaults").Op(":=").Op("*").Id("hooks")
	}
	for _, table := range w.Tables {
		if table.Entries == nil {
			continue
		}
		w.body.Line()
		var function jen.Code
		switch table.Spec.Table {
		case analyze.First:
			function = w.buildFirstFunc(table.Spec, listCalledEntries(table))
		case analyze.All:
			function = w.buildAllFunc(table.Spec, table.Entries)
		case analyze.Each:
			function = w.buildEachFunc(table.Spec, table.Entries)
		}
		w.body.Id(w.hooks[table.Owner]).Dot(table.Spec.Name).Op("=").Add(function)
	}
	for _, spec := range w.Kernel.Specs {
		if spec.Join != nil {
			w.body.Line().Commentf("%s shares the implementations and the call order of %s.", spec.Name, spec.Join.Name)
			w.body.Id("hooks").Dot(spec.Name).Op("=").Add(buildView(buildDefaultSite(spec), jen.Id("hooks").Dot(spec.Join.Name), spec))
		}
	}
}

// alwaysReturnsResult reports whether entry's signature rules out nil, Skip and errors.
func alwaysReturnsResult(entry *plan.Entry) bool {
	return entry.Impl == nil || !entry.Impl.ReturnsError && !analyze.IsNilable(entry.Impl.Spec.Result)
}

// endsFirstCall reports whether entry's signature makes the later entries of a First dead code.
func endsFirstCall(entry *plan.Entry) bool { return !entry.Impl.Wraps && alwaysReturnsResult(entry) }

// listCalledEntries returns the entries of table that the generated code calls.
func listCalledEntries(table *plan.Table) []*plan.Entry {
	if table.Spec.Table == analyze.First {
		if i := slices.IndexFunc(table.Entries, endsFirstCall); i >= 0 {
			return table.Entries[:i+1]
		}
	}
	return table.Entries
}

// callsDefault reports whether table's dispatch function refers to the kernel's implementation.
func callsDefault(table *plan.Table) bool {
	return table.Spec.Default && (table.Spec.Table != analyze.First || !slices.ContainsFunc(table.Entries, endsFirstCall))
}

// buildView returns an expression for the table of spec, given the table of spec.Join.
func buildView(site, table jen.Code, spec *analyze.Spec) jen.Code {
	return jen.Qual(analyze.HookPath, "View").Call(site, jen.Op("&").Add(table), jen.Qual(spec.Owner, spec.From))
}
