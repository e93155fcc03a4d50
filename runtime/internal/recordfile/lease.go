package recordfile

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"

	"github.com/bubgen/bubgen/runtime/record"
)

// TryLease implements [record.Store]. A lease is held until it is released or its process exits, so it is never
// lost.
func (s *Store) TryLease(ctx context.Context, name string, changes ...record.Change) (record.Lease, error) {
	if err := record.CheckID(name); err != nil {
		return nil, err
	}
	unlock, err := s.tryLockLease(name)
	if err != nil {
		return nil, fmt.Errorf("cannot lock %q: %w", name, err)
	}
	if err := s.Write(ctx, changes...); err != nil {
		return nil, errors.Join(err, unlock())
	}
	l := &lease{store: s, unlock: unlock}
	l.ctx, l.cancel = context.WithCancel(ctx)
	return l, nil
}

type lease struct {
	store    *Store
	unlock   func() error
	ctx      context.Context
	cancel   context.CancelFunc
	released atomic.Bool
}

func (l *lease) Context() context.Context { return l.ctx }

func (l *lease) Release(ctx context.Context, changes ...record.Change) error {
	if l.released.Swap(true) {
		if len(changes) > 0 {
			return record.ErrLost
		}
		return nil
	}
	defer l.cancel()
	return errors.Join(l.store.Write(ctx, changes...), l.unlock())
}

// tryLockLease acquires the file lock of a lease. Where supported, it locks one byte of a file that all leases
// share, because creating and removing a file per lease is a large part of a turn's cost.
func (s *Store) tryLockLease(name string) (unlock func() error, err error) {
	unlock, err = tryLockByte(filepath.Join(s.dir, "leases.lock"), name)
	if errors.Is(err, errors.ErrUnsupported) {
		return tryLockFile(filepath.Join(s.dir, "leases", hashFileName(name)))
	}
	return unlock, err
}
