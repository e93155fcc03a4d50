package schema

import (
	"encoding"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"reflect"
)

// A reflectType is the [GoType] of a type in a running program.
type reflectType struct{ t reflect.Type }

func (r reflectType) Kind() reflect.Kind { return r.t.Kind() }
func (r reflectType) Elem() GoType       { return reflectType{r.t.Elem()} }
func (r reflectType) Key() GoType        { return reflectType{r.t.Key()} }

func (r reflectType) HasJSONUnmarshaler() bool { return HasJSONUnmarshaler(r.t) }
func (r reflectType) HasTextUnmarshaler() bool { return implements[encoding.TextUnmarshaler](r.t) }

func (r reflectType) QualifiedName() string {
	if r.t.PkgPath() == "" {
		return ""
	}
	return r.t.PkgPath() + "." + r.t.Name()
}

func (r reflectType) ListFields() (fields []GoField) {
	for field := range r.t.Fields() {
		fields = append(fields, GoField{field.Name, reflectType{field.Type}, field.Tag, field.IsExported(), field.Anonymous})
	}
	return fields
}

// HasJSONUnmarshaler reports whether a pointer to t has UnmarshalJSON or UnmarshalJSONFrom.
func HasJSONUnmarshaler(t reflect.Type) bool {
	return implements[json.Unmarshaler](t) || implements[jsonv2.UnmarshalerFrom](t)
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

// A Validator is a type that checks its own value.
type Validator interface{ Validate() error }

// CallValidate calls the Validate method of the addressable value, if it has one.
func CallValidate(value reflect.Value) error {
	if !value.CanInterface() { // The methods of an unexported embedded struct can be called only by promotion.
		return nil
	}
	if validator, ok := reflect.TypeAssert[Validator](value.Addr()); ok {
		return validator.Validate()
	}
	return nil
}
