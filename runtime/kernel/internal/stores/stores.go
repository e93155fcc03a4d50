// Package stores opens the tape store, the record store and the steering inbox
// on first use, opens sessions' tapes, and closes what was opened.
package stores

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/kernel/internal/lazy"
	"github.com/bubgen/bubgen/runtime/kernel/internal/workspace"
	"github.com/bubgen/bubgen/runtime/record"
	"github.com/bubgen/bubgen/runtime/tape"
)

// Stores caches what the Provide hooks return.
type Stores struct {
	Hooks *bub.Hooks
	// Closers receives each store as it is opened.
	Closers *Closers
	// DefaultWorkspace names tapes unless the context carries a workspace.
	DefaultWorkspace string
	Now              func() time.Time

	tapes    lazy.Value[tape.Store]
	records  lazy.Value[record.Store]
	sidecars lazy.Value[[]tape.Sidecar]
	inbox    lazy.Value[bub.SteeringInbox]
}

// Tapes implements [bub.Host].
func (s *Stores) Tapes(ctx context.Context) (tape.Store, error) {
	return getOrOpen(ctx, &s.tapes, "tape store", s.Hooks.ProvideTapeStore, s.Closers)
}

// Records implements [bub.Host].
func (s *Stores) Records(ctx context.Context) (record.Store, error) {
	return getOrOpen(ctx, &s.records, "record store", s.Hooks.ProvideRecordStore, s.Closers)
}

// getOrOpen returns the value in cache, or else provide's. The value outlives ctx, so provide is not canceled with it.
func getOrOpen[T any](ctx context.Context, cache *lazy.Value[T], name string, provide hook.First[bub.NoArgs, T], closers *Closers) (T, error) {
	return cache.Get(func() (T, error) {
		v, err := provide.Call(context.WithoutCancel(ctx), bub.NoArgs{})
		if errors.Is(err, hook.Skip) {
			return v, fmt.Errorf("no plugin provides the %s", name)
		}
		if closer, ok := any(v).(io.Closer); ok && err == nil {
			closers.Add("the "+name, closer)
		}
		return v, err
	})
}

// TapeName returns the name of the tape of session id in ctx's workspace.
func (s *Stores) TapeName(ctx context.Context, id bub.SessionID) (string, error) {
	store, err := s.Tapes(ctx)
	if err != nil {
		return "", err
	}
	return s.getTapeName(ctx, store, id), nil
}

func (s *Stores) getTapeName(ctx context.Context, store tape.Store, id bub.SessionID) string {
	return tape.Name(store, cmp.Or(workspace.FromContext(ctx), s.DefaultWorkspace), string(id))
}

// IsTapeShared reports whether another process can access the tape of session id.
func (s *Stores) IsTapeShared(ctx context.Context, id bub.SessionID) (bool, error) {
	if id.Temporary() {
		return false, nil
	}
	store, err := s.Tapes(ctx)
	_, inMemory := store.(*tape.Memory)
	return !inMemory, err
}
