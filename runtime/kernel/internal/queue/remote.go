package queue

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/journal"
	"github.com/bubgen/bubgen/runtime/record"
)

// probeTimeout bounds IsRunningElsewhere, which blocks a channel's receive loop.
const probeTimeout = time.Second

// IsRunningElsewhere reports whether another process holds the lease of a session. It returns false unless the
// queue is in gateway mode.
func (q *Queue) IsRunningElsewhere(ctx context.Context, id bub.SessionID) bool {
	q.mu.Lock()
	s := q.sessions[id]
	isRunningHere := s != nil && s.runningTurn != nil
	q.mu.Unlock()
	if isRunningHere || !q.isSessionShared(ctx, id) {
		return false
	}
	_, err := callUntil(q, time.Now().Add(probeTimeout), func() (record.Lease, error) {
		lease, err := q.tryLockSession(ctx, id)
		if err == nil {
			q.releaseLease(lease)
		}
		return nil, err
	}, nil)
	return errors.Is(err, record.ErrHeld)
}

// isSessionShared reports whether this process is a gateway, and another process can run turns of session id.
func (q *Queue) isSessionShared(ctx context.Context, id bub.SessionID) bool {
	if !q.serving.Load() {
		return false
	}
	shared, err := q.agent.IsTapeShared(ctx, id)
	return shared && err == nil
}

// getSignal returns what request asks of a turn that runs in another process.
func getSignal(request Request) journal.Signal {
	switch {
	case request.Stop:
		return journal.SignalStop
	case request.Admission == bub.AdmitSteer:
		return journal.SignalSteer
	default:
		return ""
	}
}

// shouldPersistSignal reports whether a message without an ID must be persisted so that other processes receive
// its signal.
func (q *Queue) shouldPersistSignal(ctx context.Context, request Request) bool {
	m := request.Message
	return m.Workspace == "" && (request.Stop && q.isSessionShared(ctx, m.SessionID) ||
		request.Admission == bub.AdmitSteer && q.IsRunningElsewhere(ctx, m.SessionID))
}

// applySignal applies a message that waits in another process to this process's work on its session.
func (q *Queue) applySignal(ctx context.Context, j *journal.Journal, signal journal.PendingSignal) error {
	q.mu.Lock()
	s := q.sessions[signal.Session]
	var running *turn
	if s != nil {
		running = s.runningTurn
	}
	q.mu.Unlock()
	if s == nil {
		return nil
	}
	if name, err := q.agent.TapeName(ctx, s.id); err != nil || name != signal.TapeName {
		return err
	}
	if signal.Signal == journal.SignalStop {
		// A stop request that has already run must not stop a later turn.
		if err := j.ReloadRecord(ctx, signal.Record); err != nil || signal.Record.Status() != journal.StatusWaiting {
			return err
		}
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	if signal.Signal == journal.SignalSteer {
		if running != nil && !slices.ContainsFunc(running.remoteSteering, signal.Record.IsSameMessage) {
			running.remoteSteering = append(running.remoteSteering, signal.Record)
		}
		return nil
	}
	isEarlier := func(item *queueItem) bool { return item.record != nil && signal.IsPrecededBy(item.record) }
	for _, item := range slices.Concat(s.activeItems, s.waitingItems) {
		if isEarlier(item) {
			item.stopped, item.batch = true, false
		}
	}
	if t := s.runningTurn; t != nil && (isEarlier(t.items[0]) || t == running && !t.items[0].hasEntry()) {
		t.cancel(errStopped)
	}
	q.scheduleNextTurn(s)
	return nil
}

// takeRemoteSteering joins to the running turn the steering messages that wait in other processes, and returns them.
// Each of those processes then finds that its message has started, and does not run it. A message that cannot be
// joined gets its own turn.
func (q *Queue) takeRemoteSteering(ctx context.Context, s *session) (messages []*bub.Envelope) {
	q.mu.Lock()
	t := s.runningTurn
	var records []*journal.MessageRecord
	if t != nil {
		records, t.remoteSteering = t.remoteSteering, nil
	}
	q.mu.Unlock()
	for _, r := range records {
		err := q.openJournalQueue(ctx, s)
		if err == nil {
			err = q.journal.ReloadRecord(ctx, r)
		}
		item := &queueItem{message: r.Message(), record: r}
		if err != nil || r.Status() != journal.StatusWaiting || !t.canSteer(item.message) || isPastDeadline(item.message) ||
			q.markSteeredItemsStarted(ctx, t, []*queueItem{item}) != nil {
			continue
		}
		q.mu.Lock()
		t.steeredItems = append(t.steeredItems, item)
		q.mu.Unlock()
		messages = append(messages, item.message)
	}
	return messages
}
