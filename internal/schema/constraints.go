package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Constraints are the keywords that restrict a value itself, as opposed to its type or its elements.
type Constraints struct {
	Enum  []json.RawMessage `json:"enum,omitempty"`
	Const json.RawMessage   `json:"const,omitempty"`

	Minimum          json.Number `json:"minimum,omitempty"`
	Maximum          json.Number `json:"maximum,omitempty"`
	ExclusiveMinimum json.Number `json:"exclusiveMinimum,omitempty"`
	ExclusiveMaximum json.Number `json:"exclusiveMaximum,omitempty"`
	MultipleOf       json.Number `json:"multipleOf,omitempty"`

	// MinLength and MaxLength count code points.
	MinLength *int   `json:"minLength,omitempty"`
	MaxLength *int   `json:"maxLength,omitempty"`
	Pattern   string `json:"pattern,omitempty"`
	// MinDuration and MaxDuration bound a string such as "90s". They are not standard keywords.
	MinDuration string `json:"x-minDuration,omitempty"`
	MaxDuration string `json:"x-maxDuration,omitempty"`

	MinItems      *int `json:"minItems,omitempty"`
	MaxItems      *int `json:"maxItems,omitempty"`
	UniqueItems   bool `json:"uniqueItems,omitempty"`
	MinProperties *int `json:"minProperties,omitempty"`
	MaxProperties *int `json:"maxProperties,omitempty"`

	// compilePattern caches the compiled Pattern of a parsed schema.
	compilePattern func() (*regexp.Regexp, error)
}

// DurationPattern matches the strings that [time.ParseDuration] accepts.
const DurationPattern = `^[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)([nuµμm]?s|m|h))+)$`

// HasConstraints reports whether any keyword of c is set.
func (c *Constraints) HasConstraints() bool {
	return c.Enum != nil || c.Const != nil || c.hasNumberConstraints() ||
		c.MinLength != nil || c.MaxLength != nil || c.Pattern != "" || c.MinDuration != "" || c.MaxDuration != "" ||
		c.MinItems != nil || c.MaxItems != nil || c.UniqueItems || c.MinProperties != nil || c.MaxProperties != nil
}

func (c *Constraints) hasNumberConstraints() bool {
	return c.Minimum != "" || c.Maximum != "" || c.ExclusiveMinimum != "" || c.ExclusiveMaximum != "" || c.MultipleOf != ""
}

// CheckConstraints returns an error for the first constraint that value violates. value is a decoded JSON value
// with json.Number for numbers. The error is a predicate such as "must be at least 1", and never contains value.
func (c *Constraints) CheckConstraints(value any) error {
	if len(c.Enum) > 0 && !containsValue(c.Enum, value) {
		return fmt.Errorf("must be one of: %s", c.FormatEnum())
	}
	if c.Const != nil && !containsValue([]json.RawMessage{c.Const}, value) {
		return fmt.Errorf("must be %s", c.Const)
	}
	switch value := value.(type) {
	case json.Number:
		return c.checkNumber(value)
	case string:
		return c.checkString(value)
	case []any:
		if c.UniqueItems && hasDuplicates(value) {
			return errors.New("must not contain duplicates")
		}
		return checkCount(len(value), c.MinItems, c.MaxItems, "items")
	case map[string]any:
		return checkCount(len(value), c.MinProperties, c.MaxProperties, "entries")
	}
	return nil
}

// FormatEnum returns the values of Enum, separated by commas. Strings other than the empty one are unquoted.
func (c *Constraints) FormatEnum() string {
	words := make([]string, len(c.Enum))
	for i, value := range c.Enum {
		if json.Unmarshal(value, &words[i]) != nil || words[i] == "" {
			words[i] = string(value)
		}
	}
	return strings.Join(words, ", ")
}

func (c *Constraints) checkNumber(text json.Number) error {
	if !c.hasNumberConstraints() {
		return nil
	}
	number := ParseNumber(string(text))
	if number == nil {
		return errors.New("is out of range")
	}
	for _, rule := range []struct {
		bound       json.Number
		description string
		accepts     func(bound *big.Rat) bool
	}{
		{c.Minimum, "at least", func(bound *big.Rat) bool { return number.Cmp(bound) >= 0 }},
		{c.Maximum, "at most", func(bound *big.Rat) bool { return number.Cmp(bound) <= 0 }},
		{c.ExclusiveMinimum, "greater than", func(bound *big.Rat) bool { return number.Cmp(bound) > 0 }},
		{c.ExclusiveMaximum, "less than", func(bound *big.Rat) bool { return number.Cmp(bound) < 0 }},
		{c.MultipleOf, "a multiple of", func(bound *big.Rat) bool { return bound.Sign() != 0 && bound.Quo(number, bound).IsInt() }},
	} {
		if bound := ParseNumber(string(rule.bound)); bound != nil && !rule.accepts(bound) {
			return fmt.Errorf("must be %s %s", rule.description, rule.bound)
		}
	}
	return nil
}

func (c *Constraints) checkString(text string) error {
	if c.Pattern != "" {
		compile := c.compilePattern
		if compile == nil {
			compile = func() (*regexp.Regexp, error) { return regexp.Compile(c.Pattern) }
		}
		switch pattern, err := compile(); {
		case err != nil:
			return fmt.Errorf("has an invalid pattern in its schema: %w", err)
		case pattern.MatchString(text):
		case c.Pattern == DurationPattern:
			return errors.New(`must be a duration with a unit, such as "90s" or "1h30m"`)
		default:
			return fmt.Errorf("must match the pattern %s", c.Pattern)
		}
	}
	if c.MinDuration != "" || c.MaxDuration != "" {
		duration, _ := time.ParseDuration(text) // The decoder rejects a duration that overflows.
		if bound, err := time.ParseDuration(c.MinDuration); err == nil && duration < bound {
			return fmt.Errorf("must be at least %s", c.MinDuration)
		}
		if bound, err := time.ParseDuration(c.MaxDuration); err == nil && duration > bound {
			return fmt.Errorf("must be at most %s", c.MaxDuration)
		}
	}
	return checkCount(utf8.RuneCountInString(text), c.MinLength, c.MaxLength, "characters")
}

func checkCount(count int, minimum, maximum *int, unit string) error {
	switch isTooSmall, isTooLarge := minimum != nil && count < *minimum, maximum != nil && count > *maximum; {
	case isTooSmall && *minimum == 1:
		return errors.New("must not be empty")
	case isTooSmall:
		return fmt.Errorf("must have at least %d %s, not %d", *minimum, unit, count)
	case isTooLarge:
		return fmt.Errorf("must have at most %d %s, not %d", *maximum, unit, count)
	}
	return nil
}

// maxDigits bounds the length and the exponent of a number, and therefore the time that exact arithmetic takes.
const maxDigits = 400

// ParseNumber returns the exact value of a JSON number. It returns nil for other text, and for a number whose
// length or exponent exceeds 400.
func ParseNumber(text string) *big.Rat {
	if text == "" || len(text) > maxDigits || !json.Valid([]byte(text)) {
		return nil
	}
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		if exponent, err := strconv.Atoi(text[i+1:]); err != nil || exponent < -maxDigits || exponent > maxDigits {
			return nil
		}
	}
	number, _ := new(big.Rat).SetString(text)
	return number
}

func containsValue(candidates []json.RawMessage, value any) bool {
	key := formatCanonical(value)
	return slices.ContainsFunc(candidates, func(text json.RawMessage) bool {
		candidate, _ := parseValue(text) // text is part of a parsed schema.
		return formatCanonical(candidate) == key
	})
}

func hasDuplicates(items []any) bool {
	seen := make(map[string]bool, len(items))
	for _, item := range items {
		seen[formatCanonical(item)] = true
	}
	return len(seen) < len(items)
}

// formatCanonical returns the same text for values that JSON Schema considers equal, such as 1 and 1.0.
func formatCanonical(value any) string { return string(appendCanonical(nil, value)) }

func appendCanonical(text []byte, value any) []byte {
	switch value := value.(type) {
	case json.Number:
		if number := ParseNumber(string(value)); number != nil {
			return append(text, number.RatString()...)
		}
	case string:
		return strconv.AppendQuote(text, value)
	case []any:
		text = append(text, '[')
		for _, item := range value {
			text = append(appendCanonical(text, item), ',')
		}
		return append(text, ']')
	case map[string]any:
		text = append(text, '{')
		for _, key := range slices.Sorted(maps.Keys(value)) {
			text = append(appendCanonical(strconv.AppendQuote(text, key), value[key]), ',')
		}
		return append(text, '}')
	}
	return fmt.Append(text, value)
}
