package analyze

import (
	"go/types"
	"reflect"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/internal/schema"
)

// A goType is the [schema.GoType] of a type from go/types. Create one with [Program.newGoType].
type goType struct {
	types.Type
	program *Program
}

// newGoType returns equal values for identical types.
func (p *Program) newGoType(t types.Type) goType {
	if p.inspectUnderlying(t); p.canonicalTypes.At(t) == nil {
		p.canonicalTypes.Set(t, t)
	}
	return goType{p.canonicalTypes.At(t).(types.Type), p}
}

func (g goType) Kind() reflect.Kind {
	switch u := g.Underlying().(type) {
	case *types.Basic:
		if t := getBasicReflectType(u); t != nil {
			return t.Kind()
		}
	case *types.Interface:
		return reflect.Interface
	case *types.Pointer:
		return reflect.Pointer
	case *types.Slice:
		return reflect.Slice
	case *types.Array:
		return reflect.Array
	case *types.Map:
		return reflect.Map
	case *types.Struct:
		return reflect.Struct
	}
	return reflect.Invalid
}

func (g goType) QualifiedName() string {
	if named, ok := types.Unalias(g.Type).(*types.Named); ok && named.Obj().Pkg() != nil {
		return named.Obj().Pkg().Path() + "." + named.Obj().Name()
	}
	return ""
}

func (g goType) HasJSONUnmarshaler() bool { return isJSONUnmarshaler(g.Type) }
func (g goType) HasTextUnmarshaler() bool { return isTextUnmarshaler(g.Type) }

func (g goType) Elem() schema.GoType { return g.program.newGoType(getElem(g.Type)) }
func (g goType) Key() schema.GoType  { return g.program.newGoType(g.Underlying().(*types.Map).Key()) }

func (g goType) ListFields() (all []schema.GoField) {
	fields := g.Underlying().(*types.Struct)
	for i := range fields.NumFields() {
		field := fields.Field(i)
		all = append(all, schema.GoField{
			Name: field.Name(), Type: g.program.newGoType(field.Type()), Tag: reflect.StructTag(fields.Tag(i)),
			IsExported: field.Exported(), IsEmbedded: field.Embedded(),
		})
	}
	return all
}

// getFieldVar returns the declaration of a, which belongs to a [goType].
func getFieldVar(a *schema.Argument) *types.Var {
	return a.Owner.(goType).Underlying().(*types.Struct).Field(a.Index[len(a.Index)-1])
}

// getElem returns the element type of a pointer, slice, array or map.
func getElem(t types.Type) types.Type { return t.Underlying().(interface{ Elem() types.Type }).Elem() }

func isTextUnmarshaler(t types.Type) bool { return hasUnmarshaler(t, "UnmarshalText", isByteSlice) }

func isJSONUnmarshaler(t types.Type) bool {
	isDecoder := func(t types.Type) bool { return Deref(t) != t && isNamed(Deref(t), "encoding/json/jsontext.Decoder") }
	return hasUnmarshaler(t, "UnmarshalJSON", isByteSlice) || hasUnmarshaler(t, "UnmarshalJSONFrom", isDecoder)
}

// hasUnmarshaler reports whether t has the method name, with one parameter that satisfies isInput and an error result.
func hasUnmarshaler(t types.Type, name string, isInput func(types.Type) bool) bool {
	fn := lookupMethod(t, name)
	if fn == nil || isReference(t) {
		return false
	}
	result, returnsError, _ := splitResults(fn.Signature())
	params := fn.Signature().Params()
	return returnsError && result == nil && params.Len() == 1 && isInput(params.At(0).Type())
}

func isByteSlice(t types.Type) bool { return types.Identical(t, types.NewSlice(types.Typ[types.Byte])) }

// getBasicReflectType returns the reflect type of a string, bool, integer or float type, and nil for any other t.
func getBasicReflectType(t *types.Basic) reflect.Type {
	for _, sample := range []any{"", false, 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0), uintptr(0), float32(0), 0.0} {
		if shape := reflect.TypeOf(sample); shape.Name() == types.Typ[t.Kind()].Name() {
			return shape
		}
	}
	return nil
}

// checkValidateMethod reports whether t has a Validate method that the runtime calls. It reports a method of that
// name that would never run, or that would run on a nil pointer.
func (r *reader) checkValidateMethod(t types.Type) bool {
	obj, index, _ := types.LookupFieldOrMethod(t, true, nil, "Validate")
	fn, _ := obj.(*types.Func)
	if fn == nil || isReference(t) {
		return false
	}
	if !isErrorOnlyFunc(fn) {
		if r.isInPluginModule(fn) && !r.isIgnored(r.findDecl(fn)) {
			r.result.Problems.Warnf(diag.UnwiredDeclaration, r.getObjectPos(fn), "Validate would never run").Fixf("should it? Then declare it as Validate() error. %s", ignoreFix)
		}
		return false
	}
	for _, i := range index[:len(index)-1] {
		field := Deref(t).Underlying().(*types.Struct).Field(i)
		if t = field.Type(); isReference(t) {
			r.reportError(diag.NilEmbeddedField, r.getObjectPos(field), "Validate is promoted from %s, which may be nil", field.Name()).
				Fixf("embed a struct without the *, or declare Validate on the outer type")
			break
		}
	}
	return true
}
