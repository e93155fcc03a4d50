package queue

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/journal"
	"github.com/bubgen/bubgen/runtime/record"
)

// lockSession acquires the session's lease and, in the same store call, marks t's persisted messages as started.
// It removes from t the items that another process has claimed. The lease's context is a child of ctx; waitCtx
// bounds only the wait.
func (q *Queue) lockSession(ctx, waitCtx context.Context, s *session, t *turn) (lease record.Lease, err error) {
	if q.acceptCtx.Err() != nil {
		return nil, ErrClosing
	}
	if len(filterPersistedItems(t.items)) == 0 {
		if shared, err := q.agent.IsTapeShared(ctx, s.id); err != nil || !shared {
			return noopLease{ctx}, err
		}
		return retryWithTimeout(waitCtx, q, func() (record.Lease, error) { return q.tryLockSession(ctx, s.id) }, q.releaseLease)
	}
	t.id = rand.Text()
	err = q.retryStoreCall(waitCtx, q.acceptCtx, noTimeout, func() error {
		changes, err := q.markItemsStarted(ctx, s, t)
		if err != nil {
			return err
		}
		if lease, err = q.tryLockSession(ctx, s.id, changes...); err != nil {
			markStale(t.items)
		}
		return err
	})
	return lease, err
}

func (q *Queue) tryLockSession(ctx context.Context, id bub.SessionID, changes ...record.Change) (record.Lease, error) {
	name, err := q.agent.TapeName(ctx, id)
	if err != nil {
		return nil, err
	}
	return q.tryLockTape(ctx, name, changes...)
}

func (q *Queue) tryLockTape(ctx context.Context, name string, changes ...record.Change) (record.Lease, error) {
	store, err := q.agent.Records(ctx)
	if err != nil {
		return nil, err
	}
	return store.TryLease(ctx, "kernel.session/"+name, changes...)
}

// noopLease is the lease of a session that no other process can access.
type noopLease struct{ ctx context.Context }

func (l noopLease) Context() context.Context                      { return l.ctx }
func (noopLease) Release(context.Context, ...record.Change) error { return nil }

func (q *Queue) releaseLease(lease record.Lease) {
	if err := lease.Release(q.lifetimeCtx); err != nil && q.lifetimeCtx.Err() == nil {
		q.log.Warn("failed to release session lease", "error", err)
	}
}

// markItemsStarted removes from t the items that this process no longer owns, and returns the changes that mark
// the others as started. It returns errOwnershipLost if none remains.
func (q *Queue) markItemsStarted(ctx context.Context, s *session, t *turn) (changes []record.Change, err error) {
	if err := q.reloadStaleItems(ctx, s, t.items); err != nil {
		return nil, err
	}
	t.items = slices.DeleteFunc(t.items, func(item *queueItem) bool {
		// A message that this process marked as started has not run: the store applied the write but returned an
		// error.
		runnable := item.record.Status() == journal.StatusWaiting || q.journal.IsStartedByThisProcess(item.record)
		return !runnable || !s.journalQueue.IsOwned(item.record)
	})
	if len(t.items) == 0 {
		return nil, errOwnershipLost
	}
	for _, item := range filterPersistedItems(t.items) {
		changes = append(changes, q.journal.MarkStarted(item.record, t.id, item != t.getReplyItem()))
	}
	return changes, nil
}

// commitOutcome releases lease and, in the same store call, persists outcome for t's messages. If another process
// has already stored an outcome, that one takes precedence.
func (q *Queue) commitOutcome(s *session, t *turn, lease record.Lease, outcome journal.Outcome) (journal.Outcome, error) {
	items := slices.Concat(filterPersistedItems(t.items), filterPersistedItems(t.steeredItems))
	if len(items) == 0 {
		q.releaseLease(lease)
		return outcome, nil
	}
	if err := q.enqueueForDelivery(s, t.getReplyItem(), outcome.Replies); err != nil {
		q.releaseLease(lease)
		return outcome, err
	}
	markItemsDone := func() (changes []record.Change) {
		for _, item := range items {
			if q.journal.IsStartedByThisProcess(item.record) {
				changes = append(changes, q.journal.MarkDone(item.record, outcome))
			} else if item.record.Status() == journal.StatusDone { // The write that failed may have stored it without a sync.
				changes = append(changes, q.journal.RewriteRecord(item.record))
			}
		}
		return changes
	}
	if lease.Release(q.lifetimeCtx, markItemsDone()...) == nil {
		return outcome, nil
	}
	err := q.retryStoreCall(q.lifetimeCtx, q.lifetimeCtx, noTimeout, func() error {
		markStale(items)
		store, err := q.agent.Records(q.lifetimeCtx)
		if err := errors.Join(err, q.reloadStaleItems(q.lifetimeCtx, s, items)); err != nil {
			return err
		}
		return store.Write(q.lifetimeCtx, markItemsDone()...)
	})
	switch r := t.getReplyItem().record; {
	case err != nil || r == nil:
		return outcome, err
	case t.getReplyItem().hasEntry() && !s.journalQueue.IsOwned(r):
		return outcome, errOwnershipLost
	default:
		return r.Outcome(), nil
	}
}

func markStale(items []*queueItem) {
	for _, item := range items {
		item.stale = true
	}
}

// reloadStaleItems reloads the session queue and the records of items, if any item is stale.
func (q *Queue) reloadStaleItems(ctx context.Context, s *session, items []*queueItem) error {
	if !slices.ContainsFunc(items, func(item *queueItem) bool { return item.stale }) {
		return nil
	}
	if err := s.journalQueue.ReloadEntries(ctx); err != nil {
		return err
	}
	for _, item := range items {
		if err := q.journal.ReloadRecord(ctx, item.record); err != nil {
			return err
		}
		item.stale = false
	}
	return nil
}
