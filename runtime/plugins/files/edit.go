package files

import (
	"context"
	"fmt"
	"io/fs"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
)

// EditArgs are the arguments of fs.edit.
type EditArgs struct {
	// Path is absolute, or relative to the workspace.
	Path string `json:"path"`
	// Old is the exact text to replace. It must occur exactly once.
	Old string `json:"old"`
	// New is the replacement text.
	New string `json:"new"`
	// Start is the number of lines to skip before searching.
	Start int `json:"start,omitempty"`
}

// Edit replaces one occurrence of a string in a text file.
//
//bub:tool fs.edit privileged
func (p *Plugin) Edit(ctx context.Context, state *bub.State, in EditArgs) (string, error) {
	var line int
	err := p.updateFile(ctx, state, in.Path, func(u *update) (err error) {
		line, err = in.applyTo(u)
		return err
	})
	if err != nil {
		return "", toToolError(in.Path, err)
	}
	return fmt.Sprintf("edited %s at line %d", in.Path, line), nil
}

// applyTo sets the new content of u, and returns the line number of the match.
func (in EditArgs) applyTo(u *update) (line int, err error) {
	if u.oldInfo == nil {
		return 0, fs.ErrNotExist
	}
	u.newContent, line, err = in.applyEdit(u.oldContent)
	return line, err
}

// applyEdit returns the edited text and the line number of the match. It compares with line endings normalized to
// LF, as fs.read displays them.
func (in EditArgs) applyEdit(text string) (string, int, error) {
	switch {
	case len(text) > maxFileBytes:
		return "", 0, newInputError("%s is larger than 32 MiB, the limit for editing", in.Path)
	case strings.Contains(text, "\x00"):
		return "", 0, newInputError("%s is binary or UTF-16 and cannot be edited; replace it with fs.write", in.Path)
	case in.Old == "":
		return "", 0, newInputError("old is empty; pass the text to replace, or write the whole file")
	}
	normalized, old, replacement := normalizeLineEndings(text), normalizeLineEndings(in.Old), normalizeLineEndings(in.New)
	begin, err := in.findUniqueMatch(normalized, old)
	if err != nil {
		return "", 0, err
	}
	line := getLineNumber(normalized, begin)

	// Exclude the common prefix and suffix of old and new, to preserve their original line endings.
	for old != "" && replacement != "" && old[0] == replacement[0] {
		old, replacement, begin = old[1:], replacement[1:], begin+1
	}
	for old != "" && replacement != "" && old[len(old)-1] == replacement[len(replacement)-1] {
		old, replacement = old[:len(old)-1], replacement[:len(replacement)-1]
	}
	from := advanceOffset(text, 0, begin)
	to := advanceOffset(text, from, len(old))
	return text[:from] + strings.ReplaceAll(replacement, "\n", detectLineEnding(text, from)) + text[to:], line, nil
}

// findUniqueMatch returns the byte offset of old in text, after in.Start lines. It fails unless old occurs exactly
// once.
func (in EditArgs) findUniqueMatch(text, old string) (int, error) {
	rest := text
	for skipped := 0; skipped < in.Start && rest != ""; skipped++ {
		_, rest, _ = strings.Cut(rest, "\n")
	}
	skipped := len(text) - len(rest)
	first := strings.Index(rest, old)
	if first < 0 {
		location := in.Path
		if in.Start > 0 {
			location += fmt.Sprintf(" after line %d", in.Start)
		}
		return 0, newInputError("old does not occur in %s; read the file again and copy the text exactly, with its indentation", location)
	}
	if last := strings.LastIndex(rest, old); last != first {
		return 0, newInputError("old occurs %d times in %s, from line %d to line %d; include more surrounding text to make it unique",
			max(strings.Count(rest, old), 2), in.Path, getLineNumber(text, skipped+first), getLineNumber(text, skipped+last)) // Count ignores overlapping matches.
	}
	return skipped + first, nil
}

func normalizeLineEndings(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func getLineNumber(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// advanceOffset returns the offset n bytes after from, counting a CRLF as one byte.
func advanceOffset(text string, from, n int) int {
	for range n {
		if strings.HasPrefix(text[from:], "\r\n") {
			from++
		}
		from++
	}
	return from
}

// detectLineEnding returns the line ending of the line at offset or, if it has none, of the previous line.
func detectLineEnding(text string, offset int) string {
	if i := strings.IndexByte(text[offset:], '\n'); i >= 0 {
		offset += i + 1
	}
	if strings.HasSuffix(text[:strings.LastIndexByte(text[:offset], '\n')+1], "\r\n") {
		return "\r\n"
	}
	return "\n"
}
