package channel

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/bubgen/bubgen/runtime/bub"
)

// Retry calls attempt until it returns nil or an error that is not a [bub.ErrorTemporary], for at most 15 minutes.
// The delay grows exponentially from about 0.5 to about 30 seconds, unless the error is from [RetryAfter]. Each
// retry is logged to log.
func Retry(ctx context.Context, log *slog.Logger, attempt func() error) error {
	policy, attemptCount := backoff.NewExponentialBackOff(), 0
	policy.MaxInterval = 30 * time.Second
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		attemptCount++
		err := attempt()
		if bub.KindOf(err) != bub.ErrorTemporary {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(policy), backoff.WithMaxElapsedTime(15*time.Minute), backoff.WithNotify(func(err error, delay time.Duration) {
		log.Warn("retrying channel request", "attempt", attemptCount, "delay", delay.Round(time.Millisecond), "error", err)
	}))
	return backoff.LastError(err)
}

// RetryAfter wraps err as a [bub.ErrorTemporary] that makes [Retry] wait for delay, or for at least 100 ms.
func RetryAfter(err error, delay time.Duration) error {
	return backoff.RetryAfter(max(delay, 100*time.Millisecond), &bub.Error{Kind: bub.ErrorTemporary, Err: err})
}
