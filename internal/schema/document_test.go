package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/schema"
)

func TestParseStrictRejectsUnenforcedKeywords(t *testing.T) {
	for text, expected := range map[string]string{
		`{"properties":{"a":{"format":"email"}}}`: `#/properties/a/format: the keyword "format" is not enforced`,
		`{"anyOf":[{"if":true}]}`:                 `#/anyOf/0/if: the keyword "if"`,
		`{"Required":["a"]}`:                      `the keyword "Required"`,
		`{"items":[{}]}`:                          "#/items must be a schema",
		`{"exclusiveMinimum":true}`:               "#/exclusiveMinimum has an invalid",
		`{"type":["string",{}]}`:                  "#/type has an invalid",
		`{"$ref":"other.json"}`:                   "#/$ref has an invalid",
		`{"pattern":"(?=a)"}`:                     "#/pattern: error parsing regexp",
		`{"enum":[]}`:                             "#/enum has an invalid",
		`[]`:                                      "# must be a schema",
		`{`:                                       "not valid JSON",
	} {
		if _, err := schema.ParseStrict([]byte(text)); !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("%s: got %v, expected %q", text, err, expected)
		}
	}
}

func TestValidateDocumentAppliesNoCoercion(t *testing.T) {
	s, err := schema.ParseStrict([]byte(`{"type":["object","null"],"required":["line"],
		"properties":{"line":{"type":"integer","minimum":1,"default":1},"next":{"$ref":"#"},"extra":{"additionalProperties":false}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for text, expected := range map[string]string{
		`{"line":1.0,"next":null,"other":2}`: "<nil>",
		`{"line":"1"}`:                       `property "line" must be of type integer`,
		`{"line":null}`:                      `property "line" must be of type integer`,
		`{}`:                                 `property "line" is missing`,
		`{"line":1,"next":{"line":0}}`:       `property "next.line" must be at least 1`,
		`{"line":1,"extra":{"a":1}}`:         `unknown property "extra.a"`,
		`[]`:                                 "the value must be of type object or null",
		`{"line":1} Done.`:                   "not valid JSON",
	} {
		if err := s.ValidateDocument([]byte(text)); !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("%s: got %v, expected %q", text, err, expected)
		}
	}
}
