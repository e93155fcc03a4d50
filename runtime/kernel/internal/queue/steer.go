package queue

import (
	"context"
	"slices"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/stores"
	"github.com/bubgen/bubgen/runtime/record"
)

// trySteerMessage puts m in the steering inbox if a turn with the same operator status and workspace is running,
// and reports whether it did. The caller still queues m's item, in case the turn does not consume it.
func (q *Queue) trySteerMessage(ctx context.Context, s *session, m *bub.Envelope) bool {
	q.mu.Lock()
	canSteer := s.runningTurn != nil && s.runningTurn.canSteer(m)
	q.mu.Unlock()
	if !canSteer {
		return false
	}
	inbox, err := q.agent.GetSteeringInbox(ctx)
	if err == nil {
		err = inbox.Put(ctx, s.id, m)
	}
	if err != nil {
		q.log.Warn("failed to steer message; queued as a follow-up", "session", s.id, "error", err)
	}
	return err == nil
}

func (t *turn) canSteer(m *bub.Envelope) bool {
	return t.operator == m.Operator && t.workspace == m.Workspace
}

// TakeSteeringMessages drains the session's steering inbox, and takes the steering messages of other processes. The
// returned messages share the outcome of the running turn.
func (q *Queue) TakeSteeringMessages(ctx context.Context, id bub.SessionID) ([]*bub.Envelope, error) {
	s := q.retainSession(id)
	defer q.releaseSession(s)
	if err := s.lockAdmission(ctx); err != nil {
		return nil, err
	}
	defer s.unlockAdmission()
	if err := stores.FindTurnWriter(ctx).CheckRevoked(); err != nil {
		return nil, err
	}
	messages, err := q.takeLocalSteering(ctx, s)
	if err != nil {
		return nil, err
	}
	return append(messages, q.takeRemoteSteering(ctx, s)...), nil
}

// takeLocalSteering drains the inbox, and joins its messages to the running turn. The caller holds the admission
// lock.
func (q *Queue) takeLocalSteering(ctx context.Context, s *session) ([]*bub.Envelope, error) {
	messages, err := q.drainInbox(ctx, s)
	if err != nil || len(messages) == 0 {
		return nil, err
	}

	q.mu.Lock()
	running := s.runningTurn
	steeredItems := slices.DeleteFunc(slices.Clone(s.waitingItems), func(item *queueItem) bool { return !item.steered })
	s.waitingItems = slices.DeleteFunc(s.waitingItems, func(item *queueItem) bool { return item.steered })
	q.mu.Unlock()

	err = q.markSteeredItemsStarted(ctx, running, steeredItems)

	q.mu.Lock()
	defer q.mu.Unlock()
	for _, item := range steeredItems {
		item.steered, item.stale = false, err != nil
	}
	if err != nil {
		q.log.Warn("failed to persist steered messages; queued as follow-ups", "session", s.id, "error", err)
		s.waitingItems = append(steeredItems, s.waitingItems...)
		return nil, nil
	}
	for _, item := range steeredItems {
		running.steeredItems = append(running.steeredItems, item)
		q.releaseCapacityLocked(item)
		item.notifyCaller(ErrSteered)
	}
	return messages, nil
}

// markSteeredItemsStarted persists that items have joined t. If t's own message has a queue entry, they are marked as
// joined, so that recovery sends one interruption notice and not one for each. So is an item with a waiting caller:
// that caller receives no replies, and a repeat of its ID must give the same outcome.
func (q *Queue) markSteeredItemsStarted(ctx context.Context, t *turn, items []*queueItem) error {
	var changes []record.Change
	q.mu.Lock()
	for _, item := range filterPersistedItems(items) {
		changes = append(changes, q.journal.MarkStarted(item.record, t.id, t.getReplyItem().hasEntry() || item.ready != nil))
	}
	q.mu.Unlock()
	if len(changes) == 0 {
		return nil
	}
	store, err := q.agent.Records(ctx)
	if err != nil {
		return err
	}
	return store.Write(ctx, changes...)
}

// clearRunningTurn unregisters the running turn. Steered messages that it did not consume leave the inbox, and get
// their own turns.
func (q *Queue) clearRunningTurn(s *session) {
	if s.lockAdmission(q.lifetimeCtx) == nil {
		defer s.unlockAdmission()
	}
	q.mu.Lock()
	s.runningTurn = nil
	hasUnconsumed := false
	for _, item := range s.waitingItems {
		hasUnconsumed, item.steered = hasUnconsumed || item.steered, false
	}
	q.mu.Unlock()
	if hasUnconsumed {
		if _, err := q.drainInbox(q.lifetimeCtx, s); err != nil {
			q.log.Warn("failed to drain steering inbox", "session", s.id, "error", err)
		}
	}
}

func (q *Queue) drainInbox(ctx context.Context, s *session) ([]*bub.Envelope, error) {
	inbox, err := q.agent.GetSteeringInbox(ctx)
	if err != nil {
		return nil, err
	}
	return inbox.Drain(ctx, s.id)
}
