package webhook

import (
	"context"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

// A callerHistory holds the messages that precede the last one in a Chat Completions request. It is passed to
// LoadState in the context of the request's turn.
type callerHistory struct {
	// chatID identifies the request's turn, because the turns that it starts inherit its context.
	chatID   string
	messages []bub.Message
}

type callerHistoryKey struct{}

// LoadState writes the earlier messages of a Chat Completions request to its temporary session.
func LoadState(ctx context.Context, state *bub.State) error {
	history, ok := ctx.Value(callerHistoryKey{}).(callerHistory)
	if !ok || history.chatID != state.Message.ChatID {
		return nil
	}
	if !state.Session.Temporary() {
		return bub.Errorf(bub.ErrorConfig, "a ResolveSession hook moved a chat completion to a stored session: skip messages whose SessionID is temporary")
	}
	if len(history.messages) == 0 {
		return nil
	}
	entries := make([]tape.Entry, len(history.messages))
	for i, m := range history.messages {
		entries[i] = transcript.NewMessageEntry(m)
	}
	return state.Tape.Append(ctx, entries...)
}
