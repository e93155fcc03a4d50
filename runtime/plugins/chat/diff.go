package chat

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
)

// maxDiffInputBytes limits the size of each version of a file whose diff is computed.
const maxDiffInputBytes = 4 << 20

// A fileDiff is the displayed form of a file change.
type fileDiff struct {
	// path is relative to the workspace if the file is inside it.
	path                     string
	lines                    []diffLine
	addedCount, removedCount int
	// note explains why there are no lines.
	note string
}

// A diffLine is a line of a unified diff's hunk, or the separator of two hunks.
type diffLine struct {
	// number is in the old file for a removed line, and otherwise in the new one. It is 0 for a separator or a note.
	number int
	// text includes the leading "+", "-" or space.
	text string
}

func newFileDiff(change *bub.FileChange, workspace string) fileDiff {
	d := fileDiff{path: change.Path}
	if relative, err := filepath.Rel(workspace, change.Path); err == nil && filepath.IsLocal(relative) {
		d.path = relative
	}
	switch {
	case max(len(change.Old), len(change.New)) > maxDiffInputBytes:
		d.note = "too large for a diff"
	case change.Old == change.New && change.Created:
		d.note = "empty"
	case change.Old == change.New:
		d.note = "no change"
	default:
		d.parseHunks(string(diff.Diff("old", []byte(change.Old), "new", []byte(change.New))))
	}
	return d
}

// parseHunks sets the lines and the counts from a unified diff of the files "old" and "new".
func (d *fileDiff) parseHunks(unified string) {
	var oldNumber, newNumber, lineCount int
	_, hunks, _ := strings.Cut(unified, "\n+++ new\n")
	for line := range strings.Lines(hunks) {
		switch line = strings.TrimSuffix(line, "\n"); line[0] {
		case '@':
			_, _ = fmt.Sscanf(line, "@@ -%d,%d +%d", &oldNumber, &lineCount, &newNumber) // diff.Diff always writes this form.
			if len(d.lines) > 0 {
				d.lines = append(d.lines, diffLine{text: "⋮"})
			}
		case '-':
			d.lines = append(d.lines, diffLine{oldNumber, line})
			oldNumber, d.removedCount = oldNumber+1, d.removedCount+1
		case '+':
			d.lines = append(d.lines, diffLine{newNumber, line})
			newNumber, d.addedCount = newNumber+1, d.addedCount+1
		case ' ':
			d.lines = append(d.lines, diffLine{newNumber, line})
			oldNumber, newNumber = oldNumber+1, newNumber+1
		default:
			d.lines = append(d.lines, diffLine{text: line})
		}
	}
}

// renderSummary renders the path and the counts, for the call's header.
func (d fileDiff) renderSummary() styled.Line {
	row := styled.Text(styled.Plain, " "+d.path)
	if d.note != "" {
		return row.Add(styled.Faint, " ("+d.note+")")
	}
	return row.Add(styled.Green, fmt.Sprintf(" +%d", d.addedCount)).Add(styled.Red, fmt.Sprintf(" -%d", d.removedCount))
}

// renderDiffs renders the lines of diffs with their numbers.
func (r *callRenderer) renderDiffs(diffs []fileDiff) (rows []styled.Line) {
	for _, d := range diffs {
		omittedCount := r.countOmittedLines(len(d.lines), maxDiffLines)
		lines, digitCount := d.lines[:len(d.lines)-omittedCount], 0
		for _, line := range lines {
			digitCount = max(digitCount, len(strconv.Itoa(line.number)))
		}
		for _, line := range lines {
			gutter := styled.Spaces(digitCount + 1)
			if line.number > 0 {
				gutter = fmt.Sprintf("%*d ", digitCount, line.number)
			}
			rows = append(rows, r.fitLine(styled.Text(styled.Faint, gutter), getDiffStyle(line.text, styled.Faint), line.text, true)...)
		}
		rows = append(rows, r.renderOmission(omittedCount, "more lines")...)
	}
	return rows
}

// getDiffStyle returns the colour of an added or removed line of a unified diff, or else defaultStyle.
func getDiffStyle(line string, defaultStyle styled.Style) styled.Style {
	switch {
	case strings.HasPrefix(line, "+"):
		return styled.Green
	case strings.HasPrefix(line, "-"):
		return styled.Red
	}
	return defaultStyle
}
