package settings

import (
	"strings"
	"unicode"
)

// Name returns the setting name of a Go field: its name in snake case. An
// initialism is one word, plural or not: AllowIDs gives "allow_ids".
func Name(goField string) string {
	letters := []rune(goField)
	var name strings.Builder
	for i, r := range letters {
		if i > 0 && startsWord(letters, i) {
			name.WriteByte('_')
		}
		name.WriteRune(unicode.ToLower(r))
	}
	return name.String()
}

func startsWord(letters []rune, i int) bool {
	lowerAt := func(i int) bool { return i < len(letters) && unicode.IsLower(letters[i]) }
	switch {
	case !unicode.IsUpper(letters[i]) || letters[i-1] == '_':
		return false
	case !unicode.IsUpper(letters[i-1]):
		return true
	default: // The last capital of a run starts the next word, unless only a plural s follows.
		return lowerAt(i+1) && (letters[i+1] != 's' || lowerAt(i+2))
	}
}

// toVariableName converts a setting's key to an environment variable name.
func toVariableName(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '.' || r == '-' {
			return '_'
		}
		return unicode.ToUpper(r)
	}, key)
}
