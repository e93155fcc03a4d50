package tape

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"
	"sync"
	"time"
)

// StartAnchor is the name of the first anchor of a session's tape.
const StartAnchor = "session/start"

const startPayload = `{"name":"` + StartAnchor + `","state":{"owner":"human"}}`

// DateLayout is the form of the dates that [Tape.Append] writes, in UTC.
const DateLayout = "2006-01-02T15:04:05.000000-07:00"

// A Tape gives access to one session's history and sidecars. It is valid while the session's lock is held, and is
// safe for concurrent use.
type Tape struct {
	store    Store
	name     string
	sidecars []Sidecar
	now      func() time.Time

	mu           sync.Mutex
	contentState contentState
	unsynced     []string
}

// contentState caches whether the tape has entries, which saves Append a read.
type contentState int

const (
	contentUnknown contentState = iota
	contentEmpty
	contentStarted
)

// Open returns the tape of the given name. It does no I/O.
func Open(store Store, name string, now func() time.Time, sidecars ...Sidecar) *Tape {
	return &Tape{store: store, name: name, now: now, sidecars: sidecars}
}

// Name returns the tape's name in its store.
func (t *Tape) Name() string { return t.name }

// Read yields the entries that q selects.
func (t *Tape) Read(ctx context.Context, q Query) iter.Seq2[Entry, error] {
	return t.store.Read(ctx, t.name, q)
}

// Context returns the last anchor and the entries after it, preceded by the latest earlier event of each name in
// carryOverEvents.
func (t *Tape) Context(ctx context.Context, carryOverEvents ...string) (all []Entry, err error) {
	if err := t.WalkContext(ctx, carryOverEvents, func(entries []Entry) { all = append(all, entries...) }); err != nil {
		return nil, err
	}
	return all, nil
}

// WalkContext calls visit with the entries that [Tape.Context] returns, in order and in batches. It reads the next
// batch concurrently, so visit may run on another goroutine. visit must not use t or retain the slice.
func (t *Tape) WalkContext(ctx context.Context, carryOverEvents []string, visit func([]Entry)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.readAndCacheState(ctx, Query{FromLastAnchor: true, CarryOverEvents: carryOverEvents}, visit)
}

// readAndCacheState runs q, which must return entries unless the tape is empty, and updates contentState.
func (t *Tape) readAndCacheState(ctx context.Context, q Query, visit func([]Entry)) error {
	n, err := visitInBatches(t.Read(ctx, q), visit)
	if err != nil {
		return err
	}
	if t.contentState = contentStarted; n == 0 {
		t.contentState = contentEmpty
	}
	return nil
}

// Append adds entries, and sets the current time on those without a date. It adds [StartAnchor] first if the tape
// is empty.
func (t *Tape) Append(ctx context.Context, entries ...Entry) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.contentState == contentUnknown {
		if err := t.readAndCacheState(ctx, Query{Limit: 1}, func([]Entry) {}); err != nil {
			return err
		}
	}
	var startEntries []Entry
	if t.contentState == contentEmpty {
		startEntries = []Entry{{Kind: KindAnchor, Payload: []byte(startPayload)}}
	}
	t.contentState = contentUnknown
	if err := t.appendDated(ctx, t.name, slices.Concat(startEntries, entries)); err != nil {
		return err
	}
	t.contentState = contentStarted
	return nil
}

// AppendSidecar adds entries to the sidecar s, and sets the current time on those without a date.
func (t *Tape) AppendSidecar(ctx context.Context, s Sidecar, entries ...Entry) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.appendDated(ctx, s.Of(t.name), slices.Clone(entries))
}

// ReadSidecar yields the entries of a sidecar that q selects.
func (t *Tape) ReadSidecar(ctx context.Context, s Sidecar, q Query) iter.Seq2[Entry, error] {
	return t.store.Read(ctx, s.Of(t.name), q)
}

// appendDated sets missing dates in place, appends entries to the named tape, and marks it for Sync.
func (t *Tape) appendDated(ctx context.Context, name string, entries []Entry) error {
	now := formatDate(t.now())
	for i := range entries {
		if entries[i].Date == "" {
			entries[i].Date = now
		}
	}
	if !slices.Contains(t.unsynced, name) {
		t.unsynced = append(t.unsynced, name)
	}
	return t.store.Append(ctx, name, entries...)
}

// formatDate formats t in [DateLayout]. It builds on RFC 3339, the only layout for which package time has a fast
// path.
func formatDate(t time.Time) string {
	text := t.UTC().AppendFormat(make([]byte, 0, len(DateLayout)), time.RFC3339)
	fractionOffset := len(text) - len("Z")
	// Adding 1e6 preserves leading zeros, and the decimal point overwrites the extra digit.
	text = strconv.AppendInt(text[:fractionOffset], int64(1e6+t.Nanosecond()/1e3), 10)
	text[fractionOffset] = '.'
	return string(append(text, "+00:00"...))
}

// Sync makes all entries appended through t durable, those of sidecars included.
func (t *Tape) Sync(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var errs []error
	for _, name := range t.unsynced {
		errs = append(errs, t.store.Sync(ctx, name))
	}
	t.unsynced = nil
	return errors.Join(errs...)
}

// Reset empties the tape and its sidecars. If archive is true, it archives their entries and returns the location
// of the tape's archive.
func (t *Tape) Reset(ctx context.Context, archive bool) (location string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.contentState = contentUnknown
	// Reset the tape first: after a failure, an unreferenced sidecar is harmless.
	if location, err = t.store.Reset(ctx, t.name, archive); err != nil {
		return "", err
	}
	for _, s := range t.sidecars {
		if _, err := t.store.Reset(ctx, s.Of(t.name), archive); err != nil {
			return "", err
		}
	}
	return location, nil
}
