package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// CoerceArguments returns arguments as [Schema.Decode] reads them if they are valid only after a value is
// converted to another type, such as "1" to 1. Otherwise it returns arguments unchanged.
func (s *Schema) CoerceArguments(arguments json.RawMessage) json.RawMessage {
	if s.isNormalized(arguments) {
		return arguments
	}
	if normalized, isCoerced, err := s.normalizeArguments(arguments); err == nil && isCoerced {
		return normalized
	}
	return arguments
}

func (s *Schema) listTypes() []string {
	if s.Type != "" {
		return []string{s.Type}
	}
	return s.typeList
}

// matchType reports whether value has one of types, or types is empty. It returns value in the form that Go
// decodes: JSON Schema counts 3.0 and 3e0 as integers.
func matchType(types []string, value any) (any, bool) {
	name := Null
	switch value := value.(type) {
	case map[string]any:
		name = Object
	case []any:
		name = Array
	case string:
		name = String
	case bool:
		name = Boolean
	case json.Number:
		if name = Number; slices.Contains(types, Integer) {
			if isCanonicalInteger(string(value)) {
				return value, true
			}
			if number := ParseNumber(string(value)); number != nil && number.IsInt() {
				return json.Number(number.RatString()), true
			}
		}
	}
	return value, len(types) == 0 || slices.Contains(types, name)
}

func isCanonicalInteger(number string) bool {
	return !strings.ContainsAny(number, ".eE") && number != "-0"
}

// coerceValue converts value to one of types where that loses nothing: a string that holds the JSON of such a
// value is parsed, and a number becomes its text.
func coerceValue(types []string, value any) (any, bool) {
	switch value := value.(type) {
	case json.Number:
		return string(value), slices.Contains(types, String)
	case string:
		if strings.EqualFold(value, "true") || strings.EqualFold(value, "false") {
			value = strings.ToLower(value)
		}
		if parsed, err := parseValue([]byte(value)); err == nil {
			return matchType(types, parsed)
		}
	}
	return nil, false
}

func parseValue(text []byte) (value any, err error) {
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	if err := dec.Decode(&value); err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text[dec.InputOffset():])) > 0 {
		return nil, errors.New("unexpected data after the first value")
	}
	return value, nil
}
