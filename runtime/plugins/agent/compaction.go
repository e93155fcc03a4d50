package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

const (
	// compactionAnchor is the name that Python Bub gives to its automatic handoff.
	compactionAnchor = "auto_handoff/context_overflow"
	// minCapacity applies if the system prompt and the tools leave less space in the window.
	minCapacity = 500
)

var errNothingToCompact = errors.New("context has no older messages")

// A compaction is a shorter context that has not been written to the tape.
type compaction struct {
	// entries are an anchor with the summary, followed by the retained messages.
	entries []tape.Entry
	// messages are the decoded entries.
	messages []bub.Message
}

// getCapacity returns the estimated number of tokens that messages may have in window. It reserves space for the
// system prompt, the tools, the response, and an estimation error of 10%.
func (l *loop) getCapacity(window int) int {
	request := l.newRequest(nil)
	inputTokens := 0.9 * float64(window-min(l.cfg.MaxTokens, window/4))
	return max(int(inputTokens/l.windows.getScale(request.Model))-estimateRequestTokens(request), minCapacity)
}

// compactIfFull returns the messages for the next request, and first compacts them if they nearly fill the window.
// If that fails, it notifies the user and returns them unchanged.
func (l *loop) compactIfFull(ctx context.Context) ([]bub.Message, error) {
	messages, err := l.history.getMessages(ctx)
	model := l.getCurrentModel()
	window := minNonZero(l.windows.getWindow(model), l.windows.refusedTokens[model])
	if err != nil || window == 0 || l.compactionFailed {
		return messages, err
	}
	capacity, tokens := l.getCapacity(window), estimateMessageTokens(messages...)
	if pendingTokens := estimatePendingTokens(messages); tokens <= capacity || pendingTokens > window || tokens-pendingTokens < capacity/4 {
		return messages, nil
	}
	c, err := l.buildCompaction(ctx, messages, window)
	switch {
	case err == nil:
		if err := l.commitCompaction(ctx, c, tokens); err != nil {
			return nil, err
		}
		return l.history.getMessages(ctx)
	case ctx.Err() != nil:
		return nil, err
	}
	l.compactionFailed = true
	l.out.emitNotice(fmt.Sprintf("The context is nearly full, and is unchanged because compaction failed: %v", err))
	return messages, nil
}

// estimatePendingTokens returns the size of the last of messages if it is a user message, which compaction cannot
// shorten, and otherwise 0.
func estimatePendingTokens(messages []bub.Message) int {
	if last := len(messages) - 1; last >= 0 && messages[last].Role == bub.RoleUser {
		return estimateMessageTokens(messages[last])
	}
	return 0
}

// buildCompaction summarizes the older of messages, so that the result fits in window.
func (l *loop) buildCompaction(ctx context.Context, messages []bub.Message, window int) (compaction, error) {
	policy := retentionPolicy{capacity: l.getCapacity(window), generated: l.generatedTexts}
	start := policy.findTailStart(messages)
	if start == 0 {
		return compaction{}, errNothingToCompact
	}
	summary, err := l.summarizeMessages(ctx, messages[:start], window)
	if err != nil {
		return compaction{}, err
	}
	anchor := tape.Anchor(compactionAnchor, map[string]string{"summary": summary})
	summaryMessages, err := transcript.DecodeMessages([]tape.Entry{anchor})
	if err != nil {
		return compaction{}, err
	}
	retained := policy.selectMessages(messages[:start], messages[start:], estimateMessageTokens(summaryMessages...))
	return newCompaction(anchor, retained, estimatePendingTokens(messages) > 0)
}

// newCompaction returns the context that consists of anchor and retained. hasPending reports that the last of
// retained is an unanswered user message.
func newCompaction(anchor tape.Entry, retained []bub.Message, hasPending bool) (c compaction, err error) {
	c.entries = []tape.Entry{anchor}
	if last := len(retained) - 1; hasPending {
		// The unanswered message is not marked as a copy, so that an error entry can still remove it.
		c.entries = append(append(c.entries, transcript.NewCopyEntries(retained[:last])...), transcript.NewMessageEntry(retained[last]))
	} else {
		c.entries = append(c.entries, transcript.NewCopyEntries(retained)...)
	}
	c.messages, err = transcript.DecodeMessages(c.entries)
	return c, err
}

// commitCompaction makes c the context, in place of messages of an estimated oldTokens.
func (l *loop) commitCompaction(ctx context.Context, c compaction, oldTokens int) error {
	if err := l.history.replaceContext(ctx, c); err != nil {
		return err
	}
	l.compactionFailed = false
	l.out.emitNotice(fmt.Sprintf("The context was compacted from about %d to %d tokens. The tape still has the whole conversation.",
		oldTokens, estimateMessageTokens(c.messages...)))
	return nil
}
