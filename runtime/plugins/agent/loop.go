package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

// A loop holds the state of the agent loop for one turn or one subagent.
type loop struct {
	*Plugin
	state *bub.State
	out   eventEmitter
	// parent is the loop whose tool call started this loop, or nil.
	parent *loop
	// depth is the subagent nesting depth, which is 0 for a turn.
	depth int

	history   history
	overrides sessionOverrides
	// candidates are the models to try in order, and candidateIndex selects the current one.
	candidates     []string
	candidateIndex int
	// prompt is the initial prompt followed by any steering messages.
	prompt  bub.Prompt
	system  string
	tools   *toolSet
	windows windowTracker
	budget  *turnBudget
	// compactionFailed suspends compaction until a request is refused.
	compactionFailed bool
	// generatedTexts is the set of user message texts that the loop wrote itself.
	generatedTexts map[string]bool
	// feedbackCount is the number of consecutive responses that the provider discarded as invalid.
	feedbackCount int
	// rejectedReplyCount is the number of final responses that [bub.Envelope.ValidateReply] has rejected.
	rejectedReplyCount int
	// calledTools reports that a step has called tools.
	calledTools bool

	mu sync.Mutex
	// pendingBoundaries are the handoffs and resets that the running tools have requested.
	pendingBoundaries []contextBoundary
}

// maxFeedbackCount limits the consecutive invalid responses that are returned to the model.
const maxFeedbackCount = 3

// newLoop returns a loop for state that has no tools and discards its events.
func (p *Plugin) newLoop(state *bub.State) *loop {
	return &loop{
		Plugin: p, state: state, tools: new(toolSet), budget: p.getTurnBudget(state),
		out: eventEmitter{stopped: true}, windows: windowTracker{setting: p.cfg.ContextWindow, limits: &p.limits},
	}
}

type loopKey struct{}

// findCallingLoop returns the innermost running loop that uses state.Tape, or nil for a comma command.
func findCallingLoop(ctx context.Context, state *bub.State) *loop {
	l, _ := ctx.Value(loopKey{}).(*loop)
	for l != nil && l.state.Tape != state.Tape {
		l = l.parent
	}
	return l
}

// loadContext loads the loop's history, overrides and candidate models.
func (l *loop) loadContext(ctx context.Context) (err error) {
	var stored sessionRecord
	if owner := findCallingLoop(ctx, l.state); owner != nil {
		l.history, stored = owner.history.forkForSubagent(), sessionRecord{owner.overrides, owner.windows.calibration}
	} else if l.history, stored, err = l.openHistory(ctx, l.state.Tape); err != nil {
		return err
	}
	l.overrides, l.windows.calibration = l.overrides.withDefaults(stored.overrides), stored.calibration
	l.candidates = l.models.listCandidates(l.overrides.model)
	return nil
}

// runPrompt runs the loop for prompt on l.state.Tape, and records any error on the tape.
func (l *loop) runPrompt(ctx context.Context, prompt bub.Prompt) error {
	if isBlankPrompt(prompt) {
		return bub.Errorf(bub.ErrorInvalidInput, "the prompt is empty")
	}
	if err := l.loadContext(ctx); err != nil {
		return err
	}
	err := l.runSteps(context.WithValue(ctx, loopKey{}, l), prompt)
	if err == nil {
		return nil
	}

	var entries []tape.Entry
	if l.out.streamedText.Len() > 0 { // The sender has received this text, so later requests must include it.
		entries = append(entries, transcript.NewMessageEntry(newAssistantMessage(l.out.streamedText.String())))
	}
	kind := bub.KindOf(err)
	if ctx.Err() != nil {
		kind, err = bub.ErrorTemporary, context.Cause(ctx)
	} else if recovery := bub.RecoveryOf(err); recovery == bub.RecoveryRetry {
		kind = bub.ErrorTemporary // This kind keeps the user's message in the context.
	} else if recovery == bub.RecoveryDrop {
		kind = bub.ErrorProvider
	}
	entries = append(entries, transcript.NewErrorEntry(kind, l.host.Settings().Redact(err.Error())))
	if err := l.history.writeEntries(ctx, entries...); err != nil {
		l.log.WarnContext(ctx, "failed to write error entry to tape", "session", l.state.Session, "error", err)
	}
	return err
}

func (l *loop) runSteps(ctx context.Context, prompt bub.Prompt) error {
	if err := l.appendUnseenCommands(ctx); err != nil {
		return err
	}
	if err := l.appendUserMessage(ctx, prompt); err != nil {
		return err
	}
	for step := 1; ; step++ {
		outcome, err := l.runStep(ctx)
		switch {
		case err != nil:
			return err
		case outcome.fromHook:
			return nil
		case step >= l.cfg.MaxSteps && (outcome.calledTools || outcome.sentFeedback):
			return bub.Errorf(bub.ErrorTemporary,
				"turn stopped after %d steps without a final response; send a message to continue, or raise max_steps", step)
		case step >= l.cfg.MaxSteps:
			return nil // Pending steering messages get their own turn.
		}

		steered, err := l.appendSteeringMessages(ctx)
		switch {
		case err != nil:
			return err
		case outcome.calledTools && !steered:
			if err := l.appendContinuePrompt(ctx); err != nil {
				return err
			}
		case !steered && !outcome.sentFeedback:
			return nil
		}
	}
}

// A stepOutcome describes how a step ended.
type stepOutcome struct {
	// calledTools reports that tools ran, and fromHook that BeforeLLMCall supplied the response.
	calledTools, fromHook bool
	// sentFeedback reports that the response was invalid, and that the history now tells the model why.
	sentFeedback bool
}

func (l *loop) runStep(ctx context.Context) (stepOutcome, error) {
	if err := ctx.Err(); err != nil {
		return stepOutcome{}, err
	}
	var err error
	if l.tools, err = l.getToolSet(ctx, l.state); err != nil {
		return stepOutcome{}, err
	}

	r, err := l.requestWithRecovery(ctx)
	if e, ok := errors.AsType[*bub.ModelError](err); ok && e.Recovery == bub.RecoveryFeedback && l.feedbackCount < maxFeedbackCount {
		return stepOutcome{sentFeedback: true}, l.appendFeedback(ctx, cmp.Or(e.Feedback, e.Error()))
	}
	if err != nil {
		return stepOutcome{}, err
	}
	l.feedbackCount = 0
	if err := l.recordResponse(ctx, r); err != nil {
		return stepOutcome{}, err
	}
	if len(r.Message.Calls) == 0 {
		if feedback := l.reviewReply(r); feedback != "" {
			return stepOutcome{sentFeedback: true}, l.appendGeneratedMessage(ctx, feedback)
		}
		return stepOutcome{fromHook: !r.sent}, nil
	}
	l.calledTools = true
	results, err := l.callTools(ctx, r.Message.Calls)
	if err != nil {
		return stepOutcome{}, err
	}
	return stepOutcome{calledTools: true}, l.applyPendingBoundaries(ctx, r.Message, results)
}

// reviewReply returns the text that asks the model to correct its final response r, or "" if the turn can end.
func (l *loop) reviewReply(r modelResponse) string {
	m := l.state.Message
	if m == nil || m.ValidateReply == nil || l.depth > 0 || !r.sent || r.Truncated || l.rejectedReplyCount == maxFeedbackCount {
		return ""
	}
	err := m.ValidateReply(r.Message.Content.String())
	if err == nil {
		return ""
	}
	l.rejectedReplyCount++
	return "Your reply is invalid: " + err.Error() + "\nSend the whole corrected reply, and nothing else."
}

// appendUserMessage appends prompt to the history, and rebuilds the system prompt. The system prompt is otherwise
// constant between steps, so that providers' prompt caches hit.
func (l *loop) appendUserMessage(ctx context.Context, prompt bub.Prompt) error {
	if err := l.history.appendMessage(ctx, newUserMessage(prompt)); err != nil {
		return err
	}
	if l.prompt == nil {
		l.prompt = prompt
	} else {
		l.prompt = slices.Concat(l.prompt, prompt)
	}
	parts, err := l.hooks.SystemPrompt.Call(ctx, bub.PromptArgs{Prompt: l.prompt, State: l.state})
	l.system = l.host.Settings().Redact(joinParagraphs(parts))
	return err
}

// appendSteeringMessages appends the turn's pending steering messages, and reports whether there were any.
func (l *loop) appendSteeringMessages(ctx context.Context) (bool, error) {
	if l.depth > 0 || l.history.forked || ctx.Err() != nil {
		return false, nil
	}
	messages, err := l.host.Steering(ctx, l.state.Session)
	if err != nil {
		return false, err
	}
	var errs []error
	for _, m := range messages { // The messages are already dequeued, so one error must not drop the others.
		prompt, err := l.hooks.BuildPrompt.Call(ctx, bub.TurnArgs{Message: m, Session: l.state.Session, State: l.state})
		if len(prompt) == 0 {
			prompt = bub.Text(m.Content)
		}
		if err == nil || errors.Is(err, hook.Skip) {
			err = l.appendUserMessage(ctx, prompt)
		}
		errs = append(errs, err)
	}
	return len(messages) > 0, errors.Join(errs...)
}

// appendContinuePrompt appends the text that the ContinuePrompt hook returns after tool results, if any.
func (l *loop) appendContinuePrompt(ctx context.Context) error {
	text, err := l.hooks.ContinuePrompt.Call(ctx, bub.PromptArgs{Prompt: l.prompt, State: l.state})
	switch {
	case errors.Is(err, hook.Skip), err == nil && text == "":
		return nil
	case err != nil:
		return err
	default:
		return l.appendGeneratedMessage(ctx, text)
	}
}

// appendFeedback appends the streamed text of an invalid response, if any, and then feedback.
func (l *loop) appendFeedback(ctx context.Context, feedback string) error {
	l.feedbackCount++
	if text := l.out.streamedText.String(); text != "" {
		l.out.finishRequest(text)
		if err := l.history.appendMessage(ctx, newAssistantMessage(text)); err != nil {
			return err
		}
	}
	return l.appendGeneratedMessage(ctx, feedback)
}

// appendGeneratedMessage appends a user message that the user did not write, and that compaction need not keep.
func (l *loop) appendGeneratedMessage(ctx context.Context, text string) error {
	if l.generatedTexts == nil {
		l.generatedTexts = map[string]bool{}
	}
	l.generatedTexts[text] = true
	return l.history.appendMessage(ctx, newUserMessage(bub.Text(text)))
}

func isBlankPrompt(content bub.Prompt) bool {
	return !slices.ContainsFunc(content, func(p bub.Part) bool { return p.IsMedia() || strings.TrimSpace(p.Text) != "" })
}

func newUserMessage(content bub.Prompt) bub.Message {
	return bub.Message{Role: bub.RoleUser, Content: content}
}

func newAssistantMessage(text string) bub.Message {
	return bub.Message{Role: bub.RoleAssistant, Content: bub.Text(text)}
}
