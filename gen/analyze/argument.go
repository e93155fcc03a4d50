package analyze

import (
	"go/types"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/internal/schema"
	"github.com/bubgen/bubgen/internal/suggest"
)

// buildObjectSchema returns the schema of the struct type t, the type of the field at pos.
func (m *schemaBuilder) buildObjectSchema(t types.Type, pos diag.Pos) *schema.Schema {
	s := &schema.Schema{Type: schema.Object, Properties: schema.Properties{}, Values: &schema.Schema{IsFalse: true}}
	if m.fieldCount > schema.MaxFields {
		return s
	}
	if hasOnlyUnexportedFields(t.Underlying().(*types.Struct)) {
		m.reportError(diag.UnexportedField, pos, "%s has no exported field, so the tool would receive no arguments", m.formatType(t)).Fixf("export its fields: start their names with uppercase letters")
	}
	arguments := schema.ListArguments(m.newGoType(t))
	if m.fieldCount += len(arguments); m.fieldCount > schema.MaxFields {
		return s
	}
	for _, a := range arguments {
		field := getFieldVar(a)
		m.checkArgument(a, field)
		switch a.Role {
		case schema.RoleProperty:
			property := m.buildPropertySchema(a, field)
			s.Properties = append(s.Properties, schema.Property{Name: a.Key, Schema: property})
			if !a.IsBehindPointer && !a.JSON.IsOptional && property.Default == nil {
				s.Required = append(s.Required, a.Key)
			}
		case schema.RoleFallback:
			if s.Values = new(schema.Schema); m.newGoType(Deref(field.Type())).Kind() == reflect.Map {
				s.Values = m.buildTypeSchema(getElem(Deref(field.Type())), schema.JSONTag{}, m.getObjectPos(field))
			}
			m.applyConstraintTags(&schema.Schema{Type: schema.Object, Values: s.Values}, field, a.Tag)
		case schema.RoleFlattened:
			m.applyConstraintTags(&schema.Schema{Type: schema.Object}, field, a.Tag)
		}
	}
	return s
}

// hasOnlyUnexportedFields reports whether s has fields, and all are unexported, named and without a json tag.
func hasOnlyUnexportedFields(s *types.Struct) bool {
	for i := range s.NumFields() {
		if field := s.Field(i); field.Exported() || field.Embedded() || field.Name() == "_" || reflect.StructTag(s.Tag(i)).Get("json") != "" {
			return false
		}
	}
	return s.NumFields() > 0
}

// checkArgument reports what would keep field from receiving its value as its declaration suggests.
func (m *schemaBuilder) checkArgument(a *schema.Argument, field *types.Var) {
	pos, inner := m.getObjectPos(field), m.newGoType(Deref(field.Type()))
	report := func(format string, args ...any) *diag.Diagnostic {
		return m.reportError(diag.InvalidToolArgument, pos, format, args...)
	}
	m.checkTag(field, string(a.Tag), append(listConstraintTags(), "json", "default")...)
	m.checkJSONOptions(a, field)
	_, hasDefault := a.Tag.Lookup("default")
	switch isInlined := a.Role == schema.RoleFlattened || a.Role == schema.RoleFallback; {
	case a.Role == schema.RoleUnexported && (a.JSON.Name != "" || a.JSON.IsEmbedded):
		m.reportError(diag.UnexportedField, pos, "%s is not exported, so it would never be set", field.Name()).Fixf("export it: start its name with an uppercase letter")
	case a.Role == schema.RoleUnexported && a.IsEmbedded && inner.Kind() == reflect.Struct:
		report("an embedded pointer to an unexported struct cannot be set").Fixf("embed %s without the *", field.Name())
	case a.Role == schema.RoleRecursive:
		report("%s embeds itself", field.Name()).Fixf("give the field a json name")
	case a.Role == schema.RoleShadowed && len(a.Winner.Index) == len(a.Index):
		problem := report("two fields have the JSON name %q", a.Key).Notef(m.getObjectPos(getFieldVar(a.Winner)), "the other is here").Fixf("give one another json name")
		if a.Key == "" {
			problem.Message, problem.Fix = "two fields would receive the unknown arguments", "keep the embed option on one of them"
		}
	case a.Role == schema.RoleProperty && a.JSON.IsEmbedded:
		report("the embed option does not apply to %s", field.Name()).Fixf("use it without a name, on a struct, a map with string keys or a jsontext.Value")
	case a.Role == schema.RoleFlattened && a.JSON.IsEmbedded && schema.Classify(inner, "") != schema.FormStruct:
		report("%s has its own unmarshal method, which embedding would bypass", m.formatType(inner.Type)).Fixf("replace the embed option with a json name")
	case isInlined && (hasDefault || a.JSON.Format != "" || a.JSON.IsStringified):
		report("%s is embedded, so it cannot have a default, a format or the string option", field.Name()).Fixf("remove that from its tag")
	case strings.ContainsFunc(a.Key, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.$@:", r)
	}):
		report("an argument cannot be called %q", a.Key).Fixf("use letters, digits, _ and -")
	}
}

// checkJSONOptions reports the options of field's json tag that have no effect.
func (m *schemaBuilder) checkJSONOptions(a *schema.Argument, field *types.Var) {
	if a.JSON.OtherOptions == nil || !m.isInPluginModule(field) || m.isIgnored(m.findDecl(field)) {
		return
	}
	pos, knownOptions := m.getObjectPos(field), []string{"omitempty", "omitzero", "embed", "string"}
	for _, option := range a.JSON.OtherOptions {
		if closest, ok := suggest.FindClosestMatch(option, knownOptions); ok {
			typo := m.reportLikelyError(diag.UnknownTag, pos, "unknown json tag option %q", option).Fixf("did you mean %q?", closest)
			m.setTagEdit(typo, field, ",", option, "", knownOptions)
		} else if option != "inline" || a.Role != schema.RoleFlattened {
			m.result.Problems.Warnf(diag.UnenforcedTag, pos, "the json tag option %q has no effect on tool arguments", option).
				Fixf("remove it; the options are omitempty, omitzero, embed, string and format")
		}
	}
}

func (m *schemaBuilder) buildPropertySchema(a *schema.Argument, field *types.Var) *schema.Schema {
	d := m.findDecl(field)
	s := m.buildTypeSchema(field.Type(), a.JSON, d.pos)
	m.applyConstraintTags(s, field, a.Tag)
	s.Description = joinSentences(d.getDescription(a.Name), s.Description)
	if text, ok := a.Tag.Lookup("default"); ok {
		s.Default = s.FromText(text)
		m.defaults = append(m.defaults, defaultedArgument{a, s})
	}
	return s
}

// A defaultedArgument is an argument with a default tag, and its schema.
type defaultedArgument struct {
	*schema.Argument
	schema *schema.Schema
}

// checkDefault validates d's default as an argument from a model would be validated, and normalizes it.
func (m *schemaBuilder) checkDefault(root *schema.Schema, d defaultedArgument) {
	field := getFieldVar(d.Argument)
	err := root.NormalizeDefault(schema.Property{Name: d.Key, Schema: d.schema})
	if err == nil {
		err = schema.DecodeField(d.Key, d.schema.Default, d.JSON, reflect.New(m.getSampleType(field.Type(), d.JSON.Format, nil)).Interface())
	}
	if err != nil {
		m.reportError(diag.InvalidDefault, m.getObjectPos(field), "invalid default %q for %s: %v", d.Tag.Get("default"), field.Name(), err).
			Fixf("write a value of type %s", m.formatType(Deref(field.Type())))
	}
}

// getSampleType returns a reflect type that rejects the scalars that t does. Structs and types with their own
// unmarshal method become any. enclosing holds the types that contain t.
func (m *schemaBuilder) getSampleType(t types.Type, format string, enclosing []types.Type) reflect.Type {
	basic, _ := t.Underlying().(*types.Basic)
	switch form := schema.Classify(m.newGoType(t), format); {
	case slices.Contains(enclosing, t):
	case form == schema.FormTime:
		return reflect.TypeFor[time.Time]()
	case form == schema.FormDuration:
		return reflect.TypeFor[time.Duration]()
	case form == schema.FormBytes:
		return reflect.TypeFor[[]byte]()
	case form == schema.FormPointer:
		return m.getSampleType(getElem(t), format, append(enclosing, t))
	case form == schema.FormList:
		return reflect.SliceOf(m.getSampleType(getElem(t), "", append(enclosing, t)))
	case form == schema.FormMap:
		return reflect.MapOf(reflect.TypeFor[string](), m.getSampleType(getElem(t), "", append(enclosing, t)))
	case form == schema.FormBasic && basic != nil && getBasicReflectType(basic) != nil:
		return getBasicReflectType(basic)
	}
	return reflect.TypeFor[any]()
}
