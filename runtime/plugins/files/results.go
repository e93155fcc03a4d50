package files

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
)

const (
	// maxResults and maxResultBytes bound the output of a search, which stays below the default spill.threshold.
	maxResults     = 500
	maxResultBytes = 15_000
)

// A searchResult is a line of a file or, if lineNumber is 0, the file itself.
type searchResult struct {
	path       string
	lineNumber int
	text       string
}

func compareResults(a, b searchResult) int {
	return cmp.Or(strings.Compare(a.path, b.path), a.lineNumber-b.lineNumber)
}

// A resultSet keeps the results that sort first, so that a concurrent search has a deterministic output. It is safe
// for concurrent use.
type resultSet struct {
	mu sync.Mutex
	// results is sorted. One element beyond maxResults shows that the output is truncated.
	results []searchResult
}

// canInclude reports whether r sorts early enough to be kept.
func (s *resultSet) canInclude(r searchResult) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.results) <= maxResults || compareResults(r, s.results[maxResults]) < 0
}

func (s *resultSet) addResult(r searchResult) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, _ := slices.BinarySearchFunc(s.results, r, compareResults)
	s.results = slices.Insert(s.results, i, r)
	s.results = s.results[:min(len(s.results), maxResults+1)]
}

// formatResults returns one line for each result, and a note about the failureCount entries that were skipped.
func (s *resultSet) formatResults(failureCount int64) string {
	var lines []string
	byteCount := 0
	for i, r := range s.results {
		line := r.path
		if r.lineNumber > 0 {
			line = fmt.Sprintf("%s:%d:%s", r.path, r.lineNumber, r.text)
		}
		if byteCount += len(line) + 1; i == maxResults || byteCount > maxResultBytes {
			lines = append(lines, fmt.Sprintf("[truncated after %d results; narrow pattern or path]", i))
			break
		}
		lines = append(lines, line)
	}
	text := cmp.Or(strings.Join(lines, "\n"), "(no matches)")
	if failureCount > 0 {
		text += fmt.Sprintf("\n[entries skipped because they are unreadable or larger than 32 MiB: %d]", failureCount)
	}
	return text
}
