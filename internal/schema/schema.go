// Package schema implements the subset of JSON Schema that describes tool arguments and settings: the generator
// writes it, and the runtime validates values against it. The generator and the decoder both read Go types through
// [Classify] and [ListArguments], so that they agree on each type's JSON form.
//
// It is not a general validator. It preserves property order, which defines a comma command's positional
// arguments, and its errors are written so that a model can fix its call.
package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"
)

// The types of JSON value.
const (
	Object  = "object"
	Array   = "array"
	String  = "string"
	Integer = "integer"
	Number  = "number"
	Boolean = "boolean"
	Null    = "null"
)

// A Schema describes one JSON value.
type Schema struct {
	// Ref is "#" for the root schema, or [RefPrefix] and the name of one of the root's Defs.
	Ref string `json:"$ref,omitempty"`
	// Type is "" for a value of any type.
	Type        string          `json:"type,omitempty"`
	Format      string          `json:"format,omitempty"`
	Description string          `json:"description,omitempty"`
	Default     json.RawMessage `json:"default,omitempty"`
	Constraints
	// Items describes the elements of an array.
	Items *Schema `json:"items,omitempty"`
	// Properties are the known keys of an object. If they are not nil and Values is nil, other keys are rejected.
	Properties Properties `json:"properties,omitzero"`
	Required   []string   `json:"required,omitempty"`
	// Keys describes all keys of an object, and Values the values of the keys that are not Properties.
	Keys   *Schema `json:"propertyNames,omitempty"`
	Values *Schema `json:"additionalProperties,omitempty"`
	// WriteOnly marks a secret setting.
	WriteOnly bool `json:"writeOnly,omitempty"`

	AllOf []*Schema `json:"allOf,omitempty"`
	AnyOf []*Schema `json:"anyOf,omitempty"`
	OneOf []*Schema `json:"oneOf,omitempty"`
	Not   *Schema   `json:"not,omitempty"`

	Defs Properties `json:"$defs,omitempty"`
	// Definitions is the name of Defs in draft 7.
	Definitions Properties `json:"definitions,omitempty"`

	// IsFalse is true for the schema false, which rejects every value.
	IsFalse bool `json:"-"`
	// typeList holds the keyword "type" if it is an array.
	typeList []string
	// models caches the [typeModel] of each reflect.Type. It is set in the root of a parsed schema.
	models *sync.Map
}

// RefPrefix starts a reference to a member of the root schema's Defs.
const RefPrefix = "#/$defs/"

// A Property is one key of an object.
type Property struct {
	Name   string
	Schema *Schema
}

// Properties are the keys of an object, in order.
type Properties []Property

// Parse parses a schema. It ignores keywords that [Schema] has no field for.
func Parse(text json.RawMessage) (*Schema, error) {
	s := &Schema{models: new(sync.Map)}
	if len(text) == 0 {
		return s, nil
	}
	if err := json.Unmarshal(text, s); err != nil {
		return nil, fmt.Errorf("invalid tool schema: %w", err)
	}
	return s, nil
}

// keywords is a Schema without its methods.
type keywords Schema

// UnmarshalJSON implements [json.Unmarshaler], as [Parse] describes.
func (s *Schema) UnmarshalJSON(text []byte) error {
	s.IsFalse = string(text) == "false"
	// text is valid JSON here, and Unmarshal sets every field whose type matches even if another does not.
	if json.Unmarshal(text, (*keywords)(s)) != nil {
		var list struct{ Type []string }
		_ = json.Unmarshal(text, &list)
		s.typeList = list.Type
	}
	if pattern := s.Pattern; pattern != "" {
		s.compilePattern = sync.OnceValues(func() (*regexp.Regexp, error) { return regexp.Compile(pattern) })
	}
	return nil
}

// MarshalJSON implements [json.Marshaler].
func (s Schema) MarshalJSON() ([]byte, error) {
	if s.IsFalse {
		return []byte("false"), nil
	}
	return json.Marshal(keywords(s))
}

// ResolveRef returns the schema that ref denotes within the root schema s, or nil.
func (s *Schema) ResolveRef(ref string) *Schema {
	if name, ok := strings.CutPrefix(ref, RefPrefix); ok {
		return s.Defs.Get(name)
	}
	if name, ok := strings.CutPrefix(ref, "#/definitions/"); ok {
		return s.Definitions.Get(name)
	}
	if ref == "#" {
		return s
	}
	return nil
}

// ListNames returns the names of the properties.
func (ps Properties) ListNames() []string {
	names := make([]string, len(ps))
	for i, p := range ps {
		names[i] = p.Name
	}
	return names
}

// Get returns the schema of a property, or nil.
func (ps Properties) Get(name string) *Schema {
	for _, p := range ps {
		if p.Name == name {
			return p.Schema
		}
	}
	return nil
}

// MarshalJSON implements [json.Marshaler].
func (ps Properties) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(ps))
	for i, p := range ps {
		member, err := json.Marshal(map[string]*Schema{p.Name: p.Schema})
		if err != nil {
			return nil, err
		}
		members[i] = member[1 : len(member)-1]
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

// UnmarshalJSON implements [json.Unmarshaler].
func (ps *Properties) UnmarshalJSON(text []byte) error {
	dec := json.NewDecoder(bytes.NewReader(text))
	if open, err := dec.Token(); err != nil || open != json.Delim('{') {
		return err
	}
	*ps = Properties{}
	for dec.More() {
		name, err := dec.Token()
		if err != nil {
			return err
		}
		p := Property{Name: fmt.Sprint(name), Schema: new(Schema)}
		if err := dec.Decode(p.Schema); err != nil {
			return err
		}
		*ps = append(*ps, p)
	}
	return nil
}
