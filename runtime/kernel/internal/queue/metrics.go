package queue

import (
	"sync/atomic"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
)

// counters holds the cumulative fields of [bub.Metrics].
type counters struct {
	turnCount, failedTurnCount, turnNanoseconds, rejectedCount, recoveredCount atomic.Int64
}

func (c *counters) countTurn(duration time.Duration, failed bool) {
	c.turnCount.Add(1)
	c.turnNanoseconds.Add(int64(duration))
	if failed {
		c.failedTurnCount.Add(1)
	}
}

// GetMetrics returns the queue's load and counters.
func (q *Queue) GetMetrics() bub.Metrics {
	c, load := &q.counters, q.GetLoad()
	q.mu.Lock()
	defer q.mu.Unlock()
	return bub.Metrics{
		Load: load, MemoryBytes: q.memoryBytes, MemoryLimitBytes: q.getMemoryLimit(),
		TurnCount: c.turnCount.Load(), FailedTurnCount: c.failedTurnCount.Load(), TurnDuration: time.Duration(c.turnNanoseconds.Load()),
		RejectedCount: c.rejectedCount.Load(), RecoveredCount: c.recoveredCount.Load(),
	}
}
