// Package turn runs the hook pipeline that takes an admitted message to its replies.
package turn

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/gateway"
	"github.com/bubgen/bubgen/runtime/kernel/internal/journal"
	"github.com/bubgen/bubgen/runtime/kernel/internal/report"
	"github.com/bubgen/bubgen/runtime/kernel/internal/stores"
	"github.com/bubgen/bubgen/runtime/kernel/internal/workspace"
	"github.com/bubgen/bubgen/runtime/tape"
)

// Channels is the part of the channel router that a turn uses.
type Channels interface {
	ReauthorizeMessage(ctx context.Context, m *bub.Envelope) (*bub.Envelope, error)
	FindServed(name string) *gateway.Channel
	Send(ctx context.Context, message *bub.Envelope) error
}

// A Runner runs turns for the queue.
type Runner struct {
	Hooks    *bub.Hooks
	Config   *bub.Config
	Reporter *report.Reporter
	Channels Channels
	// WithTape calls f with the tape of session id, and then syncs it.
	WithTape   func(ctx context.Context, id bub.SessionID, f func(context.Context, *tape.Tape) error) error
	RunCommand func(ctx context.Context, state *bub.State, line string) (output string, err error)
	// DefaultWorkspace is the workspace of a message that sets none.
	DefaultWorkspace string
	Now              func() time.Time
}

// RunTurn runs message, whose session is resolved and locked, and syncs its tape.
// Events go to emit or, if emit is nil, to the message's channel.
func (r *Runner) RunTurn(ctx context.Context, message *bub.Envelope, emit func(bub.Event) bool) (outcome journal.Outcome) {
	start := r.Now()
	m, err := r.Channels.ReauthorizeMessage(ctx, message)
	if err != nil { // An unauthorized sender gets no reply.
		return journal.Outcome{Err: r.Reporter.FailTurn(ctx, bub.StageTurn, err, message).Err}
	}
	if emit != nil {
		outcome = r.runPipeline(ctx, m, emit)
	} else {
		outcome = r.runWithChannelProgress(ctx, m)
	}
	r.Reporter.Log.LogAttrs(ctx, slog.LevelDebug, "turn finished",
		slog.String("session", string(m.SessionID)), slog.Duration("duration", r.Now().Sub(start)), slog.Bool("failed", outcome.Err != nil))
	return outcome
}

// runWithChannelProgress runs m while its channel shows a typing indicator and, with stream_output, the events.
func (r *Runner) runWithChannelProgress(ctx context.Context, m *bub.Envelope) journal.Outcome {
	streamEvent := func(bub.Event) {}
	if c := r.Channels.FindServed(m.Channel); c != nil {
		defer c.ShowTyping(ctx, m, r.Reporter.Log)()
		if r.Config.StreamOutput {
			streamEvent = c.NewEventStreamer(ctx, m, r.Reporter.Log)
		}
	}
	outcome := r.runPipeline(ctx, m, func(e bub.Event) bool {
		streamEvent(e)
		if e.Kind == bub.EventNotice {
			r.sendNotice(ctx, m, e.Text)
		}
		return true
	})
	streamEvent(bub.Event{Kind: bub.EventFinal, Text: outcome.Output, Replies: outcome.Replies})
	return outcome
}

// sendNotice sends text to the chat of m with one attempt. A failure does not fail the turn.
func (r *Runner) sendNotice(ctx context.Context, m *bub.Envelope, text string) {
	if err := r.Channels.Send(ctx, m.Notice(text)); err != nil {
		r.Reporter.Log.WarnContext(ctx, "failed to send notice", "session", m.SessionID, "notice", text, "error", err)
	}
}

func (r *Runner) runPipeline(ctx context.Context, m *bub.Envelope, emit func(bub.Event) bool) journal.Outcome {
	p := &pipeline{
		hooks: r.Hooks, reporter: r.Reporter, runCommand: r.RunCommand, emit: emit, stage: bub.StageTurn,
		state: &bub.State{Message: m, Session: m.SessionID, Workspace: cmp.Or(m.Workspace, r.DefaultWorkspace), Clock: r.Now},
	}
	switch err := r.WithTape(stores.WithTurnMessage(workspace.NewContext(ctx, m.Workspace), m), m.SessionID, p.runStages); {
	case errors.Is(err, errReaderStopped):
		canceledCtx, cancel := context.WithCancel(ctx)
		cancel()
		return journal.Outcome{Err: r.Reporter.FailTurn(canceledCtx, p.stage, err, m).Err}
	case err != nil:
		return r.Reporter.FailTurn(ctx, p.stage, err, m)
	default:
		return journal.Outcome{Output: p.output.String(), Replies: p.replies}
	}
}
