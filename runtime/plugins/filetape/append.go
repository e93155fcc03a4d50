package filetape

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/bubgen/bubgen/runtime/tape"
)

// appendToPath appends entries to the tape at path in one write. On failure, none of them is kept. The caller
// holds the tape's lock.
func (s *store) appendToPath(path string, entries []tape.Entry) error {
	f, err := openFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return err
	}
	if f.size == 0 {
		s.dirChangeCount.Add(1)
	}
	if f.mode&0o004 != 0 { // Python Bub creates tapes world-readable.
		_ = f.Chmod(fileMode) // This fails, harmlessly, unless this user owns the file.
	}
	return errors.Join(s.appendToFile(f, entries), f.Close())
}

func (s *store) appendToFile(f *file, entries []tape.Entry) error {
	tail, err := f.readTail()
	if err != nil {
		return err
	}
	if tail.lastID > math.MaxInt64-int64(len(entries)) {
		return fmt.Errorf("entry ID overflow: the last ID is %d in %s", tail.lastID, f.Name())
	}
	var buf []byte
	if tail.needsNewline {
		buf = append(buf, '\n')
	}
	for i, e := range entries {
		e.ID = tail.lastID + int64(i) + 1
		if buf, err = appendLine(buf, e); err != nil {
			return err
		}
	}
	if len(tail.tornLine) > 0 {
		if err := s.moveTornLine(f, tail.tornLine); err != nil {
			return err
		}
	}
	if _, err := f.Write(buf); err != nil {
		_ = os.Truncate(f.Name(), f.size) // If this fails too, the next writer finds a torn line.
		return err
	}
	return nil
}

// A fileTail describes the end of a tape's file.
type fileTail struct {
	lastID       int64
	needsNewline bool   // the last line lacks its \n, as an editor may leave it
	tornLine     []byte // a last line that has no \n and is not a valid entry
}

func (f *file) readTail() (fileTail, error) {
	var tail fileTail
	for l := range f.scanBackward("") {
		e, ok := f.decodeLine(l)
		if !l.hasNewline() {
			if tail.needsNewline = ok || l.isBlank(); !tail.needsNewline {
				tail.tornLine = bytes.Clone(l.text)
			}
		}
		if ok {
			tail.lastID = e.ID
			break
		}
	}
	return tail, f.err
}

// moveTornLine moves tornLine, the last line of f, to the tape's .torn file.
func (s *store) moveTornLine(f *file, tornLine []byte) error {
	tornFile, err := os.OpenFile(f.Name()+".torn", os.O_WRONLY|os.O_APPEND|os.O_CREATE, fileMode)
	if err != nil {
		return err
	}
	defer tornFile.Close()
	if _, err := tornFile.Write(append(tornLine, '\n')); err != nil {
		return err
	}
	if err := tornFile.Sync(); err != nil {
		return err
	}
	f.size -= int64(len(tornLine))
	s.log.Warn("moved torn last line of tape", "file", tornFile.Name(), "bytes", len(tornLine))
	return os.Truncate(f.Name(), f.size) // By name, because Windows cannot truncate through an O_APPEND handle.
}
