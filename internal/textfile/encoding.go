package textfile

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// An EncodingError reports a line that is not valid UTF-8.
type EncodingError struct {
	Path string
	// Line counts from 1.
	Line int
}

func (e *EncodingError) Error() string {
	return fmt.Sprintf("%s:%d: text is not valid UTF-8; save the file as UTF-8", e.Path, e.Line)
}

// FindInvalidLine returns the 1-based number of the first line of text that is not valid UTF-8, or 0.
func FindInvalidLine(text string) int {
	lineNumber := 0
	for line := range strings.Lines(text) {
		if lineNumber++; !utf8.ValidString(line) {
			return lineNumber
		}
	}
	return 0
}

// CheckEncoding returns an [EncodingError] if text, the decoded content of the file at path, is not valid UTF-8.
func CheckEncoding(path, text string) error {
	if line := FindInvalidLine(text); line > 0 {
		return &EncodingError{path, line}
	}
	return nil
}
