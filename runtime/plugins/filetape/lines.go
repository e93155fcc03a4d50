package filetape

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"os"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/disk"
	"github.com/bubgen/bubgen/runtime/tape"
)

const (
	// maxLineBytes is the size of the largest entry plus an allowance for its ID, kind and date.
	maxLineBytes = tape.MaxEntry + 1<<10

	// A backward scan starts with a block that usually contains the last line, and doubles the block size.
	initialBlockSize = 2 << 10
	maxBlockSize     = 16 << 10
)

// A file is an open tape, limited to the size that it had when it was opened. Its iterators stop at the first
// error, and store it in err.
type file struct {
	*os.File
	size int64
	mode os.FileMode
	err  error
}

// A line is one line of a file. Its text is valid until the next line is read.
type line struct {
	offset int64
	text   []byte // with its \n, unless it ends the file without one
}

func (l line) hasNewline() bool { return bytes.HasSuffix(l.text, []byte("\n")) }

func openFile(path string, flag int) (*file, error) {
	f, err := os.OpenFile(path, flag|disk.NoPoll, fileMode)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &file{File: f, size: info.Size(), mode: info.Mode()}, nil
}

// scanForward yields the lines in the byte range [from, to).
func (f *file) scanForward(from, to int64) iter.Seq[line] {
	return func(yield func(line) bool) {
		if from >= to {
			return
		}
		lines := bufio.NewScanner(io.NewSectionReader(f, from, to-from))
		lines.Buffer(make([]byte, min(to-from+1, maxBlockSize)), maxLineBytes+1)
		lines.Split(splitLines)
		for lines.Scan() {
			if !yield(line{from, lines.Bytes()}) {
				return
			}
			from += int64(len(lines.Bytes()))
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			f.setLineTooLongError(from)
		} else if err != nil {
			f.err = err
		}
	}
}

// splitLines is [bufio.ScanLines], but keeps each line's end so that offsets can be counted.
func splitLines(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if advance, _, _ = bufio.ScanLines(data, atEOF); advance == 0 {
		return 0, nil, nil
	}
	return advance, data[:advance], nil
}

// scanBackward yields the lines in reverse order. If kind is not empty, it skips blocks that cannot contain an
// entry of that kind.
func (f *file) scanBackward(kind tape.Kind) iter.Seq[line] {
	return func(yield func(line) bool) {
		var buf, pending []byte // pending holds the bytes at offset that were read and not yet yielded.
		offset, block := f.size, initialBlockSize
		for offset > 0 || len(pending) > 0 {
			start := bytes.LastIndexByte(pending[:max(len(pending)-1, 0)], '\n') + 1
			if len(pending)-start > maxLineBytes {
				f.setLineTooLongError(offset + int64(start))
				return
			}
			if start > 0 || offset == 0 {
				if !yield(line{offset + int64(start), pending[start:]}) {
					return
				}
				pending = pending[:start]
				continue
			}
			// Doubling pending keeps the cost of a long line linear in its length.
			n := int(min(offset, int64(max(block, min(len(pending), maxLineBytes+1-len(pending))))))
			if cap(buf) < n+len(pending) {
				buf = make([]byte, n+len(pending), n+len(pending)+block)
			}
			buf = buf[:n+len(pending)]
			copy(buf[n:], pending)
			offset, pending, block = offset-int64(n), buf, min(2*block, maxBlockSize)
			read, err := f.ReadAt(buf[:n], offset)
			if errors.Is(err, io.EOF) { // A writer has just truncated a torn line.
				pending = buf[:read]
			} else if err != nil {
				f.err = err
				return
			}
			if kind != "" && len(pending) <= maxLineBytes && !mayContainKind(pending, kind) {
				// Keep only the first line, which may start in the preceding block.
				if end := bytes.IndexByte(pending, '\n'); end >= 0 {
					pending = pending[:end+1]
				}
			}
		}
	}
}

func (f *file) setLineTooLongError(offset int64) {
	f.err = bub.Errorf(bub.ErrorInvalidInput, "%s has a line of more than %d MiB at byte %d: shorten or remove it",
		f.Name(), maxLineBytes>>20, offset)
}
