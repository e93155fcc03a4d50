package transfer

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/sessions"
	"github.com/bubgen/bubgen/runtime/tape"
)

const (
	// maxLineBytes bounds one entry, and maxBatchBytes one Append call.
	maxLineBytes  = 256 << 20
	maxBatchBytes = 256 << 10
)

// An Importer adds exported tapes to a store.
type Importer struct {
	Store tape.Store
	// Scope replaces the exporting workspace's scope in tape names.
	Scope string
	// WithTapeLock calls f under the lock of the session that owns tape.
	WithTapeLock func(ctx context.Context, tape string, f func(context.Context) error) error
}

// A Summary counts the results of an import.
type Summary struct {
	TapeCount, AddedEntryCount int
	// ForeignTapeCount counts the tapes of other workspaces, which are not renamed.
	ForeignTapeCount int
}

var errDiverged = errors.New("destination tape diverges from the export")

// Import appends the entries in r that each tape lacks, so it is idempotent and can
// resume after a failure. A diverged tape is reported and skipped.
func (im Importer) Import(ctx context.Context, r io.Reader) (summary Summary, err error) {
	in := &exportReader{lines: textfile.NewScanner(r, maxLineBytes)}
	in.readLine()
	switch {
	case in.lines.Err() != nil:
		return summary, in.err
	case in.line.Format == 0:
		return summary, errors.New("missing format header; expected the output of tape export")
	case in.line.Format > formatVersion:
		return summary, fmt.Errorf("export format is %d, expected at most %d; import it with a newer release", in.line.Format, formatVersion)
	}
	sourcePrefix := in.line.Scope + "__"

	var failures []error
	diverged := map[string]bool{}
	for in.readLine(); in.err == nil && !in.line.End; {
		name := in.line.Tape
		if !sessions.IsValidTapeName(name) {
			in.setError(fmt.Errorf("invalid tape name %.100q", name))
			break
		}
		if suffix, ok := strings.CutPrefix(name, sourcePrefix); ok {
			name = im.Scope + "__" + suffix
		} else {
			summary.ForeignTapeCount++
		}
		in.readLine()
		if mainTape := GetMainTapeName(name); !diverged[mainTape] { // The sidecars of a diverged tape are skipped too.
			err := im.WithTapeLock(ctx, mainTape, func(ctx context.Context) error { return im.mergeTape(ctx, name, in, &summary) })
			if err != nil {
				failures = append(failures, fmt.Errorf("cannot import %s: %w", name, err))
				if diverged[name] = errors.Is(err, errDiverged); !diverged[name] {
					break
				}
			}
		}
		for in.isAtEntry() {
			in.readLine()
		}
	}
	if in.line.End {
		in.expectEOF()
	}
	return summary, errors.Join(append(failures, in.err)...)
}

// GetMainTapeName returns the tape that the sidecar name belongs to, or name if it is not a sidecar.
func GetMainTapeName(name string) string {
	mainTape, _, _ := strings.Cut(name, tape.Sidecar{}.Of(""))
	return mainTape
}

// mergeTape skips the entries of in that the tape name already has, and appends the others.
func (im Importer) mergeTape(ctx context.Context, name string, in *exportReader, summary *Summary) error {
	for stored, err := range im.Store.Read(ctx, name, tape.Query{}) {
		if err != nil {
			return err
		}
		if !in.isAtEntry() {
			break
		}
		if exported := in.line.Entry; stored.Kind != exported.Kind || stored.Date != exported.Date || !isEqualJSON(stored.Payload, exported.Payload) {
			return fmt.Errorf("%w at entry %d; tape not modified", errDiverged, stored.ID)
		}
		in.readLine()
	}
	for in.isAtEntry() {
		var batch []tape.Entry
		for size := 0; in.isAtEntry() && size < maxBatchBytes; in.readLine() {
			batch = append(batch, in.line.Entry)
			size += len(in.lines.Bytes())
		}
		if err := errors.Join(im.Store.Append(ctx, name, batch...), ctx.Err()); err != nil {
			return err
		}
		summary.AddedEntryCount += len(batch)
	}
	summary.TapeCount++
	return im.Store.Sync(ctx, name)
}

// isEqualJSON compares decoded values, because a store may re-encode JSON.
func isEqualJSON(a, b json.RawMessage) bool {
	var x, y any
	return bytes.Equal(a, b) || (json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y))
}

var errTruncated = errors.New("the export is truncated; export it again, and repeat the import")

// An exportReader holds the current line of an export, or the first error.
type exportReader struct {
	lines      *bufio.Scanner
	lineNumber int
	line       struct {
		controlLine
		tape.Entry
	}
	err error
}

func (r *exportReader) isAtEntry() bool { return r.err == nil && r.line.Kind != "" }

func (r *exportReader) readLine() {
	r.line.controlLine, r.line.Entry = controlLine{}, tape.Entry{}
	for r.err == nil {
		r.lineNumber++
		switch {
		case !r.lines.Scan():
			if r.err = errTruncated; errors.Is(r.lines.Err(), bufio.ErrTooLong) {
				r.setError(fmt.Errorf("length exceeds the limit of %d MiB", maxLineBytes>>20))
			} else if r.lines.Err() != nil {
				r.setError(r.lines.Err())
			}
		case len(bytes.TrimSpace(r.lines.Bytes())) > 0:
			if err := json.Unmarshal(r.lines.Bytes(), &r.line); err != nil {
				r.setError(err)
			} else if r.line.Kind != "" && r.line.Payload == nil {
				r.setError(errors.New("the entry has no payload"))
			}
			return
		}
	}
}

func (r *exportReader) expectEOF() {
	if r.readLine(); errors.Is(r.err, errTruncated) {
		r.err = nil
	} else {
		r.setError(errors.New("unexpected data after the end marker; import one file at a time"))
	}
}

func (r *exportReader) setError(err error) { r.err = fmt.Errorf("line %d: %w", r.lineNumber, err) }
