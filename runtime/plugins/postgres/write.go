package postgres

import (
	"context"
	"time"
	"uuid"
)

// A writeCall is a call of one of the schema's mutating functions. Each takes a call ID, which is its idempotency
// key, and the fencing tokens of leases.
type writeCall struct {
	statement     string
	args          []any // the arguments after the call ID and the tokens
	contextLeases []*lease
}

// An outcome is the result of a write. status and position are the fields of the SQL type outcome.
type outcome struct {
	status string
	// 1-based index of the conflicting change or the lost lease
	position int

	callID string    // the idempotency key
	sentAt time.Time // the start of the successful attempt
}

// The statuses of an outcome, besides "done".
const (
	statusEmpty    = "empty"
	statusHeld     = "held"
	statusConflict = "conflict"
	statusLost     = "lost"
)

// executeWrite runs statement, fenced by the leases from which ctx derives.
func (db *database) executeWrite(ctx context.Context, statement string, args ...any) (outcome, error) {
	leases, err := db.leases.getContextLeases(ctx)
	if err != nil {
		return outcome{}, err
	}
	return db.sendWrite(ctx, writeCall{statement, args, leases})
}

// sendWrite runs w with retries. The call ID makes it take effect at most once.
func (db *database) sendWrite(ctx context.Context, w writeCall) (outcome, error) {
	o := outcome{callID: uuid.NewV4().String()}
	args := append([]any{o.callID, collectTokens(w.contextLeases)}, w.args...)
	err := db.callWithRetry(ctx, func(ctx context.Context) error {
		o.sentAt = time.Now()
		return db.pool.QueryRow(ctx, db.expandSchema(w.statement), args...).Scan(&o.status, &o.position)
	})
	if err != nil {
		return o, err
	}
	db.hasWritten.Store(true)
	if o.status == statusLost {
		lost := w.contextLeases[o.position-1]
		lost.markLost()
		err = lost.newLostError()
	}
	return o, err
}
