// Package textfile decodes text files: UTF-8 with or without a byte-order mark, and UTF-16 with one. Invalid UTF-8
// bytes are preserved.
package textfile

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns the text of r as UTF-8, without a byte-order mark.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, newDecoder()) }

// Decode returns encoded as UTF-8, without a byte-order mark.
func Decode(encoded []byte) []byte {
	text, _, _ := transform.Bytes(newDecoder(), encoded) // The decoder substitutes U+FFFD for invalid UTF-16, and never fails.
	return text
}

// String decodes encoded as [Decode] does, and converts "\r\n" and "\r" line endings to "\n".
func String(encoded []byte) string {
	return strings.ReplaceAll(strings.ReplaceAll(string(Decode(encoded)), "\r\n", "\n"), "\r", "\n")
}

// ReadFile returns the file at path as UTF-8, without a byte-order mark. It fails if the text exceeds maxBytes.
func ReadFile(path string, maxBytes int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(NewReader(file), int64(maxBytes)+1))
	if len(text) > maxBytes {
		return nil, fmt.Errorf("%s is larger than %d KiB", path, maxBytes>>10)
	}
	return text, err
}

func newDecoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }
