package queue

import (
	"context"
	"errors"
	"slices"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/journal"
	"github.com/bubgen/bubgen/runtime/kernel/internal/safecall"
	"github.com/bubgen/bubgen/runtime/record"
)

var (
	errInterrupted = bub.Errorf(bub.ErrorTemporary,
		"this message was interrupted before it was answered, and may have been partly acted on; send it again if you still need it")
	errStopped       = bub.Errorf(bub.ErrorTemporary, "stopped by ,quit")
	errOwnershipLost = errors.New("message was claimed by another process")
)

// A turn is one call of Agent.RunTurn, for a single message or a batch.
type turn struct {
	// The replies are stored with the last of items. steeredItems joined the turn while it ran, and share its
	// outcome.
	items, steeredItems []*queueItem
	emit                func(bub.Event) bool

	// id is empty unless a message of the turn is persisted.
	id string
	// remoteSteering holds the messages of other processes that the next step may consume. Queue.mu guards it.
	remoteSteering []*journal.MessageRecord

	operator  bool
	workspace string
	cancel    context.CancelCauseFunc
}

// getReplyItem returns the item whose record stores the turn's replies.
func (t *turn) getReplyItem() *queueItem { return t.items[len(t.items)-1] }

// filterPersistedItems returns the items that have a record, in reverse order. The reply item is thus written
// first, and is already updated if a multi-record write fails partway.
func filterPersistedItems(items []*queueItem) (persisted []*queueItem) {
	for _, item := range slices.Backward(items) {
		if item.record != nil {
			persisted = append(persisted, item)
		}
	}
	return persisted
}

// runDetachedTurn processes active items that have no waiting caller.
func (q *Queue) runDetachedTurn(s *session, items []*queueItem) {
	err := safecall.CallWithRecover(func() error { // A plugin's store may panic.
		if item := items[0]; item.message == nil {
			defer q.completeActiveItems(s)
			return q.recoverSession(q.lifetimeCtx, s, item)
		}
		_, err := q.processActiveItems(q.lifetimeCtx, s, &turn{items: items})
		return err
	})
	if err != nil && !errors.Is(err, errOwnershipLost) && q.acceptCtx.Err() == nil {
		q.log.Error("failed to process message; it remains queued", "session", s.id, "error", err)
	}
}

// processActiveItems recovers the earlier orphaned messages of the session, runs t, and then frees the session.
func (q *Queue) processActiveItems(ctx context.Context, s *session, t *turn) (journal.Outcome, error) {
	defer q.completeActiveItems(s)
	waitCtx, cancel := ctx, func() {}
	if t.emit != nil { // Without a caller, executeTurn stores the outcome of a message that is past its deadline.
		waitCtx, cancel = withMessageDeadline(ctx, t.items[0].message)
	}
	defer cancel()
	if item := t.items[0]; item.hasEntry() {
		if err := q.recoverSession(waitCtx, s, item); err != nil {
			s.releaseClaims(t.items)
			return journal.Outcome{}, err
		}
	}
	return q.runAndDeliverTurn(ctx, waitCtx, s, t)
}

// runAndDeliverTurn runs t, delivers its replies, and releases the claims on its messages.
func (q *Queue) runAndDeliverTurn(ctx, waitCtx context.Context, s *session, t *turn) (journal.Outcome, error) {
	items := slices.Clone(t.items)
	defer func() { s.releaseClaims(items); s.releaseClaims(t.steeredItems) }()
	outcome, err := q.runLockedTurn(ctx, waitCtx, s, t)
	if err != nil {
		return outcome, err
	}
	persisted := slices.Concat(filterPersistedItems(t.items), filterPersistedItems(t.steeredItems))
	if len(persisted) > 0 {
		ctx = q.lifetimeCtx
	}
	persisted = slices.DeleteFunc(persisted, func(item *queueItem) bool { return !item.hasEntry() })
	if err := q.deliverAndAck(ctx, s, outcome.Replies, persisted); outcome.Err == nil {
		outcome.Err = err
	}
	return outcome, nil
}

// runLockedTurn runs t with a turn slot and the session's lease held. The outcome is persisted together with the
// release of the lease, before any reply is delivered.
func (q *Queue) runLockedTurn(ctx, waitCtx context.Context, s *session, t *turn) (journal.Outcome, error) {
	var lease record.Lease
	if item := t.items[0]; item.direct != nil {
		defer item.direct.releaseSlot()
		lease, t.id = item.direct.lease, item.record.TurnID()
	} else {
		releaseSlot, err := q.acquireTurnSlot(waitCtx)
		if err != nil {
			return journal.Outcome{}, err
		}
		defer releaseSlot()
		if lease, err = q.lockSession(ctx, waitCtx, s, t); err != nil {
			return journal.Outcome{}, err
		}
	}
	returned := false
	defer func() {
		if !returned { // The event consumer or a store panicked.
			q.releaseLease(lease)
		}
	}()
	outcome := q.executeTurn(lease.Context(), s, t)
	returned = true
	return q.commitOutcome(s, t, lease, outcome)
}

type deliveringSessionKey struct{}

// deliverAndAck delivers replies, and then removes items from the journal's queue. It returns the delivery error.
func (q *Queue) deliverAndAck(ctx context.Context, s *session, replies []*bub.Envelope, items []*queueItem) error {
	err := q.agent.DeliverReplies(context.WithValue(ctx, deliveringSessionKey{}, s), replies, len(items) > 0)
	if len(items) == 0 || (err != nil && q.lifetimeCtx.Err() != nil) {
		return err // If shutdown cut the delivery short, the next process repeats it.
	}
	records := make([]*journal.MessageRecord, len(items))
	for i, item := range items {
		records[i] = item.record
	}
	ackMessages := func() error { return s.journalQueue.AckMessages(q.lifetimeCtx, records...) }
	if err := q.retryStoreCall(q.lifetimeCtx, q.lifetimeCtx, noTimeout, ackMessages); err != nil {
		q.log.Warn("failed to acknowledge delivery; reply will be redelivered", "session", s.id, "error", err)
	}
	return err
}

func (s *session) releaseClaims(items []*queueItem) {
	for _, item := range filterPersistedItems(items) {
		s.journalQueue.ReleaseClaim(item.record)
	}
}
