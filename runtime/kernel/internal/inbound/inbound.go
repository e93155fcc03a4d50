// Package inbound admits messages from channels and from [bub.Host.Run], and submits them to the queue.
package inbound

import (
	"context"
	"errors"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/gateway"
	"github.com/bubgen/bubgen/runtime/kernel/internal/journal"
	"github.com/bubgen/bubgen/runtime/kernel/internal/queue"
	"github.com/bubgen/bubgen/runtime/kernel/internal/report"
	"github.com/bubgen/bubgen/runtime/kernel/internal/stores"
	"github.com/bubgen/bubgen/runtime/kernel/internal/tools"
	"github.com/bubgen/bubgen/runtime/kernel/internal/workspace"
)

// An Admitter is the only entry point for messages.
type Admitter struct {
	Hooks    *bub.Hooks
	Config   *bub.Config
	Reporter *report.Reporter
	Channels Channels
	GetQueue func() *queue.Queue
	// CheckReady returns the configuration error that prevents all turns, if any.
	CheckReady func() error
	// AnswerRequest returns a reply if m answers an approval request, and otherwise nil.
	AnswerRequest func(ctx context.Context, m *bub.Envelope) (*bub.Envelope, error)
	// HasAdmissionHooks reports whether a plugin implements ResolveSession or AdmitMessage.
	HasAdmissionHooks bool
	// ProbesReplicas reports whether AdmitMessage must see turns in other replicas, which costs two store calls.
	ProbesReplicas   bool
	DefaultWorkspace string

	activeSessions gateway.ActiveSessionTracker
}

// Channels is the part of the channel router that admission uses.
type Channels interface {
	FindServed(name string) *gateway.Channel
	DeliverReplies(ctx context.Context, replies []*bub.Envelope, stored bool) error
}

// Run implements [bub.Host]. The turn runs on the goroutine that reads the stream.
func (a *Admitter) Run(ctx context.Context, message *bub.Envelope) bub.Stream {
	if message.Channel == gateway.TerminalChannel {
		ctx = report.WithPrintedErrors(ctx)
	}
	return func(yield func(bub.Event, error) bool) {
		reading := true
		outcome, err := a.admitAndRun(ctx, *message, func(e bub.Event) bool {
			reading = reading && yield(e, nil)
			return reading
		})
		switch {
		case !reading || errors.Is(err, queue.ErrSteered) || errors.Is(err, errDropped):
		case err != nil:
			yield(bub.Event{}, a.Reporter.ToUserError(err))
		case outcome.Err != nil:
			yield(bub.Event{}, a.Reporter.ToUserError(finalError{outcome.Err}))
		default:
			yield(bub.Event{Kind: bub.EventFinal, Text: outcome.Output, Replies: outcome.Replies}, nil)
		}
	}
}

// A finalError adds [bub.ErrFinal] to an error's tree.
type finalError struct{ error }

func (f finalError) Unwrap() []error { return []error{f.error, bub.ErrFinal} }

func (a *Admitter) admitAndRun(ctx context.Context, m bub.Envelope, emit func(bub.Event) bool) (journal.Outcome, error) {
	if err := a.CheckReady(); err != nil {
		return journal.Outcome{}, err
	}
	if reply, err := a.handleApprovalAnswer(ctx, &m); err != nil {
		return journal.Outcome{}, err
	} else if reply != nil {
		return journal.Outcome{Output: reply.Content, Replies: []*bub.Envelope{reply}}, nil
	}
	request, err := a.admitMessage(ctx, &m, false)
	if err != nil {
		return journal.Outcome{}, err
	}
	if stores.FindLockedTape(ctx, m.SessionID) != nil {
		return journal.Outcome{}, bub.Errorf(bub.ErrorInvalidInput, "a turn cannot wait for another turn of its own session, %s", m.SessionID)
	}
	return a.GetQueue().RunMessage(workspace.NewContext(ctx, m.Workspace), request, emit)
}

// HandleMessage is the [bub.MessageHandler] of every channel.
func (a *Admitter) HandleMessage(ctx context.Context, message *bub.Envelope) error {
	if err := a.CheckReady(); err != nil {
		return err
	}
	m := *message
	if reply, err := a.handleApprovalAnswer(ctx, &m); err != nil || reply != nil {
		return a.Reporter.ToUserError(err)
	}
	request, err := a.admitMessage(ctx, &m, true)
	if err != nil { // m was dropped or got an error reply, so the source must not redeliver it unless ctx is done.
		return context.Cause(ctx)
	}
	if _, isCommand := tools.GetCommandLine(&m); !isCommand {
		if c := a.Channels.FindServed(m.Channel); c != nil {
			request.Batch = c.Debounce
		}
	}
	return a.Reporter.ToUserError(a.GetQueue().EnqueueMessage(workspace.NewContext(ctx, ""), request))
}
