package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ParseStrict parses a schema for [Schema.ValidateDocument]. Unlike [Parse], it rejects a keyword that would not be
// enforced, and a keyword whose value is invalid.
func ParseStrict(text []byte) (*Schema, error) {
	value, err := parseValue(text)
	if err != nil {
		return nil, fmt.Errorf("not valid JSON: %w", err)
	}
	s, err := Parse(text)
	if err != nil {
		return nil, err
	}
	return s, s.checkSubschema("#", value)
}

// ValidateDocument checks the JSON text against s by the rules of JSON Schema, without coercions or defaults.
func (s *Schema) ValidateDocument(text []byte) error {
	value, err := parseValue(text)
	if err != nil {
		return fmt.Errorf("not valid JSON: %w", err)
	}
	v := validator{root: s, isStrict: true}
	if v.validateValue(s, "", value); v.errs == nil {
		return nil
	}
	toDocumentTerms := strings.NewReplacer(`argument "`, `property "`, "the arguments", "the value", "valid arguments", "valid properties", "\n", "; ")
	return errors.New(toDocumentTerms.Replace(errors.Join(v.errs...).Error()))
}

// checkSubschema checks the decoded schema value, which is at the JSON pointer location within the root schema s.
func (s *Schema) checkSubschema(location string, value any) error {
	object, isObject := value.(map[string]any)
	if _, isBoolean := value.(bool); !isObject && !isBoolean {
		return fmt.Errorf("%s must be a schema: an object or a boolean", location)
	}
	for _, keyword := range slices.Sorted(maps.Keys(object)) {
		if err := s.checkKeyword(location+"/"+keyword, keyword, object[keyword]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Schema) checkKeyword(location, keyword string, value any) error {
	text, isString := value.(string)
	number, _ := value.(json.Number)
	list, isList := value.([]any)
	var errs []error
	var isValid bool
	switch keyword {
	case "$schema", "$comment", "title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "const":
		isValid = true
	case "$id": // In a subschema it would change the meaning of $ref.
		isValid = location == "#/$id"
	case "$ref":
		isValid = s.ResolveRef(text) != nil
	case "type":
		if !isList {
			list = []any{value}
		}
		isValid = len(list) > 0 && !slices.ContainsFunc(list, func(element any) bool {
			name, _ := element.(string)
			return !slices.Contains([]string{Object, Array, String, Integer, Number, Boolean, Null}, name)
		})
	case "enum":
		isValid = len(list) > 0
	case "required":
		isValid = isList && !slices.ContainsFunc(list, func(element any) bool { _, ok := element.(string); return !ok })
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf":
		isValid = ParseNumber(string(number)) != nil
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		count, err := strconv.Atoi(string(number))
		isValid = err == nil && count >= 0
	case "uniqueItems":
		_, isValid = value.(bool)
	case "pattern":
		if _, err := regexp.Compile(text); err != nil {
			return fmt.Errorf("%s: %w", location, err)
		}
		isValid = isString
	case "items", "additionalProperties", "not":
		return s.checkSubschema(location, value)
	case "allOf", "anyOf", "oneOf":
		isValid = len(list) > 0
		for i, operand := range list {
			errs = append(errs, s.checkSubschema(location+"/"+strconv.Itoa(i), operand))
		}
	case "properties", "$defs", "definitions":
		var members map[string]any
		members, isValid = value.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(members)) {
			errs = append(errs, s.checkSubschema(location+"/"+name, members[name]))
		}
	default:
		return fmt.Errorf("%s: the keyword %q is not enforced; remove it", location, keyword)
	}
	if !isValid {
		return fmt.Errorf("%s has an invalid or unsupported value", location)
	}
	return errors.Join(errs...)
}
