package provider

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/bubgen/bubgen/internal/rawjson"
	"github.com/bubgen/bubgen/runtime/bub"
)

// A ToolLimiter is a [Protocol] whose API restricts the tools of a request.
type ToolLimiter interface {
	// ToolLimits returns the restrictions for the model with that name.
	ToolLimits(model string) ToolLimits
}

// ToolLimits holds an API's restrictions on tools.
type ToolLimits struct {
	// MaxCount is the number of tools that a request may declare, or 0 for any number. The model calls further
	// tools through one generic tool.
	MaxCount int
	// OpenAPISubset restricts schemas to the subset of OpenAPI 3.0 that Gemini accepts.
	OpenAPISubset bool
}

// An adaptedSchema is a tool's own schema, and the schema that is sent for it.
type adaptedSchema struct{ source, adapted json.RawMessage }

// adaptTools returns tools with schemas that the API accepts. An adapted schema may accept more than its source,
// against which the tool still validates its arguments.
func (m *model) adaptTools(tools []bub.Tool) ([]bub.Tool, error) {
	tools = slices.Clone(tools)
	for i := range tools {
		tool := &tools[i]
		cached, _ := m.schemaCache.Load(tool.Name)
		entry, _ := cached.(*adaptedSchema)
		if entry == nil || !bytes.Equal(entry.source, tool.Schema) {
			adapted, err := adaptSchema(tool.Schema, m.toolLimits)
			if err != nil {
				return nil, bub.Errorf(bub.ErrorConfig, "schema of tool %s is not a JSON object", tool.Name)
			}
			entry = &adaptedSchema{bytes.Clone(tool.Schema), adapted}
			m.schemaCache.Store(tool.Name, entry)
		}
		tool.Schema = entry.adapted
	}
	return tools, nil
}

// adaptSchema returns source itself if it needs no change, which preserves the order of its properties.
func adaptSchema(source json.RawMessage, limits ToolLimits) (json.RawMessage, error) {
	if rawjson.IsNull(source) {
		return json.RawMessage(`{"type":"object","properties":{}}`), nil
	}
	if !rawjson.IsObject(source) {
		return nil, errNotObject
	}
	var root schemaObject
	decoder := json.NewDecoder(bytes.NewReader(source))
	decoder.UseNumber()
	if err := decoder.Decode(&root); err != nil {
		return nil, err
	}
	addedItems := addMissingItems(root)
	resolver := &schemaResolver{root: root, remainingExpansions: maxExpansions}
	adapted := root
	if !isPlainObjectSchema(root) {
		adapted = resolver.flattenRoot()
	} else if !addedItems && !limits.OpenAPISubset {
		return source, nil
	}
	if limits.OpenAPISubset {
		adapted = resolver.convertToOpenAPI(adapted, nil)
	}
	return json.Marshal(adapted)
}

const errNotObject sentinelError = "not a JSON object"

// listForbiddenRootKeywords returns the keywords that Anthropic or OpenAI rejects at the root of a schema.
func listForbiddenRootKeywords() []string {
	return []string{"anyOf", "oneOf", "allOf", "$ref", "not", "enum", "const"}
}

func isPlainObjectSchema(s schemaObject) bool {
	return s["type"] == "object" && s["properties"] != nil &&
		!slices.ContainsFunc(listForbiddenRootKeywords(), func(keyword string) bool { return s[keyword] != nil })
}

// addMissingItems adds "items", which OpenAI requires, to each array schema in value. It reports whether it did.
func addMissingItems(value any) (added bool) {
	children := asList(value)
	if s, ok := value.(schemaObject); ok {
		if slices.Contains(listTypes(s), "array") && s["items"] == nil {
			s["items"], added = schemaObject{}, true
		}
		children = []any{s["items"], s["additionalProperties"], s["prefixItems"], s["anyOf"], s["oneOf"], s["allOf"]}
		for _, keyword := range []string{"properties", "$defs", "definitions"} {
			children = slices.AppendSeq(children, maps.Values(asObject(s[keyword])))
		}
	}
	for _, child := range children {
		added = addMissingItems(child) || added
	}
	return added
}
