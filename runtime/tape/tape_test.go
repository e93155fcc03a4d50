package tape_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/bubgen/bubgen/runtime/tape"
)

var spill = tape.Sidecar{Name: "spill"}

// A spyStore records its calls, and fails Append with appendErr if that is set.
type spyStore struct {
	tape.Memory
	readCount int
	synced    []string
	appendErr error
}

func (s *spyStore) Read(ctx context.Context, name string, q tape.Query) iter.Seq2[tape.Entry, error] {
	s.readCount++
	return s.Memory.Read(ctx, name, q)
}

func (s *spyStore) Append(ctx context.Context, name string, entries ...tape.Entry) error {
	if s.appendErr != nil {
		return s.appendErr
	}
	return s.Memory.Append(ctx, name, entries...)
}

func (s *spyStore) Sync(_ context.Context, name string) error {
	s.synced = append(s.synced, name)
	return nil
}

func assertNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertNames(t *testing.T, entries iter.Seq2[tape.Entry, error], expected ...string) {
	t.Helper()
	var got []string
	for e, err := range entries {
		assertNoError(t, err)
		got = append(got, e.Name())
	}
	if !slices.Equal(got, expected) {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestStartAnchorIsWrittenOnce(t *testing.T) {
	store := &spyStore{appendErr: errors.New("disk full")}
	first := tape.Open(store, "t", time.Now)
	if err := first.Append(t.Context(), tape.Anchor("refused", nil)); !errors.Is(err, store.appendErr) {
		t.Fatalf("got %v, expected the store's error", err)
	}
	store.appendErr = nil
	assertNoError(t, first.Append(t.Context(), tape.Anchor("a", nil)))
	assertNoError(t, tape.Open(store, "t", time.Now).Append(t.Context(), tape.Anchor("b", nil)))
	assertNames(t, first.Read(t.Context(), tape.Query{}), tape.StartAnchor, "a", "b")
}

func TestTurnReadsOnceAndSyncsEachTapeOnce(t *testing.T) {
	store := new(spyStore)
	tp := tape.Open(store, "t", time.Now, spill)
	_, err := tp.Context(t.Context())
	assertNoError(t, err)
	assertNoError(t, tp.Append(t.Context(), tape.Anchor("a", nil)))
	assertNoError(t, tp.Append(t.Context(), tape.Anchor("b", nil)))
	assertNoError(t, tp.AppendSidecar(t.Context(), spill, tape.Anchor("chunk", nil)))
	assertNoError(t, tp.Sync(t.Context()))
	assertNoError(t, tp.Sync(t.Context()))
	slices.Sort(store.synced)
	if store.readCount != 1 || !slices.Equal(store.synced, []string{"t", spill.Of("t")}) {
		t.Errorf("%d reads and the syncs %q; expected one read, and each tape synced once", store.readCount, store.synced)
	}
}

func TestAppendDatesOnlyUndatedEntries(t *testing.T) {
	now := func() time.Time { return time.Date(2026, 1, 2, 11, 4, 5, 0, time.FixedZone("", 8*3600)) }
	tp := tape.Open(new(tape.Memory), "t", now)
	entries := []tape.Entry{tape.Anchor("new", nil), tape.Anchor("imported", nil)}
	entries[1].Date = "2020"
	assertNoError(t, tp.Append(t.Context(), entries...))
	got, err := tape.Collect(tp.Read(t.Context(), tape.Query{FromAnchor: "new"}))
	assertNoError(t, err)
	if got[0].Date != "2026-01-02T03:04:05.000000+00:00" || got[1].Date != "2020" || entries[0].Date != "" {
		t.Errorf("got the dates %q and %q, and the caller's entry has %q", got[0].Date, got[1].Date, entries[0].Date)
	}
}

func TestResetIncludesSidecars(t *testing.T) {
	store := new(tape.Memory)
	tp := tape.Open(store, "t", time.Now, spill)
	assertNoError(t, tp.Append(t.Context(), tape.Anchor("old", nil)))
	assertNoError(t, tp.AppendSidecar(t.Context(), spill, tape.Anchor("chunk", nil)))
	location, err := tp.Reset(t.Context(), true)
	assertNoError(t, err)
	assertNoError(t, tp.Append(t.Context(), tape.Anchor("new", nil)))

	assertNames(t, tp.Read(t.Context(), tape.Query{}), tape.StartAnchor, "new")
	assertNames(t, tp.ReadSidecar(t.Context(), spill, tape.Query{}))
	assertNames(t, store.Read(t.Context(), location, tape.Query{}), tape.StartAnchor, "old")
}

func TestDatesMatchDateLayout(t *testing.T) {
	for _, now := range []time.Time{
		time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC),
		time.Date(2026, 12, 31, 23, 59, 59, 999_999_999, time.FixedZone("", -90*60)),
		time.Date(7, 1, 2, 3, 4, 5, 6_999, time.UTC),
	} {
		tp := tape.Open(new(tape.Memory), "t", func() time.Time { return now })
		err := tp.Append(t.Context(), tape.Anchor("a", nil))
		entries, _ := tp.Context(t.Context())
		if expected := now.UTC().Format(tape.DateLayout); err != nil || len(entries) != 1 || entries[0].Date != expected {
			t.Errorf("got %v (%v), expected the date %s", entries, err, expected)
		}
	}
}

func TestWalkContextPreservesOrderAcrossBatches(t *testing.T) {
	for _, length := range []int{0, 1, 127, 128, 129, 256, 1000} {
		store := new(tape.Memory)
		if err := store.Append(t.Context(), "t", slices.Repeat([]tape.Entry{{Kind: tape.KindSystem, Payload: []byte("{}")}}, length)...); err != nil {
			t.Fatal(err)
		}
		var last int64
		err := tape.Open(store, "t", time.Now).WalkContext(t.Context(), nil, func(entries []tape.Entry) {
			for _, e := range entries {
				if last++; e.ID != last {
					t.Errorf("got entry %d, expected %d", e.ID, last)
				}
			}
		})
		if err != nil || last != int64(length) {
			t.Errorf("saw %d of %d entries (%v)", last, length, err)
		}
	}
}

func TestWalkContextPropagatesPanic(t *testing.T) {
	store := new(tape.Memory)
	if err := store.Append(t.Context(), "t", slices.Repeat([]tape.Entry{{Kind: tape.KindSystem, Payload: []byte("{}")}}, 1000)...); err != nil {
		t.Fatal(err)
	}
	defer func() {
		if v := recover(); v != "boom" {
			t.Errorf("recovered %v", v)
		}
	}()
	_ = tape.Open(store, "t", time.Now).WalkContext(t.Context(), nil, func([]tape.Entry) { panic("boom") })
}
