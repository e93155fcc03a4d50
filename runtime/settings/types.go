package settings

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/internal/schema"
)

// A member is a struct field that is a setting.
type member struct {
	name, defaultText string
	lone              bool
	value             reflect.Value
}

// listMembers returns the settings of the struct v, including those promoted from embedded structs.
func listMembers(v reflect.Value) []member {
	var all []member
	for i := range v.NumField() {
		field := v.Type().Field(i)
		name, option, _ := strings.Cut(field.Tag.Get("setting"), ",")
		switch {
		case name == "-":
		case name == "" && field.Anonymous && isSection(field.Type):
			all = append(all, listMembers(v.Field(i))...)
		case field.IsExported():
			all = append(all, member{cmp.Or(name, Name(field.Name)), field.Tag.Get("default"), option == "lone", v.Field(i)})
		}
	}
	return all
}

func isSecret(t reflect.Type) bool   { return t == reflect.TypeFor[Secret]() }
func isDuration(t reflect.Type) bool { return t == reflect.TypeFor[time.Duration]() }

// isTextUnmarshaler reports whether a pointer to t implements encoding.TextUnmarshaler.
func isTextUnmarshaler(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// isSection reports whether t is a struct whose fields are nested settings.
func isSection(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !isTextUnmarshaler(t) && !isJSONValue(t)
}

// isJSONValue reports whether t is decoded by its UnmarshalJSON or UnmarshalJSONFrom method. A struct with exported
// fields is a section instead.
func isJSONValue(t reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if field.IsExported() || field.Anonymous {
				return false
			}
		}
	}
	return t != reflect.TypeFor[json.Number]() && schema.HasJSONUnmarshaler(t)
}

// containsSecret reports whether a value of type t can contain a [Secret]. visited holds the enclosing types, to
// terminate on recursive types.
func containsSecret(t reflect.Type, visited ...reflect.Type) bool {
	if slices.Contains(visited, t) {
		return false
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return containsSecret(t.Elem(), append(visited, t)...)
	case reflect.Struct:
		for field := range t.Fields() {
			if containsSecret(field.Type, append(visited, t)...) {
				return true
			}
		}
	}
	return isSecret(t)
}
