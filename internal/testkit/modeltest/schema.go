package modeltest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxOpenAITools is the number of tools that a chat completions request to OpenAI may declare.
const maxOpenAITools = 128

// validateSchemaRoot checks the rules that OpenAI and Anthropic share for the root of a tool's schema.
func validateSchemaRoot(schema object) error {
	if schema["type"] != "object" {
		return errors.New("the schema must be of the type object")
	}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		if schema[keyword] != nil {
			return fmt.Errorf("the schema may not have %s at the top level", keyword)
		}
	}
	return nil
}

// validateGeminiSchema checks that schema is in Gemini's subset of OpenAPI 3.0.
func validateGeminiSchema(schema object) error {
	known := strings.Fields("type description nullable default enum items properties required anyOf " +
		"minimum maximum minLength maxLength pattern minItems maxItems")
	for keyword := range schema {
		if !slices.Contains(known, keyword) {
			return fmt.Errorf("unknown name %q", keyword)
		}
	}
	children, isUnion := schema["anyOf"].([]any)
	typeName, _ := schema["type"].(string)
	switch {
	case isUnion && len(schema) > 1:
		return errors.New("anyOf must be the only field")
	case !isUnion && typeName == "":
		return errors.New("type must be one name")
	case schema["enum"] != nil && typeName != "string":
		return errors.New("enum is allowed only for the type string")
	case typeName == "array":
		children = []any{schema["items"]}
	}
	properties, _ := schema["properties"].(object)
	for _, value := range slices.AppendSeq(children, maps.Values(properties)) {
		child, _ := value.(object)
		if err := validateGeminiSchema(child); err != nil {
			return err
		}
	}
	return nil
}
