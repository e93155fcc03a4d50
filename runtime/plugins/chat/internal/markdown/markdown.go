// Package markdown renders streaming Markdown for a terminal.
//
// It renders line by line, so a finished line goes to the scrollback and is never parsed again. The cost is
// therefore linear, but syntax that needs lookahead (reference links and setext headings) is rendered literally.
// The parsers that support it also build large tables at every start.
package markdown

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
)

// maxLineBytes is the length above which a line is split, which bounds the cost of previewing an unfinished line.
const maxLineBytes = 8 << 10

// A Renderer renders one answer. The zero value is ready.
type Renderer struct {
	pending      []byte   // the unfinished line
	fence        string   // the marker of the open code block
	fenceIndent  int      // the indentation of that marker
	table        []string // table rows, buffered until the column widths are known
	tableBytes   int      // their size in bytes
	started      bool     // whether any row has been emitted
	blankPending bool     // whether a blank line precedes the next row
}

// Write appends chunk to the input, and returns the rows that it completes.
func (r *Renderer) Write(chunk string, width int) []styled.Line {
	var rows []styled.Line
	for part := range strings.Lines(chunk) {
		part, ends := strings.CutSuffix(part, "\n")
		r.pending = append(r.pending, part...)
		for len(r.pending) > maxLineBytes {
			splitIndex := findSplitIndex(r.pending)
			rows = append(rows, r.renderLine(string(r.pending[:splitIndex]), width)...)
			r.pending = r.pending[splitIndex:]
		}
		if ends {
			rows = append(rows, r.renderLine(string(r.pending), width)...)
			r.pending = r.pending[:0]
		}
	}
	return rows
}

// findSplitIndex returns the index at which to split a line longer than maxLineBytes.
func findSplitIndex(line []byte) int {
	if space := bytes.LastIndexByte(line[:maxLineBytes], ' '); space > maxLineBytes/2 {
		return space + 1
	}
	splitIndex := maxLineBytes
	for splitIndex > maxLineBytes-utf8.UTFMax && !utf8.RuneStart(line[splitIndex]) {
		splitIndex--
	}
	return splitIndex
}

// RenderPending returns the rows of the buffered input as if it ended here. It does not modify r.
func (r *Renderer) RenderPending(width int) []styled.Line {
	ended := *r
	var rows []styled.Line
	if len(r.pending) > 0 {
		rows = ended.renderLine(string(r.pending), width)
	}
	return append(rows, ended.flushTable(width)...)
}

// renderLine renders one complete line.
func (r *Renderer) renderLine(text string, width int) []styled.Line {
	text = strings.ReplaceAll(styled.Sanitize(text), "\t", styled.Spaces(styled.TabWidth))
	body := strings.TrimLeft(text, " ")
	indent := len(text) - len(body)
	body = strings.TrimRight(body, " ")

	if r.fence != "" {
		if strings.HasPrefix(body, r.fence) && strings.Trim(body, r.fence[:1]) == "" && indent < r.fenceIndent+4 {
			r.fence, r.blankPending = "", true
			return nil
		}
		// Code has no margin and is left to the terminal to wrap, so that it copies as it was written.
		return r.emitRows(styled.Text(styled.Cyan, text[min(indent, r.fenceIndent):]))
	}
	if strings.HasPrefix(body, "|") {
		r.table, r.tableBytes = append(r.table, body), r.tableBytes+len(body)
		if r.tableBytes > maxTableBytes {
			return r.flushTable(width)
		}
		return nil
	}

	rows := r.flushTable(width)
	switch marker, language := parseOpeningFence(body); {
	case body == "":
		r.blankPending = true
	case marker != "":
		r.fence, r.fenceIndent, r.blankPending = marker, indent, true
		if language != "" {
			rows = append(rows, r.emitRows(styled.Text(styled.Faint, language))...)
		}
	default:
		rows = append(rows, r.emitRows(renderBlock(body, indent, width)...)...)
	}
	return rows
}

// emitRows returns rows, preceded by a pending blank line. Consecutive blank lines thus collapse into one, and
// leading and trailing ones are dropped.
func (r *Renderer) emitRows(rows ...styled.Line) []styled.Line {
	if r.blankPending && r.started {
		rows = append([]styled.Line{nil}, rows...)
	}
	r.started, r.blankPending = true, false
	return rows
}

// parseOpeningFence returns the marker and language of a line that opens a code block.
func parseOpeningFence(line string) (marker, language string) {
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return "", ""
	}
	language = strings.TrimLeft(line, line[:1])
	if strings.Contains(language, "`") {
		return "", ""
	}
	return line[:len(line)-len(language)], strings.TrimSpace(language)
}
