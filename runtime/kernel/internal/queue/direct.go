package queue

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/record"
)

// tryStartDirectly starts the turn of a persisted message without an entry in the journal's queue, and reports
// whether it did. One store call stores the message as started and acquires the session's lease.
//
// An entry orders a waiting message, and makes another process deliver its replies. Neither is needed if the
// session is idle in every process and the replies go only to the caller. After a crash, a caller that repeats the
// ID recovers the message, in waitForOutcome. The caller holds the admission lock.
func (q *Queue) tryStartDirectly(ctx context.Context, s *session, item *queueItem) bool {
	if item.ready == nil || item.message.ID == "" || q.agent.NeedsDelivery(ctx, item.message.Channel) {
		return false
	}
	q.mu.Lock()
	isIdle := s.activeItems == nil && len(s.waitingItems) == 0
	if isIdle {
		s.activeItems = []*queueItem{item}
	}
	q.mu.Unlock()
	if !isIdle {
		return false
	}

	var lease record.Lease
	releaseSlot, hasSlot := q.tryAcquireTurnSlot(ctx)
	if hasSlot && q.openJournalQueue(ctx, s) == nil {
		// Any error is reported by the regular path, which follows.
		lease, _ = q.tryLockSession(ctx, s.id, s.journalQueue.StartWithoutEntry(item.record, item.message, rand.Text())...)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if lease == nil {
		releaseSlot()
		s.activeItems = nil
		q.scheduleNextTurn(s)
		return false
	}
	item.direct = &directStart{lease, releaseSlot}
	item.notifyCaller(nil)
	return true
}

// A directStart holds the resources that tryStartDirectly acquired for a turn.
type directStart struct {
	lease       record.Lease
	releaseSlot func()
}

// enqueueForDelivery adds an entry for a directly started message if one of its replies goes to a channel, so that
// the delivery survives a crash.
func (q *Queue) enqueueForDelivery(s *session, item *queueItem, replies []*bub.Envelope) error {
	needsDelivery := func(reply *bub.Envelope) bool { return q.agent.NeedsDelivery(q.lifetimeCtx, reply.Channel) }
	if item.hasEntry() || item.record == nil || !slices.ContainsFunc(replies, needsDelivery) {
		return nil
	}
	err := q.retryStoreCall(q.lifetimeCtx, q.lifetimeCtx, noTimeout, func() error { return s.journalQueue.AppendEntry(q.lifetimeCtx, item.record) })
	q.mu.Lock()
	defer q.mu.Unlock()
	item.direct = nil
	return err
}
