package textfile

import (
	"bufio"
	"bytes"
	"io"
)

// NewScanner returns a line scanner for r that fails with [bufio.ErrTooLong] on a line of limit bytes or more. It
// does not decode r. Its cost is linear in the line length, whereas [bufio.ScanLines] rescans the whole partial
// line after each read.
func NewScanner(r io.Reader, limit int) *bufio.Scanner {
	lines, searched := bufio.NewScanner(r), 0
	lines.Buffer(nil, limit)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	})
	return lines
}
