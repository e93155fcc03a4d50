package analyze

import (
	"cmp"
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/internal/schema"
	"github.com/bubgen/bubgen/runtime/settings"
)

// The formats that mark a duration, and a map with the lone option, in the schema of a setting.
const (
	DurationFormat = "go-duration"
	LoneFormat     = "lone"
)

// A settingBuilder builds, in one pass, the schema of a setting's type and a reflect type that package settings
// decodes in the same way. The manifest is thereby validated by the code that reads it at run time.
type settingBuilder struct {
	*configReader
	definitions definitionSet
	// Package reflect cannot create a recursive type, so each reference to one becomes a placeholder.
	// recursiveTypes maps each placeholder to its type, and referenceCount counts their uses.
	recursiveTypes map[reflect.Type]reflect.Type
	referenceCount int
	hasSecret      bool
	// err is the first reason why the type cannot be a setting.
	err error
}

func (b *settingBuilder) buildType(t types.Type) (reflect.Type, *schema.Schema) {
	var decodeType reflect.Type
	s := b.definitions.buildOrRefer(t, func() (s *schema.Schema) {
		decodeType, s = b.buildUnderlyingType(t)
		return s
	})
	if s.Ref == "" {
		return decodeType, s
	}
	placeholder := reflect.StructOf([]reflect.StructField{{Name: "Value", Type: reflect.TypeFor[any](), Tag: reflect.StructTag(fmt.Sprintf("ref:%q", s.Ref))}})
	if b.referenceCount++; decodeType == nil {
		return placeholder, s
	}
	b.recursiveTypes[placeholder] = decodeType
	return decodeType, s
}

func (b *settingBuilder) buildUnderlyingType(t types.Type) (reflect.Type, *schema.Schema) {
	b.checkValidateMethod(t)
	switch u := b.inspectUnderlying(t); {
	case isNamed(t, SettingsPath+".Secret"):
		b.hasSecret = true
		return reflect.TypeFor[settings.Secret](), &schema.Schema{Type: schema.String, WriteOnly: true}
	case isNamed(t, "time.Duration"):
		return reflect.TypeFor[time.Duration](), &schema.Schema{Type: schema.String, Format: DurationFormat}
	case isNamed(t, "time.Time"):
		return reflect.TypeFor[time.Time](), &schema.Schema{Type: schema.String, Format: "date-time"}
	case isTextUnmarshaler(t): // Unmarshal methods can run only in the agent.
		return reflect.TypeFor[string](), &schema.Schema{Type: schema.String}
	case isJSONSetting(t), types.IsInterface(t) && u.(*types.Interface).Empty():
		return reflect.TypeFor[any](), new(schema.Schema)
	}
	switch u := t.Underlying().(type) {
	case *types.Basic:
		if s := b.buildBasicSchema(t); s != nil {
			return getBasicReflectType(u), s
		}
	case *types.Pointer:
		if !isPointerCycle(t) {
			elem, s := b.buildType(u.Elem())
			return reflect.PointerTo(elem), s
		}
	case *types.Slice, *types.Array: // The schema checks the length of an array.
		elem, items := b.buildType(getElem(t))
		return reflect.SliceOf(elem), newListSchema(t, items)
	case *types.Map:
		if keys, ok := b.buildKeySchema(t); ok {
			key, _ := b.buildType(u.Key())
			elem, values := b.buildType(u.Elem())
			if !key.Comparable() || key.Kind() == reflect.Interface {
				break
			}
			return reflect.MapOf(key, elem), &schema.Schema{Type: schema.Object, Keys: keys, Values: values}
		}
	case *types.Struct:
		return b.buildStructType(u)
	}
	b.err = cmp.Or(b.err, fmt.Errorf("type %s cannot be decoded from a file or an environment variable", b.formatType(t)))
	return reflect.TypeFor[any](), new(schema.Schema)
}

func (b *settingBuilder) buildStructType(fields *types.Struct) (reflect.Type, *schema.Schema) {
	var structFields []reflect.StructField
	s := &schema.Schema{Type: schema.Object, Properties: schema.Properties{}, Values: &schema.Schema{IsFalse: true}}
	for i, m := range b.listMembers(fields, nil) {
		referenceCount := b.referenceCount
		decodeType, property := b.buildType(m.Type())
		b.applyConstraintTags(property, m.Var, m.tag)
		property.Description = joinSentences(b.findDecl(m.Var).getDescription(m.Name()), property.Description)
		_, option, _ := strings.Cut(m.tag.Get("setting"), ",")
		if option == "lone" && property.Values != nil {
			property.Format = LoneFormat
		}
		defaultText := m.tag.Get("default")
		if defaultText != "" && b.referenceCount > referenceCount {
			b.err, defaultText = cmp.Or(b.err, fmt.Errorf("%s has a recursive type, so it cannot have a default", m.Name())), ""
		} else if defaultText != "" {
			nested := Setting{DecodeType: decodeType, Schema: property, Lone: option == "lone"}
			if err := nested.Field().SetText(defaultText); err != nil {
				b.err = cmp.Or(b.err, fmt.Errorf("a nested default is invalid: %s: %w", m.name, err))
			}
		}
		s.Properties = append(s.Properties, schema.Property{Name: m.name, Schema: property})
		structFields = append(structFields, reflect.StructField{
			Name: fmt.Sprintf("F%d", i), Type: decodeType,
			Tag: reflect.StructTag(fmt.Sprintf("setting:%q default:%q", m.name+","+option, defaultText)),
		})
	}
	return reflect.StructOf(structFields), s
}

// isJSONSetting reports whether package settings decodes t with its UnmarshalJSON or UnmarshalJSONFrom method. A
// struct with exported fields is a group of settings instead.
func isJSONSetting(t types.Type) bool {
	if fields, ok := t.Underlying().(*types.Struct); ok {
		for field := range fields.Fields() {
			if field.Exported() || field.Embedded() {
				return false
			}
		}
	}
	return !isNamed(t, "encoding/json.Number") && isJSONUnmarshaler(t)
}

// hasConstraints reports whether s or any schema within it restricts values beyond their types.
func hasConstraints(s *schema.Schema) bool {
	if s == nil {
		return false
	}
	for _, p := range slices.Concat(s.Properties, s.Defs) {
		if hasConstraints(p.Schema) {
			return true
		}
	}
	return s.HasConstraints() || hasConstraints(s.Items) || hasConstraints(s.Keys) || hasConstraints(s.Values)
}
