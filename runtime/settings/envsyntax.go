package settings

import (
	"cmp"
	"fmt"
	"iter"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bubgen/bubgen/internal/textfile"
)

// The grammar of python-dotenv. Go's libraries differ from it in escapes, expansion and bare names.
const (
	envSpace     = `\t\v\f\x1c-\x1f\x85\p{Z}` // whitespace other than a line break
	envName      = `(?:'([^']+)'|([^'=#\n` + envSpace + `][^=#\n` + envSpace + `]*))`
	envValue     = `(?:'((?:\\'|[^'])*)'|"((?:\\"|[^"])*)"|[^'"\n` + envSpace + `][^\n]*)`
	envPadding   = `[` + envSpace + `]*`
	envStatement = `^` + envPadding + `(?:export[` + envSpace + `]+)?(?:` + envName + envPadding + `(=` + envPadding + envValue + `?)?)?` +
		envPadding + `(?:#[^\n]*)?(?:\n|$)`
)

// An EnvStatement is one assignment, bare name or invalid line of a .env file.
type EnvStatement struct {
	// Line counts from 1.
	Line int
	// Name is empty if the line is invalid. The references in Value are not expanded.
	Name, Value string
	// HasValue is false for a name without "=".
	HasValue bool
}

// ParseEnvStatements yields the statements of the .env content text, which must have LF line endings. It continues
// after an invalid line.
func ParseEnvStatements(text string) iter.Seq[EnvStatement] {
	return func(yield func(EnvStatement) bool) {
		if text == "" {
			return
		}
		statementPattern, commentPattern := regexp.MustCompile(envStatement), regexp.MustCompile(`[`+envSpace+`]#`)
		singleQuoteEscapes := strings.NewReplacer(`\\`, `\`, `\'`, `'`)
		doubleQuoteEscapes := strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\"`, `"`,
			`\a`, "\a", `\b`, "\b", `\f`, "\f", `\n`, "\n", `\r`, "\r", `\t`, "\t", `\v`, "\v")
		for rest, line := text, 1; rest != ""; {
			s, match := EnvStatement{Line: line}, statementPattern.FindStringSubmatch(rest)
			if match == nil {
				_, rest, _ = strings.Cut(rest, "\n")
				line++
			} else {
				rest, line = rest[len(match[0]):], line+strings.Count(match[0], "\n")
				assignment := match[3]
				s.Name, s.HasValue = cmp.Or(match[1], match[2]), assignment != ""
				switch value := strings.TrimSpace(strings.TrimPrefix(assignment, "=")); {
				case strings.HasPrefix(value, `'`):
					s.Value = singleQuoteEscapes.Replace(match[4])
				case strings.HasPrefix(value, `"`):
					s.Value = doubleQuoteEscapes.Replace(match[5])
				case s.HasValue:
					s.Value = strings.TrimSpace(commentPattern.Split(assignment[1:], 2)[0])
				}
			}
			if (match == nil || s.Name != "") && !yield(s) {
				return
			}
		}
	}
}

// listEnvNames returns the names of the variables that the .env content text appears to set. It includes those of
// invalid lines, so that a syntax error in one of the agent's variables is reported.
func listEnvNames(text string) []string {
	var names []string
	lines := strings.Split(text, "\n")
	for s := range ParseEnvStatements(text) {
		if s.Name == "" {
			line := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(lines[s.Line-1]), "export "))
			if end := strings.IndexAny(line, "=:"); end > 0 {
				s.Name, s.HasValue = strings.TrimSpace(line[:end]), true
			}
		}
		if s.HasValue {
			names = append(names, strings.Map(replaceControlRune, s.Name))
		}
	}
	return names
}

// replaceControlRune keeps an unapproved file from sending escape sequences to the terminal.
func replaceControlRune(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return utf8.RuneError
}

// parseEnv returns the variables that python-dotenv's load_dotenv reads from text. Unlike that function, it fails
// on an invalid line. Its errors omit values, which may be secrets.
func parseEnv(path, text string, process map[string]string) (map[string]string, error) {
	if text == "" {
		return nil, nil
	}
	vars, declared := map[string]string{}, map[string]bool{}
	referencePattern := regexp.MustCompile(`\$\{[^}:]*(?::-[^}]*)?\}`)
	expandedBytes := 0
	expandReference := func(reference string) string {
		name, value, _ := strings.Cut(reference[2:len(reference)-1], ":-")
		name = normalizeVariableName(name)
		if processValue, isSet := process[name]; isSet || declared[name] {
			value = cmp.Or(processValue, vars[name])
		}
		if expandedBytes += len(value); expandedBytes > maxFileSize {
			return ""
		}
		return value
	}
	for s := range ParseEnvStatements(text) {
		name, value := normalizeVariableName(s.Name), referencePattern.ReplaceAllStringFunc(s.Value, expandReference)
		switch {
		case s.Name == "":
			return nil, fmt.Errorf("%s:%d: expected NAME=value; fix the line, and close every quote", path, s.Line)
		case !utf8.ValidString(s.Name + s.Value):
			return nil, &textfile.EncodingError{Path: path, Line: s.Line}
		case expandedBytes > maxFileSize:
			return nil, fmt.Errorf("%s:%d: variable references expand to more than %d KiB", path, s.Line, maxFileSize>>10)
		case s.HasValue:
			vars[name] = value
		default:
			delete(vars, name)
		}
		declared[name] = true
	}
	return vars, nil
}
