// Package editor implements the multi-line input buffer and its key bindings. The textarea of bubbles is not used
// because it searches PATH for a clipboard program at every start.
package editor

import (
	"strings"
	"unicode"

	"github.com/clipperhouse/displaywidth"

	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
)

// An Editor holds lines of text and a cursor. The zero value is empty.
type Editor struct {
	// Before and After are the text on either side of the cursor.
	Before, After string
	killed        string
}

// Text returns all the text.
func (e *Editor) Text() string { return e.Before + e.After }

// Set replaces the text, and puts the cursor at its end.
func (e *Editor) Set(text string) { e.Before, e.After = styled.Sanitize(text), "" }

// Insert adds text at the cursor. It normalizes line endings, because terminals paste them as carriage returns.
func (e *Editor) Insert(text string) {
	e.Before += styled.Sanitize(strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"))
}

// HandleKey applies an editing key, such as "ctrl+a", and reports whether it was handled. Up on the first line and
// down on the last are not handled.
func (e *Editor) HandleKey(key string) bool {
	head, tail := e.splitCurrentLine()
	switch key {
	case "left", "ctrl+b":
		e.moveCursor(-measureLastGrapheme(e.Before))
	case "right", "ctrl+f":
		e.moveCursor(measureFirstGrapheme(e.After))
	case "alt+b", "alt+left", "ctrl+left":
		e.moveCursor(-measureLastWord(e.Before))
	case "alt+f", "alt+right", "ctrl+right":
		e.moveCursor(measureFirstWord(e.After))
	case "home", "ctrl+a":
		e.moveCursor(-len(head))
	case "end", "ctrl+e":
		e.moveCursor(len(tail))
	case "up", "ctrl+p":
		if head == e.Before {
			return false
		}
		e.moveCursor(-len(head) - 1)
		e.moveToColumnOf(head)
	case "down", "ctrl+n":
		if tail == e.After {
			return false
		}
		e.moveCursor(len(tail) + 1)
		e.moveToColumnOf(head)
	case "backspace", "shift+backspace", "ctrl+h":
		e.deleteBytes(-measureLastGrapheme(e.Before))
	case "delete", "ctrl+d":
		e.deleteBytes(measureFirstGrapheme(e.After))
	case "ctrl+w", "alt+backspace":
		e.killed = e.deleteBytes(-measureLastWord(e.Before))
	case "alt+d":
		e.killed = e.deleteBytes(measureFirstWord(e.After))
	case "ctrl+u":
		e.killed = e.deleteBytes(-len(head))
	case "ctrl+k":
		e.killed = e.deleteBytes(len(tail))
	case "ctrl+y":
		e.Insert(e.killed)
	case "alt+enter", "shift+enter", "ctrl+j":
		e.Insert("\n")
	default:
		return false
	}
	return true
}

// splitCurrentLine returns the current line, split at the cursor.
func (e *Editor) splitCurrentLine() (head, tail string) {
	tail, _, _ = strings.Cut(e.After, "\n")
	return e.Before[strings.LastIndexByte(e.Before, '\n')+1:], tail
}

// moveCursor moves the cursor by n bytes.
func (e *Editor) moveCursor(n int) {
	text, offset := e.Text(), len(e.Before)+n
	e.Before, e.After = text[:offset], text[offset:]
}

// deleteBytes deletes and returns the n bytes after the cursor, or the -n before it.
func (e *Editor) deleteBytes(n int) (removed string) {
	if n < 0 {
		e.moveCursor(n)
		n = -n
	}
	removed, e.After = e.After[:n], e.After[n:]
	return removed
}

// moveToColumnOf moves the cursor within its line to the column that equals the display width of text.
func (e *Editor) moveToColumnOf(text string) {
	head, tail := e.splitCurrentLine()
	e.moveCursor(len(displaywidth.TruncateString(head+tail, displaywidth.String(text), "")) - len(head))
}

func measureFirstGrapheme(text string) int {
	g := displaywidth.StringGraphemes(text)
	if !g.Next() {
		return 0
	}
	return len(g.Value())
}

func measureLastGrapheme(text string) (size int) {
	for g := displaywidth.StringGraphemes(text[max(strings.LastIndexByte(text, '\n'), 0):]); g.Next(); {
		size = len(g.Value())
	}
	return size
}

func isWordRune(r rune) bool  { return unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) }
func isSeparator(r rune) bool { return !isWordRune(r) }

func measureFirstWord(text string) int {
	return len(text) - len(strings.TrimLeftFunc(strings.TrimLeftFunc(text, isSeparator), isWordRune))
}

func measureLastWord(text string) int {
	return len(text) - len(strings.TrimRightFunc(strings.TrimRightFunc(text, isSeparator), isWordRune))
}

// Render returns at most height rows of width columns around the cursor, and the cursor's row and column in them.
func (e *Editor) Render(width, height int) (rows []styled.Line, row, column int) {
	// Only the visible text is laid out, so the cost is independent of the buffer size.
	windowBytes := 4 * width * height
	before := strings.ToValidUTF8(e.Before[max(len(e.Before)-windowBytes, 0):], "")
	after := strings.ToValidUTF8(e.After[:min(len(e.After), windowBytes)], "")

	// The cursor occupies the next character's cell. At the end of a line, a space is the placeholder.
	if after == "" || after[0] == '\n' {
		after = " " + after
	}
	after = strings.ReplaceAll(after, "\t", styled.Spaces(styled.TabWidth))
	rowsToCursor := hardWrap(before+after[:measureFirstGrapheme(after)], width)
	row = len(rowsToCursor) - 1
	column = rowsToCursor[row][:len(rowsToCursor[row])-1].Width()

	rows = hardWrap(before+after, width)
	top := max(row-height+1, 0)
	return rows[top:min(top+height, len(rows))], row - top, column
}

// hardWrap breaks text into rows of width columns, ignoring word boundaries.
func hardWrap(text string, width int) []styled.Line {
	var rows []styled.Line
	for text := range strings.SplitSeq(text, "\n") {
		line := styled.Text(styled.Plain, text)
		for fit := line.CountFitting(width); fit < len(line); fit = line.CountFitting(width) {
			rows, line = append(rows, line[:fit]), line[fit:]
		}
		rows = append(rows, line)
	}
	return rows
}
