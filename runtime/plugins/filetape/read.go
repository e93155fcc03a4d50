package filetape

import (
	"context"
	"fmt"
	"os"

	"github.com/bubgen/bubgen/runtime/tape"
)

// uncancellableReadBytes is how much a read returns before it checks its context, so that a cancelled turn can
// still read its tape.
const uncancellableReadBytes = 64 << 10

// readEntries yields q's carry-over events, and then the entries from q's start that may contain q.Text.
func (s *store) readEntries(ctx context.Context, name string, q tape.Query, yield func(tape.Entry) bool) error {
	path, err := s.getTapePath(name)
	if err != nil {
		return err
	}
	f, err := openFile(path, os.O_RDONLY)
	if os.IsNotExist(err) {
		_, err = new(file).findStartOffset(q) // A missing tape is an empty one.
		return err
	} else if err != nil {
		return err
	}
	defer f.Close()

	start, err := f.findStartOffset(q)
	if err != nil {
		return err
	}
	carryOverEvents, err := s.findCarryOverEvents(f, name, start, q.CarryOverEvents)
	if err != nil {
		return err
	}
	for _, e := range carryOverEvents {
		if !yield(e) {
			return nil
		}
	}
	warned := false
	var matcher *tape.TextMatcher
	if q.Text != "" {
		matcher = tape.NewTextMatcher(q.Text)
	}
	for l := range f.scanForward(start, f.size) {
		if l.offset-start > uncancellableReadBytes && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if matcher != nil && l.offset > 0 && !matcher.MayMatch(l.text) { // The first line is always decoded, to detect UTF-16.
			continue
		}
		e, ok := f.decodeLine(l)
		if f.err != nil || ok && !yield(e) {
			break
		}
		// A line without a newline is still being written, or is torn and will be moved by the next append.
		if !ok && !warned && l.hasNewline() && !l.isBlank() {
			s.log.Warn("skipped corrupt tape line", "file", path, "byte", l.offset)
			warned = true
		}
	}
	return f.err
}

// findStartOffset returns the offset of the line at which q starts.
func (f *file) findStartOffset(q tape.Query) (int64, error) {
	if !q.FromLastAnchor && q.FromAnchor == "" {
		return 0, nil
	}
	for l := range f.scanBackward(tape.KindAnchor) {
		if e, ok := f.decodeLineOfKind(l, tape.KindAnchor); ok && (q.FromAnchor == "" || e.Name() == q.FromAnchor) {
			return l.offset, nil
		}
	}
	if f.err == nil && q.FromAnchor != "" {
		return 0, fmt.Errorf("%w: %s", tape.ErrNoAnchor, q.FromAnchor)
	}
	return 0, f.err
}
