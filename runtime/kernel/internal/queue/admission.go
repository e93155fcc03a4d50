package queue

import (
	"context"
	"errors"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/journal"
)

// admitItem checks the limits, persists item's message if it has a record, and queues item. It returns false and
// no error if the message is a duplicate, or was persisted during shutdown. In gateway mode it returns within
// shortRetryTimeout, even if a store call blocks.
func (q *Queue) admitItem(ctx context.Context, s *session, item *queueItem, request Request) (queued bool, err error) {
	item.size = request.Size
	if item.record == nil {
		queued, err = q.persistAndPushItem(ctx, s, item, request, time.Time{})
	} else {
		deadline := time.Now().Add(shortRetryTimeout)
		q.retainSession(s.id) // The call may outlive the caller's reference.
		queued, err = callUntil(q, deadline, func() (bool, error) {
			defer q.releaseSession(s)
			return q.persistAndPushItem(ctx, s, item, request, deadline)
		}, func(queued bool) {
			if queued {
				q.detachItem(s, item)
			}
		})
	}
	if errors.Is(err, bub.ErrBusy) {
		q.counters.rejectedCount.Add(1)
	}
	return queued, err
}

// persistAndPushItem implements admitItem. It starts no store call after storeDeadline, unless that is zero.
func (q *Queue) persistAndPushItem(ctx context.Context, s *session, item *queueItem, request Request, storeDeadline time.Time) (queued bool, err error) {
	if err := q.reserveCapacity(request); err != nil {
		return false, err
	}
	defer func() {
		if !queued {
			q.releaseCapacity(item)
		}
	}()
	storeCtx := ctx
	if !storeDeadline.IsZero() && q.serving.Load() {
		var cancel context.CancelFunc
		storeCtx, cancel = context.WithDeadlineCause(ctx, storeDeadline, errStoreTimeout)
		defer cancel()
	}
	if err := s.lockAdmission(storeCtx); err != nil {
		return false, err
	}
	defer s.unlockAdmission()
	if q.GetSnapshot(s.id).Waiting >= getQueueLimit(request, q.config.MaxSessionWaiting) {
		return false, errBusy
	}
	stopsFirst := request.Stop && item.message.ID == "" // It cannot be a duplicate, so it need not wait for the store.
	if stopsFirst {
		q.stopSession(s)
	}
	if item.record != nil {
		if q.tryStartDirectly(ctx, s, item) {
			return true, nil
		}
		if owned, err := q.persistMessage(storeCtx, s, item, getSignal(request)); err != nil || !owned {
			return false, err
		}
	}
	if request.Stop && !stopsFirst {
		q.stopSession(s)
	}
	if request.Admission == bub.AdmitSteer {
		item.steered = q.trySteerMessage(ctx, s, item.message)
	}
	err = q.pushItem(s, item, request.Admission == bub.AdmitProcess)
	if err != nil && item.ready == nil {
		return false, nil // The message is persisted, so the next process runs it.
	}
	return err == nil, err
}

// persistMessage writes item's message to the journal. It returns false if the message is a duplicate.
func (q *Queue) persistMessage(ctx context.Context, s *session, item *queueItem, signal journal.Signal) (owned bool, err error) {
	err = q.retryStoreCall(ctx, q.acceptCtx, shortRetryTimeout, func() (err error) {
		if err = q.openJournalQueue(ctx, s); err == nil {
			owned, err = s.journalQueue.EnqueueMessage(ctx, item.record, item.message, signal)
		}
		return err
	})
	return owned, err
}
