package schema

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// A GoType is a Go type, from go/types in the generator and from package reflect in an agent. Identical types are
// equal.
type GoType interface {
	Kind() reflect.Kind
	// QualifiedName is the import path and name of a defined type, such as "time.Duration", or "".
	QualifiedName() string
	// HasJSONUnmarshaler reports whether a pointer to the type has UnmarshalJSON or UnmarshalJSONFrom.
	HasJSONUnmarshaler() bool
	HasTextUnmarshaler() bool
	// Elem is the element type of a pointer, slice, array or map, and Key the key type of a map.
	Elem() GoType
	Key() GoType
	// ListFields returns the fields of a struct.
	ListFields() []GoField
}

// A GoField is a field of a struct.
type GoField struct {
	Name                   string
	Type                   GoType
	Tag                    reflect.StructTag
	IsExported, IsEmbedded bool
}

// A Form is the way in which JSON represents a Go type.
type Form int

// The forms of Go types.
const (
	// FormBasic is the form of every kind that has no other.
	FormBasic Form = iota
	FormTime
	FormDuration
	FormNumber
	// FormJSON and FormText are decoded by the type's own method.
	FormJSON
	FormText
	FormBytes
	FormPointer
	// FormList is a slice or an array.
	FormList
	FormMap
	FormStruct
)

// Classify returns the form of t. format is the option of that name in the json tag of the field of type t.
func Classify(t GoType, format string) Form {
	switch t.QualifiedName() {
	case "time.Time":
		return FormTime
	case "time.Duration":
		return FormDuration
	case "encoding/json.Number":
		return FormNumber
	}
	switch kind := t.Kind(); {
	case t.HasJSONUnmarshaler():
		return FormJSON
	case t.HasTextUnmarshaler():
		return FormText
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && format != "array" && t.Elem().QualifiedName() == "":
		return FormBytes
	case kind == reflect.Pointer:
		return FormPointer
	case kind == reflect.Slice, kind == reflect.Array:
		return FormList
	case kind == reflect.Map:
		return FormMap
	case kind == reflect.Struct:
		return FormStruct
	}
	return FormBasic
}

// A JSONTag is a parsed json struct tag, with the options of encoding/json/v2.
type JSONTag struct {
	Name, Format                                     string
	IsIgnored, IsEmbedded, IsOptional, IsStringified bool
	// OtherOptions are the options that have no effect on arguments.
	OtherOptions []string
}

// ParseJSONTag parses the json key of tag.
func ParseJSONTag(tag reflect.StructTag) JSONTag {
	text := tag.Get("json")
	options, format, _ := strings.Cut(text, ",format:")
	if layout, isQuoted := strings.CutPrefix(format, "'"); isQuoted && strings.HasSuffix(layout, "'") {
		format = strings.TrimSuffix(layout, "'")
	} else if name, rest, ok := strings.Cut(format, ","); ok {
		format, options = name, options+","+rest
	}
	words := strings.Split(options, ",")
	parsed := JSONTag{Name: words[0], Format: format, IsIgnored: text == "-"}
	for _, option := range words[1:] {
		switch option {
		case "embed":
			parsed.IsEmbedded = true
		case "omitempty", "omitzero":
			parsed.IsOptional = true
		case "string":
			parsed.IsStringified = true
		case "", "case:strict":
		default:
			parsed.OtherOptions = append(parsed.OtherOptions, option)
		}
	}
	return parsed
}

// A Role is what a struct field contributes to a JSON object.
type Role int

// The roles of struct fields.
const (
	// RoleProperty is one member.
	RoleProperty Role = iota
	// RoleFlattened is a struct whose fields are members.
	RoleFlattened
	// RoleFallback is a map or a jsontext.Value that receives all members that no field does.
	RoleFallback
	// RoleShadowed is a field whose name, or whose role as the fallback, belongs to the field Winner.
	RoleShadowed
	// RoleUnexported is a field that cannot be set.
	RoleUnexported
	// RoleRecursive is a flattened struct that contains itself.
	RoleRecursive
)

// An Argument is a field of a struct, or of a struct that is flattened into it.
type Argument struct {
	GoField
	JSON JSONTag
	Role Role
	// Key is the name in JSON. It is empty for a fallback.
	Key string
	// Owner is the struct that declares the field, and Index the path to the field from the outermost struct.
	Owner GoType
	Index []int
	// IsBehindPointer is true if the field, or a flattened struct that contains it, is a pointer.
	IsBehindPointer bool
	Winner          *Argument
}

// MaxFields limits the fields of a tool's arguments or of a Config, including nested fields. Without it, types that
// each contain the next one twice would take exponential time.
const MaxFields = 10_000

// ListArguments returns the fields of the struct t in depth-first order, except those tagged json:"-". It stops
// after more than [MaxFields].
func ListArguments(t GoType) []*Argument {
	all := appendArguments(nil, []GoType{t}, &Argument{})
	winners := map[string]*Argument{}
	competitors := slices.DeleteFunc(slices.Clone(all), func(a *Argument) bool { return a.Role != RoleProperty && a.Role != RoleFallback })
	slices.SortStableFunc(competitors, func(a, b *Argument) int { return cmp.Compare(len(a.Index), len(b.Index)) })
	for _, a := range competitors {
		if a.Winner = winners[a.Key]; a.Winner != nil {
			a.Role = RoleShadowed
		} else {
			winners[a.Key] = a
		}
	}
	return all
}

// appendArguments appends the fields of the last of owners, which is the type of parent.
func appendArguments(all []*Argument, owners []GoType, parent *Argument) []*Argument {
	owner := owners[len(owners)-1]
	for i, field := range owner.ListFields() {
		a := &Argument{GoField: field, JSON: ParseJSONTag(field.Tag), Owner: owner, Index: append(slices.Clip(parent.Index), i)}
		if a.JSON.IsIgnored || len(all) > MaxFields {
			continue
		}
		all = append(all, a)
		inner, isPointer := field.Type, field.Type.Kind() == reflect.Pointer
		if a.IsBehindPointer = parent.IsBehindPointer || isPointer; isPointer {
			inner = inner.Elem()
		}
		isFlattened := a.JSON.Name == "" && (field.IsEmbedded || a.JSON.IsEmbedded) && inner.Kind() == reflect.Struct
		switch {
		case !field.IsExported && (!field.IsEmbedded || !isFlattened || isPointer):
			a.Role = RoleUnexported
		case isFlattened && slices.Contains(owners, inner):
			a.Role = RoleRecursive
		case isFlattened:
			a.Role = RoleFlattened
			all = appendArguments(all, append(slices.Clip(owners), inner), a)
		case a.JSON.Name == "" && a.JSON.IsEmbedded && canBeFallback(inner):
			a.Role = RoleFallback
		default:
			a.Key = cmp.Or(a.JSON.Name, field.Name)
		}
	}
	return all
}

func canBeFallback(t GoType) bool {
	return t.QualifiedName() == "encoding/json/jsontext.Value" ||
		Classify(t, "") == FormMap && t.Key().Kind() == reflect.String && Classify(t.Key(), "") == FormBasic
}
