package analyze

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"go/types"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/internal/schema"
)

// listConstraintTags returns the tag keys that constrain an argument or a setting. Each is a JSON Schema keyword.
// enum is last, so that its values are checked against the others.
func listConstraintTags() []string {
	return []string{
		"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
		"minLength", "maxLength", "pattern", "minItems", "maxItems", "uniqueItems", "enum",
	}
}

// applyConstraintTags adds the constraints in the tag of field to s, the schema of its type.
func (r *reader) applyConstraintTags(s *schema.Schema, field *types.Var, tag reflect.StructTag) {
	for _, key := range listConstraintTags() {
		if text, ok := tag.Lookup(key); ok {
			if err := applyConstraint(s, key, text); err != nil {
				r.reportError(diag.InvalidConstraint, r.getObjectPos(field), "invalid %s tag %q on %s: %v", key, text, field.Name(), err).
					Fixf("correct the tag, or remove it and check the value in a Validate() error method")
			}
		}
	}
}

// applyConstraint applies one tag to s. A constraint on scalars applies to the elements of a list or a map.
func applyConstraint(s *schema.Schema, key, text string) error {
	element := s
	for element.Properties == nil && cmp.Or(element.Items, element.Values) != nil {
		element = cmp.Or(element.Items, element.Values)
	}
	isDuration := element.Pattern == schema.DurationPattern || element.Format == DurationFormat
	switch key {
	case "enum":
		return applyEnumTag(element, text)
	case "minItems", "maxItems":
		if s.Type != schema.Array || s.MinItems != nil && s.MaxItems != nil {
			return errors.New("it applies only to a slice")
		}
		return applyCount(&s.MinItems, &s.MaxItems, key == "minItems", text)
	case "uniqueItems":
		if s.Items != element || element.Type == "" || element.Type == schema.Object || isDuration || text != "true" {
			return errors.New(`it must be "true", on a list of strings, numbers or bools`)
		}
		s.UniqueItems = true
		return nil
	case "minLength", "maxLength", "pattern":
		if element.Type != schema.String || isDuration || element.Pattern != "" {
			return errors.New("it applies only to strings")
		}
		if key != "pattern" {
			return applyCount(&element.MinLength, &element.MaxLength, key == "minLength", text)
		}
		_, err := regexp.Compile(text)
		if err == nil {
			element.Pattern = text
		}
		return err
	}
	if isDuration && (key == "minimum" || key == "maximum") {
		return applyDurationBound(element, key == "minimum", text)
	}
	return applyNumberBound(element, key, text)
}

func applyCount(minimum, maximum **int, isMinimum bool, text string) error {
	count, err := strconv.Atoi(text)
	switch {
	case err != nil || count < 0:
		return errors.New("expected a non-negative integer")
	case isMinimum:
		*minimum = &count
	case *minimum != nil && count < **minimum:
		return fmt.Errorf("it is less than the minimum %d", **minimum)
	default:
		*maximum = &count
	}
	return nil
}

func applyDurationBound(s *schema.Schema, isMinimum bool, text string) error {
	bound, err := time.ParseDuration(text)
	if err != nil {
		return errors.New(`expected a duration with a unit, such as "90s"`)
	}
	if isMinimum {
		s.MinDuration, s.Description = text, joinSentences(s.Description, "At least "+text+".")
		return nil
	}
	if minimum, err := time.ParseDuration(s.MinDuration); err == nil && bound < minimum {
		return fmt.Errorf("it is less than the minimum %s", s.MinDuration)
	}
	s.MaxDuration, s.Description = text, joinSentences(s.Description, "At most "+text+".")
	return nil
}

func applyNumberBound(s *schema.Schema, key, text string) error {
	number := schema.ParseNumber(text)
	switch {
	case s.Type != schema.Integer && s.Type != schema.Number:
		return errors.New("it applies only to numbers; strings have minLength and maxLength, and slices minItems and maxItems")
	case number == nil || strings.TrimSpace(text) != text:
		return errors.New("expected a number")
	case key == "multipleOf" && number.Sign() <= 0:
		return errors.New("expected a positive number")
	}
	// These are the limits of the Go type, or of an earlier tag.
	limits := schema.Constraints{Minimum: s.Minimum, Maximum: s.Maximum}
	switch key {
	case "exclusiveMaximum":
		limits = schema.Constraints{ExclusiveMinimum: cmp.Or(s.ExclusiveMinimum, s.Minimum)}
	case "exclusiveMinimum":
		limits = schema.Constraints{ExclusiveMaximum: s.Maximum}
	}
	if err := limits.CheckConstraints(json.Number(text)); err != nil && key != "multipleOf" {
		return fmt.Errorf("it %w", err)
	}
	*map[string]*json.Number{
		"minimum": &s.Minimum, "maximum": &s.Maximum, "exclusiveMinimum": &s.ExclusiveMinimum, "exclusiveMaximum": &s.ExclusiveMaximum, "multipleOf": &s.MultipleOf,
	}[key] = json.Number(text)
	return nil
}

// applyEnumTag replaces the values that the constants of a type give s. The text "-" allows any value.
func applyEnumTag(s *schema.Schema, text string) error {
	if s.Type != schema.String && s.Type != schema.Integer && s.Type != schema.Number {
		return errors.New("it applies only to strings and numbers")
	}
	if s.Enum = nil; text == "-" {
		return nil
	}
	var values []json.RawMessage
	for word := range strings.SplitSeq(text, ",") {
		word = strings.TrimSpace(word)
		var value any = word
		if s.Type != schema.String {
			if number := schema.ParseNumber(word); number == nil || s.Type == schema.Integer && !number.IsInt() {
				return fmt.Errorf("%q is not of type %s", word, s.Type)
			}
			value = json.Number(word)
		}
		if err := s.CheckConstraints(value); err != nil {
			return fmt.Errorf("%q %w", word, err)
		}
		values = append(values, s.FromText(word))
	}
	s.Enum = values
	return nil
}

func joinSentences(first, second string) string {
	if first != "" && second != "" && !strings.HasSuffix(first, ".") {
		first += "."
	}
	return strings.TrimSpace(first + " " + second)
}
