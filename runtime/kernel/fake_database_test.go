package kernel_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/record"
)

// fakeDatabase is an in-memory database whose connections a test can disconnect.
type fakeDatabase struct {
	mu      sync.Mutex
	records map[record.Key]record.Record
	leases  map[string]*fakeLease
	tapes   persistentTapes
	// unsynced holds the keys whose last write took effect in an operation that failed.
	unsynced map[record.Key]bool
	// written holds the keys that the current operation has written.
	written []record.Key
	// shouldFail, unless nil, is called before each operation and after each successful one.
	shouldFail func(after bool) bool
}

func newFakeDatabase() *fakeDatabase {
	return &fakeDatabase{
		records: map[record.Key]record.Record{}, leases: map[string]*fakeLease{},
		tapes: persistentTapes{scope: "all"}, unsynced: map[record.Key]bool{},
	}
}

func (db *fakeDatabase) countRecords(bucket string) (recordCount int) {
	db.mu.Lock()
	defer db.mu.Unlock()
	for key := range db.records {
		if key.Bucket == bucket {
			recordCount++
		}
	}
	return recordCount
}

func (db *fakeDatabase) countUnsyncedRecords() int {
	db.mu.Lock()
	defer db.mu.Unlock()
	return len(db.unsynced)
}

// A connection is one replica's [record.Store].
type connection struct {
	db         *fakeDatabase
	isDown     bool
	lostLeases []*fakeLease
	calls      []string
	// latency is the duration of each operation, in nanoseconds.
	latency atomic.Int64
}

func (db *fakeDatabase) connect() *connection { return &connection{db: db} }

func withRecords(store record.Store) bubtest.Option {
	return bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.ProvideRecordStore, "db.ProvideRecordStore", func(context.Context, bub.NoArgs) (record.Store, error) { return store, nil })
	})
}

// disconnect makes every operation fail. If expire is set, the connection's leases
// also expire, but their contexts are canceled only by reconnect.
func (conn *connection) disconnect(expire bool) {
	conn.db.mu.Lock()
	defer conn.db.mu.Unlock()
	conn.isDown = true
	for _, lease := range conn.db.leases {
		if lease.connection == conn && expire {
			lease.expired = true
			conn.lostLeases = append(conn.lostLeases, lease)
			delete(conn.db.leases, lease.name)
		}
	}
}

func (conn *connection) reconnect() {
	conn.db.mu.Lock()
	defer conn.db.mu.Unlock()
	conn.isDown = false
	for _, lease := range conn.lostLeases {
		lease.cancel(record.ErrLost)
	}
	conn.lostLeases = nil
}

// takeCalls returns and clears the names of the recorded operations.
func (conn *connection) takeCalls() (calls []string) {
	conn.db.mu.Lock()
	defer conn.db.mu.Unlock()
	calls, conn.calls = conn.calls, nil
	return calls
}

var errConnectionRefused = errors.New("connection refused")

func (conn *connection) runOperation(name string, f func() error) error {
	time.Sleep(time.Duration(conn.latency.Load()))
	conn.db.mu.Lock()
	defer conn.db.mu.Unlock()
	conn.calls = append(conn.calls, name)
	if conn.isDown || (conn.db.shouldFail != nil && conn.db.shouldFail(false)) {
		return errConnectionRefused
	}
	conn.db.written = nil
	err := f()
	if err == nil && conn.db.shouldFail != nil && conn.db.shouldFail(true) {
		for _, key := range conn.db.written {
			conn.db.unsynced[key] = true
		}
		return errConnectionRefused
	}
	return err
}

func (db *fakeDatabase) applyChanges(changes []record.Change) error {
	for _, c := range changes {
		old := db.records[c.Key]
		switch {
		case c.If != record.AnyVersion && c.If != old.Version:
			return record.ErrConflict
		case c.Value == nil:
			delete(db.records, c.Key)
		default:
			db.records[c.Key] = record.Record{Key: c.Key, Value: c.Value, Version: old.Version + 1}
			db.written = append(db.written, c.Key)
			delete(db.unsynced, c.Key)
		}
	}
	return nil
}

func (conn *connection) Get(_ context.Context, key record.Key) (r record.Record, err error) {
	err = conn.runOperation("get", func() error { r = conn.db.records[key]; return nil })
	return r, err
}

func (conn *connection) List(_ context.Context, bucket string) iter.Seq2[record.Record, error] {
	return func(yield func(record.Record, error) bool) {
		var found []record.Record
		err := conn.runOperation("list", func() error {
			for key, r := range conn.db.records {
				if key.Bucket == bucket {
					found = append(found, r)
				}
			}
			return nil
		})
		if err != nil {
			yield(record.Record{}, err)
			return
		}
		slices.SortFunc(found, func(a, b record.Record) int { return strings.Compare(a.Key.ID, b.Key.ID) })
		for _, r := range found {
			if !yield(r, nil) {
				return
			}
		}
	}
}

func (conn *connection) Write(ctx context.Context, changes ...record.Change) error {
	return conn.runOperation("write", func() error {
		if errors.Is(context.Cause(ctx), record.ErrLost) {
			return record.ErrLost
		}
		return conn.db.applyChanges(changes)
	})
}

type fakeLease struct {
	connection *connection
	name       string
	ctx        context.Context
	cancel     context.CancelCauseFunc
	expired    bool
}

func (conn *connection) TryLease(ctx context.Context, name string, changes ...record.Change) (record.Lease, error) {
	lease := &fakeLease{connection: conn, name: name}
	lease.ctx, lease.cancel = context.WithCancelCause(ctx)
	err := conn.runOperation("lease", func() error {
		if conn.db.leases[name] != nil {
			return record.ErrHeld
		}
		conn.db.leases[name] = lease
		return conn.db.applyChanges(changes)
	})
	if err != nil {
		lease.removeLease()
		return nil, err
	}
	return lease, nil
}

func (s *fakeLease) Context() context.Context { return s.ctx }

func (s *fakeLease) Release(_ context.Context, changes ...record.Change) error {
	defer s.removeLease() // This simulates expiry if the release fails.
	return s.connection.runOperation("release", func() error {
		if s.expired {
			return record.ErrLost
		}
		return s.connection.db.applyChanges(changes)
	})
}

func (s *fakeLease) removeLease() {
	db := s.connection.db
	db.mu.Lock()
	defer db.mu.Unlock()
	s.cancel(nil)
	if db.leases[s.name] == s {
		delete(db.leases, s.name)
	}
}
