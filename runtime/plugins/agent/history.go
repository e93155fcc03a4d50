package agent

import (
	"context"
	"reflect"
	"slices"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

// A history is a loop's conversation. It is persisted on the tape, and cached in memory between steps.
type history struct {
	tape     *tape.Tape
	messages []bub.Message
	// customBuilder is another plugin's [bub.TapeContext], or nil. It may keep a sliding window or truncate old
	// results, so it runs again for each request.
	customBuilder bub.TapeContext
	// stale reports that messages must be reloaded from the tape.
	stale bool
	// forked excludes the written entries from the tape's context.
	forked bool
	// previousTurnFailed reports that the context ended with an error entry when it was loaded.
	previousTurnFailed bool
	// unseenCommands are the operator's commands that followed the last message when the context was loaded.
	unseenCommands []operatorCommand
}

// A sessionRecord holds what a session's tape events store besides the conversation.
type sessionRecord struct {
	overrides   sessionOverrides
	calibration calibration
}

// openHistory loads the context of t and the session's record.
func (p *Plugin) openHistory(ctx context.Context, t *tape.Tape) (history, sessionRecord, error) {
	h := history{tape: t}
	builder, err := p.hooks.BuildTapeContext.Call(ctx, bub.NoArgs{})
	if hook.IsFailure(err) {
		return h, sessionRecord{}, err
	}
	// The default builder is applied incrementally. Functions are not comparable, so compare code pointers.
	if reflect.ValueOf(builder).Pointer() != reflect.ValueOf(transcript.DecodeMessages).Pointer() {
		h.customBuilder = builder
	}
	var loaded struct {
		transcript.Reader
		sessionRecord
		commands []operatorCommand
	}
	err = t.WalkContext(ctx, listOverrideEvents(), func(entries []tape.Entry) {
		loaded.AddEntries(entries)
		loaded.commands = collectUnseenCommands(loaded.commands, entries)
		loaded.overrides = p.applyOverrideEvents(loaded.overrides, entries)
		if c, ok := findCalibration(entries); ok {
			loaded.calibration = c
		}
	})
	h.previousTurnFailed, h.unseenCommands = loaded.EndsWithError(), loaded.commands
	if recovery, ok := loaded.NewRecoveryEntry(); ok && err == nil {
		err = t.Append(ctx, recovery)
	}
	if h.customBuilder == nil && err == nil {
		h.messages, err = loaded.Messages()
	}
	return h, loaded.sessionRecord, err
}

// getMessages returns the messages for the next request.
func (h *history) getMessages(ctx context.Context) ([]bub.Message, error) {
	if !h.stale {
		return slices.Clip(h.messages), nil
	}
	entries, err := h.tape.Context(ctx)
	if err != nil {
		return nil, err
	}
	if h.customBuilder == nil {
		h.messages, err = transcript.DecodeMessages(entries)
	} else {
		h.messages, err = h.customBuilder(slices.DeleteFunc(entries, func(e tape.Entry) bool { return !transcript.IsInContext(e) }))
	}
	h.messages, h.stale = slices.Clip(h.messages), false
	return h.messages, err
}

// appendMessage writes m and extraEntries in one append.
func (h *history) appendMessage(ctx context.Context, m bub.Message, extraEntries ...tape.Entry) error {
	if len(m.Content) > 0 || len(m.Calls) > 0 {
		h.messages = append(h.messages, m)
	}
	return h.writeEntries(ctx, append(append(make([]tape.Entry, 0, 2), transcript.NewMessageEntry(m)), extraEntries...)...)
}

// appendResults writes the results of the last message's calls.
func (h *history) appendResults(ctx context.Context, calls []bub.ToolCall, results []bub.Prompt) error {
	h.cacheResults(calls, results)
	return h.writeEntries(ctx, transcript.NewMediaResultsEntry(results...))
}

// repeatStep rewrites an earlier step and its results in one append, so that a crash cannot mark completed calls
// as interrupted.
func (h *history) repeatStep(ctx context.Context, step bub.Message, results []bub.Prompt) error {
	h.messages = append(h.messages, step)
	h.cacheResults(step.Calls, results)
	return h.writeEntries(ctx, transcript.NewMessageEntry(step), transcript.NewMediaResultsEntry(results...))
}

func (h *history) cacheResults(calls []bub.ToolCall, results []bub.Prompt) {
	for i, call := range calls {
		h.messages = append(h.messages, transcript.NewResultMessage(call, results[i][0].Text, results[i][1:]...))
	}
}

// writeEntries appends entries even if ctx is cancelled, because the tape must record completed work.
func (h *history) writeEntries(ctx context.Context, entries ...tape.Entry) error {
	if h.forked {
		for i, e := range entries {
			entries[i] = transcript.ExcludeFromContext(e)
		}
	}
	h.stale = h.stale || h.customBuilder != nil
	return h.tape.Append(context.WithoutCancel(ctx), entries...)
}

// forkForSubagent returns a history for a subagent that runs in the same session during a step's tool calls. It
// starts with the messages before those calls. Its entries are excluded from the tape's context, so that they
// cannot separate a call from its result.
func (h *history) forkForSubagent() history {
	messages := h.messages
	if last := len(messages) - 1; last >= 0 && len(messages[last].Calls) > 0 {
		messages = messages[:last]
	}
	return history{tape: h.tape, messages: slices.Clip(messages), forked: true}
}

// replaceContext writes c in one append. A forked history only replaces its in-memory messages.
func (h *history) replaceContext(ctx context.Context, c compaction) error {
	if !h.forked {
		if err := h.writeEntries(ctx, c.entries...); err != nil {
			return err
		}
	}
	h.messages = c.messages
	return nil
}

// applyBoundaries ends the current context. A forked history only replaces its in-memory messages.
func (h *history) applyBoundaries(ctx context.Context, boundaries ...contextBoundary) error {
	if h.forked {
		var err error
		h.messages, err = transcript.DecodeMessages([]tape.Entry{boundaries[len(boundaries)-1].anchor})
		return err
	}
	h.stale = true
	for _, c := range boundaries {
		if _, err := c.applyToTape(context.WithoutCancel(ctx), h.tape); err != nil {
			return err
		}
	}
	return nil
}

// A contextBoundary ends a tape's context: it is a handoff to anchor, or a reset.
type contextBoundary struct {
	anchor         tape.Entry
	reset, archive bool
}

// applyToTape applies c to t. archive is the location of the archive, if a reset created one.
func (c contextBoundary) applyToTape(ctx context.Context, t *tape.Tape) (archive string, err error) {
	if c.reset {
		return t.Reset(ctx, c.archive)
	}
	return "", t.Append(ctx, c.anchor)
}
