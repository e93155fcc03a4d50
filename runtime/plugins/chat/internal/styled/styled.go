// Package styled lays out styled text in terminal cells. All chat output passes through it, so that no text can
// inject an escape sequence.
package styled

import (
	"strings"
	"unicode"

	"github.com/clipperhouse/displaywidth"
)

// A Style is a bit set of text attributes. If several colours are set, the last one declared applies.
type Style uint16

// The text attributes. Colours come from the terminal's palette, so they match its theme.
const (
	Bold Style = 1 << iota
	Faint
	Italic
	Underline
	Strike
	Magenta
	Green
	Red
	Cyan

	Plain Style = 0
	// Colors is the set of all colours.
	Colors = Magenta | Green | Red | Cyan
)

// appendTo appends the sequence that sets exactly this style.
func (s Style) appendTo(out []byte) []byte {
	out = append(out, "\x1b[0"...)
	for i, code := range [...]string{";1", ";2", ";3", ";4", ";9", ";35", ";32", ";31", ";36"} {
		if s&(1<<i) != 0 {
			out = append(out, code...)
		}
	}
	return append(out, 'm')
}

// A Cell is one grapheme cluster, such as an accented letter, an emoji or an ideograph.
type Cell struct {
	Text  string
	Width int
	Style Style
}

// A Line is a row of cells.
type Line []Cell

// TabWidth is the number of spaces that replace a tab.
const TabWidth = 4

// Sanitize makes text safe to print. It removes carriage returns, and replaces every other control character
// except newline and tab with a visible symbol.
func Sanitize(text string) string {
	const controlPictures = '\u2400'
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return r
		case r == '\r':
			return -1
		case r < ' ':
			return controlPictures + r
		case unicode.IsControl(r), '\u202a' <= r && r <= '\u202e', '\u2066' <= r && r <= '\u2069': // The ranges are bidirectional controls.
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Text returns sanitized text as a line, with a space for each newline.
func Text(style Style, text string) Line { return make(Line, 0, len(text)).Add(style, text) }

// Add appends text, converted as by [Text].
func (l Line) Add(style Style, text string) Line {
	for g := displaywidth.StringGraphemes(Sanitize(text)); g.Next(); {
		switch g.Value() {
		case "\n":
			l = append(l, Cell{" ", 1, style})
		case "\t":
			l = l.Add(style, Spaces(TabWidth))
		default:
			l = append(l, Cell{g.Value(), g.Width(), style})
		}
	}
	return l
}

// RemoveStyle clears the attributes of style in each cell of l, in place, and returns l.
func (l Line) RemoveStyle(style Style) Line {
	for i := range l {
		l[i].Style &^= style
	}
	return l
}

// Spaces returns n spaces, or none if n is negative.
func Spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

// Width returns the line's display width in columns.
func (l Line) Width() int {
	width := 0
	for _, c := range l {
		width += c.Width
	}
	return width
}

// Append appends the line to out with its escape sequences, and resets the style at the end.
func (l Line) Append(out []byte) []byte {
	style := Plain
	for _, c := range l {
		if c.Style != style {
			style = c.Style
			out = style.appendTo(out)
		}
		out = append(out, c.Text...)
	}
	if style != Plain {
		out = Plain.appendTo(out)
	}
	return out
}

// String returns the line's text without its styles.
func (l Line) String() string {
	var text strings.Builder
	for _, c := range l {
		text.WriteString(c.Text)
	}
	return text.String()
}
