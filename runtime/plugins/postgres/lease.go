package postgres

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/bubgen/bubgen/runtime/record"
)

// A lease is a row of the leases table, renewed by [leaseRenewer]. Its local expiry timer fires no later than the
// database lets another process acquire it. If the holder stalls past that, the database rejects writes with its
// fencing token.
type lease struct {
	db          *database
	name, token string
	parent      *lease // the lease under whose context it was acquired, if any
	ctx         context.Context
	cancel      context.CancelCauseFunc
	expiry      *time.Timer

	lost, released atomic.Bool
}

func (l *lease) Context() context.Context { return l.ctx }

func (l *lease) Release(ctx context.Context, changes ...record.Change) error {
	if l.released.Swap(true) {
		if len(changes) > 0 {
			return l.newLostError()
		}
		return nil
	}
	defer l.cancel(nil)
	l.db.leases.removeLease(l)

	contextLeases, leaseErr := l.db.leases.getContextLeases(ctx)
	if l.lost.Load() {
		leaseErr = l.newLostError()
	}
	if leaseErr != nil { // Skip the changes but still delete the row, so that others need not wait for its expiry.
		changes = nil
	}
	b := newChangeBatch(changes)
	o, err := l.db.sendWrite(ctx, writeCall{
		statement:     `SELECT * FROM @.release_lease($1, $2, $3, $4, $5, $6, $7)`,
		args:          append(b.buildArgs(), l.token),
		contextLeases: append(contextLeases, l),
	})
	return cmp.Or(leaseErr, err, b.getError(o))
}

// markLost cancels the lease's context with [record.ErrLost], and stops renewing it.
func (l *lease) markLost() {
	if !l.lost.Swap(true) {
		l.db.log.Warn("database lease lost", "name", l.name)
	}
	l.cancel(record.ErrLost)
	l.db.leases.removeLease(l)
}

func (l *lease) newLostError() error { return fmt.Errorf("%w: %s", record.ErrLost, l.name) }

func collectTokens(leases []*lease) []string {
	tokens := make([]string, len(leases))
	for i, l := range leases {
		tokens[i] = l.token
	}
	return tokens
}
