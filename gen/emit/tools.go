package emit

import (
	"encoding/json"
	"go/types"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/plan"
)

// declareTools declares a variable that holds plugin's tools, and returns its name.
func (w *wiringGenerator) declareTools(spec *analyze.Spec, plugin *plan.Plugin) string {
	var tools []jen.Code
	for _, tool := range plugin.Tools {
		binding := w.buildToolBinding(plugin, tool)
		if tool.Review != nil {
			binding = w.buildReviewBinding(plugin, tool, binding)
		}
		tools = append(tools, binding)
	}
	name := w.allocateName(plugin.Name + "Tools")
	w.body.Id(name).Op(":=").Add(w.buildType(spec.Result), buildMultilineList("{", "}", tools...))
	return name
}

// buildToolSelection returns statements that pass to use those of tools, plugin's tools, whose conditions hold.
func (w *wiringGenerator) buildToolSelection(plugin *plan.Plugin, tools jen.Code, use func(jen.Code) jen.Code) (statements []jen.Code) {
	for _, tool := range plugin.Tools {
		var isPresent *jen.Statement
		switch condition := tool.Condition; {
		case condition == nil:
			continue
		case condition.Setting != nil:
			isPresent = jen.Qual(analyze.SettingsPath, "IsSet").Call(w.buildSettingAddress(plugin, condition.Setting.Selector))
		default:
			statements = []jen.Code{jen.Id("site").Op("=").Lit(plugin.Name + "." + condition.Func.Name)}
			if isPresent = w.buildCallee(plugin, *condition.Func).Call(); condition.Func.ReturnsError {
				isPresent.Op("==").Nil()
			}
		}
		tools = jen.Qual(analyze.ContractPath, "KeepToolIf").Call(tools, jen.Lit(tool.ToolName), isPresent)
	}
	return append(statements, use(tools))
}

// defaultToolResult is the result text of a tool whose function returns no value.
const defaultToolResult = "done"

func (w *wiringGenerator) buildToolBinding(plugin *plan.Plugin, tool *analyze.Tool) jen.Code {
	call := w.buildToolCall(plugin, tool)
	var body []jen.Code
	switch str := types.Typ[types.String]; {
	case tool.Result == nil && tool.ReturnsError:
		body = []jen.Code{
			jen.If(jen.Err().Op(":=").Add(call), jen.Err().Op("!=").Nil()).Block(jen.Return(jen.Lit(""), jen.Err())),
			jen.Return(jen.Lit(defaultToolResult), jen.Nil()),
		}
	case tool.Result == nil:
		body = []jen.Code{call, jen.Return(jen.Lit(defaultToolResult), jen.Nil())}
	case types.Identical(tool.Result, str):
		body = buildReturnStatements(tool.Func, call, nil)
	case types.Identical(tool.Result.Underlying(), str):
		body = buildReturnStatements(tool.Func, call, func(r jen.Code) jen.Code { return jen.String().Call(r) })
	case tool.ReturnsError:
		body = []jen.Code{jen.Return(jen.Qual(analyze.ContractPath, "JSONResult").Call(call))}
	default:
		body = []jen.Code{jen.Return(jen.Qual(analyze.ContractPath, "JSONResult").Call(call, jen.Nil()))}
	}

	schema, _ := json.Marshal(tool.Schema) // Only an invalid default could fail, and analyze has rejected those.
	return jen.Qual(analyze.ContractPath, "Bind").Call(
		jen.Qual(analyze.ContractPath, "Tool").Add(buildMultilineList("{", "}",
			buildOptionalField("Name", tool.ToolName), buildOptionalField("Description", tool.Description),
			buildField("Schema", jen.Index().Byte().Call(buildStringLiteral(string(schema)))),
			buildFlagField("Command", tool.Command), buildFlagField("Privileged", tool.Privileged), buildFlagField("Fallback", tool.Fallback),
			buildFlagField("ReadOnly", tool.ReadOnly),
		)),
		w.buildToolFuncHeader(tool).Params(jen.String(), jen.Error()).Block(body...),
	)
}

// buildReviewBinding wraps binding, the expression for tool, so that it has tool's review function.
func (w *wiringGenerator) buildReviewBinding(plugin *plan.Plugin, tool *analyze.Tool, binding jen.Code) jen.Code {
	body := buildReturnStatements(tool.Review.Func, w.buildToolCall(plugin, tool.Review), nil)
	// The arguments are validated even if the review function does not take them.
	header := w.buildToolFuncHeader(&analyze.Tool{Args: tool.Args, Params: tool.Review.Params})
	return jen.Qual(analyze.ContractPath, "BindReview").Call(binding, header.Params(jen.Qual(analyze.ContractPath, "ToolReview"), jen.Error()).Block(body...))
}

// buildToolCall returns a call of tool's function with the parameters of buildToolFuncHeader.
func (w *wiringGenerator) buildToolCall(plugin *plan.Plugin, tool *analyze.Tool) *jen.Statement {
	argumentByKind := map[analyze.ParamKind]string{analyze.ParamContext: "ctx", analyze.ParamState: "state", analyze.ParamArgs: "args", analyze.ParamArgsPointer: "&args"}
	return w.buildCallee(plugin, tool.Func).CallFunc(func(args *jen.Group) {
		for _, param := range tool.Params {
			args.Id(argumentByKind[param.Kind])
		}
	})
}

// buildToolFuncHeader returns the func keyword and the parameter list of a function that adapts tool.
func (w *wiringGenerator) buildToolFuncHeader(tool *analyze.Tool) *jen.Statement {
	args := jen.Struct()
	if tool.Args != nil {
		args = w.buildType(tool.Args)
	}
	return jen.Func().Params(
		buildParamName("ctx", tool.Params, analyze.ParamContext).Qual("context", "Context"),
		buildParamName("state", tool.Params, analyze.ParamState).Op("*").Qual(analyze.ContractPath, "State"),
		buildParamName("args", tool.Params, analyze.ParamArgs, analyze.ParamArgsPointer).Add(args),
	)
}

// buildParamName returns name if params includes one of kinds, and the blank identifier otherwise.
func buildParamName(name string, params []analyze.Param, kinds ...analyze.ParamKind) *jen.Statement {
	if slices.ContainsFunc(params, func(p analyze.Param) bool { return slices.Contains(kinds, p.Kind) }) {
		return jen.Id(name)
	}
	return jen.Id("_")
}

func (w *wiringGenerator) buildCallee(plugin *plan.Plugin, fn analyze.Func) *jen.Statement {
	if fn.Method {
		return jen.Id(w.instances[plugin]).Dot(fn.Name)
	}
	return jen.Qual(plugin.Path, fn.Name)
}

// buildReturnStatements returns statements that evaluate call, a call of fn, and return its result and an error.
// If convert is not nil, it is applied to the result.
func buildReturnStatements(fn analyze.Func, call jen.Code, convert func(jen.Code) jen.Code) []jen.Code {
	switch {
	case fn.ReturnsError && convert == nil:
		return []jen.Code{jen.Return(call)}
	case fn.ReturnsError:
		return []jen.Code{jen.List(jen.Id("result"), jen.Err()).Op(":=").Add(call), jen.Return(convert(jen.Id("result")), jen.Err())}
	case !fn.HasResult:
		return []jen.Code{call, jen.Return(jen.Nil())}
	case convert != nil:
		call = convert(call)
	}
	return []jen.Code{jen.Return(call, jen.Nil())}
}
