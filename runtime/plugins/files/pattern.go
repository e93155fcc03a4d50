package files

import (
	"regexp"
	"strings"
)

// A pathPattern is a compiled glob in the syntax of .gitignore.
type pathPattern struct {
	expression *regexp.Regexp
	// literal occurs in every matching path, and is cheaper to test than expression.
	literal string
	// matchesName is true if the glob has no slash, and so applies to the last element of a path at any depth.
	matchesName bool
}

// compileGlob compiles glob. If expandsBraces is true, "{a,b}" matches either alternative.
func compileGlob(glob string, expandsBraces bool) (p pathPattern, err error) {
	p.matchesName, glob = !strings.Contains(glob, "/"), strings.TrimPrefix(glob, "/")
	var expression strings.Builder
	braceDepth, literalStart := 0, 0
	for i := 0; i < len(glob); {
		rest, startsElement := glob[i:], i == 0 || strings.IndexByte("/{,", glob[i-1]) >= 0
		translation, length := "", 1
		switch c := rest[0]; {
		case startsElement && strings.HasPrefix(rest, "**/"):
			translation, length = "(?:.*/)?", 3
		case startsElement && rest == "**":
			translation, length = ".+", 2
		case c == '*':
			translation = "[^/]*"
		case c == '?':
			translation = "[^/]"
		case c == '[':
			translation, length = translateClass(rest)
		case c == '\\' && len(rest) > 1:
			translation, length = regexp.QuoteMeta(rest[1:2]), 2
		case c == '{' && expandsBraces:
			translation, braceDepth = "(?:", braceDepth+1
		case c == ',' && braceDepth > 0:
			translation = "|"
		case c == '}' && braceDepth > 0:
			translation, braceDepth = ")", braceDepth-1
		}
		if i += length; translation != "" {
			literalStart = i
		} else if translation = regexp.QuoteMeta(rest[:1]); braceDepth == 0 && i-literalStart > len(p.literal) {
			p.literal = glob[literalStart:i]
		}
		expression.WriteString(translation)
	}
	p.expression, err = regexp.Compile("(?s)^" + expression.String() + "$")
	return p, err
}

// translateClass returns the regular expression for the character class at the start of glob, and its length in glob.
func translateClass(glob string) (translation string, length int) {
	start := 1
	if translation = "["; strings.HasPrefix(glob, "[!") || strings.HasPrefix(glob, "[^") {
		translation, start = "[^/", 2
	}
	for i := start; i < len(glob); i++ {
		switch {
		case glob[i] == '\\':
			i++
		case strings.HasPrefix(glob[i:], "[:"):
			i += strings.Index(glob[i:], ":]") + 1
		case glob[i] == ']' && i > start:
			if glob[start] == ']' || glob[start] == '-' { // It is literal in this position only.
				translation += `\`
			}
			return translation + glob[start:i+1], i + 1
		}
	}
	return "[", len(glob) // The class is unterminated, so the expression does not compile.
}

// matchesPath reports whether p matches the slash-separated relative path.
func (p pathPattern) matchesPath(path string) bool {
	if p.matchesName {
		path = path[strings.LastIndexByte(path, '/')+1:]
	}
	return strings.Contains(path, p.literal) && p.expression.MatchString(path)
}
