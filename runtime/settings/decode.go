package settings

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/bubgen/bubgen/internal/schema"
	"github.com/bubgen/bubgen/internal/suggest"
)

// maxDepth is the maximum nesting depth of a value.
const maxDepth = 64

// A decoder sets Go values from a source's value, represented with JSON's types: nil, bool, string, json.Number,
// []any and map[string]any.
type decoder struct {
	// isManifest makes type checks strict and rejects secrets. If it is false, a string is parsed as the target
	// type.
	isManifest bool
	// allowUnknownKeys records unknown keys in unknown instead of errs.
	allowUnknownKeys bool
	// redactValues omits values from error messages.
	redactValues bool
	// rootSchema and recursiveTypes come from the [Field] being set.
	rootSchema     *schema.Schema
	recursiveTypes map[reflect.Type]reflect.Type

	path          []string
	errs, unknown []*Error
}

func (d *decoder) joinErrors() error { return joinErrors(d.errs) }

func (d *decoder) addError(problem, fix string) {
	d.errs = append(d.errs, &Error{Path: slices.Clone(d.path), Problem: problem, Fix: fix})
}

// addTypeError records that value does not have the type described by expected.
func (d *decoder) addTypeError(value any, expected, fix string) {
	var got string
	switch value := value.(type) {
	case []any:
		got = "a list"
	case map[string]any:
		got = "a table"
	case string:
		got = fmt.Sprintf("the string %.40q", value)
		if d.redactValues {
			got = "a string"
		}
	default:
		got = fmt.Sprint(value)
		if d.redactValues {
			got = "this value"
		}
	}
	d.addError("expected "+expected+", not "+got, fix)
}

// enterPath calls f with step appended to d.path, or records an error at maxDepth.
func (d *decoder) enterPath(step string, f func()) {
	if len(d.path) == maxDepth {
		d.addError(fmt.Sprintf("value exceeds the nesting limit of %d levels", maxDepth), "flatten it")
		return
	}
	d.path = append(d.path, step)
	f()
	d.path = d.path[:len(d.path)-1]
}

// decodeValue sets target from value, and checks it against s, which may be nil.
func (d *decoder) decodeValue(target reflect.Value, value any, lone bool, s *schema.Schema) {
	errorCount := len(d.errs)
	s = d.resolveSchema(s)
	switch t := target.Type(); {
	case value == nil:
		return
	case d.recursiveTypes[t] != nil:
		actual := reflect.New(d.recursiveTypes[t]).Elem()
		d.decodeValue(actual, value, lone, s)
		target.Field(0).Set(actual)
		return
	case isSecret(t) && d.isManifest:
		d.addError("a secret cannot be set in a manifest, since anyone with the binary could read it",
			"set it at run time, in a variable or in config.yml")
	case isTextUnmarshaler(t):
		d.decodeScalar(target, value)
	case isJSONValue(t):
		d.decodeJSON(target, value)
	case t.Kind() == reflect.Pointer:
		target.Set(reflect.New(t.Elem()))
		d.decodeValue(target.Elem(), value, lone, s)
		return
	case t.Kind() == reflect.Interface && t.NumMethod() == 0:
		target.Set(reflect.ValueOf(convertNumbers(value)))
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		d.decodeList(target, value, s)
	case t.Kind() == reflect.Map:
		d.decodeMap(target, value, lone, s)
	case t.Kind() == reflect.Struct:
		d.decodeStruct(target, value, s)
	default:
		d.decodeScalar(target, value)
	}
	if len(d.errs) == errorCount {
		d.checkValue(target, value, s)
	}
}

// decodeJSON sets target with its own JSON method. Outside a manifest, a string that is valid JSON is parsed first.
func (d *decoder) decodeJSON(target reflect.Value, value any) {
	encoded, _ := json.Marshal(value) // A source's value always marshals.
	if text, ok := value.(string); ok && !d.isManifest && json.Valid([]byte(text)) {
		encoded = []byte(text)
	}
	d.addMethodError(json.Unmarshal(encoded, target.Addr().Interface()))
}

func (d *decoder) decodeList(target reflect.Value, value any, s *schema.Schema) {
	if text, ok := value.(string); ok {
		if value, ok = splitList(text); !ok {
			d.addError("list starts with [ but is not valid JSON", `write it as ["a", "b"] or as a,b`)
			return
		}
		if d.isManifest && !containsSecret(target.Type()) { // Items split from a string are strings, so they must be parsed.
			d.isManifest = false
			defer func() { d.isManifest = true }()
		}
	}
	items, ok := value.([]any)
	if !ok {
		if _, isTable := value.(map[string]any); isTable || d.isManifest {
			d.addTypeError(value, "a list", "put it in square brackets")
			return
		}
		items = []any{value}
	}
	if target.Kind() == reflect.Slice {
		target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	} else if len(items) != target.Len() {
		d.addError(fmt.Sprintf("the value must have %d items, not %d", target.Len(), len(items)), "")
		return
	}
	for i, item := range items {
		if n, ok := item.(json.Number); ok && target.Type().Elem().Kind() == reflect.String && !strings.ContainsAny(string(n), ".eE") {
			item = string(n) // Chat and user IDs are often written as numbers.
		}
		d.enterPath(strconv.Itoa(i), func() { d.decodeValue(target.Index(i), item, false, s.Items) })
	}
}

// splitList parses text as a JSON array or a comma-separated list. It returns false for invalid JSON.
func splitList(text string) (any, bool) {
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		return parseJSON(text)
	}
	items := []any{}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items, true
}

func (d *decoder) decodeMap(target reflect.Value, value any, lone bool, s *schema.Schema) {
	t := target.Type()
	setEntry := func(name string, value any) {
		key, item := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		keyDecoder := decoder{path: d.path} // A key is text in every source.
		if keyDecoder.decodeValue(key, name, false, nil); keyDecoder.errs == nil && s.Keys != nil && (name != "" || !lone) {
			if err := s.Keys.CheckConstraints(name); err != nil {
				keyDecoder.addError("the key "+err.Error(), "")
			}
		}
		d.errs = append(d.errs, keyDecoder.errs...)
		d.decodeValue(item, value, false, s.Values)
		target.SetMapIndex(key, item)
	}
	target.Set(reflect.MakeMap(t))
	if _, isTable := value.(map[string]any); lone && !isTable && !looksLikeJSONObject(value) {
		setEntry("", value)
		return
	}
	entries := d.decodeEntries(value)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		d.enterPath(key, func() { setEntry(key, entries[key]) })
	}
}

func (d *decoder) decodeStruct(target reflect.Value, value any, s *schema.Schema) {
	d.applyDefaults(target)
	entries, known := d.decodeEntries(value), listMembers(target)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		d.enterPath(key, func() {
			if i := slices.IndexFunc(known, func(m member) bool { return m.name == key }); i >= 0 {
				d.decodeValue(known[i].value, entries[key], known[i].lone, s.Properties.Get(key))
			} else {
				d.addUnknownKey(key, known)
			}
		})
	}
}

func (d *decoder) addUnknownKey(key string, known []member) {
	names := make([]string, len(known))
	for i, m := range known {
		names[i] = m.name
	}
	e := &Error{Path: slices.Clone(d.path), Problem: fmt.Sprintf("unknown key %q", key), Fix: "the keys are " + strings.Join(names, ", ")}
	if match, ok := suggest.FindClosestMatch(key, names); ok {
		e.Fix = "did you mean " + match + "?"
	}
	if d.allowUnknownKeys {
		d.unknown = append(d.unknown, e)
	} else {
		d.errs = append(d.errs, e)
	}
}

// decodeEntries returns value as a map, parsing a JSON object string if necessary. It records an error for any
// other value.
func (d *decoder) decodeEntries(value any) map[string]any {
	fix := `write keys with their values, as in {"name": "value"}`
	if d.isManifest {
		fix = `write keys with their values, as in { name = "value" }`
	} else if looksLikeJSONObject(value) {
		var ok bool
		if value, ok = parseJSON(value.(string)); !ok {
			d.addError("table starts with { but is not valid JSON", fix)
			return nil
		}
	}
	entries, ok := value.(map[string]any)
	if !ok {
		d.addTypeError(value, "a table", fix)
	}
	return entries
}

func looksLikeJSONObject(value any) bool {
	text, _ := value.(string)
	return strings.HasPrefix(strings.TrimSpace(text), "{")
}

// applyDefaults sets the fields of the struct target from their default tags.
func (d *decoder) applyDefaults(target reflect.Value) {
	for _, m := range listMembers(target) {
		d.enterPath(m.name, func() {
			switch {
			case m.defaultText != "":
				field, tag := Field{Value: m.value.Addr().Interface(), Lone: m.lone}, decoder{path: d.path}
				field.setValue(&tag, field.parseText(m.defaultText))
				d.errs = append(d.errs, tag.errs...)
			case isSection(m.value.Type()):
				d.applyDefaults(m.value)
			}
		})
	}
}

func parseJSON(text string) (value any, ok bool) {
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	if dec.Decode(&value) != nil || strings.TrimSpace(text[dec.InputOffset():]) != "" {
		return nil, false
	}
	return value, true
}

// convertNumbers replaces each json.Number in value with an int64 or float64, for a field of type any.
func convertNumbers(value any) any {
	switch value := value.(type) {
	case json.Number:
		if n, err := value.Int64(); err == nil {
			return n
		}
		if f, ok := parseFloat(string(value)); ok {
			return f
		}
		return string(value)
	case []any:
		for i, item := range value {
			value[i] = convertNumbers(item)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = convertNumbers(item)
		}
	}
	return value
}
