package files

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestLineMatcherAgreesWithRegexp(t *testing.T) {
	patternTokens := rapid.SampledFrom([]string{"a", "bk", "S", "é", "中", "(?i)", "|", "(ab|K)", "b*", "a+", "k?", "^", "$", ".", `\n`, `\b`, `\x{FFFD}`, "[Aa]", "@"})
	textTokens := rapid.SampledFrom([]string{"a", "A", "b", "B", "k", "K", "\u212a", "s", "ſ", "é", "É", "中", "\n", "\r\n", " ", "\xff", "`", "@"})
	rapid.Check(t, func(t *rapid.T) {
		pattern := strings.Join(rapid.SliceOfN(patternTokens, 1, 4).Draw(t, "pattern"), "")
		text := strings.Join(rapid.SliceOfN(textTokens, 20, 200).Draw(t, "text"), "")
		matcher, err := newLineMatcher(pattern)
		if err != nil {
			t.Fatal(err)
		}
		var got, expected []int
		for lineNumber := range matcher.findLines([]byte(text), new([]byte)) {
			got = append(got, lineNumber)
		}
		expression := regexp.MustCompile(pattern)
		for i, line := range slices.Collect(strings.Lines(text)) {
			if expression.MatchString(strings.TrimRight(line, "\r\n")) {
				expected = append(expected, i+1)
			}
		}
		if !slices.Equal(got, expected) {
			t.Fatalf("got the lines %v, expected %v", got, expected)
		}
	})
}
