package settings

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// A Setting describes one setting in the result of [Store.List].
type Setting struct {
	Key string `json:"key"`
	// Variable is the full name of the setting's environment variable.
	Variable string `json:"variable"`
	// Value is in environment variable syntax, with secrets masked.
	Value string `json:"value"`
	// Source is "default", "manifest", a flag, a variable, or a file position.
	Source string `json:"source"`
	Help   string `json:"help,omitempty"`
	Secret bool   `json:"secret,omitempty"`
	Locked bool   `json:"locked,omitempty"`
}

// List returns every bound setting, sorted by key.
func (s *Store) List() []Setting {
	s.mu.RLock()
	defer s.mu.RUnlock()
	list := make([]Setting, len(s.bindings))
	for i, b := range s.bindings {
		list[i] = Setting{
			Key: b.Key, Variable: s.opts.Prefix + b.VariableName(), Value: s.formatField(b.Field, ""), Source: b.source,
			Help: b.Help, Secret: containsSecret(b.getTarget().Type()), Locked: s.Locked(b.Key),
		}
	}
	slices.SortFunc(list, func(a, b Setting) int { return strings.Compare(a.Key, b.Key) })
	return list
}

// Get returns the setting key as text, and whether it has a value. A secret is masked. key may name a map entry,
// as in "api_base.openai".
func (s *Store) Get(key string) (string, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	b, rest := s.findBinding(key)
	if b == nil {
		return "", false
	}
	f := b.Field
	if s.batch != nil {
		for _, c := range slices.Backward(*s.batch) {
			if subpath, ok := cutKey(key, c.getFullKey()); ok {
				f, rest = c.Field, subpath
				break
			}
		}
	}
	text := s.formatField(f, rest)
	return text, text != ""
}

// formatField formats f, or its element at the dotted path, in environment variable syntax with secrets masked.
func (s *Store) formatField(f Field, path string) string {
	if f.Value == nil {
		return ""
	}
	value := toPlainValue(f.getTarget(), f.Lone, Secret.String)
	if path != "" {
		for step := range strings.SplitSeq(path, ".") {
			table, _ := value.(map[string]any)
			value = table[step]
		}
	}
	return s.secrets.redactText(formatValue(value))
}

func formatValue(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return value
	case []any:
		words := make([]string, len(value))
		for i, item := range value {
			words[i], _ = item.(string)
		}
		if reparsed, _ := splitList(strings.Join(words, ",")); reflect.DeepEqual(reparsed, value) {
			return strings.Join(words, ",")
		}
	}
	var text strings.Builder
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	if enc.Encode(value) != nil {
		return fmt.Sprint(value)
	}
	return strings.TrimSpace(text.String())
}

// toPlainValue converts v to maps, slices and scalars that decode back to v. replaceSecret returns the replacement
// for each Secret, and for each credential in an untyped map.
func toPlainValue(v reflect.Value, lone bool, replaceSecret func(Secret) string) any {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Map, reflect.Slice:
		if v.IsNil() {
			return nil
		}
	}
	switch t := v.Type(); {
	case isSecret(t):
		return replaceSecret(v.Interface().(Secret))
	case isDuration(t):
		return time.Duration(v.Int()).String()
	case isTextUnmarshaler(t):
		return formatTextValue(v)
	case isJSONValue(t):
		ptr := reflect.New(t)
		ptr.Elem().Set(v)
		text, _ := json.Marshal(ptr.Interface()) // A value that fails to marshal is shown as empty.
		value, _ := parseJSON(string(text))
		return toPlainValue(reflect.ValueOf(new(convertNumbers(value))), false, replaceSecret)
	case t.Kind() == reflect.Pointer, t.Kind() == reflect.Interface:
		return toPlainValue(v.Elem(), lone, replaceSecret)
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = toPlainValue(v.Index(i), false, replaceSecret)
		}
		return list
	case t.Kind() == reflect.Map:
		table := make(map[string]any, v.Len())
		for key, item := range v.Seq2() {
			name, value := formatValue(toPlainValue(key, false, replaceSecret)), toPlainValue(item, false, replaceSecret)
			if text, ok := value.(string); ok && !isSecret(t.Elem()) && isCredential(name, text) {
				value = replaceSecret(NewSecret(text))
			}
			table[name] = value
		}
		if only, ok := table[""]; ok && lone && len(table) == 1 {
			return only
		}
		return table
	case t.Kind() == reflect.Struct:
		table := map[string]any{}
		for _, m := range listMembers(v) {
			table[m.name] = toPlainValue(m.value, m.lone, replaceSecret)
		}
		return table
	case t.Kind() == reflect.String:
		return v.String()
	default:
		return v.Interface()
	}
}

// formatTextValue formats v, whose type implements encoding.TextUnmarshaler.
func formatTextValue(v reflect.Value) string {
	ptr := reflect.New(v.Type())
	ptr.Elem().Set(v)
	switch formatter := ptr.Interface().(type) {
	case encoding.TextMarshaler:
		text, _ := formatter.MarshalText() // A value that fails to marshal is shown as empty.
		return string(text)
	case fmt.Stringer:
		return formatter.String()
	default:
		return fmt.Sprint(v.Interface())
	}
}
