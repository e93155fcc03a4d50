package analyze

import (
	"go/types"
	"slices"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/internal/schema"
)

// A schemaBuilder builds the JSON Schema of a tool's arguments. It reads types through [schema.Classify] and
// [schema.ListArguments], as the decoder does.
type schemaBuilder struct {
	*reader
	definitions definitionSet
	fieldCount  int
	// defaults holds the properties with a default tag, innermost first. They are validated when all references
	// can be resolved.
	defaults []defaultedArgument
}

func (r *reader) buildArgumentSchema(args types.Type, pos diag.Pos) *schema.Schema {
	m := schemaBuilder{reader: r}
	s := m.definitions.newRoot(m.buildTypeSchema(args, schema.JSONTag{}, pos))
	for _, d := range m.defaults {
		m.checkDefault(s, d)
	}
	switch {
	case m.fieldCount > schema.MaxFields:
		r.reportError(diag.TooManyFields, pos, "%s has more than %d fields", r.formatType(args), schema.MaxFields).Fixf("reduce the number of arguments")
	case s.Type == "":
		s.Type = schema.Object // The type has its own UnmarshalJSON or UnmarshalJSONFrom.
	}
	return s
}

// buildTypeSchema returns the schema of t. tag and pos belong to the field of that type.
func (m *schemaBuilder) buildTypeSchema(t types.Type, tag schema.JSONTag, pos diag.Pos) *schema.Schema {
	form := schema.Classify(m.newGoType(t), tag.Format)
	if form == schema.FormPointer && !isPointerCycle(t) {
		return m.buildTypeSchema(getElem(t), tag, pos)
	}
	m.checkValidateMethod(t)
	s := m.definitions.buildOrRefer(t, func() *schema.Schema { return m.buildFormSchema(t, form, tag.Format, pos) })
	if tag.IsStringified && (form != schema.FormBasic || s.Type == "" || s.Type == schema.String) {
		m.reportError(diag.InvalidToolArgument, pos, "the string option of a json tag does not apply to type %s", m.formatType(t)).Fixf("remove the option: it is for numbers and bools")
	} else if tag.IsStringified {
		return stringifySchema(s, t)
	}
	return s
}

func (m *schemaBuilder) buildFormSchema(t types.Type, form schema.Form, format string, pos diag.Pos) *schema.Schema {
	switch form {
	case schema.FormTime, schema.FormDuration, schema.FormBytes:
		if s := buildFormattedSchema(form, format); s != nil {
			return s
		}
	case schema.FormList, schema.FormMap:
		// emitnull and emitempty affect only encoding.
		if format == "emitnull" || format == "emitempty" || format == "array" && form == schema.FormList {
			format = ""
		}
	}
	if format != "" {
		m.reportError(diag.InvalidToolArgument, pos, "the json format %q is not supported for type %s", format, m.formatType(t)).
			Fixf("remove the option, or use a layout or unix for a time.Time, units or sec for a time.Duration, and base64 or hex for a []byte")
		return new(schema.Schema)
	}

	switch form {
	case schema.FormNumber:
		return &schema.Schema{Type: schema.Number}
	case schema.FormJSON:
		return new(schema.Schema)
	case schema.FormText:
		return &schema.Schema{Type: schema.String}
	case schema.FormList:
		return newListSchema(t, m.buildTypeSchema(getElem(t), schema.JSONTag{}, pos))
	case schema.FormMap:
		if keys, ok := m.buildKeySchema(t); ok {
			return &schema.Schema{Type: schema.Object, Keys: keys, Values: m.buildTypeSchema(getElem(t), schema.JSONTag{}, pos)}
		}
	case schema.FormStruct:
		return m.buildObjectSchema(t, pos)
	}
	if s := m.buildBasicSchema(t); s != nil {
		return s
	}
	if u, ok := t.Underlying().(*types.Interface); !ok || !u.Empty() {
		m.reportError(diag.InvalidToolArgument, pos, "type %s cannot be decoded from a model's JSON", m.formatType(t)).
			Fixf(`use strings, numbers, bools, times and durations, and lists, maps and structs of these; or tag the field json:"-"`)
	}
	return new(schema.Schema)
}

// newListSchema returns the schema of the slice or array type t.
func newListSchema(t types.Type, items *schema.Schema) *schema.Schema {
	s := &schema.Schema{Type: schema.Array, Items: items}
	if array, ok := t.Underlying().(*types.Array); ok {
		s.MinItems, s.MaxItems = new(int(array.Len())), new(int(array.Len()))
	}
	return s
}

// buildKeySchema returns the schema of the keys of the map type t, which is nil if it allows any string. It returns
// false if the key type has no text form.
func (r *reader) buildKeySchema(t types.Type) (*schema.Schema, bool) {
	key := t.Underlying().(*types.Map).Key()
	switch form := schema.Classify(r.newGoType(key), ""); {
	case form == schema.FormDuration:
		return buildFormattedSchema(form, ""), true
	case isTextUnmarshaler(key):
		return nil, true
	}
	s := r.buildBasicSchema(key)
	if s == nil || !slices.Contains([]string{schema.String, schema.Integer}, s.Type) {
		return nil, false
	}
	if s = stringifySchema(s, key); !s.HasConstraints() {
		return nil, true
	}
	return s, true
}
