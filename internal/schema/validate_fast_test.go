package schema

import (
	"reflect"
	"testing"
)

// FuzzFastPathMatchesNormalization checks that normalizeArguments does not change arguments that isNormalized
// accepts.
func FuzzFastPathMatchesNormalization(f *testing.F) {
	s, _ := Parse([]byte(`{"type":"object","required":["s"],"properties":{"s":{"type":"string"},"i":{"type":"integer","default":1},` +
		`"n":{"type":"number"},"b":{"type":"boolean"},"e":{"type":"string","enum":["c"]}}}`))
	for call, expected := range map[string]bool{
		`{"s":"","i":-2}`: true,
		`{"\u0073": "<", "i":0,"n":1e2,"b":false,"e":"\u0063"}`: true,
		`{"s":""}`:                false,
		`{"i":2}`:                 false,
		`{"s":"","i":2.0}`:        false,
		`{"s":"","i":null}`:       false,
		`{"s":"","i":2,"i":3}`:    false,
		`{"s":"","i":2,"S":"x"}`:  false,
		`{"s":"","i":2,"e":"k"}`:  false,
		`{"s":"","i":2,"b":"no"}`: false,
		`{"s":1,"i":2}`:           false,
		`{"s":"","i":2}{}`:        false,
	} {
		if f.Add(call); s.isNormalized([]byte(call)) != expected {
			f.Errorf("%s: expected isNormalized = %v", call, expected)
		}
	}
	f.Fuzz(func(t *testing.T, call string) {
		if !s.isNormalized([]byte(call)) {
			return
		}
		normalized, _, err := s.normalizeArguments([]byte(call))
		expected, _ := parseValue(normalized)
		if got, _ := parseValue([]byte(call)); err != nil || !reflect.DeepEqual(got, expected) {
			t.Errorf("normalizeArguments = %s, %v", normalized, err)
		}
	})
}
