package markdown

import (
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
)

const (
	// maxTableBytes is the size above which a table is rendered in parts, each with its own column widths.
	maxTableBytes = 16 << 10
	// minColumnWidth is the width below which a column is not shrunk.
	minColumnWidth = 4
	// columnGap separates columns.
	columnGap = "  "
)

// flushTable renders and clears the buffered table rows.
func (r *Renderer) flushTable(width int) []styled.Line {
	lines := r.table
	r.table, r.tableBytes = nil, 0
	if len(lines) == 0 {
		return nil
	}

	hasHeader := len(lines) > 1 && strings.Trim(lines[1], "|-: ") == ""
	var table [][]styled.Line
	var widths []int
	var rightAligned []bool
	for i, line := range lines {
		style := styled.Plain
		if hasHeader && i == 0 {
			style = styled.Bold
		}
		var cells []styled.Line
		for column, text := range splitRow(line) {
			if column == len(widths) {
				widths, rightAligned = append(widths, 0), append(rightAligned, false)
			}
			if hasHeader && i == 1 {
				rightAligned[column] = strings.HasSuffix(text, ":") && !strings.HasPrefix(text, ":")
				continue
			}
			cells = append(cells, renderInline(text, style))
			widths[column] = max(widths[column], cells[column].Width())
		}
		table = append(table, cells)
	}

	var rows []styled.Line
	if !shrinkColumns(widths, width-len(columnGap)*(len(widths)-1)) {
		for _, line := range lines {
			rows = append(rows, renderInline(line, styled.Plain).Wrap(width)...)
		}
		return r.emitRows(rows...)
	}
	if hasHeader {
		for _, w := range widths {
			table[1] = append(table[1], styled.Text(styled.Faint, strings.Repeat("─", w)))
		}
	}
	for _, cells := range table {
		rows = append(rows, renderTableRow(cells, widths, rightAligned)...)
	}
	return r.emitRows(rows...)
}

// splitRow returns the text of a row's cells.
func splitRow(line string) []string {
	const escapedBar = "\x00" // Sanitized text contains no NUL.
	line = strings.ReplaceAll(line[1:], `\|`, escapedBar)
	cells := strings.Split(strings.TrimSuffix(line, "|"), "|")
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(strings.TrimSpace(cell), escapedBar, "|")
	}
	return cells
}

// shrinkColumns narrows the widest of widths until their sum is at most maxWidth, and reports whether it
// succeeded.
func shrinkColumns(widths []int, maxWidth int) bool {
	for limit := min(slices.Max(widths), maxWidth); ; limit-- {
		total := 0
		for i := range widths {
			widths[i] = min(widths[i], limit)
			total += widths[i]
		}
		if total <= maxWidth || limit <= minColumnWidth {
			return total <= maxWidth && maxWidth >= minColumnWidth
		}
	}
}

// renderTableRow wraps cells to widths and aligns them in columns.
func renderTableRow(cells []styled.Line, widths []int, rightAligned []bool) []styled.Line {
	var rows []styled.Line
	start := 0
	for column, cell := range cells {
		for i, part := range cell.Wrap(widths[column]) {
			if i == len(rows) {
				rows = append(rows, nil)
			}
			pad := start - rows[i].Width()
			if rightAligned[column] {
				pad += widths[column] - part.Width()
			}
			rows[i] = append(rows[i].Add(styled.Plain, styled.Spaces(pad)), part...)
		}
		start += widths[column] + len(columnGap)
	}
	return rows
}
