// Package report logs failures, passes them to OnError, and converts them to the errors that users see.
package report

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/journal"
	"github.com/bubgen/bubgen/runtime/record"
)

// A Reporter reports the failures of one agent.
type Reporter struct {
	Log    *slog.Logger
	Redact func(text string) string
	Hooks  *bub.Hooks
}

type printedErrorsKey struct{}

// WithPrintedErrors marks the context of a turn whose caller prints its errors
// to the terminal. They are logged at info level, so they do not appear there twice.
func WithPrintedErrors(ctx context.Context) context.Context {
	return context.WithValue(ctx, printedErrorsKey{}, true)
}

// ReportError logs err under logMessage, and passes it to the OnError hook.
func (r *Reporter) ReportError(ctx context.Context, logMessage string, stage bub.Stage, err error, m *bub.Envelope) {
	level := slog.LevelError
	if ctx.Value(printedErrorsKey{}) != nil {
		level = slog.LevelInfo
	}
	if errors.Is(ctx.Err(), context.Canceled) && !errors.Is(context.Cause(ctx), record.ErrLost) {
		level, logMessage = slog.LevelInfo, "turn canceled"
	}
	session := fmt.Sprintf("%.1024s", m.SessionID) // err may be that the ID exceeds its limit.
	r.Log.Log(ctx, level, logMessage, "session", session, "stage", stage, "error", err)
	if err := r.Hooks.OnError.Call(context.WithoutCancel(ctx), bub.ErrorArgs{Stage: stage, Err: err, Message: m}); err != nil {
		r.Log.Error("OnError hook failed", "session", session, "error", err)
	}
}

// FailTurn reports err, and returns an outcome with an error reply to m.
func (r *Reporter) FailTurn(ctx context.Context, stage bub.Stage, err error, m *bub.Envelope) journal.Outcome {
	r.ReportError(ctx, "turn failed", stage, err, m)
	err = r.ToUserError(err)
	reply := m.Reply(err.Error())
	reply.Kind = bub.ReplyError
	return journal.Outcome{Replies: []*bub.Envelope{reply}, Err: err}
}

// ToUserError returns an error that wraps err, or nil if err is nil. Its message
// is that of the first [*bub.Error] in err's tree, or else err's, with secrets redacted.
func (r *Reporter) ToUserError(err error) error {
	if err == nil {
		return nil
	}
	source := err
	if expected, ok := errors.AsType[*bub.Error](err); ok {
		source = expected
	}
	return WithMessage(err, r.Redact(source.Error()))
}

// WithMessage returns an error of cause's kind that wraps cause and replaces its message.
func WithMessage(cause error, message string) error {
	return &bub.Error{Kind: bub.KindOf(cause), Err: &userError{message, cause}}
}

type userError struct {
	message string
	cause   error
}

func (e *userError) Error() string { return e.message }
func (e *userError) Unwrap() error { return e.cause }
