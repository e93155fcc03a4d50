package settings

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/bubgen/bubgen/internal/schema"
)

// resolveSchema returns s, the schema that it refers to, or an empty schema if s is nil.
func (d *decoder) resolveSchema(s *schema.Schema) *schema.Schema {
	if s != nil && s.Ref != "" {
		s = d.rootSchema.ResolveRef(s.Ref)
	}
	if s == nil {
		return new(schema.Schema)
	}
	return s
}

// checkValue records an error if target violates the constraints of s, or if its Validate method fails. source
// is the value that target was decoded from.
func (d *decoder) checkValue(target reflect.Value, source any, s *schema.Schema) {
	if s.HasConstraints() {
		plain := toPlainValue(target, false, Secret.Reveal)
		if t := target.Type(); isDuration(t) || isTextUnmarshaler(t) { // Formatting it again may give another text.
			plain = strings.TrimSpace(fmt.Sprint(source))
		}
		text, _ := json.Marshal(plain) // A decoded value always marshals.
		value, _ := parseJSON(string(text))
		if err := s.CheckConstraints(value); err != nil {
			d.addError("the value "+err.Error(), "")
			return
		}
	}
	d.addMethodError(schema.CallValidate(target))
}

// addMethodError records err, if it is not nil. It comes from a plugin's method, and may therefore quote a secret.
func (d *decoder) addMethodError(err error) {
	if err != nil && d.redactValues {
		d.addError("invalid value", "")
	} else if err != nil {
		d.addError(err.Error(), "")
	}
}

// IsSet reports whether the setting that ptr points to has a value other than zero, false or empty.
func IsSet(ptr any) bool {
	v := reflect.ValueOf(ptr).Elem()
	if v.Kind() == reflect.Slice || v.Kind() == reflect.Map {
		return v.Len() > 0
	}
	return !v.IsZero()
}

// NewSectionValidator returns a function that validates the struct that section points to, unless it is zero.
func NewSectionValidator(section interface{ Validate() error }) func() error {
	return func() error {
		if !IsSet(section) {
			return nil
		}
		return section.Validate()
	}
}
