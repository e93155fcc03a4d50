package bub

import (
	"context"
	"time"
)

// The optional interfaces of a [Host]. The kernel's host implements both.
type (
	// A MetricsSource reports the counters of the process's message queue.
	MetricsSource interface{ Metrics() Metrics }

	// A DeliveryChecker reports whether a reply that is addressed to channel can reach its recipient when no
	// caller of [Host.Run] waits for it.
	DeliveryChecker interface {
		CanDeliver(ctx context.Context, channel string) bool
	}
)

// Metrics is a snapshot of the message queue. Its counters restart at 0 when [Host.Serve] returns.
type Metrics struct {
	Load
	// MemoryBytes is the estimated memory of the waiting and running messages, which MemoryLimitBytes bounds.
	MemoryBytes, MemoryLimitBytes int
	// TurnCount is the number of turns that have ended, FailedTurnCount the number of those that failed, and
	// TurnDuration their total duration.
	TurnCount, FailedTurnCount int64
	TurnDuration               time.Duration
	// RejectedCount is the number of messages that were rejected with [ErrBusy].
	RejectedCount int64
	// RecoveredCount is the number of orphaned messages that this process has claimed.
	RecoveredCount int64
}
