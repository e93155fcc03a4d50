package stores

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/tape"
)

// A TapeLocker calls f with the lock held of the session whose tape has the given name. It returns nil without
// calling f if the session is in use.
type TapeLocker = func(ctx context.Context, name string, f func(context.Context) error) error

// DeleteExpiredTapes deletes each tape whose last entry precedes cutoff, and returns their number. A sidecar is
// retained as long as its session's tape. An error on one tape does not stop the scan; the first is returned.
func (s *Stores) DeleteExpiredTapes(ctx context.Context, cutoff time.Time, withLock TapeLocker) (deletedCount int, firstErr error) {
	store, err := s.Tapes(ctx)
	if err != nil {
		return 0, err
	}
	for name, err := range store.List(ctx) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return deletedCount, err
		}
		expired, err := isTapeExpired(ctx, store, name, cutoff)
		if expired {
			err = withLock(ctx, getSessionTapeName(name), func(ctx context.Context) error {
				if expired, err := isTapeExpired(ctx, store, name, cutoff); !expired { // A turn may have run meanwhile.
					return err
				}
				_, err := store.Reset(ctx, name, false)
				if err == nil {
					deletedCount++
				}
				return err
			})
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return deletedCount, firstErr
}

// getSessionTapeName returns the name of the tape to which the sidecar name belongs, or name for any other tape.
func getSessionTapeName(name string) string {
	if strings.HasSuffix(name, ".bak") { // An archive expires independently.
		return name
	}
	sessionTape, _, _ := strings.Cut(name, tape.Sidecar{}.Of(""))
	return sessionTape
}

func isTapeExpired(ctx context.Context, store tape.Store, name string, cutoff time.Time) (bool, error) {
	if sessionTape := getSessionTapeName(name); sessionTape != name {
		if expired, err := isTapeExpired(ctx, store, sessionTape, cutoff); !expired {
			return false, err
		}
	}
	for e, err := range store.Read(ctx, name, tape.Query{FromLastAnchor: true}) {
		if err != nil {
			return false, err
		}
		if date, err := time.Parse(time.RFC3339, e.Date); err != nil || !date.Before(cutoff) {
			return false, nil
		}
	}
	return true, nil
}
