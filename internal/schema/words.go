package schema

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
)

// FromWords turns a command's words into arguments for s. Positional words come
// first and fill the properties in order; the rest are name=value.
func (s *Schema) FromWords(words []string) (json.RawMessage, error) {
	arguments := map[string]json.RawMessage{}
	named := false
	for i, word := range words {
		name, text, ok := strings.Cut(word, "=")
		switch {
		case ok && isName(name):
			named = true
		case named:
			return nil, fmt.Errorf("positional argument %q must come before named arguments", word)
		case i >= len(s.Properties):
			return nil, fmt.Errorf("unexpected extra argument %q; quote words that belong together", word)
		default:
			name, text = s.Properties[i].Name, word
		}
		if _, isDuplicate := arguments[name]; isDuplicate {
			return nil, fmt.Errorf("argument %q is given twice", name)
		}
		arguments[name] = s.Properties.Get(name).FromText(text)
	}
	return json.Marshal(arguments)
}

// FromText converts text to a JSON value of the type that s describes: a string is taken literally, an array may
// be comma-separated, and any other type is parsed as JSON. Text that matches none of these stays a string, which
// [Schema.Decode] then rejects.
func (s *Schema) FromText(text string) json.RawMessage {
	if s == nil {
		s = new(Schema)
	}
	var value any = text
	switch {
	case s.Type == String:
	case s.Type == Array && !strings.HasPrefix(text, "["):
		items := []json.RawMessage{}
		for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
			items = append(items, s.Items.FromText(strings.TrimSpace(item)))
		}
		value = items
	case s.Type == Boolean && json.Valid([]byte(strings.ToLower(text))):
		return json.RawMessage(strings.ToLower(text))
	case json.Valid([]byte(text)):
		return json.RawMessage(text)
	}
	encoded, _ := json.Marshal(value) // Strings and valid JSON always marshal.
	return encoded
}

// isName reports whether s is an argument name, as in "path=a.txt", and not the start of a word such as
// "https://a/?b=c".
func isName(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
	})
}
