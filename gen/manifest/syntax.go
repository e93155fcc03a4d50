package manifest

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// IsValidTOML reports whether text parses as TOML.
func IsValidTOML(text string) bool { return toml.Unmarshal([]byte(text), new(map[string]any)) == nil }

// QuoteString returns text as a double-quoted TOML string.
func QuoteString(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text)                // Invalid UTF-8 becomes U+FFFD.
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`) // TOML, unlike JSON, forbids a literal DEL.
}

// getSyntaxFix returns the fix hint for an error message of the TOML parser.
func getSyntaxFix(message string) string {
	contains := func(text string) bool { return strings.Contains(message, text) }
	switch {
	case contains("already"), contains("should be a table"):
		return "keep one of the two"
	case contains("escape"):
		return "write paths with forward slashes, or put the string in 'single quotes'"
	case contains("expected value"), contains("at start of value"), contains("must be quoted"), contains("expected keyword"):
		return `put text in straight double quotes, as in name = "acme"`
	case contains("after array value"), contains("array is incomplete"):
		return `separate the entries with commas and close the list, as in ["a", "b"]`
	case contains("cannot have new lines"), contains("unterminated"):
		return `close the string on its line, or use """three quotes""" for several lines`
	}
	return "write each line as key = value, or as a [table] header"
}

// checkLimits returns an error and its byte offset if text exceeds [MaxDepth] or [MaxKeys]. It runs before
// the TOML decoder, whose time is quadratic in the number of keys, tables and lists.
func checkLimits(text string) (offset int, err error) {
	bracketDepth, dotCount, keyCount := 0, 0, 0
	for _, span := range tokenRegexp().FindAllStringIndex(text, -1) {
		switch text[span[0]] {
		case '[', '{':
			bracketDepth++
			keyCount++
		case ']', '}':
			bracketDepth--
			keyCount, dotCount = keyCount+dotCount, 0
		case '=':
			keyCount, dotCount = keyCount+dotCount+1, 0
		case ',', '\n':
			dotCount = 0
		case '"', '\'', '#':
		default:
			dotCount += strings.Count(text[span[0]:span[1]], ".")
		}
		if max(bracketDepth, dotCount) > MaxDepth {
			return span[0], fmt.Errorf("nesting exceeds the limit of %d levels", MaxDepth)
		}
		if keyCount > MaxKeys {
			return span[0], fmt.Errorf("the manifest exceeds the limit of %d keys, tables and lists", MaxKeys)
		}
	}
	return 0, nil
}
