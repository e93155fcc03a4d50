package provider

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// maxExpansions limits the references and unions that are expanded in one schema, whose size could otherwise be exponential.
const maxExpansions = 1000

// A schemaObject is a decoded JSON Schema. It is untyped, because MCP servers use every draft and their own keywords.
type schemaObject = map[string]any

func asObject(value any) schemaObject {
	object, _ := value.(schemaObject)
	return object
}

func asList(value any) []any {
	list, _ := value.([]any)
	return list
}

// listTypes returns the keyword "type" of s, which is a name or a list of names.
func listTypes(s schemaObject) (types []string) {
	for _, value := range append([]any{s["type"]}, asList(s["type"])...) {
		if name, ok := value.(string); ok {
			types = append(types, name)
		}
	}
	return types
}

// appendDescription adds a sentence of the form "label: JSON" to the description of s.
func appendDescription(s schemaObject, label string, value any) {
	description, _ := s["description"].(string)
	text, _ := json.Marshal(value) // value was decoded from JSON.
	s["description"] = strings.TrimSpace(description + " " + label + ": " + string(text))
}

// A schemaResolver inlines the references of the schema root. Its methods do not modify their arguments.
type schemaResolver struct {
	root                schemaObject
	remainingExpansions int
}

// inlineKeywords returns a copy of s into which the targets of "$ref" and "allOf" are merged. path lists the
// references that are being expanded, and the second result adds those of s. A reference that is already in path
// twice contributes only its type, which ends a recursion.
func (r *schemaResolver) inlineKeywords(s schemaObject, path []string) (schemaObject, []string) {
	merged := schemaObject{}
	maps.Copy(merged, s)
	delete(merged, "$ref")
	delete(merged, "allOf")
	parts := slices.Clone(asList(s["allOf"]))
	if ref, ok := s["$ref"].(string); ok {
		target := r.resolveRef(ref)
		if first := slices.Index(path, ref); r.remainingExpansions <= 0 || first >= 0 && slices.Contains(path[first+1:], ref) {
			target = schemaObject{"type": target["type"]}
		} else {
			r.remainingExpansions--
		}
		parts, path = append(parts, target), append(slices.Clip(path), ref)
	}
	for _, part := range parts {
		var inlined schemaObject
		inlined, path = r.inlineKeywords(asObject(part), path)
		mergeSchema(merged, inlined)
	}
	return merged, path
}

// resolveRef returns the schema at the JSON pointer ref, or nil if root has none.
func (r *schemaResolver) resolveRef(ref string) schemaObject {
	tokens := strings.Split(ref, "/")
	if tokens[0] != "#" {
		return nil
	}
	target := r.root
	for _, token := range tokens[1:] {
		target = asObject(target[strings.NewReplacer("~1", "/", "~0", "~").Replace(token)])
	}
	return target
}

// mergeSchema adds the properties, the required names and the other keywords of source that target lacks.
func mergeSchema(target, source schemaObject) {
	for keyword, value := range source {
		switch {
		case value == nil:
		case target[keyword] == nil:
			target[keyword] = value
		case keyword == "properties":
			properties := schemaObject{}
			maps.Copy(properties, asObject(value))
			maps.Copy(properties, asObject(target[keyword]))
			target[keyword] = properties
		case keyword == "required":
			existing := asList(target[keyword])
			target[keyword] = slices.Concat(existing, slices.DeleteFunc(slices.Clone(asList(value)), func(name any) bool { return containsValue(existing, name) }))
		}
	}
}

func containsValue(list []any, value any) bool {
	return slices.ContainsFunc(list, func(element any) bool { return reflect.DeepEqual(element, value) })
}

// flattenRoot returns root as one object schema with the properties of all its alternatives.
func (r *schemaResolver) flattenRoot() schemaObject {
	flat := r.flattenAlternatives(r.root, nil)
	for _, keyword := range listForbiddenRootKeywords() {
		delete(flat, keyword)
	}
	flat["type"] = "object"
	mergeSchema(flat, schemaObject{"properties": schemaObject{}})
	return flat
}

// flattenAlternatives merges the properties of the alternatives of s into a copy of s. A property is required if
// every alternative requires it, and the description lists what each one requires.
func (r *schemaResolver) flattenAlternatives(s schemaObject, path []string) schemaObject {
	flat, path := r.inlineKeywords(s, path)
	variants := map[string][]any{}
	var requiredSets [][]any
	for _, value := range slices.Concat(asList(flat["anyOf"]), asList(flat["oneOf"])) {
		alternative := r.flattenAlternatives(asObject(value), path)
		requiredSets = append(requiredSets, append([]any{}, asList(alternative["required"])...))
		for name, property := range asObject(alternative["properties"]) {
			if !containsValue(variants[name], property) {
				variants[name] = append(variants[name], property)
			}
		}
	}
	if requiredSets == nil {
		return flat
	}
	properties := schemaObject{}
	for name, list := range variants {
		if properties[name] = list[0]; len(list) > 1 {
			properties[name] = schemaObject{"anyOf": list}
		}
	}
	mergeSchema(flat, schemaObject{"properties": properties})
	common := slices.DeleteFunc(slices.Clone(requiredSets[0]), func(name any) bool {
		return slices.ContainsFunc(requiredSets, func(set []any) bool { return !containsValue(set, name) })
	})
	if len(common) > 0 {
		mergeSchema(flat, schemaObject{"required": common})
	}
	appendDescription(flat, "Give all the arguments of one of these sets", requiredSets)
	return flat
}
