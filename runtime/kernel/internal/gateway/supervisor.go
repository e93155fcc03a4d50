package gateway

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/safecall"
	"github.com/bubgen/bubgen/runtime/record"
)

const (
	// standbyPollInterval is the interval between attempts to acquire the lease of a channel that runs in another
	// process.
	standbyPollInterval = time.Second
	// backoffResetUptime is the run time after which a channel's restart backoff is reset.
	backoffResetUptime = time.Minute
)

// A Supervisor runs channels, and restarts those that fail.
type Supervisor struct {
	// Records returns the store that holds the leases of exclusive channels.
	Records func(context.Context) (record.Store, error)
	Log     *slog.Logger
}

// StartChannels runs channels until ctx is done. done receives the result of the last foreground channel to
// return; background services count as foreground only if there is no other channel. stopped is closed when all
// channels have returned.
func (s Supervisor) StartChannels(ctx context.Context, channels Channels) (done <-chan error, stopped <-chan struct{}) {
	onlyServices := !slices.ContainsFunc(channels, func(c *Channel) bool { return !c.service })
	isForeground := func(c *Channel) bool { return onlyServices || !c.service }

	var mu sync.Mutex
	remaining := slices.DeleteFunc(slices.Clone(channels), func(c *Channel) bool { return !isForeground(c) })
	result, allStopped := make(chan error, 1), make(chan struct{})
	var running sync.WaitGroup
	for _, c := range channels {
		running.Go(func() {
			err := s.runWithRestart(ctx, c)
			mu.Lock()
			defer mu.Unlock()
			if remaining = slices.DeleteFunc(remaining, func(other *Channel) bool { return other == c }); isForeground(c) && len(remaining) == 0 {
				result <- err
			} else if err != nil {
				s.Log.Error("channel stopped permanently", "channel", c.Name, "error", err)
			}
		})
	}
	go func() {
		running.Wait()
		close(allStopped)
	}()
	return result, allStopped
}

// runWithRestart runs c until it returns nil or a configuration error, or ctx is done. It restarts c with backoff
// after any other error.
func (s Supervisor) runWithRestart(ctx context.Context, c *Channel) error {
	log := s.Log.With("channel", c.Name)
	restartBackoff, standby := newBackoff(), false
	for {
		startTime := time.Now()
		started, err := s.runOnce(ctx, c)
		delay := standbyPollInterval
		switch {
		case err == nil || ctx.Err() != nil:
			return nil
		case bub.KindOf(err) == bub.ErrorConfig:
			return c.wrapConfigError(err)
		case !started && errors.Is(err, record.ErrHeld):
			if !standby {
				log.Info("channel lease is held by another process; standing by")
			}
			standby = true
		default:
			if time.Since(startTime) > backoffResetUptime {
				restartBackoff.Reset()
			}
			delay, standby = restartBackoff.NextBackOff(), false
			log.Warn("channel failed; restarting", "error", err, "delay", delay.Round(time.Millisecond))
		}
		if !sleepContext(ctx, delay) {
			return nil
		}
	}
}

// runOnce calls c's Run, with its lease held if c is exclusive. started reports whether Run was called.
func (s Supervisor) runOnce(ctx context.Context, c *Channel) (started bool, err error) {
	if c.exclusive {
		store, err := s.Records(ctx)
		if err != nil {
			return false, err
		}
		lease, err := store.TryLease(ctx, "kernel.channel/"+c.Name)
		if err != nil {
			return false, err
		}
		defer lease.Release(context.WithoutCancel(ctx)) //nolint:errcheck // If the release fails, the lease expires.
		ctx = lease.Context()
	}
	s.Log.Info("starting channel", "channel", c.Name)
	err = safecall.CallWithRecover(func() error { return c.plugin.Run(ctx) })
	if ctx.Err() != nil {
		return true, context.Cause(ctx)
	}
	return true, err
}
