package bubtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bubgen/bubgen/runtime/record"
)

// TestRecords checks that a store conforms to [record.Store]. Each subtest calls
// open, which must return an empty store and register its cleanup.
func TestRecords(t *testing.T, open func(*testing.T) record.Store) {
	for _, c := range []struct {
		name string
		run  func(recordSuite)
	}{
		{"arbitrary IDs", recordSuite.testArbitraryIDs},
		{"an oversized ID is rejected", recordSuite.testOversizedID},
		{"random changes", recordSuite.testRandomChanges},
		{"a scan yields each record once", recordSuite.testScan},
		{"no update is lost", recordSuite.testConcurrentUpdates},
		{"lease operations apply changes", recordSuite.testLeaseChanges},
		{"a conflict releases the lease", recordSuite.testLeaseConflicts},
		{"a lease has one holder", recordSuite.testMutualExclusion},
		{"a lease outlives its context", recordSuite.testLeaseContext},
		{"nothing is written once a lease is lost", recordSuite.testLostLease},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(recordSuite{t, open(t)}) })
	}
}

// A recordSuite is the fixture of one subtest of [TestRecords].
type recordSuite struct {
	*testing.T
	store record.Store
}

func newRecordKey(id string) record.Key { return record.Key{Bucket: "test", ID: id} }

func (c recordSuite) testArbitraryIDs() {
	ids := []string{"", ".", "..", "../x", "a", "A", "a\x00", "a/b", `a\b`, "NULL", "con", "é", "e\u0301", "\xff", `{"',}`, strings.Repeat("x", record.MaxID)}
	slices.Sort(ids)
	bucket := "../odd\x00 bucket"
	var expected []record.Record
	for _, id := range ids {
		r := record.Record{Key: record.Key{Bucket: bucket, ID: id}, Value: []byte(id), Version: 1}
		lease := c.acquireLease(c.Context(), id, record.Change{Key: r.Key, Value: r.Value})
		defer func() { c.assertErrorIs(lease.Release(c.Context()), nil) }()
		expected = append(expected, r)
	}
	c.assertBucket(bucket, expected)
	c.assertBucket("../odd", nil)
	for _, err := range c.store.List(c.Context(), bucket) {
		c.assertErrorIs(err, nil)
		break
	}
}

// testScan checks [record.Scan], which uses [record.Scanner] if the store implements it.
func (c recordSuite) testScan() {
	const recordCount = 600
	var changes []record.Change
	unseen := map[string]bool{}
	for i := range recordCount {
		id := strconv.Itoa(i)
		changes, unseen[id] = append(changes, record.Put(newRecordKey(id), []byte(id))), true
	}
	c.assertErrorIs(c.store.Write(c.Context(), append(changes, record.Put(record.Key{Bucket: "other", ID: "x"}, []byte("x")))...), nil)
	for _, err := range record.Scan(c.Context(), c.store, "test") {
		c.assertErrorIs(err, nil)
		break
	}
	var deletions []record.Change
	for r, err := range record.Scan(c.Context(), c.store, "test") {
		c.assertErrorIs(err, nil)
		if !unseen[r.Key.ID] || !isEqualRecord(r, record.Record{Key: newRecordKey(r.Key.ID), Value: []byte(r.Key.ID), Version: 1}) {
			c.Fatalf("unexpected or repeated record: %s", formatRecords(r))
		}
		delete(unseen, r.Key.ID)
		if deletions = append(deletions, record.Delete(r.Key)); len(deletions) == recordCount/6 {
			c.assertErrorIs(c.store.Write(c.Context(), deletions...), nil)
			deletions = nil
		}
	}
	if len(unseen) > 0 {
		c.Errorf("the scan omitted %d records", len(unseen))
	}
	for r, err := range record.Scan(c.Context(), c.store, "missing") {
		c.Errorf("a missing bucket yields %s, %v", formatRecords(r), err)
	}
}

func (c recordSuite) testOversizedID() {
	long := strings.Repeat("x", record.MaxID+1)
	changes := []record.Change{record.Put(newRecordKey("before"), []byte("v")), record.Put(newRecordKey(long), []byte("v"))}
	if c.store.Write(c.Context(), changes...) == nil {
		c.Error("Write accepted an oversized ID")
	}
	c.assertBucket("test", []record.Record{{Key: newRecordKey("before"), Value: []byte("v"), Version: 1}})
	if _, err := c.store.TryLease(c.Context(), long); err == nil {
		c.Error("TryLease accepted an oversized name")
	}
	if _, err := c.store.TryLease(c.Context(), "l", changes...); err == nil {
		c.Error("TryLease accepted an oversized ID")
	}
	c.assertLeaseFree("l")
}

// testRandomChanges applies seeded random writes, and compares the store with a map after each.
func (c recordSuite) testRandomChanges() {
	r := rand.New(rand.NewPCG(1, 0))
	model := map[string]record.Record{}
	for step := range 300 {
		var changes []record.Change
		var expected error
		for range r.IntN(4) {
			key := newRecordKey(strconv.Itoa(r.IntN(3)))
			version := model[key.ID].Version
			change := record.Change{Key: key, If: []int64{record.AnyVersion, record.AnyVersion, version, version, version, 0, version + 1}[r.IntN(7)]}
			if r.IntN(10) > 0 {
				change.Value = bytes.Repeat([]byte{byte(step)}, r.IntN(2)*r.IntN(5000))
			}
			changes = append(changes, change)
			switch {
			case expected != nil || change.If != record.AnyVersion && change.If != version:
				expected = record.ErrConflict
			case change.Value == nil:
				delete(model, key.ID)
			default:
				model[key.ID] = record.Record{Key: key, Value: change.Value, Version: version + 1}
			}
		}
		c.assertErrorIs(c.store.Write(c.Context(), changes...), expected)
		c.assertBucket("test", slices.SortedFunc(maps.Values(model), func(a, b record.Record) int { return strings.Compare(a.Key.ID, b.Key.ID) }))
		c.assertRecord("0", string(model["0"].Value), model["0"].Version)
	}
}

func (c recordSuite) testConcurrentUpdates() {
	const writers, updatesPerWriter = 4, 10
	var wg sync.WaitGroup
	for range writers {
		wg.Go(func() {
			for done := 0; done < updatesPerWriter; {
				r, err := c.store.Get(c.Context(), newRecordKey("n"))
				if err == nil {
					err = c.store.Write(c.Context(), record.Change{Key: r.Key, Value: append(r.Value, '+'), If: r.Version})
				}
				if err == nil {
					done++
				} else if !errors.Is(err, record.ErrConflict) {
					c.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
	c.assertRecord("n", strings.Repeat("+", writers*updatesPerWriter), writers*updatesPerWriter)
}

func (c recordSuite) testLeaseChanges() {
	lease := c.acquireLease(c.Context(), "l", record.Put(newRecordKey("k"), []byte("taken")))
	_, err := c.store.TryLease(c.Context(), "l", record.Put(newRecordKey("k"), []byte("refused")))
	c.assertErrorIs(err, record.ErrHeld)
	c.assertRecord("k", "taken", 1)

	inner := c.acquireLease(lease.Context(), "inner")
	c.assertErrorIs(c.store.Write(inner.Context(), record.Put(newRecordKey("k"), []byte("held"))), nil)
	c.assertErrorIs(inner.Release(inner.Context()), nil)
	c.assertErrorIs(lease.Release(lease.Context(), record.Put(newRecordKey("k"), []byte("released"))), nil)
	c.assertRecord("k", "released", 3)

	next := c.acquireLease(c.Context(), "l")
	c.assertErrorIs(lease.Release(c.Context()), nil)
	c.assertErrorIs(lease.Release(c.Context(), record.Delete(newRecordKey("k"))), record.ErrLost)
	c.assertRecord("k", "released", 3)
	_, err = c.store.TryLease(c.Context(), "l")
	c.assertErrorIs(err, record.ErrHeld)
	c.assertErrorIs(next.Release(c.Context()), nil)
}

func (c recordSuite) testLeaseConflicts() {
	stale := record.Change{Key: newRecordKey("k"), Value: []byte("v"), If: 7}
	_, err := c.store.TryLease(c.Context(), "l", stale)
	c.assertErrorIs(err, record.ErrConflict)
	c.assertErrorIs(c.acquireLease(c.Context(), "l").Release(c.Context(), stale), record.ErrConflict)
	c.assertLeaseFree("l")
	c.assertRecord("k", "", 0)
}

func (c recordSuite) testMutualExclusion() {
	var holders atomic.Int32
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for held := 0; held < 20; {
				lease, err := c.store.TryLease(c.Context(), "l")
				if errors.Is(err, record.ErrHeld) {
					continue
				} else if err != nil {
					c.Error(err)
					return
				}
				if holders.Add(1) > 1 {
					c.Error("the lease has two concurrent holders")
				}
				time.Sleep(100 * time.Microsecond)
				holders.Add(-1)
				held++
				if err := lease.Release(c.Context()); err != nil {
					c.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
}

func (c recordSuite) testLeaseContext() {
	type key struct{}
	ctx, cancel := context.WithCancel(context.WithValue(c.Context(), key{}, "v"))
	lease := c.acquireLease(ctx, "l")
	if lease.Context().Value(key{}) != "v" || lease.Context().Err() != nil {
		c.Error("the lease's context is not derived from the context passed to TryLease")
	}
	cancel()
	c.assertErrorIs(lease.Context().Err(), context.Canceled)
	_, err := c.store.TryLease(c.Context(), "l")
	c.assertErrorIs(err, record.ErrHeld)
	c.assertErrorIs(lease.Release(lease.Context(), record.Put(newRecordKey("k"), []byte("cancelled"))), nil)
	c.assertRecord("k", "cancelled", 1)
	c.assertLeaseFree("l")
}

// testLostLease simulates the loss of another store's lease, which is visible only as the context's cause.
func (c recordSuite) testLostLease() {
	ctx, cancel := context.WithCancelCause(c.Context())
	inner := c.acquireLease(ctx, "inner")
	cancel(record.ErrLost)
	put := record.Put(newRecordKey("k"), []byte("v"))
	c.assertErrorIs(c.store.Write(inner.Context(), put), record.ErrLost)
	_, err := c.store.TryLease(ctx, "l", put)
	c.assertErrorIs(err, record.ErrLost)
	c.assertErrorIs(inner.Release(inner.Context(), put), record.ErrLost)
	c.assertRecord("k", "", 0)
	c.assertLeaseFree("l")
	c.assertLeaseFree("inner")
}

func (c recordSuite) assertErrorIs(got, expected error) {
	c.Helper()
	if !errors.Is(got, expected) {
		c.Fatalf("got the error %v, expected %v", got, expected)
	}
}

func (c recordSuite) acquireLease(ctx context.Context, name string, changes ...record.Change) record.Lease {
	c.Helper()
	lease, err := c.store.TryLease(ctx, name, changes...)
	c.assertErrorIs(err, nil)
	return lease
}

func (c recordSuite) assertLeaseFree(name string) {
	c.Helper()
	c.assertErrorIs(c.acquireLease(c.Context(), name).Release(c.Context()), nil)
}

func (c recordSuite) assertRecord(id, value string, version int64) {
	c.Helper()
	got, err := c.store.Get(c.Context(), newRecordKey(id))
	c.assertErrorIs(err, nil)
	if expected := (record.Record{Key: newRecordKey(id), Value: []byte(value), Version: version}); !isEqualRecord(got, expected) {
		c.Fatalf("Get:\n     got %s\nexpected %s", formatRecords(got), formatRecords(expected))
	}
}

func (c recordSuite) assertBucket(bucket string, expected []record.Record) {
	c.Helper()
	if got := collectAll(c.T, c.store.List(c.Context(), bucket)); !slices.EqualFunc(got, expected, isEqualRecord) {
		c.Fatalf("List:\n     got %s\nexpected %s", formatRecords(got...), formatRecords(expected...))
	}
}

// isEqualRecord also requires an existing record to have a non-nil Value, because writing back nil would delete it.
func isEqualRecord(got, expected record.Record) bool {
	return got.Key == expected.Key && got.Version == expected.Version && bytes.Equal(got.Value, expected.Value) && (got.Value != nil) == (got.Version > 0)
}

func formatRecords(records ...record.Record) string {
	lines := []string{fmt.Sprint(len(records), " records")}
	for _, r := range records {
		lines = append(lines, fmt.Sprintf("%.20q in %q, version %d: %d bytes, %.20q", r.Key.ID, r.Key.Bucket, r.Version, len(r.Value), r.Value))
	}
	return strings.Join(lines, "\n\t")
}
