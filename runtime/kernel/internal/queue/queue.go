// Package queue schedules turns: sessions run in parallel, the turns of one session run in order, also across
// processes, and the number of running and waiting messages is bounded.
//
// A session is in memory only while it has work. Its waiting messages are queueItem values and use no goroutine.
// Its active items have exclusive access to it and run on the goroutine of the caller that waits for them, or else
// on a new one.
//
// A persisted message goes through these steps. Each is durable before the next starts, so after a crash the
// stored status selects the recovery action:
//
//  1. persistMessage stores it as waiting. Recovery runs it.
//  2. lockSession acquires the session lease and marks it started. Recovery reports it as
//     interrupted, and never runs it again.
//  3. commitOutcome marks it done and releases the lease. Recovery delivers the stored replies.
//  4. deliverAndAck sends the replies and removes it from the session queue.
//
// Where possible, tryStartDirectly combines the first two steps and omits the last.
package queue

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/journal"
	"github.com/bubgen/bubgen/runtime/kernel/internal/stores"
	"github.com/bubgen/bubgen/runtime/record"
)

var (
	// ErrSteered reports that the message was merged into a running turn.
	ErrSteered = errors.New("the message joined the running turn")
	// ErrClosing reports that the queue is shutting down and accepts no more work.
	ErrClosing = bub.Errorf(bub.ErrorTemporary, "the agent is shutting down; try again shortly")
)

// An Agent provides the stores, and executes the turns that the queue schedules.
type Agent interface {
	Records(ctx context.Context) (record.Store, error)
	// TapeName returns a name for the session that is unique in the record store.
	TapeName(ctx context.Context, id bub.SessionID) (string, error)
	// IsTapeShared reports whether another process can access the session's tape.
	IsTapeShared(ctx context.Context, id bub.SessionID) (bool, error)
	GetSteeringInbox(ctx context.Context) (bub.SteeringInbox, error)
	// ServesChannel reports whether this process runs a channel.
	ServesChannel(channel string) bool
	// RunTurn runs m's turn and returns its replies undelivered. emit is nil if no caller consumes the events.
	RunTurn(ctx context.Context, m *bub.Envelope, emit func(bub.Event) bool) journal.Outcome
	// DenyOrphanedRequests denies the approval requests of m's turn, whose process died, and returns their notices.
	DenyOrphanedRequests(ctx context.Context, m *bub.Envelope) []*bub.Envelope
	// FindAnswer returns the answer that the turn turnID appended to the session's tape, if any, and its time.
	FindAnswer(ctx context.Context, id bub.SessionID, turnID string) (text string, at time.Time, err error)
	// RenderAnswer returns the outcome of an interrupted turn of m whose answer was found.
	RenderAnswer(ctx context.Context, m *bub.Envelope, answer string) journal.Outcome
	// DeleteExpiredTapes deletes the tapes whose last entry precedes cutoff, and returns their number.
	DeleteExpiredTapes(ctx context.Context, cutoff time.Time, withLock stores.TapeLocker) (int, error)
	// NeedsDelivery reports whether DeliverReplies may have an effect for a reply that is addressed to channel.
	NeedsDelivery(ctx context.Context, channel string) bool
	// DeliverReplies sends replies. If stored is true, the message is persisted, and delivery is retried while the
	// channel is unavailable.
	DeliverReplies(ctx context.Context, replies []*bub.Envelope, stored bool) error
}

// A Request is a message with a resolved session, and its queueing options.
type Request struct {
	Message   *bub.Envelope
	Admission bub.Admission
	// Size is the approximate size of the message in bytes.
	Size int
	// Batch delays the message so that it can share a turn with those that follow it.
	Batch bool
	// Stop cancels the session's running turn and its waiting messages.
	Stop bool
}

// A Queue runs the turns of one agent until it is closed.
type Queue struct {
	agent  Agent
	config *bub.Config
	now    func() time.Time
	log    *slog.Logger

	// turnSlots holds one token for each running turn.
	turnSlots chan struct{}
	serving   atomic.Bool
	counters  counters
	// acceptCtx is cancelled when Close starts, and lifetimeCtx when Close has finished waiting for running turns.
	acceptCtx, lifetimeCtx       context.Context
	cancelAccept, cancelLifetime context.CancelFunc

	mu       sync.Mutex
	sessions map[bub.SessionID]*session
	// messageCount and memoryBytes are the number and estimated memory of the waiting and running messages.
	// largeMessageCount is the number of those that exceed smallMessageBytes.
	messageCount, memoryBytes, largeMessageCount int
	// idle, if not nil, is closed when the last session is removed.
	idle    chan struct{}
	journal *journal.Journal
	// maintenanceDone, if not nil, is closed when the goroutines of StartServing have returned.
	maintenanceDone chan struct{}
}

// New returns an empty queue. It starts no goroutine and does no I/O.
func New(agent Agent, config *bub.Config, now func() time.Time, log *slog.Logger) *Queue {
	q := &Queue{
		agent: agent, config: config, now: now, log: log,
		turnSlots: make(chan struct{}, getTurnSlotCount(config)),
		sessions:  map[bub.SessionID]*session{},
	}
	q.acceptCtx, q.cancelAccept = context.WithCancel(context.Background())
	q.lifetimeCtx, q.cancelLifetime = context.WithCancel(context.Background())
	return q
}

// EnqueueMessage persists a message and schedules its turn in the background. It ignores a duplicate of an ID seen
// within [journal.Retention].
func (q *Queue) EnqueueMessage(ctx context.Context, request Request) error {
	s := q.retainSession(request.Message.SessionID)
	defer q.releaseSession(s)
	item := &queueItem{message: request.Message, record: journal.NewMessageRecord(request.Message), batch: request.Batch}
	_, err := q.admitItem(ctx, s, item, request)
	return err
}

// RunMessage waits until the message is scheduled, and runs its turn. The message is persisted if it has an ID, or
// a signal for another process. A duplicate ID returns the original's outcome.
func (q *Queue) RunMessage(ctx context.Context, request Request, emit func(bub.Event) bool) (journal.Outcome, error) {
	m := request.Message
	s := q.retainSession(m.SessionID)
	defer q.releaseSession(s)
	item := &queueItem{message: m, ready: make(chan error, 1)}
	if m.ID != "" || q.shouldPersistSignal(ctx, request) {
		item.record = journal.NewMessageRecord(m)
	}
	queued, err := q.admitItem(ctx, s, item, request)
	if err != nil {
		return journal.Outcome{}, err
	}
	if queued {
		var outcome journal.Outcome
		waitCtx, cancel := withMessageDeadline(ctx, m)
		defer cancel()
		if err = q.waitUntilActive(waitCtx, s, item); err == nil {
			outcome, err = q.processActiveItems(ctx, s, &turn{items: []*queueItem{item}, emit: emit})
		}
		if isUndecided := errors.Is(err, errOwnershipLost) || errors.Is(err, errDeadline); !isUndecided || item.record == nil {
			return outcome, err
		}
	}
	defer q.retainCapacity(request.Size)()
	return q.waitForOutcome(ctx, m, item.record)
}

// WithSessionLock calls f with the session's lease held, between two of its turns.
func (q *Queue) WithSessionLock(ctx context.Context, id bub.SessionID, f func(context.Context) error) error {
	s := q.retainSession(id)
	defer q.releaseSession(s)
	// A caller inside the session's reply delivery already has exclusive access, and would deadlock in the queue.
	if ctx.Value(deliveringSessionKey{}) != s {
		item := &queueItem{ready: make(chan error, 1)}
		if err := q.pushItem(s, item, false); err != nil {
			return err
		}
		if err := q.waitUntilActive(ctx, s, item); err != nil {
			return err
		}
		defer q.completeActiveItems(s)
	}
	lease, err := q.lockSession(ctx, ctx, s, &turn{})
	if err != nil {
		return err
	}
	defer q.releaseLease(lease)
	return f(lease.Context())
}

// WithTapeLock calls f with the lease held of the session whose tape has the given name.
func (q *Queue) WithTapeLock(ctx context.Context, name string, f func(context.Context) error) error {
	lease, err := retryWithTimeout(ctx, q, func() (record.Lease, error) { return q.tryLockTape(ctx, name) }, q.releaseLease)
	if err != nil {
		return err
	}
	defer q.releaseLease(lease)
	return f(lease.Context())
}

// GetSnapshot returns the session's state in this process.
func (q *Queue) GetSnapshot(id bub.SessionID) bub.TurnSnapshot {
	q.mu.Lock()
	defer q.mu.Unlock()
	s := q.sessions[id]
	if s == nil {
		return bub.TurnSnapshot{}
	}
	return bub.TurnSnapshot{Running: s.runningTurn != nil || countMessages(s.activeItems) > 0, Waiting: countMessages(s.waitingItems)}
}

// GetLoad returns the number of running turns and of waiting messages.
func (q *Queue) GetLoad() bub.Load {
	q.mu.Lock()
	defer q.mu.Unlock()
	running := len(q.turnSlots)
	return bub.Load{Running: running, Waiting: max(q.messageCount-running, 0)}
}

// WaitUntilIdle blocks until no session has work, and returns false if ctx is done first.
func (q *Queue) WaitUntilIdle(ctx context.Context) bool {
	q.mu.Lock()
	if len(q.sessions) == 0 {
		q.mu.Unlock()
		return true
	}
	if q.idle == nil {
		q.idle = make(chan struct{})
	}
	idle := q.idle
	q.mu.Unlock()
	select {
	case <-idle:
		return true
	case <-ctx.Done():
		return false
	}
}

// GetShutdownSignal returns a channel that is closed when Close starts.
func (q *Queue) GetShutdownSignal() <-chan struct{} { return q.acceptCtx.Done() }

// CancelTimeout is how long cancelled work may take to return before it is abandoned.
const CancelTimeout = 2 * time.Second

// Close stops scheduling turns, waits for running turns until ctx is done, and then cancels them. Persisted
// messages that are still waiting stay in the journal for the next process.
func (q *Queue) Close(ctx context.Context) {
	q.cancelAccept()
	q.forEachSession(func(s *session) {
		for _, item := range s.waitingItems {
			item.notifyCaller(ErrClosing)
		}
		q.releaseCapacityLocked(s.waitingItems...)
		s.waitingItems = nil
		q.scheduleNextTurn(s)
	})
	if !q.WaitUntilIdle(ctx) {
		q.forEachSession(func(s *session) {
			if s.runningTurn != nil {
				s.runningTurn.cancel(errInterrupted)
			}
		})
		timeoutCtx, cancel := context.WithTimeout(q.lifetimeCtx, CancelTimeout)
		defer cancel()
		if !q.WaitUntilIdle(timeoutCtx) {
			q.log.Warn("shutdown timeout exceeded; abandoning running turns", "turns", len(q.turnSlots))
		}
	}
	q.cancelLifetime()
	q.waitForMaintenance()

	q.mu.Lock()
	j := q.journal
	q.mu.Unlock()
	if j != nil {
		timeoutCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), CancelTimeout)
		defer cancel()
		if err := j.ReleaseLivenessLease(timeoutCtx); err != nil {
			q.log.Warn("failed to release liveness lease", "error", err)
		}
	}
}

func (q *Queue) forEachSession(f func(*session)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, s := range q.sessions {
		f(s)
	}
}
