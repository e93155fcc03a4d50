package agent

import (
	"context"
	"errors"
	"net/http"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/provider"
)

// maxOverflowRetries limits the retries of one step after context overflows. Each retry is smaller than the last.
const maxOverflowRetries = 4

var errEmptyResponse = errors.New("returned an empty response")

// requestWithRecovery returns the response for one step. It tries the candidate models in order, and skips a model
// that fails for the rest of the loop. If none succeeds and the request's size may be the cause, it compacts the
// context and retries.
func (l *loop) requestWithRecovery(ctx context.Context) (modelResponse, error) {
	messages, err := l.compactIfFull(ctx)
	if err != nil {
		return modelResponse{}, err
	}
	var failure, refusal error
	var refusedIndex int
	for {
		r, err := l.requestStep(ctx, messages)
		if err == nil || !r.sent {
			return r, err
		}
		// While the first model is only unavailable, a fallback's smaller window must not cause a compaction.
		if refusal == nil && bub.KindOf(failure) != bub.ErrorTemporary && l.maySizeBeCause(err, messages) {
			refusal, refusedIndex = err, l.candidateIndex
		}
		if failure == nil {
			failure = err
		} else {
			failure = bub.Errorf(bub.KindOf(failure), "%w; fallback %s also failed: %w", failure, r.model, err)
		}
		switch {
		case bub.RecoveryOf(err) == bub.RecoveryFeedback:
			return modelResponse{}, err
		case l.out.streamedText.Len() > 0 || ctx.Err() != nil: // Another response would duplicate the streamed text.
			return modelResponse{}, failure
		case l.candidateIndex < len(l.candidates)-1:
			l.candidateIndex++
			l.out.emitEvent(bub.Event{Kind: bub.EventError, Err: bub.Errorf(bub.KindOf(err), "%w; trying %s", err, l.getCurrentModel())})
		case refusal == nil && bub.RecoveryOf(err) == bub.RecoveryDrop:
			return l.retryWithoutLatestResults(ctx, messages, failure)
		case refusal == nil:
			return modelResponse{}, failure
		default:
			l.candidateIndex = refusedIndex
			return l.retryWithCompaction(ctx, messages, refusal, failure)
		}
	}
}

// maySizeBeCause reports whether the current model may have failed with err because messages are too long.
func (l *loop) maySizeBeCause(err error, messages []bub.Message) bool {
	switch bub.RecoveryOf(err) {
	case bub.RecoveryCompact:
		return true
	case bub.RecoveryUnknown:
		request := l.newRequest(messages) // The factor allows for estimation error.
		return l.history.previousTurnFailed || estimateRequestTokens(request) > l.limits.getLimits(request.Model).largestAccepted*9/10
	}
	// These failures are usually transient, so the context is suspected only if they fail consecutive turns.
	f, _ := errors.AsType[*provider.Failure](err)
	return l.history.previousTurnFailed && (errors.Is(err, errEmptyResponse) || f != nil && f.Status == http.StatusInternalServerError)
}

// retryWithCompaction retries a request for messages, which the current model refused with refusal. It writes a
// compaction to the tape only after a retry has succeeded with it. If none does, it returns failure.
func (l *loop) retryWithCompaction(ctx context.Context, messages []bub.Message, refusal, failure error) (modelResponse, error) {
	model, oldTokens := l.getCurrentModel(), estimateMessageTokens(messages...)
	isOverflow := bub.RecoveryOf(refusal) == bub.RecoveryCompact
	var c compaction
	for attempt := range maxOverflowRetries {
		window, refusedTokens := l.windows.getWindow(model), l.windows.countTokens(l.newRequest(messages))
		if window > 0 && estimatePendingTokens(messages) > window {
			break
		}
		if attempt > 0 || !l.isOutputLimitCause(refusal, messages) {
			next, err := l.buildCompaction(ctx, messages, l.guessWindow(refusedTokens))
			if errors.Is(err, errNothingToCompact) || err == nil && c.entries != nil && estimateMessageTokens(next.messages...) > estimateMessageTokens(messages...)*9/10 {
				break
			}
			if err != nil && !isOverflow {
				break
			}
			if err != nil { // The user's message is not the cause, so the kind keeps it in the context.
				return modelResponse{}, bub.Errorf(bub.ErrorTemporary, "%w, and compaction failed: %w", bub.ErrContextLength, err)
			}
			c, messages = next, next.messages
		}

		r, err := l.requestStep(ctx, messages)
		switch {
		case err == nil && c.entries == nil:
			return r, nil
		case err == nil:
			if refusedTokens >= 4*minContextWindow && (isOverflow || window == 0) {
				l.windows.refusedTokens = map[string]int{model: refusedTokens}
			}
			return r, l.commitCompaction(ctx, c, oldTokens)
		case l.out.streamedText.Len() > 0, isOverflow && bub.RecoveryOf(err) != bub.RecoveryCompact:
			return modelResponse{}, err
		case bub.RecoveryOf(err) != bub.RecoveryCompact && !l.mayStillBeTooLong(err, messages):
			return modelResponse{}, failure
		}
	}
	return modelResponse{}, failure
}

// mayStillBeTooLong reports whether err is an unexplained refusal of compacted messages that are not clearly shorter
// than a request that succeeded. The window may then be smaller than [loop.guessWindow] assumed.
func (l *loop) mayStillBeTooLong(err error, messages []bub.Message) bool {
	return bub.RecoveryOf(err) == bub.RecoveryUnknown && estimateMessageTokens(messages...) > l.getSafeTokens(l.getCurrentModel())
}

// getSafeTokens returns a size up to which a request to model is not refused for its length.
func (l *loop) getSafeTokens(model string) int {
	return max(minContextWindow, l.limits.getLimits(model).largestAccepted/2)
}

// isOutputLimitCause reports whether messages fit in the window that refusal states, so that only the request's
// output limit can have exceeded it. The next request has a lower limit.
func (l *loop) isOutputLimitCause(refusal error, messages []bub.Message) bool {
	window := getStatedWindow(refusal)
	return window > 0 && estimateMessageTokens(messages...) <= l.getCapacity(window) &&
		l.windows.countTokens(l.newRequest(messages))+l.cfg.MaxTokens > window
}

// guessWindow returns the window to compact to after the current model refused a request of refusedTokens.
func (l *loop) guessWindow(refusedTokens int) int {
	model := l.getCurrentModel()
	if window := l.windows.getWindow(model); window > 0 && window <= refusedTokens {
		return window
	}
	return max(refusedTokens/2, min(l.limits.getLimits(model).largestAccepted, refusedTokens))
}

// getStatedWindow returns the context window that a model's error states, or 0.
func getStatedWindow(err error) int {
	if e, ok := errors.AsType[*bub.ModelError](err); ok && e.ContextWindow >= minContextWindow {
		return e.ContextWindow
	}
	return 0
}
