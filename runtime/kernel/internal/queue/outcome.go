package queue

import (
	"context"
	"errors"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/journal"
	"github.com/bubgen/bubgen/runtime/record"
)

var errConflictingID = &bub.Error{Kind: bub.ErrorInvalidInput, Err: bub.ErrConflictingID}

// waitForOutcome polls the record of m, which another caller or process owns, until it is done. It schedules
// recovery meanwhile, in case the owner has died. After m's deadline, it waits only for a turn that is being
// cancelled because of that deadline.
func (q *Queue) waitForOutcome(ctx context.Context, m *bub.Envelope, original *journal.MessageRecord) (journal.Outcome, error) {
	r, err := retryWithTimeout(ctx, q, func() (*journal.MessageRecord, error) {
		r := original.NewReference() // original may be in use by a detached turn.
		if err := q.journal.ReloadRecord(ctx, r); err != nil {
			return nil, err
		}
		if m.ID != "" && !r.HasContentOf(m) {
			return nil, errConflictingID
		}
		if r.Status() == journal.StatusDone || r.Status() == journal.StatusNotFound {
			return r, nil
		}
		q.scheduleRecovery(r.Message().SessionID, m.Channel)
		if err := q.tryCompleteRecord(ctx, r); !isContentionError(err) {
			return r, err
		}
		if isPastDeadline(m) && (!isPastDeadline(r.Message()) || time.Since(m.Deadline) > abandonTimeout+CancelTimeout) {
			return nil, errDeadline
		}
		return nil, errPending
	}, nil)
	switch {
	case err != nil:
		return journal.Outcome{}, err
	case r.Status() == journal.StatusNotFound:
		return journal.Outcome{}, errInterrupted
	default:
		return r.Outcome(), nil
	}
}

// tryCompleteRecord stores an outcome for r where its owner cannot be expected to: if it is waiting past its
// deadline, or was started without a queue entry by a turn that has ended. Otherwise it returns errPending.
func (q *Queue) tryCompleteRecord(ctx context.Context, r *journal.MessageRecord) error {
	switch {
	case r.Status() == journal.StatusStarted && r.StartedWithoutEntry():
		return q.completeInterruptedRecord(ctx, r)
	case r.Status() == journal.StatusWaiting && isPastDeadline(r.Message()):
		store, err := q.agent.Records(ctx)
		if err != nil {
			return err
		}
		return store.Write(ctx, q.journal.MarkDone(r, newFailedOutcome(r.Message(), errDeadline)))
	default:
		return errPending
	}
}

// completeInterruptedRecord stores the outcome of a started message. It holds the session's lease, which proves
// that the original turn has ended or is fenced off from the stores.
func (q *Queue) completeInterruptedRecord(ctx context.Context, r *journal.MessageRecord) error {
	lease, err := q.tryLockSession(ctx, r.Message().SessionID)
	if err != nil {
		return err
	}
	var changes []record.Change
	if err = q.journal.ReloadRecord(ctx, r); err == nil && r.Status() == journal.StatusStarted {
		outcome := q.recoverOutcome(lease.Context(), r)
		outcome.Replies = append(q.agent.DenyOrphanedRequests(lease.Context(), r.Message()), outcome.Replies...)
		changes = append(changes, q.journal.MarkDone(r, outcome))
	}
	return errors.Join(err, lease.Release(ctx, changes...))
}

// recoverOutcome returns the answer of r's interrupted turn if it is complete on the tape, and else an error.
func (q *Queue) recoverOutcome(ctx context.Context, r *journal.MessageRecord) journal.Outcome {
	m := r.Message()
	if r.TurnID() != "" {
		answer, answerTime, err := q.agent.FindAnswer(ctx, m.SessionID, r.TurnID())
		switch {
		case err != nil:
			q.log.Warn("failed to read tape of interrupted turn", "session", m.SessionID, "error", err)
		case answer == "":
		case r.Joined() && answerTime.Before(r.GetWriteTime().Truncate(time.Microsecond)):
			r.Detach() // It was steered into the turn after the answer, so it needs its own notice.
		case r.Joined():
			return journal.Outcome{}
		default:
			return q.agent.RenderAnswer(ctx, m, answer)
		}
	}
	if isPastDeadline(m) {
		return newFailedOutcome(m, errDeadline)
	}
	return newFailedOutcome(m, errInterrupted)
}
