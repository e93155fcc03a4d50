package provider

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"iter"

	"github.com/bubgen/bubgen/internal/textfile"
)

// readEvents yields the data of each server-sent event. The slice is valid until the next iteration. Event names
// are skipped, because every API repeats them in the data.
func readEvents(in io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		lines := textfile.NewScanner(in, maxEventSize)
		var data []byte
		for lines.Scan() {
			line := bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))
			if value, ok := bytes.CutPrefix(line, []byte("data:")); ok {
				if data = append(append(data, value...), '\n'); len(data) > maxEventSize {
					yield(nil, bufio.ErrTooLong)
					return
				}
			} else if len(line) == 0 {
				if event := bytes.TrimSpace(data); len(event) > 0 && !yield(event, nil) {
					return
				}
				data = data[:0]
			}
		}
		// Some servers omit the final blank line. A truncated event is not valid JSON.
		if event := bytes.TrimSpace(data); lines.Err() != nil {
			yield(nil, lines.Err())
		} else if json.Valid(event) {
			yield(event, nil)
		}
	}
}
