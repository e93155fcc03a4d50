package bub

import "errors"

// A Recovery is the action that a caller of [Model.Generate] takes after a failure.
type Recovery string

// The recoveries. A model has already retried, and has omitted rejected content of earlier turns,
// before it returns an error.
const (
	// RecoveryFail ends the turn. A shorter context would not help.
	RecoveryFail Recovery = "fail"
	// RecoveryRetry marks a transient failure: the same request may succeed later, so the user's
	// message stays in the context.
	RecoveryRetry Recovery = "retry"
	// RecoveryCompact marks a request that exceeds the context window. The error also wraps
	// [ErrContextLength].
	RecoveryCompact Recovery = "compact"
	// RecoveryDrop marks a rejected part of the last user message, such as an image. That message
	// must leave the context, or it would fail every later turn.
	RecoveryDrop Recovery = "drop"
	// RecoveryFeedback marks a response that the provider discarded as invalid, such as a
	// malformed tool call. The caller sends [ModelError.Feedback] to the model as a user message.
	RecoveryFeedback Recovery = "feedback"
	// RecoveryUnknown marks a request that was rejected for an unrecognized reason, which may be
	// its size.
	RecoveryUnknown Recovery = "unknown"
)

// A ModelError is a failure of [Model.Generate] together with its [Recovery].
type ModelError struct {
	Recovery Recovery
	// ContextWindow is the limit in tokens that the provider's message states for
	// [RecoveryCompact], or 0.
	ContextWindow int
	// Feedback is the text for the model, for [RecoveryFeedback].
	Feedback string
	Err      error
}

func (e *ModelError) Error() string { return e.Err.Error() }
func (e *ModelError) Unwrap() error { return e.Err }

// RecoveryOf returns the recovery of the first [*ModelError] in err's tree. Without one, it
// derives the recovery from [ErrContextLength] and [KindOf].
func RecoveryOf(err error) Recovery {
	if e, ok := errors.AsType[*ModelError](err); ok {
		return e.Recovery
	}
	switch {
	case errors.Is(err, ErrContextLength):
		return RecoveryCompact
	case KindOf(err) == ErrorTemporary:
		return RecoveryRetry
	}
	return RecoveryFail
}
