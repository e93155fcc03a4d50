package analyze

import (
	"go/types"
	"reflect"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/internal/schema"
	"github.com/bubgen/bubgen/runtime/settings"
)

// readTools reads the //bub:tool and //bub:command directives of fn, and reports whether it has any.
func (r *reader) readTools(fn *types.Func, d *decl) bool {
	directives := r.consumeDirectives(d, "tool", "command")
	for _, dir := range directives {
		before := len(r.result.Problems)
		tool := &Tool{Func: r.newFunc(fn), Description: d.getDescription(fn.Name()), NamePos: dir.pos, Command: dir.name == "command"}
		r.readToolName(tool, dir)
		r.readToolSignature(tool, fn)
		if tool.Fallback && (len(tool.Schema.Properties) == 0 || tool.Schema.Properties[0].Schema.Type != schema.String) {
			r.reportError(diag.InvalidToolSignature, dir.pos, "a fallback tool gets a command's whole line as its first argument").Fixf("make the first field of its arguments a string")
		}
		if tool.Description == "" && !tool.Command {
			r.result.Problems.Warnf(diag.MissingToolDescription, tool.Pos, "%s has no doc comment, so the tool has no description for the model", tool.Name).
				Fixf("write a sentence above //bub:tool")
		}
		if !r.result.Problems[before:].HasErrors() {
			r.result.Tools = append(r.result.Tools, tool)
		}
	}
	return directives != nil
}

// IsToolName reports whether every provider accepts name after its dots are replaced with underscores.
func IsToolName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789.-"
	return name != "" && len(name) <= 64 && strings.Trim(name, allowed) == "" && !strings.ContainsAny(name[:1], "0123456789.-")
}

func (r *reader) readToolName(tool *Tool, dir directive) {
	if len(dir.args) == 0 {
		r.reportError(diag.InvalidDirective, dir.pos, "//bub:%s needs a name", dir.name).Fixf("write //bub:%s %s.%s", dir.name, r.pkg.Name, settings.Name(tool.Name))
		return
	}
	if tool.ToolName = dir.args[0]; !IsToolName(tool.ToolName) {
		r.reportError(diag.InvalidToolName, dir.pos, "model providers reject the tool name %q", tool.ToolName).Fixf("use up to 64 ASCII letters, digits and . _ -, starting with a letter")
	}
	if i := slices.IndexFunc(r.result.Tools, func(other *Tool) bool { return other.ToolName == tool.ToolName }); i >= 0 {
		r.reportError(diag.ToolNameConflict, dir.pos, "this plugin has two tools called %s", tool.ToolName).Notef(r.result.Tools[i].NamePos, "the other is here").Fixf("rename one")
	}
	for _, option := range dir.args[1:] {
		if name, ok := strings.CutPrefix(option, conditionPrefix); ok {
			r.readCondition(tool, dir, name)
			continue
		}
		switch option {
		case "privileged":
			tool.Privileged = true
		case "fallback":
			tool.Fallback = true
		case "readonly":
			tool.ReadOnly = true
		default:
			options := []string{"privileged", "fallback", "readonly"}
			r.reportError(diag.InvalidDirective, dir.pos, "%q is not an option of //bub:%s", option, dir.name).
				Suggest(option, options, "a name is one word, and the description goes in the doc comment; the options are privileged, fallback, readonly and when=NAME").
				SetEditIfUnambiguous(dir.getLastWordPos(option), option, options)
			return
		}
	}
}

// readToolParams sets the Params, Args and Schema of tool. It returns false if fn is generic.
func (r *reader) readToolParams(tool *Tool, fn *types.Func) bool {
	const allowedParamsFix = "a tool takes any of context.Context, *bub.State and one struct with a field for each argument"
	sig := fn.Signature()
	tool.Schema = &schema.Schema{Type: schema.Object, Properties: schema.Properties{}, Values: &schema.Schema{IsFalse: true}}
	if sig.TypeParams().Len() > 0 {
		r.reportError(diag.InvalidToolSignature, tool.Pos, "a tool cannot have type parameters").Fixf("give it concrete types")
		return false
	}
	for i := range sig.Params().Len() {
		t, pos := sig.Params().At(i).Type(), r.getParamPos(fn, i)
		_, isStruct := Deref(t).Underlying().(*types.Struct)
		var param Param
		switch {
		case isContext(t):
			param.Kind = ParamContext
		case types.Identical(t, types.NewPointer(r.lookupContractType("State"))):
			param.Kind = ParamState
		case r.isDependency(Deref(t)):
			r.reportError(diag.InvalidToolSignature, pos, "a tool cannot take %s: it would be decoded from the model's arguments", r.formatType(t)).
				Fixf("take it in New, keep it in the instance, and make the tool a method")
			continue
		case !isStruct || isTextUnmarshaler(Deref(t)) || isDeclaredIn(Deref(t), ContractPath):
			r.reportError(diag.InvalidToolSignature, pos, "a tool cannot take %s", r.formatType(t)).Fix = allowedParamsFix
			continue
		case tool.Args != nil:
			r.reportError(diag.InvalidToolSignature, pos, "%s takes a second struct of arguments", tool.Name).Fix = allowedParamsFix
			continue
		default:
			if param.Kind = ParamArgs; Deref(t) != t {
				param.Kind = ParamArgsPointer
			}
			tool.Args, tool.ArgsPos = Deref(t), pos
			tool.Schema = r.buildArgumentSchema(tool.Args, pos)
		}
		if slices.Contains(tool.Params, param) {
			r.reportError(diag.InvalidToolSignature, pos, "%s takes %s twice", tool.Name, r.formatType(t)).Fixf("keep one")
		}
		tool.Params = append(tool.Params, param)
	}
	return true
}

func (r *reader) readToolSignature(tool *Tool, fn *types.Func) {
	if !r.readToolParams(tool, fn) {
		return
	}
	sig := fn.Signature()
	var ok bool
	if tool.Result, _, ok = splitResults(sig); !ok {
		r.reportError(diag.InvalidToolSignature, r.getResultPos(fn), "a tool cannot return %s", r.formatResults(sig)).Fixf("return one result, an error, or both in that order")
	} else if implementsError(tool.Result) {
		r.reportError(diag.InvalidToolSignature, r.getResultPos(fn), "%s would be sent to the model as a result, not as an error", r.formatType(tool.Result)).Fixf("declare it as error")
	} else if unencodable := r.findUnencodableType(tool.Result, map[types.Type]bool{}); unencodable != nil {
		r.reportError(diag.InvalidToolSignature, r.getResultPos(fn), "the result of %s cannot be encoded as JSON, because it contains %s", tool.Name, r.formatType(unencodable)).
			Fixf(`return a string, or tag that field json:"-"`)
	}
}

// isDependency reports whether t is the plugin's Config, Hooks or instance type, a logger or bub.Host.
func (r *reader) isDependency(t types.Type) bool {
	kind := r.getDependencyKind(types.NewPointer(t))
	return kind == DependencyConfigPointer || kind == DependencyLogger || r.getDependencyKind(t) == DependencyHost ||
		r.result.Hooks != nil && types.Identical(t, r.result.Hooks) ||
		r.result.Instance != nil && types.Identical(t, Deref(r.result.Instance.Type))
}

// implementsError reports whether t is non-nil and assignable to error.
func implementsError(t types.Type) bool {
	return t != nil && types.AssignableTo(t, types.Universe.Lookup("error").Type())
}

// isDeclaredIn reports whether t is a named type of the package at path.
func isDeclaredIn(t types.Type, path string) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && isNamed(t, path+"."+named.Obj().Name())
}

// findUnencodableType returns the component of t that encoding/json cannot encode, or nil. It reports
// a field whose tag would make the encoding fail.
func (r *reader) findUnencodableType(t types.Type, seen map[types.Type]bool) types.Type {
	if t == nil || seen[t] || lookupMethod(t, "MarshalJSON") != nil || lookupMethod(t, "MarshalJSONTo") != nil || lookupMethod(t, "MarshalText") != nil {
		return nil
	}
	seen[t] = true
	switch u := r.inspectUnderlying(t).(type) {
	case *types.Chan, *types.Signature:
		return t
	case *types.Basic:
		if u.Info()&types.IsComplex != 0 || u.Kind() == types.UnsafePointer {
			return t
		}
	case *types.Map:
		if key, _ := u.Key().Underlying().(*types.Basic); (key == nil || key.Info()&(types.IsString|types.IsInteger) == 0) && lookupMethod(u.Key(), "MarshalText") == nil {
			return t
		}
		return r.findUnencodableType(u.Elem(), seen)
	case interface{ Elem() types.Type }:
		return r.findUnencodableType(u.Elem(), seen)
	case *types.Struct:
		for i := range u.NumFields() {
			if field, tag := u.Field(i), schema.ParseJSONTag(reflect.StructTag(u.Tag(i))); (field.Exported() || field.Embedded()) && !tag.IsIgnored {
				if tag.Format != "" {
					r.reportError(diag.InvalidToolSignature, r.getObjectPos(field), "%s is part of a tool's result, and encoding/json cannot encode a field with the format option", field.Name()).
						Fixf("remove the option, or use a type that has a MarshalText method")
				}
				if unencodable := r.findUnencodableType(field.Type(), seen); unencodable != nil {
					return unencodable
				}
			}
		}
	}
	return nil
}
