package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/transcript"
)

// The limits, in tokens, on what compaction keeps verbatim. A small capacity lowers them.
const (
	maxRetainedUserTokens = 10_000
	maxRetainedStepTokens = 20_000
	minResultTokens       = 100
)

// A retentionPolicy selects the messages that follow a summary verbatim.
type retentionPolicy struct {
	// capacity is the estimated number of tokens that the messages of one request may have.
	capacity int
	// generated is the set of user message texts that the loop wrote itself.
	generated map[string]bool
}

// findTailStart returns the index of the first of the latest messages, which are not summarized. It never
// separates a call from its result.
func (p retentionPolicy) findTailStart(messages []bub.Message) int {
	start := len(messages)
	for start > 0 && messages[start-1].Role == bub.RoleUser {
		start--
	}
	stepStart := start
	for stepStart > 0 && messages[stepStart-1].Role == bub.RoleTool {
		stepStart--
	}
	// The last step is kept, because the model has not seen its results. Neither its calls nor the unanswered
	// messages after it can be shortened.
	unansweredTokens := estimateMessageTokens(messages[start:]...) - estimatePendingTokens(messages)
	if resultCount := start - stepStart; resultCount > 0 && stepStart > 0 &&
		estimateMessageTokens(messages[stepStart-1])+resultCount*minResultTokens+unansweredTokens <= p.capacity/3 {
		start = stepStart - 1
	} else if start < len(messages) {
		start = len(messages) - 1
	}

	remaining := min(p.capacity/4, estimateMessageTokens(messages...)/4, maxRetainedStepTokens) - estimateMessageTokens(messages[start:]...)
	for i := start - 1; i > 0; i-- {
		if remaining -= estimateMessageTokens(messages[i]); remaining < 0 {
			break
		}
		if messages[i].Role != bub.RoleTool {
			start = i
		}
	}
	return start
}

func (p retentionPolicy) isFromUser(m bub.Message) bool {
	return m.Role == bub.RoleUser && !transcript.IsSummary(m) && !p.generated[m.Content.String()]
}

// selectMessages returns the user's recent messages from head, followed by tail. It shortens the results in tail
// so that the total fits beside a summary of summaryTokens.
func (p retentionPolicy) selectMessages(head, tail []bub.Message, summaryTokens int) []bub.Message {
	var selected []bub.Message
	isLatest := !slices.ContainsFunc(tail, p.isFromUser)
	remaining := min(p.capacity/5, maxRetainedUserTokens)
	for _, m := range slices.Backward(head) {
		switch {
		case !p.isFromUser(m):
			continue
		case isLatest: // It states the current task, so it is always kept.
			isLatest = false
			if estimateMessageTokens(m) > p.capacity/2 {
				m.Content = bub.Text(truncateMiddle(formatContent(m.Content), p.capacity/2))
			}
		default:
			if m.Content = bub.Text(formatContent(m.Content)); estimateMessageTokens(m) > remaining {
				continue
			}
			remaining -= estimateMessageTokens(m)
		}
		selected = append(selected, m)
	}
	slices.Reverse(selected)
	return append(selected, shortenResults(tail, p.capacity-summaryTokens-estimateMessageTokens(selected...))...)
}

// shortenResults returns a copy of messages in which the longest tool results are truncated, until the total is at
// most maxTokens or no result is longer than minResultTokens.
func shortenResults(messages []bub.Message, maxTokens int) []bub.Message {
	shortened := slices.Clone(messages)
	for limit := maxTokens; estimateMessageTokens(shortened...) > maxTokens; limit = limit * 3 / 4 {
		for i, m := range messages {
			if m.Role == bub.RoleTool && estimateMessageTokens(m) > limit {
				shortened[i].Content = bub.Text(truncateMiddle(formatContent(m.Content), max(limit, minResultTokens)))
			}
		}
		if limit <= minResultTokens {
			break
		}
	}
	return shortened
}

// formatContent returns the text of content, with a placeholder for each media part.
func formatContent(content bub.Prompt) string {
	var text strings.Builder
	text.WriteString(content.String())
	for _, part := range content {
		if part.IsMedia() {
			fmt.Fprintf(&text, "\n[Attachment omitted: name %q, type %q]", part.Name, part.MIME)
		}
	}
	return text.String()
}
