package bubtest

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/bubgen/bubgen/runtime/record"
)

// TestRecordsCrashes checks that a store loses no update, and releases the leases of dead
// processes within a minute, when two processes update one record and are killed at
// random points. Its parameters are those of [TestStoreCrashes].
func TestRecordsCrashes(t *testing.T, newLocation func() string, open func(t *testing.T, location string) record.Store) {
	key := newRecordKey("counter")
	newValue := func(version int64) []byte { return fmt.Append(nil, version, getCrashPadding(int(version))) }
	getVersion := func(c recordSuite) int64 {
		r, err := c.store.Get(t.Context(), key)
		if err != nil || r.Version > 0 && !slices.Equal(r.Value, newValue(r.Version)) {
			t.Fatalf("Get = %v, %s; expected a whole value of that version", err, formatRecords(r))
		}
		return r.Version
	}
	if location, worker, ok := getCrashWorker(); ok {
		c := recordSuite{t, open(t, location)}
		lease := c.acquireLease(t.Context(), strconv.Itoa(worker))
		for {
			version := getVersion(c)
			err := c.store.Write(t.Context(), record.Change{Key: key, Value: newValue(version + 1), If: version})
			if !errors.Is(err, record.ErrConflict) {
				c.assertErrorIs(err, nil)
				acknowledgeWrite(version + 1)
			}
			_ = lease.Context() // Keep lease reachable, so that only process death releases it.
		}
	}

	location := newLocation()
	acknowledged := killWorkers(t, location)
	if t.Failed() {
		return
	}
	c := recordSuite{t, open(t, location)}
	versions := slices.Sorted(slices.Values(slices.Concat(acknowledged...)))
	if got, expected := getVersion(c), slices.Max(versions); got < expected {
		t.Errorf("the record is at version %d, although %d was written", got, expected)
	}
	if written, distinct := len(versions), len(slices.Compact(versions)); distinct < written {
		t.Errorf("%d versions were written twice", written-distinct)
	}
	deadline := time.Now().Add(time.Minute)
	for worker := 0; worker < len(acknowledged); {
		lease, err := c.store.TryLease(t.Context(), strconv.Itoa(worker))
		if errors.Is(err, record.ErrHeld) && time.Now().Before(deadline) {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		c.assertErrorIs(err, nil)
		c.assertErrorIs(lease.Release(t.Context()), nil)
		worker++
	}
}
