package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/internal/suggest"
)

const (
	// maxDepth limits the nesting of a value, and the number of references followed for one value.
	maxDepth = 64
	// maxErrors limits the errors that one call reports.
	maxErrors = 20
)

// A validator checks values against the schemas within root.
type validator struct {
	root *Schema
	// isStrict disables coercions, defaults and the implicit rejection of unknown keys. It is set for the
	// operands of allOf, anyOf, oneOf and not, which must not modify the value.
	isStrict  bool
	isCoerced bool
	// depth counts the enclosing objects and arrays, and refCount the references followed since the last of them.
	depth, refCount int
	errs            []error
}

// normalizeArguments returns arguments with coercions and defaults applied, or the validation errors joined.
func (s *Schema) normalizeArguments(arguments json.RawMessage) (_ json.RawMessage, isCoerced bool, _ error) {
	if len(bytes.TrimSpace(arguments)) == 0 {
		arguments = json.RawMessage("{}")
	}
	value, err := parseValue(arguments)
	if err != nil {
		return nil, false, fmt.Errorf("the arguments are not valid JSON: %w", err)
	}
	if value == nil && s.Type == Object {
		value = map[string]any{}
	}
	v := validator{root: s}
	if value = v.validateValue(s, "", value); v.errs != nil {
		return nil, false, errors.Join(v.errs...)
	}
	normalized, err := Marshal(value)
	return normalized, v.isCoerced, err
}

// NormalizeDefault validates the Default of the property p, whose schema is within the root schema s, and applies
// coercions and nested defaults to it.
func (s *Schema) NormalizeDefault(p Property) error {
	value, err := parseValue(p.Schema.Default)
	if err != nil {
		return err
	}
	v := validator{root: s}
	if value = v.validateValue(p.Schema, p.Name, value); v.errs != nil {
		return errors.Join(v.errs...)
	}
	p.Schema.Default, err = Marshal(value)
	return err
}

func (v *validator) addError(err error) {
	if len(v.errs) < maxErrors {
		v.errs = append(v.errs, err)
	}
}

// addViolation records that the value at path does not satisfy predicate, such as "must be at least 1".
func (v *validator) addViolation(path, predicate string) {
	v.addError(fmt.Errorf("%s %s", formatSubject(path), predicate))
}

func formatSubject(path string) string {
	if path == "" {
		return "the arguments"
	}
	return fmt.Sprintf("argument %.200q", path)
}

func joinPath(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

// validateValue returns value with coercions and defaults applied. path names value in errors.
func (v *validator) validateValue(s *Schema, path string, value any) any {
	switch {
	case s == nil || len(v.errs) == maxErrors:
		return value
	case s.IsFalse:
		v.addViolation(path, "is not allowed")
		return value
	case v.depth > maxDepth || v.refCount > maxDepth:
		v.addViolation(path, fmt.Sprintf("exceeds the nesting limit of %d levels", maxDepth))
		return value
	}
	types := s.listTypes()
	converted, ok := matchType(types, value)
	if !ok && !v.isStrict {
		converted, ok = coerceValue(types, value)
		v.isCoerced = true
	}
	if !ok {
		v.addViolation(path, "must be of type "+strings.Join(types, " or "))
		return value
	}

	refCount := v.refCount
	v.depth, v.refCount = v.depth+1, 0
	switch container := converted.(type) {
	case map[string]any:
		v.validateObject(s, path, container)
	case []any:
		for i := 0; i < len(container) && s.Items != nil; i++ {
			if item := v.validateValue(s.Items, fmt.Sprintf("%s[%d]", path, i), container[i]); !v.isStrict {
				container[i] = item
			}
		}
	}
	v.depth, v.refCount = v.depth-1, refCount
	if err := s.CheckConstraints(converted); err != nil {
		v.addViolation(path, err.Error())
	}
	return v.applySubschemas(s, path, converted)
}

// hasApplicators reports whether s applies other schemas to the same value.
func (s *Schema) hasApplicators() bool {
	return s.Ref != "" || s.AllOf != nil || s.AnyOf != nil || s.OneOf != nil || s.Not != nil
}

func (v *validator) applySubschemas(s *Schema, path string, value any) any {
	if target := v.root.ResolveRef(s.Ref); target != nil {
		v.refCount++
		value = v.validateValue(target, path, value)
		v.refCount--
	} else if s.Ref != "" {
		v.addViolation(path, fmt.Sprintf("has the unsupported reference %q in its schema", s.Ref))
	}
	check := func(operand *Schema) error {
		strict := validator{root: v.root, isStrict: true, depth: v.depth, refCount: v.refCount}
		strict.validateValue(operand, path, value)
		return errors.Join(strict.errs...)
	}
	for _, operand := range s.AllOf {
		if err := check(operand); err != nil {
			v.addError(err)
		}
	}
	for i, alternatives := range [][]*Schema{s.AnyOf, s.OneOf} {
		var failures []string
		for _, operand := range alternatives {
			if err := check(operand); err != nil {
				failures = append(failures, err.Error())
			}
		}
		if matchCount := len(alternatives) - len(failures); matchCount == 0 && failures != nil {
			v.addError(errors.New(strings.Join(slices.Compact(failures), ", or ")))
		} else if isOneOf := i == 1; isOneOf && matchCount > 1 {
			v.addViolation(path, "must match only one alternative of oneOf")
		}
	}
	if s.Not != nil && check(s.Not) == nil {
		v.addViolation(path, "must not match the schema in not")
	}
	return value
}

func (v *validator) validateObject(s *Schema, path string, object map[string]any) {
	isClosed := s.Values != nil && s.Values.IsFalse || s.Values == nil && s.Properties != nil && !v.isStrict && !s.hasApplicators()
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if len(v.errs) == maxErrors {
			return
		}
		if s.Keys != nil {
			if err := s.Keys.CheckConstraints(key); err != nil {
				v.addError(fmt.Errorf("the key %.200q of %s %w", key, formatSubject(path), err))
			}
		}
		switch property := s.Properties.Get(key); {
		case property == nil && isClosed:
			v.addError(s.newUnknownArgumentError(path, key))
		case v.isStrict:
			v.validateValue(cmp.Or(property, s.Values), joinPath(path, key), object[key])
		case property != nil && object[key] == nil && !s.requiresNull(key):
			delete(object, key)
		default:
			object[key] = v.validateValue(cmp.Or(property, s.Values), joinPath(path, key), object[key])
		}
	}
	for _, p := range s.Properties {
		if _, isGiven := object[p.Name]; !isGiven && p.Schema.Default != nil && !v.isStrict {
			object[p.Name], _ = parseValue(p.Schema.Default) // It is part of a parsed schema.
		}
	}
	for _, name := range s.Required {
		if _, isGiven := object[name]; !isGiven {
			v.addViolation(joinPath(path, name), "is missing")
		}
	}
}

// requiresNull reports whether null is a value of the property name, rather than its absence. That is so if the
// property is required, and its type allows null.
func (s *Schema) requiresNull(name string) bool {
	property := s.Properties.Get(name)
	_, allowsNull := matchType(property.listTypes(), nil)
	return allowsNull && property.Default == nil && slices.Contains(s.Required, name)
}

func (s *Schema) newUnknownArgumentError(path, key string) error {
	names := s.Properties.ListNames()
	if match, ok := suggest.FindClosestMatch(key, names); ok {
		return fmt.Errorf("unknown argument %q; did you mean %q?", joinPath(path, key), joinPath(path, match))
	}
	return fmt.Errorf("unknown argument %q; valid arguments: %s", joinPath(path, key), cmp.Or(strings.Join(names, ", "), "none"))
}
