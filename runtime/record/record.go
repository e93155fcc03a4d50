// Package record defines an agent's persistent state other than tapes: small versioned records, and leases that at
// most one process holds at a time. Session locks, accepted messages, schedules and channel cursors are all stored
// this way, so replicas coordinate through a shared [Store] alone.
package record

import (
	"context"
	"errors"
	"fmt"
	"iter"
)

var (
	// ErrConflict reports that a record is not at the version that a [Change] expects.
	ErrConflict = errors.New("record version conflict")
	// ErrHeld reports that a lease already has a holder, in this process or another.
	ErrHeld = errors.New("lease is already held")
	// ErrLost reports that a lease has expired or has another holder.
	ErrLost = errors.New("lease was lost")
)

// A Store persists records and grants leases. Its methods are safe for concurrent use, also by several processes.
// If it is an [io.Closer], the kernel closes it at exit.
type Store interface {
	// Get returns a record. A missing one has version 0.
	Get(ctx context.Context, key Key) (Record, error)
	// List yields the records of a bucket, in the byte order of their ids.
	List(ctx context.Context, bucket string) iter.Seq2[Record, error]
	// Write applies changes in order, and stops at the first that fails. Each change is atomic, and is durable
	// once Write returns.
	Write(ctx context.Context, changes ...Change) error
	// TryLease acquires the named lease, or fails with [ErrHeld], and then applies changes. If a change fails, it
	// releases the lease and returns the error.
	TryLease(ctx context.Context, name string, changes ...Change) (Lease, error)
}

// A Scanner is a [Store] that can read a bucket without sorting it. A store whose List method reads in pages need
// not implement it.
type Scanner interface {
	// Scan yields the records of a bucket in any order, and reads them in pages, so that its memory does not grow
	// with the bucket. The caller may write meanwhile. A record that is not changed during the scan is yielded
	// exactly once.
	Scan(ctx context.Context, bucket string) iter.Seq2[Record, error]
}

// Scan yields the records of a bucket in any order. It calls store's Scan method if it is a [Scanner], and
// otherwise List.
func Scan(ctx context.Context, store Store, bucket string) iter.Seq2[Record, error] {
	if scanner, ok := store.(Scanner); ok {
		return scanner.Scan(ctx, bucket)
	}
	return store.List(ctx, bucket)
}

// A Key identifies a record.
type Key struct {
	// Bucket groups records of one kind. A plugin's buckets start with its name.
	Bucket string
	// ID is any text of at most [MaxID] bytes.
	ID string
}

// MaxID bounds the length of a record's id and of a lease's name.
const MaxID = 1024

// A Record is a value and its version, which starts at 1 and is incremented by each change.
type Record struct {
	Key     Key
	Value   []byte
	Version int64
}

// AnyVersion makes a [Change] unconditional.
const AnyVersion = -1

// A Change sets a record or, with a nil Value, deletes it.
type Change struct {
	Key   Key
	Value []byte
	// If is the expected current version: 0 for a missing record, or [AnyVersion].
	If int64
}

// Put returns a change that sets a record unconditionally.
func Put(key Key, value []byte) Change { return Change{Key: key, Value: value, If: AnyVersion} }

// Delete returns a change that removes a record if it exists.
func Delete(key Key) Change { return Change{Key: key, If: AnyVersion} }

// A Lease is held until it is released, or its holder dies or stalls.
type Lease interface {
	// Context returns a child of the context passed to TryLease. It is cancelled on Release, or with the cause
	// [ErrLost] if the lease is lost. Only in the second case do stores reject record and tape writes under
	// contexts derived from it.
	Context() context.Context
	// Release applies changes if the lease is still held, and releases it.
	Release(ctx context.Context, changes ...Change) error
}

// CheckID returns an error if id, a record ID or lease name, is longer than [MaxID] bytes. A [Store] calls it to
// validate its input.
func CheckID(id string) error {
	if len(id) > MaxID {
		return fmt.Errorf("id is too long: %d bytes, limit is %d", len(id), MaxID)
	}
	return nil
}

// CheckLease returns [ErrLost] if ctx was cancelled because a [Lease] was lost. Record and tape stores call it
// before each write. It returns nil for any other cancellation, so that a cancelled turn can still store its
// outcome.
func CheckLease(ctx context.Context) error {
	if cause := context.Cause(ctx); errors.Is(cause, ErrLost) {
		return cause
	}
	return nil
}
