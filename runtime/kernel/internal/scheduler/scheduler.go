// Package scheduler owns the queue's life cycle, and runs the gateway on it.
package scheduler

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/gateway"
	"github.com/bubgen/bubgen/runtime/kernel/internal/queue"
	"github.com/bubgen/bubgen/runtime/kernel/internal/report"
	"github.com/bubgen/bubgen/runtime/kernel/internal/stores"
	"github.com/bubgen/bubgen/runtime/tape"
)

// A Scheduler holds the current queue. Serve closes that queue and replaces it.
type Scheduler struct {
	Config   *bub.Config
	Reporter *report.Reporter
	NewQueue func() *queue.Queue
	// CheckReady returns the configuration error that prevents all turns, if any.
	CheckReady func() error
	// Claim marks the channels that names selects as served, until release is called.
	Claim      func(ctx context.Context, names []string) (channels gateway.Channels, release func(), err error)
	Supervisor gateway.Supervisor
	// OpenTape calls f with the tape of a locked session, and then syncs it.
	OpenTape func(ctx context.Context, id bub.SessionID, f func(context.Context, *tape.Tape) error) error

	queue atomic.Pointer[queue.Queue]
}

// ResetQueue replaces the queue with an empty one.
func (s *Scheduler) ResetQueue() { s.queue.Store(s.NewQueue()) }

// Queue returns the current queue, which is nil before the first ResetQueue.
func (s *Scheduler) Queue() *queue.Queue { return s.queue.Load() }

// Load implements [bub.Host].
func (s *Scheduler) Load() bub.Load {
	if q := s.Queue(); q != nil {
		return q.GetLoad()
	}
	return bub.Load{}
}

// Metrics implements [bub.MetricsSource].
func (s *Scheduler) Metrics() bub.Metrics { return s.Queue().GetMetrics() }

// Steering implements [bub.Host].
func (s *Scheduler) Steering(ctx context.Context, id bub.SessionID) ([]*bub.Envelope, error) {
	return s.Queue().TakeSteeringMessages(ctx, id)
}

// WithSession implements [bub.Host].
func (s *Scheduler) WithSession(ctx context.Context, id bub.SessionID, f func(context.Context, *tape.Tape) error) error {
	if t := stores.FindLockedTape(ctx, id); t != nil {
		return f(ctx, t)
	}
	if id.Temporary() {
		return s.OpenTape(ctx, id, f)
	}
	return s.Queue().WithSessionLock(ctx, id, func(ctx context.Context) error { return s.OpenTape(ctx, id, f) })
}

// Serve implements [bub.Host]. names defaults to the enabled_channels setting.
func (s *Scheduler) Serve(ctx context.Context, names ...string) error {
	if err := s.CheckReady(); err != nil {
		return err
	}
	if len(names) == 0 {
		names = s.Config.EnabledChannels
	}
	channels, release, err := s.Claim(ctx, names)
	if err != nil {
		return s.Reporter.ToUserError(err)
	}
	defer release()
	defer s.ResetQueue()
	return s.Reporter.ToUserError(s.runGateway(ctx, s.Queue(), channels))
}

// runGateway runs channels until they finish or ctx is done, and then closes q.
func (s *Scheduler) runGateway(ctx context.Context, q *queue.Queue, channels gateway.Channels) (err error) {
	if err := q.StartServing(ctx); err != nil {
		return err
	}
	channelCtx, stopChannels := context.WithCancel(ctx)
	done, stopped := s.Supervisor.StartChannels(channelCtx, channels)
	select {
	case err = <-done:
		if err == nil {
			q.WaitUntilIdle(ctx) // Messages accepted before the channels finished still get their turns.
		}
	case <-ctx.Done():
	}

	s.Reporter.Log.Info("shutting down", "running", q.GetLoad().Running)
	stopChannels()
	shutdownCtx, cancel := s.NewShutdownContext()
	defer cancel()
	q.Close(shutdownCtx)
	select {
	case <-stopped:
	case <-shutdownCtx.Done():
		select {
		case <-stopped:
		case <-time.After(queue.CancelTimeout):
			s.Reporter.Log.Warn("shutdown timeout exceeded; abandoning running channels")
		}
	}
	return err
}

// NewShutdownContext returns a context that expires after the shutdown_seconds setting.
func (s *Scheduler) NewShutdownContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), queue.SecondsToDuration(s.Config.ShutdownSeconds))
}
