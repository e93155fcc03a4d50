package chat

import (
	"io"

	"github.com/charmbracelet/x/ansi"

	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
)

// A frame is the redrawable rows below the scrollback.
type frame struct {
	rows []styled.Line
	// row and column are the cursor position.
	row, column int
}

// A screen prints the conversation into the terminal's own scrollback, where it
// can be scrolled, searched and copied, and redraws only the frame below it.
type screen struct {
	out     io.Writer
	current frame
	// hiddenStyles are the attributes that are not printed.
	hiddenStyles styled.Style
}

// drawFrame prints finished, which is whole CRLF-terminated rows, and replaces the current frame with next.
func (s *screen) drawFrame(finished []byte, next frame, width int) error {
	buf := []byte(ansi.SetModeSynchronizedOutput + ansi.HideCursor)
	buf = appendCursorMove(buf, s.countRowsAboveCursor(width), 0)
	// Erasing from the screen's very first cell makes some terminals save it to the scrollback.
	buf = append(buf, " "+ansi.EraseScreenBelow+"\r"...)
	buf = append(buf, finished...)
	for i, row := range next.rows {
		if i > 0 {
			buf = append(buf, "\r\n"...)
		}
		buf = row.RemoveStyle(s.hiddenStyles).Append(buf)
	}
	buf = appendCursorMove(buf, len(next.rows)-1-next.row, next.column)
	buf = append(buf, ansi.ShowCursor+ansi.ResetModeSynchronizedOutput...)

	s.current = next
	_, err := s.out.Write(buf)
	return err
}

// countRowsAboveCursor counts the frame's rows above the cursor, including those that the terminal wrapped if it
// was narrowed to width after they were drawn.
func (s *screen) countRowsAboveCursor(width int) int {
	n := s.current.column / width
	for _, row := range s.current.rows[:s.current.row] {
		for n++; row.CountFitting(width) < len(row); n++ {
			row = row[row.CountFitting(width):]
		}
	}
	return n
}

// appendCursorMove appends the sequences that move the cursor up by up rows and to column.
func appendCursorMove(buf []byte, up, column int) []byte {
	buf = append(buf, '\r')
	if up > 0 {
		buf = append(buf, ansi.CursorUp(up)...)
	}
	if column > 0 {
		buf = append(buf, ansi.CursorForward(column)...)
	}
	return buf
}

// eraseAll erases the screen. The next frame is drawn at the top.
func (s *screen) eraseAll() {
	s.current = frame{}
	_, _ = io.WriteString(s.out, ansi.CursorHomePosition+ansi.EraseEntireScreen) // The next drawFrame reports a write error.
}
