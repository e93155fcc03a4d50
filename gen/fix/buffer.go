package fix

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/internal/textfile"
)

// A buffer is the original text of one file and the edits that are pending on it.
type buffer struct {
	// lines are UTF-8, and include their line endings.
	lines      []string
	encoding   encoding.Encoding
	isManifest bool
	edits      []diag.Edit
}

func newBuffer(content []byte, isManifest bool) *buffer {
	return &buffer{lines: strings.SplitAfter(string(textfile.Decode(content)), "\n"), encoding: files.DetectEncoding(content), isManifest: isManifest}
}

// addEdit records edit and returns it with its exact position. It returns nil if the text at edit.Pos does not match,
// if edit overlaps an earlier one, or if a manifest would no longer parse, as when the corrected key already exists.
func (b *buffer) addEdit(edit diag.Edit) *diag.Edit {
	edit, found := b.locateEdit(edit)
	overlaps := func(other diag.Edit) bool {
		return other.Pos.Line == edit.Pos.Line && other.Pos.Col < edit.Pos.Col+len(edit.OldText) && edit.Pos.Col < other.Pos.Col+len(other.OldText)
	}
	if !found || slices.ContainsFunc(b.edits, overlaps) {
		return nil
	}
	edits := append(slices.Clip(b.edits), edit)
	if b.isManifest && !manifest.IsValidTOML(applyEdits(b.lines, edits)) {
		return nil
	}
	b.edits = edits
	return &edit
}

// locateEdit resolves the two inexact forms that [diag.Edit] allows, and reports whether OldText is at the position.
func (b *buffer) locateEdit(edit diag.Edit) (diag.Edit, bool) {
	if edit.Pos.Line > len(b.lines) || edit.Pos.Col > len(b.lines[edit.Pos.Line-1]) {
		return edit, false
	}
	text := b.lines[edit.Pos.Line-1][edit.Pos.Col-1:]
	unquoted := strings.TrimLeft(text, `"'`)
	edit.Pos = edit.Pos.AddColumns(len(text) - len(unquoted))
	for !hasWordPrefix(unquoted, edit.OldText) {
		oldParent, oldSuffix, isDotted := strings.Cut(edit.OldText, ".")
		newSuffix, hasSameParent := strings.CutPrefix(edit.NewText, oldParent+".")
		if !isDotted || !hasSameParent {
			return edit, false
		}
		edit.OldText, edit.NewText = oldSuffix, newSuffix
	}
	return edit, true
}

// hasWordPrefix reports whether text starts with word, and word does not end in the middle of an identifier.
func hasWordPrefix(text, word string) bool {
	suffix, found := strings.CutPrefix(text, word)
	next, _ := utf8.DecodeRuneInString(suffix)
	return found && !unicode.IsLetter(next) && !unicode.IsDigit(next) && next != '_' && next != '-'
}

// encodeContent returns the edited file in its original encoding.
func (b *buffer) encodeContent() ([]byte, error) {
	return b.encoding.NewEncoder().Bytes([]byte(applyEdits(b.lines, b.edits)))
}

// applyEdits returns the text of lines after edits. It works from right to left, so that columns stay valid.
func applyEdits(lines []string, edits []diag.Edit) string {
	lines = slices.Clone(lines)
	for _, edit := range slices.SortedFunc(slices.Values(edits), func(a, b diag.Edit) int { return cmp.Compare(b.Pos.Col, a.Pos.Col) }) {
		line, start := lines[edit.Pos.Line-1], edit.Pos.Col-1
		lines[edit.Pos.Line-1] = line[:start] + edit.NewText + line[start+len(edit.OldText):]
	}
	return strings.Join(lines, "")
}
