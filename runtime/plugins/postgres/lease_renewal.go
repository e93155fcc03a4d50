package postgres

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/bubgen/bubgen/runtime/record"
)

// renewalsPerTimeout is the number of renewals per Config.LeaseTimeout. A lease survives any database outage that
// ends before its remaining time does.
const renewalsPerTimeout = 6

// A leaseRenewer tracks and renews the leases that this process holds in a database. Its address is also the
// context key of the innermost lease.
type leaseRenewer struct {
	db *database

	mu           sync.Mutex
	held         map[*lease]struct{}
	stopRenewing context.CancelFunc // stops the renewal loop, which starts with the first lease
	renewing     sync.WaitGroup
}

// addLease registers a lease that the database granted no earlier than since.
func (r *leaseRenewer) addLease(ctx context.Context, name, token string, since time.Time) *lease {
	l := &lease{db: r.db, name: name, token: token}
	l.parent, _ = ctx.Value(r).(*lease)
	l.ctx, l.cancel = context.WithCancelCause(context.WithValue(ctx, r, l))

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held == nil {
		renewalCtx, stopRenewing := context.WithCancel(context.Background())
		r.held, r.stopRenewing = map[*lease]struct{}{}, stopRenewing
		r.renewing.Go(func() { r.runRenewalLoop(renewalCtx) })
	}
	r.held[l] = struct{}{}
	l.expiry = time.AfterFunc(r.getRemainingTime(since), l.markLost)
	return l
}

// getRemainingTime returns the time until a lease that was granted or renewed at since expires.
func (r *leaseRenewer) getRemainingTime(since time.Time) time.Duration {
	return r.db.cfg.LeaseTimeout - time.Since(since)
}

func (r *leaseRenewer) removeLease(l *lease) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.held, l)
	l.expiry.Stop()
}

func (r *leaseRenewer) listLeases() []*lease {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.held))
}

// getContextLeases returns the unreleased leases from which ctx derives, also through [context.WithoutCancel], or
// an error if one of them is known to be lost.
func (r *leaseRenewer) getContextLeases(ctx context.Context) ([]*lease, error) {
	var leases []*lease
	for l, _ := ctx.Value(r).(*lease); l != nil; l = l.parent {
		if l.lost.Load() {
			return nil, l.newLostError()
		}
		if !l.released.Load() {
			leases = append(leases, l)
		}
	}
	return leases, record.CheckLease(ctx)
}

func (r *leaseRenewer) runRenewalLoop(ctx context.Context) {
	interval := r.db.cfg.LeaseTimeout / renewalsPerTimeout
	for delay := interval; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		// The timeout leaves time for a retry if the connection hangs.
		attemptCtx, cancel := context.WithTimeout(ctx, 2*interval)
		delay = interval
		if err := r.renewLeases(attemptCtx); err != nil {
			r.db.handleRetryableError("failed to renew leases", err)
			delay = min(interval, 100*time.Millisecond)
		}
		cancel()
	}
}

// renewLeases extends all leases in one statement, and marks as lost those whose token is no longer in the table.
func (r *leaseRenewer) renewLeases(ctx context.Context) error {
	leases := r.listLeases()
	if len(leases) == 0 {
		return nil
	}
	sentAt := time.Now()
	rows, _ := r.db.pool.Query(ctx, // CollectRows returns the error.
		r.db.expandSchema(`UPDATE @.leases SET expires = clock_timestamp() + make_interval(secs => $2) WHERE token = ANY ($1) RETURNING token::text`),
		collectTokens(leases), r.db.cfg.LeaseTimeout.Seconds())
	renewed, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	slices.Sort(renewed)
	for _, l := range leases {
		if _, ok := slices.BinarySearch(renewed, l.token); ok {
			r.resetExpiry(l, sentAt)
		} else if !l.released.Load() {
			l.markLost()
		}
	}
	return nil
}

func (r *leaseRenewer) resetExpiry(l *lease, since time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, ok := r.held[l]; ok {
		l.expiry.Reset(r.getRemainingTime(since))
	}
}

// releaseAll stops the renewal loop and deletes the remaining leases, so that other processes need not wait for
// their expiry.
func (r *leaseRenewer) releaseAll() {
	r.mu.Lock()
	if r.stopRenewing != nil {
		r.stopRenewing()
	}
	r.mu.Unlock()
	r.renewing.Wait()

	leases := r.listLeases()
	if len(leases) == 0 {
		return
	}
	for _, l := range leases {
		l.lost.Store(true) // Setting this first suppresses the warning.
		l.markLost()
	}
	ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
	defer cancel()
	_, _ = r.db.pool.Exec(ctx, r.db.expandSchema(`DELETE FROM @.leases WHERE token = ANY ($1)`), collectTokens(leases))
}
