package capability

import (
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bubgen/bubgen"
)

//go:embed rules.txt
var rulesText string

// fieldPrefix precedes the name of a struct field, since go/types does not record which type declares it.
const fieldPrefix = "(field)."

// A rule classifies the symbols that match its patterns.
type rule struct {
	patterns     []string
	capabilities []Capability
	isReflective bool
}

// A ruleSet maps each boundary package to its rules, in order of precedence.
type ruleSet map[string][]rule

// parseRules parses the format that rules.txt describes.
func parseRules(text string) (ruleSet, error) {
	rules := ruleSet{}
	var packages []string
	for line := range strings.Lines(strings.ReplaceAll(text, "SDK/", bubgen.Module+"/")) {
		fields := strings.Fields(line)
		if len(fields) == 0 || fields[0] == "#" {
			continue
		}
		if line[0] != '\t' {
			packages = fields
			continue
		}
		parsed := rule{patterns: fields[1:]}
		for name := range strings.SplitSeq(fields[0], ",") {
			switch capability, err := Parse(name); {
			case name == "reflective":
				parsed.isReflective = true
			case err == nil:
				parsed.capabilities = append(parsed.capabilities, capability)
			case name != "none":
				return nil, fmt.Errorf("parsing rules.txt: %w", err)
			}
		}
		for _, pkg := range packages {
			rules[pkg] = append(rules[pkg], parsed)
		}
	}
	return rules, nil
}

// classifySymbol returns the first rule that matches name in the package importPath. isData is true for a type or
// field, which only its exact name matches, and which is otherwise harmless. Any other unmatched symbol is [Unsafe].
func (s ruleSet) classifySymbol(importPath, name string, isData bool) rule {
	if !isData && isAlwaysHarmless(importPath, name) {
		return rule{}
	}
	matchesName := func(pattern string) bool {
		isMatch, _ := path.Match(pattern, name) // An invalid pattern matches nothing.
		return pattern == name || isMatch && !isData
	}
	for _, r := range s[importPath] {
		if slices.ContainsFunc(r.patterns, matchesName) {
			return r
		}
	}
	if isData {
		return rule{}
	}
	return rule{capabilities: []Capability{Unsafe}}
}

// isAlwaysHarmless reports whether name is an error variable, a method of errors, or a constant or method of a system package.
func isAlwaysHarmless(importPath, name string) bool {
	_, methodName, isMethod := strings.Cut(name, ".")
	if isSystemPackage(importPath) { // O_RDONLY, EINTR and Stat_t are not functions.
		return isMethod || strings.Contains(name, "_") || name == strings.ToUpper(name) && name != "DLL"
	}
	return strings.HasPrefix(name, "Err") || slices.Contains([]string{"Error", "String", "Temporary", "Timeout", "Unwrap"}, methodName)
}

// isSystemPackage reports whether the package's symbols differ between targets. They are classified by name alone.
func isSystemPackage(importPath string) bool {
	return slices.Contains([]string{"syscall", "golang.org/x/sys/unix", "golang.org/x/sys/windows"}, importPath)
}

// formatBoundaryPackage returns importPath, shortened to the package's name within the SDK.
func formatBoundaryPackage(importPath string) string {
	if strings.HasPrefix(importPath, bubgen.Module+"/") {
		return path.Base(importPath)
	}
	return importPath
}
