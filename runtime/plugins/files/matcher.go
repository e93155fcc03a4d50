package files

import (
	"bytes"
	"encoding/binary"
	"iter"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bubgen/bubgen/runtime/settings"
)

// maxLiterals bounds the number of passes that a lineMatcher makes over a text.
const maxLiterals = 32

// A lineMatcher finds the lines that match a regular expression. Package regexp scans text at a small fraction of
// the speed of [bytes.Index], so the expression runs only on the lines that contain a required literal.
type lineMatcher struct {
	expression *regexp.Regexp
	// literals has an element that occurs in each matching line. It is one empty literal if none is required.
	literals [][]byte
	// foldsCase is true if literals are folded, and must be compared with folded text. See appendFolded.
	foldsCase bool
	// overlapsPlaceholder is true if masking a secret can create an occurrence of a literal.
	overlapsPlaceholder bool
}

func newLineMatcher(pattern string) (*lineMatcher, error) {
	expression, err := regexp.Compile(pattern)
	if err != nil {
		return nil, newInputError("pattern is not a valid RE2 expression (%w); escape a literal character with a backslash", err)
	}
	tree, _ := syntax.Parse(pattern, syntax.Perl) // Compile has parsed it.
	m := &lineMatcher{expression: expression}
	for _, literal := range m.findRequiredLiterals(tree) {
		placeholder := settings.Masked
		m.overlapsPlaceholder = m.overlapsPlaceholder || strings.ContainsAny(literal, "[]") || strings.Contains(placeholder, strings.ToLower(literal))
		if m.literals = append(m.literals, []byte(literal)); m.foldsCase {
			m.literals[len(m.literals)-1] = appendFolded(nil, []byte(literal))
		}
	}
	return m, nil
}

// findRequiredLiterals returns strings of which every match of tree contains at least one, and sets m.foldsCase.
func (m *lineMatcher) findRequiredLiterals(tree *syntax.Regexp) []string {
	literals := []string{""}
	switch tree.Op {
	case syntax.OpLiteral:
		isFolded := tree.Flags&syntax.FoldCase != 0
		m.foldsCase = m.foldsCase || isFolded
		// U+FFFD also matches invalid UTF-8, and appendFolded handles only ASCII. K and S have forms outside ASCII.
		for run := range strings.FieldsFuncSeq(string(tree.Rune), func(r rune) bool {
			return r == utf8.RuneError || isFolded && unicode.SimpleFold(r) != r && (r >= utf8.RuneSelf || strings.ContainsRune("KkSs", r))
		}) {
			if len(run) > len(literals[0]) {
				literals[0] = run
			}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return m.findRequiredLiterals(tree.Sub[0])
	case syntax.OpConcat:
		for _, operand := range tree.Sub {
			if candidates := m.findRequiredLiterals(operand); getMinLength(candidates) > getMinLength(literals) {
				literals = candidates
			}
		}
	case syntax.OpAlternate:
		var union []string
		for _, operand := range tree.Sub {
			union = append(union, m.findRequiredLiterals(operand)...)
		}
		if len(union) <= maxLiterals && getMinLength(union) > 0 {
			return union
		}
	}
	return literals
}

func getMinLength(texts []string) int {
	return len(slices.MinFunc(texts, func(a, b string) int { return len(a) - len(b) }))
}

// appendFolded appends text with bit 5 of each byte set, which makes both cases of an ASCII letter equal. It makes
// some other bytes equal too, which only adds candidates.
func appendFolded(folded, text []byte) []byte {
	folded = slices.Grow(folded, len(text))
	for ; len(text) >= 8; text = text[8:] {
		folded = binary.LittleEndian.AppendUint64(folded, binary.LittleEndian.Uint64(text)|0x2020202020202020)
	}
	for _, b := range text {
		folded = append(folded, b|0x20)
	}
	return folded
}

// getHaystack returns the form of text in which to search for m.literals. It may overwrite and grow scratch.
func (m *lineMatcher) getHaystack(text []byte, scratch *[]byte) []byte {
	if !m.foldsCase {
		return text
	}
	*scratch = appendFolded((*scratch)[:0], text)
	return *scratch
}

// mayMatchMasked returns false only if no line of text can match after its secrets are masked.
func (m *lineMatcher) mayMatchMasked(text []byte, scratch *[]byte) bool {
	haystack := m.getHaystack(text, scratch)
	return m.overlapsPlaceholder || slices.ContainsFunc(m.literals, func(literal []byte) bool { return bytes.Contains(haystack, literal) })
}

// findLines yields each matching line of text without its line ending, and its number from 1. scratch is a buffer
// that it may overwrite and grow.
func (m *lineMatcher) findLines(text []byte, scratch *[]byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		haystack := m.getHaystack(text, scratch)
		nextOffsets := slices.Repeat([]int{-1}, len(m.literals)) // An element is len(text) after its literal's last occurrence.
		for offset, lineNumber := 0, 1; offset < len(text); lineNumber++ {
			for i, literal := range m.literals {
				if nextOffsets[i] >= offset {
					continue
				}
				if nextOffsets[i] = offset + bytes.Index(haystack[offset:], literal); nextOffsets[i] < offset {
					nextOffsets[i] = len(text)
				}
			}
			candidate := slices.Min(nextOffsets)
			if candidate == len(text) {
				return
			}
			start := bytes.LastIndexByte(text[:candidate], '\n') + 1
			line, _, _ := bytes.Cut(text[start:], []byte("\n"))
			lineNumber, offset = lineNumber+bytes.Count(text[offset:start], []byte("\n")), start+len(line)+1
			if line = bytes.TrimSuffix(line, []byte("\r")); m.expression.Match(line) && !yield(lineNumber, line) {
				return
			}
		}
	}
}
