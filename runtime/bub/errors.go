package bub

import (
	"errors"
	"fmt"
)

// A Stage identifies the part of a turn that failed.
type Stage string

// The stages that are passed to the OnError hook.
const (
	StageTurn     Stage = "turn"
	StageRunModel Stage = "run_model"
)

// An ErrorKind classifies an error, so that callers can decide how to handle it.
type ErrorKind string

// The kinds of failure.
const (
	ErrorInvalidInput ErrorKind = "invalid_input"
	ErrorConfig       ErrorKind = "config"
	ErrorProvider     ErrorKind = "provider"
	ErrorTool         ErrorKind = "tool"
	ErrorTemporary    ErrorKind = "temporary"
	ErrorNotFound     ErrorKind = "not_found"
	ErrorUnknown      ErrorKind = "unknown"
)

var (
	// ErrBusy is returned when a message queue is full. The sender may retry later.
	ErrBusy = errors.New("busy: too many messages are waiting, try again later")
	// ErrContextLength is returned when a request exceeds the model's context window.
	ErrContextLength = errors.New("the conversation is too long for the model")
	// ErrDeadline is returned when a message has no answer at its [Envelope.Deadline].
	ErrDeadline = errors.New("the message was not answered before its deadline")
	// ErrConflictingID is returned by [Host.Run] for a message that has the ID of a recent message,
	// but other content.
	ErrConflictingID = errors.New("this id was already used for a message with other content; use a new id")
	// ErrFinal is wrapped by an error from [Host.Run] that is the message's recorded outcome:
	// resubmitting the same ID returns the same error. After any other error, the message may not
	// have been processed, and the caller can retry it.
	ErrFinal = errors.New("the failure is the message's outcome")
)

// An Error is an expected failure with a user-facing message. The kernel displays the message
// without the plugin and hook names that it adds to other errors.
type Error struct {
	Kind ErrorKind
	Err  error
}

// Errorf returns an [*Error] whose text is formatted as by [fmt.Errorf].
func Errorf(kind ErrorKind, format string, args ...any) error {
	return &Error{Kind: kind, Err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// KindOf returns the kind of the first [*Error] in err's tree, or [ErrorUnknown].
func KindOf(err error) ErrorKind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return ErrorUnknown
}
