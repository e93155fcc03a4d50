package queue

import (
	"context"
	"errors"
	"slices"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/journal"
	"github.com/bubgen/bubgen/runtime/kernel/internal/safecall"
)

// openJournal returns the journal, creating it on first use, and ensures that this process holds its liveness
// lease.
func (q *Queue) openJournal(ctx context.Context) (*journal.Journal, error) {
	store, err := q.agent.Records(ctx)
	if err != nil {
		return nil, err
	}
	q.mu.Lock()
	if q.journal == nil {
		q.journal = journal.New(store, q.now)
	}
	j := q.journal
	q.mu.Unlock()
	if q.lifetimeCtx.Err() != nil {
		return nil, ErrClosing
	}
	return j, j.AcquireLivenessLease(q.lifetimeCtx)
}

// openJournalQueue calls openJournal, and initializes s.journalQueue.
func (q *Queue) openJournalQueue(ctx context.Context, s *session) error {
	j, err := q.openJournal(ctx)
	if err != nil {
		return err
	}
	name, err := q.agent.TapeName(ctx, s.id)
	if err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if s.journalQueue == nil {
		s.journalQueue = j.NewSessionQueue(name, s.id)
	}
	return nil
}

// scheduleRecovery queues a recovery item for the session, unless one is already waiting.
func (q *Queue) scheduleRecovery(id bub.SessionID, channel string) {
	s := q.retainSession(id)
	defer q.releaseSession(s)
	q.mu.Lock()
	defer q.mu.Unlock()
	isRecoveryItem := func(item *queueItem) bool { return item.message == nil && item.ready == nil }
	if q.acceptCtx.Err() == nil && !slices.ContainsFunc(s.waitingItems, isRecoveryItem) {
		s.waitingItems = append(s.waitingItems, &queueItem{extraChannel: channel})
	}
}

// recoverSession recovers the orphaned messages at the front of the session's journal queue. If item has a
// message, it also waits until live processes have completed all earlier messages.
func (q *Queue) recoverSession(ctx context.Context, s *session, item *queueItem) error {
	servesChannel := func(channel string) bool {
		return q.agent.ServesChannel(channel) || channel == item.extraChannel || (item.message != nil && channel == item.message.Channel)
	}
	for q.acceptCtx.Err() == nil {
		var orphan *journal.MessageRecord
		err := q.retryStoreCall(ctx, q.acceptCtx, noTimeout, func() (err error) {
			if err := q.openJournalQueue(ctx, s); err != nil {
				return err
			}
			if item.message != nil && !s.journalQueue.IsOwned(item.record) {
				return nil
			}
			orphan, err = s.journalQueue.ClaimOrphanedMessage(ctx, servesChannel)
			if item.message == nil && errors.Is(err, journal.ErrEarlierMessagePending) {
				return nil
			}
			return err
		})
		if err != nil || orphan == nil {
			return err
		}
		// An earlier message may run for longer than ctx allows the caller to wait.
		done := safecall.CallAsync(func() error { return q.recoverOrphanedMessage(s, orphan) })
		select {
		case err = <-done:
		case <-ctx.Done():
			s.recovery = done
			return context.Cause(ctx)
		}
		if err != nil && !isResultError(err) {
			return err
		}
	}
	return ErrClosing
}

// recoverOrphanedMessage completes a claimed message according to its status. A waiting message runs, a started
// one gets the answer on its tape or an error, and the replies are delivered.
func (q *Queue) recoverOrphanedMessage(s *session, r *journal.MessageRecord) error {
	items := []*queueItem{{message: r.Message(), record: r}}
	q.counters.recoveredCount.Add(1)
	q.log.Info("recovering orphaned message", "session", s.id, "status", r.Status())
	if r.Status() == journal.StatusWaiting {
		_, err := q.runAndDeliverTurn(q.lifetimeCtx, q.lifetimeCtx, s, &turn{items: items})
		return err
	}
	defer s.releaseClaims(items)
	if r.Status() == journal.StatusStarted {
		if err := q.retryStoreCall(q.lifetimeCtx, q.acceptCtx, noTimeout, func() error { return q.completeInterruptedRecord(q.lifetimeCtx, r) }); err != nil {
			return err
		}
	}
	_ = q.deliverAndAck(q.lifetimeCtx, s, r.Outcome().Replies, items) // Agent.DeliverReplies has already reported the error.
	if s.journalQueue.IsOwned(r) {
		return errors.New("failed to remove the recovered message from the session queue")
	}
	return nil
}
