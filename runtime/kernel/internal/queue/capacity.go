package queue

import (
	"cmp"
	"context"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/disk"
	"github.com/bubgen/bubgen/runtime/kernel/internal/stores"
)

const (
	// The memory of a message is estimated as messageOverheadBytes plus messageCopyCount times its size. A turn
	// copies it to a record, a tape entry, the context and a model request, and garbage is collected with a delay.
	messageOverheadBytes = 16 << 10
	messageCopyCount     = 8
	// defaultMemoryLimitMB applies if the generated code does not bind max_message_memory_mb.
	defaultMemoryLimitMB = 256
	// Messages of more than smallMessageBytes may use only three quarters of the memory limit, so that they cannot
	// starve the others.
	smallMessageBytes = 16 << 10

	// descriptorsPerTurn is the share of the descriptor limit that each turn slot needs. A turn uses up to 4 for its
	// lease, its tape and its model request; the other half of the limit is left for the channels' connections.
	descriptorsPerTurn = 8
)

var errBusy = &bub.Error{Kind: bub.ErrorTemporary, Err: bub.ErrBusy}

// getTurnSlotCount returns max_turns, reduced to what the process's descriptor limit allows.
func getTurnSlotCount(config *bub.Config) int {
	return max(min(config.MaxTurns, disk.GetDescriptorLimit()/descriptorsPerTurn), 1)
}

func (q *Queue) getMemoryLimit() int {
	return min(cmp.Or(q.config.MaxMessageMemoryMB, defaultMemoryLimitMB), 1<<30) << 20
}

func estimateMemory(size int) int { return messageOverheadBytes + messageCopyCount*size }

// getQueueLimit returns the limit that applies to request. A stop request gets twice the limit, so that a full
// queue can be stopped while stop requests stay bounded.
func getQueueLimit(request Request, limit int) int {
	if request.Stop {
		return 2 * limit
	}
	return limit
}

// reserveCapacity adds request to the queue's counters, unless that would exceed a limit. A message whose estimate
// alone exceeds the memory limit is accepted if no other large message is queued, since it could never run otherwise.
func (q *Queue) reserveCapacity(request Request) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	isLarge, memoryLimit := request.Size > smallMessageBytes, getQueueLimit(request, q.getMemoryLimit())
	if isLarge {
		memoryLimit -= memoryLimit / 4
	}
	fitsMemory := q.memoryBytes+estimateMemory(request.Size) <= memoryLimit
	switch {
	case q.acceptCtx.Err() != nil:
		return ErrClosing
	case q.messageCount >= getQueueLimit(request, q.config.MaxTurns+q.config.MaxWaiting),
		!fitsMemory && (!isLarge || q.largeMessageCount > 0 || q.memoryBytes >= memoryLimit):
		return errBusy
	}
	q.updateCounters(request.Size, 1)
	return nil
}

// updateCounters adds count messages of size bytes to the queue's counters. The caller holds q.mu.
func (q *Queue) updateCounters(size, count int) {
	q.messageCount += count
	if size <= smallMessageBytes {
		q.memoryBytes += count * estimateMemory(size)
		return
	}
	limit := q.getMemoryLimit()
	q.memoryBytes += count * min(estimateMemory(size), limit-limit/4)
	q.largeMessageCount += count
}

// retainCapacity counts an admitted message of size bytes that is not queued, until release is called.
func (q *Queue) retainCapacity(size int) (release func()) {
	update := func(count int) {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.updateCounters(size, count)
	}
	update(1)
	return func() { update(-1) }
}

func (q *Queue) releaseCapacity(item *queueItem) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.releaseCapacityLocked(item)
}

// releaseCapacityLocked subtracts items from the queue's counters. The caller holds q.mu.
func (q *Queue) releaseCapacityLocked(items ...*queueItem) {
	for _, item := range items {
		if item.message != nil {
			q.updateCounters(item.size, -1)
		}
	}
}

// tryAcquireTurnSlot acquires a turn slot without blocking. release is never nil. A nested turn uses its parent's
// slot; otherwise parents could hold all slots and deadlock.
func (q *Queue) tryAcquireTurnSlot(ctx context.Context) (release func(), acquired bool) {
	if stores.FindTurnWriter(ctx) != nil {
		return func() {}, true
	}
	select {
	case q.turnSlots <- struct{}{}:
		return q.releaseTurnSlot, true
	default:
		return func() {}, false
	}
}

func (q *Queue) acquireTurnSlot(ctx context.Context) (release func(), err error) {
	if release, acquired := q.tryAcquireTurnSlot(ctx); acquired {
		return release, nil
	}
	select {
	case q.turnSlots <- struct{}{}:
		return q.releaseTurnSlot, nil
	case <-q.acceptCtx.Done():
		return nil, ErrClosing
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (q *Queue) releaseTurnSlot() { <-q.turnSlots }
