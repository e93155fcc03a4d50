package queue

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/journal"
	"github.com/bubgen/bubgen/runtime/kernel/internal/safecall"
	"github.com/bubgen/bubgen/runtime/kernel/internal/stores"
	"github.com/bubgen/bubgen/runtime/record"
)

// abandonTimeout is how long a cancelled turn may take to return before its session and its slot are freed.
const abandonTimeout = 5 * time.Second

var (
	errDeadline    = &bub.Error{Kind: bub.ErrorTemporary, Err: bub.ErrDeadline}
	errTurnAborted = errors.New("the turn's goroutine exited")
)

func isPastDeadline(m *bub.Envelope) bool {
	return !m.Deadline.IsZero() && !time.Now().Before(m.Deadline)
}

// withMessageDeadline returns a context that is cancelled with errDeadline at m's deadline, if m has one.
func withMessageDeadline(ctx context.Context, m *bub.Envelope) (context.Context, context.CancelFunc) {
	if m.Deadline.IsZero() {
		return ctx, func() {}
	}
	return context.WithDeadlineCause(ctx, m.Deadline, errDeadline)
}

// executeTurn registers t as the session's running turn, so that it can be steered and cancelled, calls
// Agent.RunTurn, and maps a cancellation to its outcome.
func (q *Queue) executeTurn(ctx context.Context, s *session, t *turn) (outcome journal.Outcome) {
	m, writer := mergeMessages(t.items), &stores.TurnWriter{Session: s.id, TurnID: t.id}
	ctx, cancelDeadline := withMessageDeadline(stores.WithTurnWriter(ctx, writer), m)
	defer cancelDeadline()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	q.mu.Lock()
	t.operator, t.workspace, t.cancel, s.runningTurn = m.Operator, m.Workspace, cancel, t
	stopped := t.getReplyItem().stopped
	q.mu.Unlock()
	defer q.clearRunningTurn(s)
	startTime := time.Now()
	defer func() { q.counters.countTurn(time.Since(startTime), outcome.Err != nil) }()
	switch {
	case stopped:
		return journal.Outcome{Err: errStopped}
	case isPastDeadline(m):
		return newFailedOutcome(m, errDeadline)
	case q.serving.Load() || !m.Deadline.IsZero():
		outcome = q.runAbandonableTurn(ctx, m, t.emit, writer)
	default:
		outcome = q.agent.RunTurn(ctx, m, t.emit)
	}

	switch cause := context.Cause(ctx); {
	case outcome.Err == nil:
		return outcome
	case errors.Is(cause, errDeadline):
		return newFailedOutcome(m, errDeadline)
	case errors.Is(cause, errInterrupted), errors.Is(cause, record.ErrLost), errors.Is(outcome.Err, record.ErrLost):
		return newFailedOutcome(m, errInterrupted)
	case cause == nil:
		return outcome
	case q.lifetimeCtx.Err() != nil:
		return newFailedOutcome(m, errInterrupted) // The turn started after Close cancelled the running turns.
	case t.getReplyItem().record != nil && !errors.Is(cause, errStopped):
		return journal.Outcome{Err: errInterrupted} // The caller cancelled, and may repeat the ID.
	default: // The turn was cancelled on request, so no reply is sent.
		return journal.Outcome{Err: cause}
	}
}

// runAbandonableTurn calls Agent.RunTurn on a new goroutine. If that has not returned abandonTimeout after ctx is
// done, it revokes the turn's access to tapes and to emit, and returns ctx's cause.
func (q *Queue) runAbandonableTurn(ctx context.Context, m *bub.Envelope, emit func(bub.Event) bool, writer *stores.TurnWriter) journal.Outcome {
	var emitMu sync.Mutex
	guardedEmit := emit
	if emit != nil {
		guardedEmit = func(e bub.Event) bool {
			emitMu.Lock()
			defer emitMu.Unlock()
			return writer.CheckRevoked() == nil && emit(e)
		}
	}
	var outcome journal.Outcome
	done := make(chan error, 1)
	go func() {
		err := errTurnAborted // This remains after runtime.Goexit.
		defer func() { done <- err }()
		err = safecall.CallWithRecover(func() error { outcome = q.agent.RunTurn(ctx, m, guardedEmit); return nil })
	}()

	var panicErr error
	select {
	case panicErr = <-done:
	case <-ctx.Done():
		select {
		case panicErr = <-done:
		case <-time.After(abandonTimeout):
			writer.Revoke()
			q.log.Warn("turn ignored cancellation; abandoning it", "session", m.SessionID, "timeout", abandonTimeout)
			emitMu.Lock() // This waits for a call of emit that is in progress.
			defer emitMu.Unlock()
			return journal.Outcome{Err: context.Cause(ctx)}
		}
	}
	if panicErr != nil {
		panic(panicErr) // The event consumer or a store panicked.
	}
	return outcome
}

// newFailedOutcome returns an outcome that sends err to m's sender.
func newFailedOutcome(m *bub.Envelope, err error) journal.Outcome {
	notice := m.Reply(err.Error())
	notice.Kind = bub.ReplyError
	return journal.Outcome{Replies: []*bub.Envelope{notice}, Err: err}
}
