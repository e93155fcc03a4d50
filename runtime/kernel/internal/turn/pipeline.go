package turn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/kernel/internal/report"
	"github.com/bubgen/bubgen/runtime/kernel/internal/stores"
	"github.com/bubgen/bubgen/runtime/kernel/internal/tools"
	"github.com/bubgen/bubgen/runtime/tape"
)

// maxOutputBytes bounds a turn's output, to stop a model that never finishes.
const maxOutputBytes = 32 << 20

var (
	// ErrNoModel is the result of the kernel's RunModelStream implementation.
	ErrNoModel       = bub.Errorf(bub.ErrorConfig, "no plugin implements RunModel or RunModelStream; build this agent with one that does, such as agent or echo")
	errOutputTooLong = bub.Errorf(bub.ErrorProvider, "model output exceeds the limit of %d MiB; turn stopped", maxOutputBytes>>20)
	errReaderStopped = report.WithMessage(context.Canceled, "turn canceled")
)

// DefaultPrompt returns m's content followed by its media.
func DefaultPrompt(m *bub.Envelope) bub.Prompt { return append(bub.Text(m.Content), m.Media...) }

// A pipeline is one turn in progress.
type pipeline struct {
	hooks      *bub.Hooks
	reporter   *report.Reporter
	runCommand func(context.Context, *bub.State, string) (string, error)
	// emit delivers an event. It returns false once the reader has stopped.
	emit func(bub.Event) bool

	state  *bub.State
	writer *stores.TurnWriter
	// stage is what OnError receives if the turn fails now.
	stage   bub.Stage
	output  strings.Builder
	replies []*bub.Envelope
}

// runStages calls LoadState, the model or a comma command, SaveState and RenderOutbound.
func (p *pipeline) runStages(ctx context.Context, sessionTape *tape.Tape) (err error) {
	m := p.state.Message
	if err := p.loadState(ctx, sessionTape); err != nil {
		return err
	}

	line, isCommand := tools.GetCommandLine(m)
	var output string
	if !isCommand {
		err = p.runModel(ctx, m)
	} else if output, err = p.runCommand(ctx, p.state, line); err == nil {
		err = p.handleEvent(ctx, m, bub.Event{Kind: bub.EventText, Text: output})
	}

	if !errors.Is(err, errReaderStopped) {
		err = cmp.Or(err, p.emitQueuedNotices())
	}

	result := bub.OutputArgs{Message: m, Session: m.SessionID, State: p.state, Output: bub.Output(p.output.String())}
	if saveErr := p.hooks.SaveState.Call(context.WithoutCancel(ctx), result); err != nil || saveErr != nil {
		return errors.Join(err, saveErr)
	}

	if isCommand {
		return p.renderReplies(ctx, result, bub.ReplyCommand)
	}
	return p.renderReplies(ctx, result, bub.ReplyAnswer)
}

func (p *pipeline) loadState(ctx context.Context, sessionTape *tape.Tape) error {
	p.state.Tape, p.writer = sessionTape, stores.FindTurnWriter(ctx)
	return p.hooks.LoadState.Call(ctx, bub.TurnArgs{Message: p.state.Message, Session: p.state.Session, State: p.state})
}

// renderReplies calls RenderOutbound. If that returns no reply, the output is the only reply, of the given kind.
func (p *pipeline) renderReplies(ctx context.Context, result bub.OutputArgs, kind bub.ReplyKind) error {
	rendered, err := p.hooks.RenderOutbound.Call(ctx, result)
	if err != nil {
		return err
	}
	p.replies = slices.DeleteFunc(slices.Concat(rendered...), func(reply *bub.Envelope) bool { return reply == nil })
	if len(p.replies) == 0 {
		p.replies = []*bub.Envelope{result.Message.Reply(string(result.Output))}
		p.replies[0].Kind = kind
	}
	return nil
}

// runModel builds the prompt for m and consumes the model's stream.
func (p *pipeline) runModel(ctx context.Context, m *bub.Envelope) error {
	prompt, err := p.hooks.BuildPrompt.Call(ctx, bub.TurnArgs{Message: m, Session: m.SessionID, State: p.state})
	if err != nil && !errors.Is(err, hook.Skip) {
		return err
	}
	if len(prompt) == 0 || (len(prompt) == 1 && prompt[0].Text == "" && !prompt[0].IsMedia()) {
		prompt = DefaultPrompt(m)
	}

	p.stage = bub.StageRunModel
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := p.hooks.RunModelStream.Call(ctx, bub.ModelArgs{Prompt: prompt, Session: m.SessionID, State: p.state})
	if errors.Is(err, hook.Skip) {
		return ErrNoModel
	} else if err != nil {
		return err
	}
	for e, err := range hook.Guard("kernel.RunModelStream", stream) {
		if err == nil {
			err = p.handleEvent(ctx, m, e)
		}
		if err != nil {
			cancel() // Before leaving the loop: the iterator may wait for its goroutines.
			return err
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx) // The output is incomplete even if the stream returned no error.
	}
	p.stage = bub.StageTurn
	return nil
}

func (p *pipeline) handleEvent(ctx context.Context, m *bub.Envelope, e bub.Event) error {
	if err := p.emitQueuedNotices(); err != nil {
		return err
	}
	switch e.Kind {
	case bub.EventNotice:
		e.Text, e.Err = p.reporter.Redact(e.Text), p.reporter.ToUserError(e.Err)
	case bub.EventFinal:
		return nil
	case bub.EventText:
		if p.output.Len()+len(e.Text) > maxOutputBytes {
			return errOutputTooLong
		}
		p.output.WriteString(e.Text)
		p.writer.SetOutput(p.output.String())
	case bub.EventError:
		if e.Err != nil {
			p.reporter.ReportError(ctx, "model stream reported an error", p.stage, e.Err, m)
			e.Err = p.reporter.ToUserError(e.Err)
		}
	}
	if !p.emit(e) {
		return errReaderStopped
	}
	return nil
}

// emitQueuedNotices emits the notices that were passed to [bub.State.AddNotice].
func (p *pipeline) emitQueuedNotices() error {
	for _, text := range p.state.TakeNotices() {
		if !p.emit(bub.Event{Kind: bub.EventNotice, Text: p.reporter.Redact(text)}) {
			return errReaderStopped
		}
	}
	return nil
}
