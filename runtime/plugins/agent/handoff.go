package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

// HandoffArgs are the arguments of tape.handoff.
type HandoffArgs struct {
	// Name labels the anchor.
	Name string `json:"name" default:"handoff"`
	// Summary is all that the new context keeps: goals, decisions, results so far and remaining work.
	Summary string `json:"summary,omitempty"`
}

// CreateHandoff starts a new context that contains only a summary. Earlier entries stay on the tape, for
// tape_search.
//
//bub:tool tape.handoff
func (p *Plugin) CreateHandoff(ctx context.Context, state *bub.State, in HandoffArgs) (string, error) {
	in.Name = cmp.Or(in.Name, "handoff")
	if strings.TrimSpace(in.Summary) == "" {
		var err error
		if in.Summary, err = p.summarizeContext(ctx, state); err != nil {
			return "", bub.Errorf(bub.KindOf(err), "cannot summarize the context, so it is unchanged; pass summary, or try again: %w", err)
		}
	}
	_, err := requestBoundary(ctx, state, contextBoundary{anchor: tape.Anchor(in.Name, map[string]string{"summary": in.Summary})})
	if err != nil {
		return "", err
	}
	return "handed off to " + in.Name, nil
}

// summarizeContext returns a summary of the context of state.Tape. It returns "" if the context is empty, or has
// an invalid entry, which a handoff must be able to skip.
func (p *Plugin) summarizeContext(ctx context.Context, state *bub.State) (string, error) {
	l := p.newLoop(state)
	if err := l.loadContext(ctx); errors.Is(err, transcript.ErrInvalidEntry) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	l.history.stale = l.history.customBuilder != nil
	messages, err := l.history.getMessages(ctx)
	if err != nil || len(messages) == 0 {
		return "", err
	}
	return l.summarizeMessages(ctx, messages, l.windows.getWindow(l.getCurrentModel()))
}

// ResetArgs are the arguments of tape.reset.
type ResetArgs struct {
	// Archive saves a copy of the tape. A model's call always does.
	Archive bool `json:"archive,omitempty"`
}

// ResetTape erases this conversation's whole tape. Use it only when asked to.
//
//bub:tool tape.reset
func (p *Plugin) ResetTape(ctx context.Context, state *bub.State, in ResetArgs) (string, error) {
	// Only an operator's own command may delete the history permanently.
	archive, err := requestBoundary(ctx, state, contextBoundary{reset: true, archive: in.Archive || !bub.IsOperatorCommand(ctx)})
	switch {
	case err != nil:
		return "", err
	case archive != "":
		return "the tape was reset; its archive is " + archive, nil
	default:
		return "the tape was reset", nil
	}
}

// requestBoundary applies c immediately for a comma command. For a model's call it defers c until the step's
// results are written, so that no result is separated from its call.
func requestBoundary(ctx context.Context, state *bub.State, c contextBoundary) (archive string, err error) {
	l := findCallingLoop(ctx, state)
	if l == nil {
		return c.applyToTape(ctx, state.Tape)
	}
	if c.reset && l.history.forked {
		return "", bub.Errorf(bub.ErrorInvalidInput, "a subagent cannot reset the tape that it shares with its parent")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pendingBoundaries = append(l.pendingBoundaries, c)
	return "", nil
}

// applyPendingBoundaries applies the handoffs and resets that step requested. Its results must already be on the
// tape.
func (l *loop) applyPendingBoundaries(ctx context.Context, step bub.Message, results []bub.Prompt) error {
	l.mu.Lock()
	boundaries := l.pendingBoundaries
	l.pendingBoundaries = nil
	l.mu.Unlock()
	if len(boundaries) == 0 {
		return nil
	}
	// Resets are applied first, because they would erase the step's handoffs.
	resets := slices.DeleteFunc(slices.Clone(boundaries), func(c contextBoundary) bool { return !c.reset })
	handoffs := slices.DeleteFunc(boundaries, func(c contextBoundary) bool { return c.reset })
	switch {
	case len(resets) > 0:
		return l.restartContext(ctx, "[Your tape_reset call succeeded. Do not repeat it. You were answering this message:]", append(resets[:1], handoffs...)...)
	case len(step.Calls) == len(handoffs):
		return l.restartContext(ctx, "[Your tape_handoff call succeeded. Do not repeat it. You were answering this message:]", handoffs...)
	}
	// The summary was written before the other calls had results. The whole step is repeated, because a provider's
	// signature covers all of its calls.
	if err := l.restartContext(ctx, "[You were answering this message. The step that called tape_handoff follows; do not repeat it.]", handoffs...); err != nil {
		return err
	}
	return l.history.repeatStep(ctx, step, results)
}

// restartContext applies boundaries, and starts the new context with note and the loop's prompt.
func (l *loop) restartContext(ctx context.Context, note string, boundaries ...contextBoundary) error {
	if err := l.history.applyBoundaries(ctx, boundaries...); err != nil {
		return err
	}
	prompt := bub.Text(note + "\n" + l.prompt.String())
	for _, part := range l.prompt {
		if part.IsMedia() {
			prompt = append(prompt, part)
		}
	}
	return l.history.appendMessage(ctx, newUserMessage(prompt))
}
