// Package suggest finds the known name that is closest to a misspelt one.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// FindClosestMatch returns the candidate with the smallest edit distance to name. It returns false if that
// distance is too large for a typo: more than a third of name's length (at least 1, at most 3). Case and
// separators are ignored.
func FindClosestMatch(name string, candidates []string) (string, bool) {
	name = normalizeName(name)
	best, limit := "", min(max(len(name)/3, 1), 3)+1
	for _, candidate := range candidates {
		if d := computeDistance(name, normalizeName(candidate), limit); d < limit {
			best, limit = candidate, d
		}
	}
	return best, best != ""
}

// GetEditDistance returns the edit distance between a and b, as [FindClosestMatch] measures it.
func GetEditDistance(a, b string) int {
	return computeDistance(normalizeName(a), normalizeName(b), len(a)+len(b)+1)
}

// computeDistance returns the Levenshtein distance between a and b, or limit if their lengths differ by at least
// limit. A single transposition of adjacent bytes counts as 1.
func computeDistance(a, b string, limit int) int {
	if max(len(a)-len(b), len(b)-len(a)) >= limit {
		return limit
	}
	d := levenshtein.ComputeDistance(a, b)
	if d == 2 && len(a) == len(b) {
		for i := range len(a) - 1 {
			if a[i] == b[i+1] && a[i+1] == b[i] && a[:i] == b[:i] && a[i+2:] == b[i+2:] {
				return 1
			}
		}
	}
	return d
}

func normalizeName(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("_-. ", r) {
			return -1
		}
		return r
	}, strings.ToLower(name))
}
