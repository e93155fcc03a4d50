// Package toolpolicy matches tool names against the patterns of a manifest's [tools] table and of the settings.
// The generator and the kernel share it, so that explain shows what an agent enforces.
package toolpolicy

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/internal/suggest"
)

// A Policy holds the [tools] tables of a manifest and its bases.
type Policy struct {
	// Allow has one list of patterns per manifest that sets allow. A tool must match every list.
	Allow         [][]string
	Deny, Confirm []string
}

// IsDenied reports whether p removes the tool name.
func (p Policy) IsDenied(name string) bool {
	return MatchesAny(p.Deny, name) || slices.ContainsFunc(p.Allow, func(patterns []string) bool { return !MatchesAny(patterns, name) })
}

// Matches reports whether pattern, in the syntax of [path.Match], matches name. A dot equals an underscore,
// because models see every dot as one.
func Matches(pattern, name string) bool {
	matches, _ := path.Match(strings.ReplaceAll(pattern, ".", "_"), strings.ReplaceAll(name, ".", "_"))
	return matches
}

// MatchesAny reports whether one of patterns matches name.
func MatchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Matches(pattern, name) })
}

// CheckPattern returns an error if pattern cannot match any valid tool name.
func CheckPattern(pattern string) error {
	const validCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-*?[^]"
	if _, err := path.Match(pattern, ""); err != nil || pattern == "" || strings.Trim(pattern, validCharacters) != "" {
		return errors.New("expected one tool name, optionally with the wildcards *, ? and [a-z]")
	}
	return nil
}

// FindIntendedPattern returns the pattern that was probably meant, if pattern matches none of names but is a near
// miss of one.
func FindIntendedPattern(pattern string, names []string) (string, bool) {
	var candidates []string
	for _, name := range names {
		section, _, hasSection := strings.Cut(name, ".")
		switch {
		case Matches(pattern, name):
			return "", false
		case Matches("*.[*]", pattern) && hasSection:
			candidates = append(candidates, section+".*")
		case Matches("*.[*]", pattern):
		case strings.HasSuffix(pattern, "*"):
			candidates = append(candidates, name+"*", section+"*")
		default:
			candidates = append(candidates, name)
		}
	}
	return suggest.FindClosestMatch(pattern, candidates)
}
