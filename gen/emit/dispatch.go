package emit

import (
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/plan"
)

// buildFirstFunc returns a function literal that calls entries until one returns
// a result. The entries after a wrapper become a function of their own.
func (w *wiringGenerator) buildFirstFunc(spec *analyze.Spec, entries []*plan.Entry) jen.Code {
	resultName, zero := "zero", jen.Id("zero")
	if analyze.IsNilable(spec.Result) {
		resultName, zero = "_", jen.Nil()
	}
	returnResult := func(result jen.Code) jen.Code { return jen.Return(result, jen.Nil()) }
	last := jen.Return(zero, jen.Qual(analyze.HookPath, "Skip"))

	body := buildRecoverPrologue()
	for i, entry := range entries {
		var next jen.Code
		if entry.Impl.Wraps {
			next = w.declareNext(spec, entry, entries[i+1:])
		}
		body = append(body, w.buildResultCall(spec, entry, next, zero, returnResult)...)
		if alwaysReturnsResult(entry) {
			last = nil
		}
		if entry.Impl.Wraps {
			break
		}
		if i == len(entries)-1 && last != nil && spec.Default {
			body = append(body, jen.Line().Id("site").Op("=").Add(buildDefaultSite(spec)))
			last = jen.Return(buildDefaultCall(spec))
		}
	}
	return w.buildSignature(spec).Params(jen.Id(resultName).Add(w.buildType(spec.Result)), jen.Err().Error()).Block(append(body, last)...)
}

// declareNext returns the table that wrapper receives, which calls the remaining
// entries. It declares a variable for the table unless remaining is empty.
func (w *wiringGenerator) declareNext(spec *analyze.Spec, wrapper *plan.Entry, remaining []*plan.Entry) jen.Code {
	switch {
	case len(remaining) == 0 && spec.Default:
		return jen.Id("defaults").Dot(spec.Name)
	case len(remaining) == 0:
		return jen.Nil()
	}
	function := w.buildFirstFunc(spec, remaining)
	name := w.allocateName(strings.ToLower(wrapper.Plugin.Name) + "Next" + spec.Name)
	w.body.Commentf("%s calls the implementations that %s.%s wraps.", name, wrapper.Plugin.Name, wrapper.Impl.Name)
	w.body.Var().Id(name).Qual(analyze.HookPath, string(analyze.First)).Types(w.buildType(spec.Args), w.buildType(spec.Result)).Op("=").Add(function)
	return jen.Id(name)
}

// buildAllFunc returns a function literal that collects the results of entries.
func (w *wiringGenerator) buildAllFunc(spec *analyze.Spec, entries []*plan.Entry) jen.Code {
	resultsType := jen.Index().Add(w.buildType(spec.Result))
	appendResult := func(result jen.Code) jen.Code {
		return jen.Id("results").Op("=").Append(jen.Id("results"), result)
	}
	// A call without results returns nil, so the slice is preallocated only if it cannot stay empty.
	declaration := jen.Var().Id("results").Add(resultsType)
	if slices.ContainsFunc(entries, alwaysReturnsResult) {
		declaration = jen.Id("results").Op(":=").Make(resultsType, jen.Lit(0), jen.Lit(len(entries)))
	}
	body := append(buildRecoverPrologue(), declaration)
	for _, entry := range entries {
		if entry.Impl == nil {
			body = append(body, w.buildToolSelection(entry.Plugin, jen.Id(w.declareTools(spec, entry.Plugin)), appendResult)...)
		} else {
			body = append(body, w.buildResultCall(spec, entry, nil, jen.Nil(), appendResult)...)
		}
	}
	body = append(body, jen.Return(jen.Id("results"), jen.Nil()))
	return w.buildSignature(spec).Params(jen.Id("_").Add(resultsType), jen.Err().Error()).Block(body...)
}

// buildEachFunc returns a function literal that calls every entry and joins the errors.
func (w *wiringGenerator) buildEachFunc(spec *analyze.Spec, entries []*plan.Entry) jen.Code {
	var steps []jen.Code
	addStep := func(site, call jen.Code, returnsError bool) {
		if returnsError {
			call = jen.Id("calls").Dot("Record").Call(call)
		}
		steps = append(steps, jen.If(jen.Id("calls").Dot("Begin").Call(site)).Block(call))
	}
	for _, entry := range entries {
		addStep(buildSite(entry), w.buildImplCall(entry, nil), entry.Impl.ReturnsError)
	}
	if spec.Default {
		addStep(buildDefaultSite(spec), buildDefaultCall(spec), true)
	}
	return w.buildSignature(spec).Error().Block(
		jen.Var().Id("calls").Qual(analyze.HookPath, "Sequence"),
		jen.Return(jen.Id("calls").Dot("Run").Call(jen.Func().Params().Block(steps...))),
	)
}

func (w *wiringGenerator) buildSignature(spec *analyze.Spec) *jen.Statement {
	return jen.Func().Params(jen.Id("ctx").Qual("context", "Context"), jen.Id("args").Add(w.buildType(spec.Args)))
}

// buildRecoverPrologue returns the statements that convert a panic to an error of the current site.
func buildRecoverPrologue() []jen.Code {
	return []jen.Code{
		jen.Var().Id("site").Qual(analyze.HookPath, "Site"),
		jen.Defer().Qual(analyze.HookPath, "Recover").Call(jen.Op("&").Id("site"), jen.Op("&").Err()),
	}
}

func buildSite(entry *plan.Entry) jen.Code { return jen.Lit(entry.Plugin.Name + "." + entry.Impl.Name) }

func buildDefaultSite(spec *analyze.Spec) jen.Code { return jen.Lit(plan.KernelName + "." + spec.Name) }

func buildDefaultCall(spec *analyze.Spec) jen.Code {
	return jen.Id("defaults").Dot(spec.Name).Call(jen.Id("ctx"), jen.Id("args"))
}
