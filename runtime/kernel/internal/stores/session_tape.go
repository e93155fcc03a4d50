package stores

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/lazy"
	"github.com/bubgen/bubgen/runtime/kernel/internal/safecall"
	"github.com/bubgen/bubgen/runtime/kernel/internal/workspace"
	"github.com/bubgen/bubgen/runtime/sessions"
	"github.com/bubgen/bubgen/runtime/tape"
)

// WithTape calls f with the tape of session id, and then syncs the tape. The caller holds the session's lock.
func (s *Stores) WithTape(ctx context.Context, id bub.SessionID, f func(context.Context, *tape.Tape) error) error {
	locked := &lockedSession{id: id}
	locked.parent, _ = ctx.Value(lockedSessionKey{}).(*lockedSession)
	t, err := s.openTape(ctx, locked)
	if err != nil {
		return err
	}
	locked.tape = t
	defer locked.released.Store(true)
	err = f(context.WithValue(ctx, lockedSessionKey{}, locked), t)
	if syncErr := safecall.CallWithRecover(func() error { return t.Sync(context.WithoutCancel(ctx)) }); syncErr != nil {
		return errors.Join(err, fmt.Errorf("cannot save the tape: %w", syncErr))
	}
	return err
}

func (s *Stores) openTape(ctx context.Context, locked *lockedSession) (*tape.Tape, error) {
	id := locked.id
	sidecars, err := s.sidecars.Get(func() (sidecars []tape.Sidecar, err error) {
		provided, err := s.Hooks.ProvideTapeSidecar.Call(ctx, bub.NoArgs{})
		for _, sidecar := range provided {
			sidecars = append(sidecars, *sidecar)
		}
		return sidecars, err
	})
	if err != nil {
		return nil, err
	}
	var store tape.Store
	if id.Temporary() {
		store = new(tape.Memory)
	} else if store, err = s.Tapes(ctx); err != nil {
		return nil, err
	}
	turnMessage, _ := ctx.Value(turnMessageKey{}).(*bub.Envelope)
	label := sessions.Label{ID: id, Workspace: cmp.Or(workspace.FromContext(ctx), s.DefaultWorkspace)}
	return tape.Open(labelingStore{guestMarkingStore{store, locked, turnMessage}, label, FindTurnWriter(ctx)}, s.getTapeName(ctx, store, id), s.Now, sidecars...), nil
}

// A lockedSession is a node in a context's list of enclosing WithTape calls.
type lockedSession struct {
	id     bub.SessionID
	tape   *tape.Tape
	parent *lockedSession
	// released is set when WithTape returns, because the context may outlive the lock.
	released atomic.Bool
	// guestText caches the result of hasGuestText.
	guestText lazy.Value[bool]
}

type lockedSessionKey struct{}

// FindLockedTape returns the tape of session id if ctx is inside a running WithTape call for it, or else nil.
func FindLockedTape(ctx context.Context, id bub.SessionID) *tape.Tape {
	for locked, _ := ctx.Value(lockedSessionKey{}).(*lockedSession); locked != nil; locked = locked.parent {
		if locked.id == id && !locked.released.Load() {
			return locked.tape
		}
	}
	return nil
}

// A labelingStore adds label to a tape's start anchor, and applies the [TurnWriter] of the turn that
// opened the tape.
type labelingStore struct {
	tape.Store
	label  sessions.Label
	writer *TurnWriter
}

func (l labelingStore) Reset(ctx context.Context, name string, archive bool) (string, error) {
	if err := l.writer.CheckRevoked(); err != nil {
		return "", err
	}
	return l.Store.Reset(ctx, name, archive)
}

func (l labelingStore) Append(ctx context.Context, name string, entries ...tape.Entry) error {
	if err := l.writer.CheckRevoked(); err != nil {
		return err
	}
	if w := l.writer; w != nil && w.TurnID != "" && w.Session == l.label.ID && getSessionTapeName(name) == name {
		w.labelEntries(entries)
	}
	if len(entries) > 1 && entries[0].Kind == tape.KindAnchor && entries[0].Name() == tape.StartAnchor {
		entries[0].Meta = l.label.EncodeMeta()
	}
	return l.Store.Append(ctx, name, entries...)
}
