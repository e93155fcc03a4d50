package provider

import (
	"maps"
	"slices"
)

// convertToOpenAPI returns source in the subset of OpenAPI 3.0 that Gemini accepts, which has no references. A
// constraint that the subset cannot express moves to the description. path is as in [schemaResolver.inlineKeywords].
func (r *schemaResolver) convertToOpenAPI(source schemaObject, path []string) schemaObject {
	s, path := r.inlineKeywords(source, path)
	if value, ok := s["const"]; ok {
		s["enum"] = []any{value}
	}
	if alternatives := listAlternatives(s); alternatives != nil {
		return r.convertAlternatives(s, alternatives, path)
	}

	out := schemaObject{}
	for _, keyword := range []string{"description", "nullable", "default", "minimum", "maximum", "minLength", "maxLength", "pattern", "minItems", "maxItems"} {
		if s[keyword] != nil {
			out[keyword] = s[keyword]
		}
	}
	for _, keyword := range []string{"format", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "uniqueItems", "prefixItems"} {
		if s[keyword] != nil {
			appendDescription(out, keyword, s[keyword])
		}
	}
	if values := asObject(s["additionalProperties"]); len(values) > 0 {
		appendDescription(out, "Schema of each value", r.convertToOpenAPI(values, path))
	}
	out["type"] = inferType(s)
	if values := asList(s["enum"]); isStringEnum(s) && out["type"] == "string" {
		out["enum"] = values
	} else if values != nil {
		appendDescription(out, "Allowed values", values)
	}

	switch out["type"] {
	case "array":
		out["items"] = r.convertToOpenAPI(asObject(s["items"]), path)
	case "object":
		sourceProperties, properties := asObject(s["properties"]), schemaObject{}
		for _, name := range slices.Sorted(maps.Keys(sourceProperties)) { // The order decides where remainingExpansions ends.
			properties[name] = r.convertToOpenAPI(asObject(sourceProperties[name]), path)
		}
		out["properties"] = properties
		if required := slices.DeleteFunc(slices.Clone(asList(s["required"])), func(value any) bool {
			name, _ := value.(string)
			return properties[name] == nil
		}); len(required) > 0 {
			out["required"] = required
		}
	}
	return out
}

// listAlternatives returns the schemas of which s is a union, or nil if s has exactly one type.
func listAlternatives(s schemaObject) []any {
	if alternatives := slices.Concat(asList(s["anyOf"]), asList(s["oneOf"])); len(alternatives) > 0 {
		return alternatives
	}
	types := listTypes(s)
	if inferType(s) == "" {
		types = []string{"string", "number", "boolean", "object"}
	}
	if len(types) < 2 {
		return nil
	}
	alternatives := make([]any, len(types))
	for i, name := range types {
		alternatives[i] = schemaObject{"type": name}
	}
	return alternatives
}

// convertAlternatives converts the union s. Its other keywords move into each alternative, because "anyOf" may have
// no siblings, and the type "null" becomes "nullable".
func (r *schemaResolver) convertAlternatives(s schemaObject, alternatives []any, path []string) schemaObject {
	delete(s, "anyOf")
	delete(s, "oneOf")
	nonNull := slices.DeleteFunc(slices.Clone(alternatives), func(value any) bool { return asObject(value)["type"] == "null" })
	if len(nonNull) == 0 {
		return schemaObject{"type": "string", "nullable": true}
	}
	if len(nonNull) < len(alternatives) {
		s["nullable"] = true
	}
	if r.remainingExpansions -= len(nonNull) - 1; r.remainingExpansions < 0 {
		nonNull = nonNull[:1]
	}
	var converted []any
	for _, value := range nonNull {
		alternative, path := r.inlineKeywords(asObject(value), path)
		mergeSchema(alternative, s)
		converted = append(converted, r.convertToOpenAPI(alternative, path))
	}
	if len(converted) == 1 {
		return asObject(converted[0])
	}
	return schemaObject{"anyOf": converted}
}

// inferType returns the first type of s, the type that its keywords imply, or "".
func inferType(s schemaObject) string {
	switch types := listTypes(s); {
	case len(types) > 0:
		return types[0]
	case s["properties"] != nil:
		return "object"
	case s["items"] != nil:
		return "array"
	case isStringEnum(s):
		return "string"
	}
	return ""
}

// isStringEnum reports whether s has an enum of only non-empty strings.
func isStringEnum(s schemaObject) bool {
	values := asList(s["enum"])
	return len(values) > 0 && !slices.ContainsFunc(values, func(value any) bool {
		text, _ := value.(string)
		return text == ""
	})
}
