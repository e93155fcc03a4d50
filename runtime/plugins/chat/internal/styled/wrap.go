package styled

import (
	"slices"
	"strings"
)

// CountFitting returns the number of cells that fit in width columns, which is at least 1 for a non-empty line.
func (l Line) CountFitting(width int) int {
	for i, c := range l {
		if width -= c.Width; width < 0 {
			return max(i, 1)
		}
	}
	return len(l)
}

// Truncate cuts a line that is wider than width, and ends it with an ellipsis.
func (l Line) Truncate(width int) Line {
	if l.CountFitting(width) == len(l) {
		return l
	}
	return slices.Clip(l[:l.CountFitting(width-1)]).Add(Faint, "…")
}

// Wrap breaks a line into rows of at most width columns: between words or
// ideographs where it can, and inside a word where it must.
func (l Line) Wrap(width int) []Line {
	var rows []Line
	for {
		end := l.CountFitting(width)
		if end == len(l) {
			return append(rows, l)
		}
		for i := end; i > 0; i-- {
			if canBreakBetween(l[i-1], l[i]) {
				end = i
				break
			}
		}
		rows = append(rows, slices.Clip(l[:end]))
		for l = l[end:]; len(l) > 0 && l[0].Text == " "; {
			l = l[1:]
		}
		if len(l) == 0 {
			return rows
		}
	}
}

// closingPunctuation lists the characters that must not start a row.
const closingPunctuation = "，。、；：！？）》」』”,.;:!?)"

func canBreakBetween(before, after Cell) bool {
	if before.Text == " " {
		return false
	}
	return after.Text == " " ||
		(before.Width > 1 || after.Width > 1) && !strings.ContainsAny(after.Text, closingPunctuation)
}

// WrapWithPrefix wraps l, and prefixes the first row with first and the others with rest. The prefixes must be
// equally wide, and count towards width.
func (l Line) WrapWithPrefix(first, rest Line, width int) []Line {
	rows := l.Wrap(max(width-first.Width(), width/2))
	if len(first) == 0 {
		return rows
	}
	for i, row := range rows {
		rows[i], first = slices.Concat(first, row), rest
	}
	return rows
}
