package bub

import "strings"

// A Prompt is the input to a model: an ordered list of text and media parts.
type Prompt []Part

// A Part is one media item if MIME is set, and text otherwise.
type Part struct {
	Text string `json:"text,omitempty"`

	// MIME is the media type, such as "image/png".
	MIME string `json:"mime,omitempty"`
	// Data is the media's content. If it is empty, URL locates the media.
	Data []byte `json:"data,omitempty"`
	URL  string `json:"url,omitempty"`
	// Name is the media's file name, if it has one.
	Name string `json:"name,omitempty"`
}

// IsMedia reports whether p is media rather than text.
func (p Part) IsMedia() bool { return p.MIME != "" }

// Text returns a prompt of plain text.
func Text(text string) Prompt { return Prompt{{Text: text}} }

// String returns the prompt's text parts, joined by newlines.
func (p Prompt) String() string {
	if len(p) == 1 {
		return p[0].Text
	}
	var texts []string
	for _, part := range p {
		if !part.IsMedia() {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n")
}
