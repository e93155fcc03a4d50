package channel

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Addresses reports whether text contains one of names as a whole word, ignoring case: "acme" matches "Acme,
// hello" and "请acme回答", but not "acmeist". An agent is addressed by its brand name.
func Addresses(text string, names ...string) bool {
	text = strings.ToLower(text)
	for _, name := range names {
		name = strings.ToLower(name)
		for offset := 0; name != ""; {
			i := strings.Index(text[offset:], name)
			if i < 0 {
				break
			}
			before, _ := utf8.DecodeLastRuneInString(text[:offset+i])
			after, _ := utf8.DecodeRuneInString(text[offset+i+len(name):])
			if !isWordRune(before) && !isWordRune(after) {
				return true
			}
			offset += i + 1
		}
	}
	return false
}

// isWordRune reports whether r continues a word. It excludes scripts that do not separate words with spaces.
func isWordRune(r rune) bool {
	return r == '_' || unicode.In(r, unicode.Digit, unicode.Latin, unicode.Cyrillic, unicode.Greek)
}

// CutAddress removes the first word of text if it equals one of words, ignoring case. For example, it extracts the
// command from "@acme_bot ,help".
func CutAddress(text string, words ...string) (rest string, found bool) {
	first := text
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		first = text[:i]
	}
	for _, word := range words {
		if word != "" && strings.EqualFold(first, word) {
			return strings.TrimSpace(text[len(first):]), true
		}
	}
	return text, false
}
