package settings

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bubgen/bubgen/internal/suggest"
)

// warnUnknownKeys returns a warning for each unknown key in the mapping table that is close to a setting's name.
// Other unknown keys may belong to plugins that this agent lacks, and are ignored.
func (s *Store) warnUnknownKeys(table *yaml.Node, prefix string) []string {
	var warnings []string
	for _, p := range listEntries(table) {
		key, value := prefix+p.key.Value, resolveAlias(p.value)
		warn := func(text string) {
			warnings = append(warnings, fmt.Sprintf("%s: %s %s", s.formatPosition(p.key), key, text))
		}
		if slices.ContainsFunc(s.bindings, func(b *binding) bool { return b.Key == key }) {
			continue
		}
		switch isSection := len(s.listNamesWithPrefix(key+".")) > 0; {
		case isSection && value.Kind == yaml.MappingNode:
			warnings = append(warnings, s.warnUnknownKeys(value, key+".")...)
		case isSection && value.Tag != "!!null":
			warn("is a section, so this value is ignored; put its settings below it, indented")
		case !isSection:
			if match, ok := suggest.FindClosestMatch(p.key.Value, s.listNamesWithPrefix(prefix)); ok {
				warn("is not a setting; did you mean " + prefix + match + "?")
			}
		}
	}
	return warnings
}

// warnUnknownVariables returns a warning for each of the brand's variables that is not a setting's, but is close to
// one.
func (s *Store) warnUnknownVariables() []string {
	var known, warnings []string
	for _, vars := range []map[string]string{s.process, s.dotenv.vars} {
		for variable, value := range vars {
			name, hasPrefix := strings.CutPrefix(variable, s.opts.Prefix)
			// Each provider has its own variables with these suffixes.
			if !hasPrefix || value == "" || strings.HasSuffix(name, "_API_KEY") || strings.HasSuffix(name, "_API_BASE") {
				continue
			}
			if known == nil {
				known = append(known, "HOME")
				for _, b := range s.bindings {
					known = append(known, b.VariableName())
				}
			}
			if slices.Contains(known, name) {
				continue
			}
			if match, ok := suggest.FindClosestMatch(name, known); ok {
				warnings = append(warnings, fmt.Sprintf("%s is not a setting; did you mean %s%s?", variable, s.opts.Prefix, match))
			}
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

// listNamesWithPrefix returns the settings and sections whose keys start with prefix, with prefix removed.
func (s *Store) listNamesWithPrefix(prefix string) []string {
	var names []string
	for _, b := range s.bindings {
		if rest, ok := strings.CutPrefix(b.Key, prefix); ok {
			names = append(names, rest)
			if section, _, ok := strings.Cut(rest, "."); ok {
				names = append(names, section)
			}
		}
	}
	return names
}
