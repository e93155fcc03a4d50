package telegram

import (
	"strings"
	"unicode"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

// The limits of one message. Telegram ignores entities beyond maxEntities.
const (
	maxTextLength = 4096
	maxEntities   = 100
)

// A formattedText is the text of one message. Styles are sent as entities instead of markup, so Text needs no
// escaping.
type formattedText struct {
	Text     string   `json:"text,omitempty"`
	Entities []entity `json:"entities,omitempty"`
}

// An entity applies a style to a range of UTF-16 code units.
type entity struct {
	Type     string `json:"type"`
	Offset   int    `json:"offset"`
	Length   int    `json:"length"`
	URL      string `json:"url,omitempty"`
	Language string `json:"language,omitempty"`
	User     *user  `json:"user,omitempty"`
}

// formatReply splits text into parts of at most limit, and formats each part as one message.
func formatReply(text string, kind bub.ReplyKind, limit int) (messages []formattedText) {
	split, render := channel.SplitPlain, formatPlainText
	if kind == bub.ReplyAnswer {
		split, render = channel.Split, formatMarkdown
	}
	for _, part := range split(text, limit) {
		f := render(part)
		if f.Text == "" {
			f = formatPlainText(part) // The part consists only of markup.
		}
		if channel.Length(f.Text) > maxTextLength || len(f.Entities) > maxEntities {
			messages = append(messages, formatReply(part, kind, limit/2)...)
		} else {
			messages = append(messages, f)
		}
	}
	return messages
}

// formatPlainText formats text without interpreting markup.
func formatPlainText(text string) formattedText {
	var w entityWriter
	w.writeProse(text, style{})
	return w.buildText()
}

// A style holds the formatting attributes of a run of text.
type style struct {
	bold, italic, quoted bool
	link                 string
}

// An entityWriter builds a [formattedText] from runs of text.
type entityWriter struct {
	text     strings.Builder
	length   int
	entities []entity
	// lastIndexByType maps each entity type to the index of its last entity.
	lastIndexByType map[string]int
}

// writeText appends text with the given entities, extending an adjacent entity of the same type and URL.
func (w *entityWriter) writeText(text string, entities ...entity) {
	n := channel.Length(text)
	if n == 0 {
		return
	}
	if w.lastIndexByType == nil {
		w.lastIndexByType = map[string]int{}
	}
	for _, e := range entities {
		if i, ok := w.lastIndexByType[e.Type]; ok && w.entities[i].Offset+w.entities[i].Length == w.length && w.entities[i].URL == e.URL {
			w.entities[i].Length += n
			continue
		}
		e.Offset, e.Length = w.length, n
		w.lastIndexByType[e.Type] = len(w.entities)
		w.entities = append(w.entities, e)
	}
	w.text.WriteString(text)
	w.length += n
}

func (s style) toEntities() (all []entity) {
	if s.quoted {
		all = append(all, entity{Type: "blockquote"})
	}
	if s.link != "" {
		all = append(all, entity{Type: "text_link", URL: s.link})
	}
	if s.bold {
		all = append(all, entity{Type: "bold"})
	}
	if s.italic {
		all = append(all, entity{Type: "italic"})
	}
	return all
}

// writeCode appends text with the code entity e. Telegram allows only a blockquote to contain it, so other styles
// are dropped.
func (w *entityWriter) writeCode(text string, s style, e entity) {
	w.writeText(text, append(style{quoted: s.quoted}.toEntities(), e)...)
}

// writeProse appends text in style s. Each @username is formatted as code, so that it notifies nobody.
func (w *entityWriter) writeProse(text string, s style) {
	for {
		start, end := findFirstMention(text)
		w.writeText(text[:start], s.toEntities()...)
		if start == end {
			return
		}
		w.writeCode(text[start:end], s, entity{Type: "code"})
		text = text[end:]
	}
}

// findFirstMention returns the byte range of the first @username, or an empty range at the end of text. It skips
// email addresses and URLs.
func findFirstMention(text string) (start, end int) {
	isUsernameRune := func(r rune) bool {
		return r == '_' || r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
	}
	previous, inURL := ' ', false
	for i, r := range text {
		inURL = inURL && !unicode.IsSpace(r) || strings.HasPrefix(text[i:], "://")
		if r == '@' && !isUsernameRune(previous) && !inURL {
			// After a trailing "@", the username may follow in the next run.
			if end := len(text) - len(strings.TrimLeftFunc(text[i+1:], isUsernameRune)); end > i+1 || end == len(text) {
				return i, end
			}
		}
		previous = r
	}
	return len(text), len(text)
}

// buildText returns the result without trailing whitespace, which Telegram would strip.
func (w *entityWriter) buildText() formattedText {
	f := formattedText{Text: strings.TrimRightFunc(w.text.String(), unicode.IsSpace)}
	length := channel.Length(f.Text)
	for _, e := range w.entities {
		if e.Length = min(e.Length, length-e.Offset); e.Length > 0 {
			f.Entities = append(f.Entities, e)
		}
	}
	return f
}
