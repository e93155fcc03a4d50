package schema

import (
	"encoding/json"
	"slices"

	"github.com/bubgen/bubgen/internal/rawjson"
)

// isNormalized is the fast path for the usual call, which [Schema.normalizeArguments] would neither reject nor
// change: each property appears once under its exact name with a scalar of the right type, and no property that is
// required or has a default is missing.
func (s *Schema) isNormalized(arguments []byte) bool {
	if s.Type != Object || s.Properties == nil || s.hasApplicators() || s.HasConstraints() || s.Keys != nil {
		return false
	}
	given := make([]bool, len(s.Properties))
	isValid := true
	isObject := rawjson.ForEachMember(arguments, func(name, value []byte) {
		i := slices.IndexFunc(s.Properties, func(p Property) bool { return p.Name == string(name) })
		if isValid = isValid && i >= 0 && !given[i] && s.Properties[i].Schema.acceptsScalar(value); isValid {
			given[i] = true
		}
	})
	for i, p := range s.Properties {
		isValid = isValid && (given[i] || p.Schema.Default == nil && !slices.Contains(s.Required, p.Name))
	}
	return isObject && isValid && !slices.ContainsFunc(s.Required, func(name string) bool { return s.Properties.Get(name) == nil })
}

func (s *Schema) acceptsScalar(value []byte) bool {
	if s.hasApplicators() {
		return false
	}
	switch value[0] {
	case '{', '[', 'n':
		return false
	case '"':
		if s.HasConstraints() {
			text, _ := rawjson.DecodeString(value)
			return s.Type == String && s.CheckConstraints(text) == nil
		}
		return s.Type == String
	case 't', 'f':
		return s.Type == Boolean && !s.HasConstraints()
	default:
		return (s.Type == Number || s.Type == Integer && isCanonicalInteger(string(value))) && s.CheckConstraints(json.Number(value)) == nil
	}
}
