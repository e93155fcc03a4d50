package emit

import (
	"github.com/dave/jennifer/jen"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/plan"
)

// buildResultCall returns the statements that call one entry of a First or an All.
// They pass a non-nil result to useResult, and return a failure together with zero.
// next is the table that a wrapper receives.
func (w *wiringGenerator) buildResultCall(spec *analyze.Spec, entry *plan.Entry, next, zero jen.Code, useResult func(jen.Code) jen.Code) []jen.Code {
	impl, call := entry.Impl, w.buildImplCall(entry, next)
	result := jen.Id("result")
	hasResult := jen.Id("result").Op("!=").Nil()

	var statement jen.Code
	switch {
	case alwaysReturnsResult(entry):
		statement = useResult(convertResult(spec, impl, call))
	case !impl.ReturnsError:
		statement = jen.If(jen.Id("result").Op(":=").Add(call), hasResult).Block(useResult(convertResult(spec, impl, result)))
	default:
		succeeded := jen.Err().Op("==").Nil()
		if analyze.IsNilable(impl.Spec.Result) {
			succeeded.Op("&&").Add(hasResult)
		}
		statement = jen.Switch(jen.List(result, jen.Err()).Op(":=").Add(call).Op(";")).Block(
			jen.Case(succeeded).Block(useResult(convertResult(spec, impl, result))),
			jen.Case(jen.Qual(analyze.HookPath, "IsFailure").Call(jen.Err())).Block(
				jen.Return(zero, jen.Id("site").Dot("WrapError").Call(jen.Err())),
			),
		)
	}
	return []jen.Code{jen.Line().Id("site").Op("=").Add(buildSite(entry)), statement}
}

// convertResult returns result, which impl produced, as a result of spec's table.
func convertResult(spec *analyze.Spec, impl *analyze.Impl, result jen.Code) jen.Code {
	switch {
	case impl.Spec.Join != nil:
		return jen.Qual(impl.Spec.Owner, impl.Spec.To).Call(result)
	case spec.IsStreaming():
		return jen.Qual(analyze.HookPath, "Guard").Call(jen.Id("site"), result)
	}
	return result
}

// buildImplCall returns a call of entry's function. next is the table that a wrapper receives.
func (w *wiringGenerator) buildImplCall(entry *plan.Entry, next jen.Code) jen.Code {
	impl := entry.Impl
	return w.buildCallee(entry.Plugin, impl.Func).CallFunc(func(args *jen.Group) {
		for _, param := range impl.Params {
			switch {
			case param.Kind == analyze.ParamContext:
				args.Id("ctx")
			case param.Kind == analyze.ParamArgs:
				args.Id("args")
			case param.Kind == analyze.ParamField:
				args.Id("args").Dot(param.Field)
			case impl.Spec.Join != nil:
				args.Add(buildView(jen.Id("site"), next, impl.Spec))
			default:
				args.Add(next)
			}
		}
	})
}
