package agent

import (
	"context"
	"fmt"
	"slices"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
)

const (
	blockedResultAnchor = "auto_handoff/blocked_result"
	blockedResultText   = "[The call ran, but its result is omitted because the model's provider rejected it. Do not repeat the call.]"
)

// retryWithoutLatestResults retries a request for messages that a content filter blocked, without the tool results
// that no earlier request contained. An error entry removes only user messages, so such a result would fail every
// later turn. The context changes only if the retry succeeds; otherwise it returns failure.
func (l *loop) retryWithoutLatestResults(ctx context.Context, messages []bub.Message, failure error) (modelResponse, error) {
	messages, hasResults := omitLatestResults(messages)
	if !hasResults {
		return modelResponse{}, failure
	}
	c, err := newCompaction(tape.Anchor(blockedResultAnchor, nil), messages, estimatePendingTokens(messages) > 0)
	if err != nil {
		return modelResponse{}, err
	}
	r, err := l.requestStep(ctx, c.messages)
	if err != nil {
		return modelResponse{}, failure
	}
	if err := l.history.replaceContext(ctx, c); err != nil {
		return modelResponse{}, err
	}
	l.out.emitNotice(fmt.Sprintf("The latest tool results were removed from the context, and remain on the tape: %v", failure))
	return r, nil
}

// omitLatestResults returns a copy of messages in which each result after the last assistant message is
// blockedResultText, and reports whether there is such a result.
func omitLatestResults(messages []bub.Message) (_ []bub.Message, hasResults bool) {
	messages = slices.Clone(messages)
	for i := len(messages) - 1; i >= 0 && messages[i].Role != bub.RoleAssistant; i-- {
		if messages[i].Role == bub.RoleTool {
			messages[i].Content, hasResults = bub.Text(blockedResultText), true
		}
	}
	return messages, hasResults
}
