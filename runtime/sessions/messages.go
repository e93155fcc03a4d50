package sessions

import (
	"cmp"
	"context"
	"iter"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

// ReadMessages yields the conversation in the entries that query selects from the tape name. Unlike the model's
// context, it includes the messages of failed turns, and omits summaries. It omits the copies that compaction
// makes, unless query starts at the last anchor.
func ReadMessages(ctx context.Context, store tape.Store, name string, query tape.Query) iter.Seq2[bub.Message, error] {
	query.Kinds = []tape.Kind{tape.KindMessage, tape.KindToolCall, tape.KindToolResult}
	return func(yield func(bub.Message, error) bool) {
		var step []tape.Entry // A message or a list of calls, and then any results.
		flushStep := func() bool {
			messages, err := transcript.DecodeMessages(step)
			if step = nil; err != nil {
				yield(bub.Message{}, err)
				return false
			}
			for _, m := range messages {
				if !yield(m, nil) {
					return false
				}
			}
			return true
		}
		for e, err := range store.Read(ctx, name, query) {
			switch {
			case err != nil:
				yield(bub.Message{}, err)
				return
			case !transcript.IsInContext(e), transcript.IsCopy(e) && !query.FromLastAnchor:
				continue
			case !transcript.IsResult(e) && !flushStep():
				return
			}
			step = append(step, e)
		}
		flushStep()
	}
}

// GetText returns the text of m as its author wrote it: without the origin and date lines that the agent puts
// before a user's message, and with a placeholder for each media part.
func GetText(m bub.Message) string {
	var texts []string
	for _, part := range m.Content {
		if part.IsMedia() {
			part.Text = "[" + cmp.Or(part.Name, part.MIME) + "]"
		}
		texts = append(texts, part.Text)
	}
	text := strings.Join(texts, "\n\n")
	if lines := strings.SplitN(text, "\n", 3); m.Role == bub.RoleUser && len(lines) == 3 && strings.HasPrefix(lines[1], "---Date: ") {
		return lines[2]
	}
	return text
}

// GetTypedText is [GetText] without the attachments, which follow the first part.
func GetTypedText(m bub.Message) string {
	m.Content = m.Content[:min(len(m.Content), 1)]
	return GetText(m)
}
