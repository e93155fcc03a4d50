package queue

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/journal"
)

// A session is this process's pending work for one session ID.
type session struct {
	id bub.SessionID
	// admissionLock serializes admission, so that the journal, the steering inbox and waitingItems have the same
	// order.
	// It is a semaphore so that the wait can be cancelled: its holder may be blocked on an unavailable store.
	admissionLock *semaphore.Weighted

	// recovery, if not nil, receives the result of a recovered turn that outlived the wait of the active items.
	// They retain the session until then, and only they access this field.
	recovery <-chan error

	// The remaining fields are guarded by Queue.mu.
	journalQueue *journal.SessionQueue
	refCount     int
	waitingItems []*queueItem
	// activeItems have exclusive access to the session; nil means that it is free. runningTurn is set while
	// Agent.RunTurn executes for them or for a recovered message.
	activeItems []*queueItem
	runningTurn *turn
	batch       batchTimer
}

// lockAdmission acquires admissionLock. If the lock is free, it succeeds even when ctx is done.
func (s *session) lockAdmission(ctx context.Context) error {
	if s.admissionLock.TryAcquire(1) || s.admissionLock.Acquire(ctx, 1) == nil {
		return nil
	}
	return context.Cause(ctx)
}

func (s *session) unlockAdmission() { s.admissionLock.Release(1) }

// A queueItem is a pending request for exclusive access to a session. If message is nil, it is a WithSessionLock
// call (ready != nil) or a request to recover orphaned messages (ready == nil).
type queueItem struct {
	message *bub.Envelope
	size    int
	// record is nil unless the message is persisted. stale is set after a store call with an unknown result, and
	// means that record must be reloaded.
	record *journal.MessageRecord
	stale  bool
	// extraChannel names a channel whose orphaned messages a recovery item claims, in addition to the served
	// channels.
	extraChannel string

	// The remaining fields are guarded by Queue.mu.
	batch, steered, stopped bool
	// direct is not nil if tryStartDirectly started the item, and it has no entry in the journal's queue.
	direct *directStart
	// ready, if not nil, wakes the waiting caller: with nil when the item becomes active, or with the reason why
	// it never will.
	ready chan error
}

func (item *queueItem) hasEntry() bool { return item.record != nil && item.direct == nil }

func (item *queueItem) notifyCaller(err error) {
	if item.ready != nil {
		item.ready <- err
	}
}

func countMessages(items []*queueItem) (n int) {
	for _, item := range items {
		if item.message != nil {
			n++
		}
	}
	return n
}

// retainSession returns the session for id, creating it if needed, and pins it in memory until releaseSession.
func (q *Queue) retainSession(id bub.SessionID) *session {
	q.mu.Lock()
	defer q.mu.Unlock()
	s := q.sessions[id]
	if s == nil {
		s = &session{id: id, admissionLock: semaphore.NewWeighted(1)}
		q.sessions[id] = s
	}
	s.refCount++
	return s
}

func (q *Queue) releaseSession(s *session) {
	q.mu.Lock()
	defer q.mu.Unlock()
	s.refCount--
	q.scheduleNextTurn(s)
}

func (q *Queue) pushItem(s *session, item *queueItem, atFront bool) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.acceptCtx.Err() != nil {
		return ErrClosing
	}
	if atFront {
		item.batch = false
		s.waitingItems = slices.Insert(s.waitingItems, 0, item)
	} else {
		s.waitingItems = append(s.waitingItems, item)
	}
	if item.batch {
		q.extendBatch(s, item.message)
	}
	q.scheduleNextTurn(s)
	return nil
}

// stopSession cancels the running turn, and marks the queued items so that they complete with errStopped and run
// no turn.
func (q *Queue) stopSession(s *session) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, item := range slices.Concat(s.activeItems, s.waitingItems) {
		item.stopped, item.batch = true, false
	}
	if s.runningTurn != nil {
		s.runningTurn.cancel(errStopped)
	}
}

// scheduleNextTurn activates the next items if the session is free, or removes the session if it has no work and
// no references. The caller holds q.mu.
func (q *Queue) scheduleNextTurn(s *session) {
	if s.activeItems != nil {
		return
	}
	if s.activeItems = s.popNextItems(time.Now()); s.activeItems != nil {
		if item := s.activeItems[0]; item.ready != nil {
			item.notifyCaller(nil)
		} else {
			go q.runDetachedTurn(s, slices.Clone(s.activeItems))
		}
		return
	}
	if s.refCount > 0 || len(s.waitingItems) > 0 || q.sessions[s.id] != s {
		return
	}
	s.batch.stopTimer()
	delete(q.sessions, s.id)
	if len(q.sessions) == 0 && q.idle != nil {
		close(q.idle)
		q.idle = nil
	}
}

// completeActiveItems ends the active items' exclusive access, and schedules the next turn.
func (q *Queue) completeActiveItems(s *session) {
	if recovery := s.recovery; recovery != nil {
		s.recovery = nil
		go func() {
			if err := <-recovery; err != nil && !isResultError(err) && q.acceptCtx.Err() == nil {
				q.log.Error("failed to process message; it remains queued", "session", s.id, "error", err)
			}
			q.completeActiveItems(s)
		}()
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.releaseCapacityLocked(s.activeItems...)
	s.activeItems = nil
	q.scheduleNextTurn(s)
}

// waitUntilActive blocks until item is active, and then returns nil. After an error, item is not active.
func (q *Queue) waitUntilActive(ctx context.Context, s *session, item *queueItem) error {
	ready := item.ready
	select {
	case err := <-ready:
		return err
	case <-ctx.Done():
	}
	if q.withdrawItem(s, item) {
		return context.Cause(ctx)
	}
	return <-ready
}

// withdrawItem detaches the caller from a waiting item, and returns false if item is no longer waiting. A
// persisted message stays queued, since the caller may repeat its ID to get the outcome.
func (q *Queue) withdrawItem(s *session, item *queueItem) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(s.waitingItems, item)
	switch {
	case i < 0:
		return false
	case item.record != nil:
		item.ready = nil
	default:
		q.releaseCapacityLocked(item)
		s.waitingItems = slices.Delete(s.waitingItems, i, i+1)
	}
	return true
}

// detachItem makes a queued, persisted item run in the background, because its caller has left.
func (q *Queue) detachItem(s *session, item *queueItem) {
	if ready := item.ready; ready != nil && !q.withdrawItem(s, item) && <-ready == nil {
		q.runDetachedTurn(s, []*queueItem{item})
	}
}
