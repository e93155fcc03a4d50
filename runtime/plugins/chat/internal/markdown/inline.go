package markdown

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
)

// A span is a substring of a line with a single style.
type span struct {
	text string
	// style applies to this span alone; opens and closes apply from it onwards.
	style, opens, closes styled.Style
}

// A scanner splits a line into spans in one pass.
type scanner struct {
	text  string
	spans []span
	// open maps an emphasis marker, such as "**", to the span index of its unmatched opener.
	open map[string]int
	// labelIndex is the span index of the last "[", or -1.
	labelIndex int
	// absent caches the delimiters that do not occur in the remaining text, which keeps scanning linear.
	absent map[string]bool
}

// renderInline renders emphasis, code and links. An unmatched marker is rendered literally.
func renderInline(text string, base styled.Style) styled.Line {
	const special = "\\`*_~[]"
	if !strings.ContainsAny(text, special) {
		return styled.Text(base, text)
	}
	s := scanner{text: text, open: map[string]int{}, labelIndex: -1, absent: map[string]bool{}}
	for offset := 0; offset < len(text); {
		plain := strings.IndexAny(text[offset:], special)
		if plain < 0 {
			plain = len(text) - offset
		}
		if plain > 0 {
			offset += s.addText(text[offset : offset+plain])
		} else {
			offset += s.scanMarker(offset)
		}
	}

	line := make(styled.Line, 0, len(text))
	var active styled.Style
	for _, span := range s.spans {
		active = active&^span.closes | span.opens
		line = line.Add(base|active|span.style, span.text)
	}
	return line
}

// addText adds a plain span, and returns its length.
func (s *scanner) addText(text string) int {
	s.spans = append(s.spans, span{text: text})
	return len(text)
}

// scanMarker scans the token that starts with the special character at offset, and returns its length.
func (s *scanner) scanMarker(offset int) int {
	rest := s.text[offset:]
	switch rest[0] {
	case '\\':
		if len(rest) > 1 && strings.ContainsAny(rest[1:2], "\\`*_~[]()#+-.!|<>") {
			return 1 + s.addText(rest[1:2])
		}
		return s.addText(rest[:1])
	case '[':
		s.labelIndex = len(s.spans)
		return s.addText(rest[:1])
	case ']':
		return s.scanLink(rest)
	}
	run := rest[:len(rest)-len(strings.TrimLeft(rest, rest[:1]))]
	if run[0] == '`' {
		return s.scanCode(run, rest[len(run):])
	}
	before, _ := utf8.DecodeLastRuneInString(" " + s.text[max(offset-utf8.UTFMax, 0):offset])
	after := ' '
	if len(rest) > len(run) {
		after, _ = utf8.DecodeRuneInString(rest[len(run):])
	}
	s.scanEmphasis(run, before, after)
	return len(run)
}

// findDelimiter returns the prefix of text before end, and reports whether end was found.
func (s *scanner) findDelimiter(text, end string) (string, bool) {
	if s.absent[end] {
		return "", false
	}
	before, _, found := strings.Cut(text, end)
	s.absent[end] = !found
	return before, found
}

func (s *scanner) scanCode(ticks, rest string) int {
	code, ok := s.findDelimiter(rest, ticks)
	if !ok {
		return s.addText(ticks)
	}
	s.spans = append(s.spans, span{text: code, style: styled.Cyan})
	return len(code) + 2*len(ticks)
}

// scanLink scans the end of a link. The URL is always displayed, so a label cannot disguise it.
func (s *scanner) scanLink(rest string) int {
	labelIndex := s.labelIndex
	s.labelIndex = -1
	if labelIndex < 0 || !strings.HasPrefix(rest, "](") {
		return s.addText("]")
	}
	url, ok := s.findDelimiter(rest[2:], ")")
	if !ok {
		return s.addText("]")
	}
	s.spans[labelIndex] = span{opens: styled.Underline}
	s.spans = append(s.spans, span{text: " (" + url + ")", style: styled.Faint, closes: styled.Underline})
	return len(url) + len("]()")
}

func (s *scanner) scanEmphasis(run string, before, after rune) {
	var style styled.Style
	switch run {
	case "*", "_":
		style = styled.Italic
	case "**": // Not "__", which in an answer is far more often a Python name.
		style = styled.Bold
	case "***":
		style = styled.Bold | styled.Italic
	case "~~":
		style = styled.Strike
	default:
		s.addText(run)
		return
	}
	// A single marker inside a word is literal, as in snake_case and 2*3*4.
	inWord := func(r rune) bool {
		return len(run) == 1 && r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r))
	}
	opener, isOpen := s.open[run]
	switch {
	case isOpen && !unicode.IsSpace(before) && !inWord(after):
		delete(s.open, run)
		s.spans[opener] = span{opens: style}
		s.spans = append(s.spans, span{closes: style})
		return
	case !unicode.IsSpace(after) && !inWord(before):
		s.open[run] = len(s.spans)
	}
	s.addText(run)
}
