package queue

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/journal"
	"github.com/bubgen/bubgen/runtime/kernel/internal/safecall"
	"github.com/bubgen/bubgen/runtime/record"
)

// Timeouts for an unavailable store in gateway mode: shortRetryTimeout for a message that can still be rejected,
// and noTimeout for one that was acknowledged to its source.
const (
	shortRetryTimeout time.Duration = 20 * time.Second
	noTimeout         time.Duration = math.MaxInt64
)

// contentionWarningAttempt is the attempt, about 2.5 s in, at which a command logs why it is blocked.
const contentionWarningAttempt = 16

// errPending reports that an outcome is not known yet.
var errPending = errors.New("message outcome is pending")

var errStoreTimeout = bub.Errorf(bub.ErrorTemporary, "the record store did not respond within %v; try again later", shortRetryTimeout)

// callUntil returns the result of f. In gateway mode, it returns errStoreTimeout if f has not returned by deadline,
// and passes a later successful result to discard, unless that is nil.
func callUntil[T any](q *Queue, deadline time.Time, f func() (T, error), discard func(T)) (T, error) {
	if !q.serving.Load() {
		return f()
	}
	var result, zero T
	done := safecall.CallAsync(func() (err error) { result, err = f(); return err })
	select {
	case err := <-done:
		return result, err
	case <-time.After(time.Until(deadline)):
		go func() {
			if <-done == nil && discard != nil {
				discard(result)
			}
		}()
		return zero, errStoreTimeout
	}
}

// retryWithTimeout is retryStoreCall with shortRetryTimeout, which it enforces with callUntil even if f blocks.
func retryWithTimeout[T any](ctx context.Context, q *Queue, f func() (T, error), discard func(T)) (result T, err error) {
	deadline := time.Now().Add(shortRetryTimeout)
	err = q.retryStoreCall(ctx, q.acceptCtx, shortRetryTimeout, func() (err error) {
		if result, err = callUntil(q, deadline, f, discard); isContentionError(err) {
			deadline = time.Now().Add(shortRetryTimeout)
		}
		return err
	})
	return result, err
}

// retryStoreCall calls f with backoff until it succeeds, ctx is done, or queueCtx is done, which returns
// ErrClosing. Contention is retried without limit. Other transient errors are retried for up to timeout, and only
// in gateway mode.
func (q *Queue) retryStoreCall(ctx, queueCtx context.Context, timeout time.Duration, f func() error) error {
	retryBackoff := backoff.ExponentialBackOff{
		InitialInterval: 4 * time.Millisecond, MaxInterval: 250 * time.Millisecond,
		Multiplier: 2, RandomizationFactor: 0.5,
	}
	var failingSince time.Time
	for attempt := 1; ; attempt++ {
		err := f()
		switch {
		case err == nil || isResultError(err):
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case isContentionError(err):
			failingSince = time.Time{}
			if attempt == contentionWarningAttempt && !q.serving.Load() {
				q.log.Warn("another process is using this session; waiting for it")
			}
		case isPermanentError(err):
			return err
		case !q.serving.Load() || (!failingSince.IsZero() && time.Since(failingSince) >= timeout):
			return &bub.Error{Kind: bub.ErrorTemporary, Err: err}
		case failingSince.IsZero():
			failingSince = time.Now()
			q.log.Warn("record store call failed; retrying", "attempt", attempt, "error", err)
		}
		delay := retryBackoff.NextBackOff()
		if !failingSince.IsZero() {
			delay = min(delay, timeout-time.Since(failingSince))
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-queueCtx.Done():
			return ErrClosing
		}
	}
}

// isResultError reports whether err is a result of this package, as opposed to a failure of the store.
func isResultError(err error) bool {
	return errors.Is(err, errOwnershipLost) || errors.Is(err, errStoreTimeout) || errors.Is(err, errDeadline) || errors.Is(err, errConflictingID)
}

// isPermanentError reports whether err must not be retried: bub.ErrorConfig, fs.ErrPermission or syscall.EROFS.
func isPermanentError(err error) bool {
	return bub.KindOf(err) == bub.ErrorConfig || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}

func isContentionError(err error) bool {
	return errors.Is(err, record.ErrHeld) || errors.Is(err, record.ErrConflict) || errors.Is(err, record.ErrLost) ||
		errors.Is(err, journal.ErrEarlierMessagePending) || errors.Is(err, errPending)
}
