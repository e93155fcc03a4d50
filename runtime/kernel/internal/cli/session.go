package cli

import (
	"context"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/gateway"
	"github.com/bubgen/bubgen/runtime/sessions"
)

const unscopedSession = gateway.TerminalChannel + ":" + defaultChatID

// WithDefaultSession returns host.Run, except that a message with the run command's default channel, chat and
// session goes to the workspace's own session. The tape store is opened only if checkReady returns nil.
func WithDefaultSession(host bub.Host, checkReady func() error) func(context.Context, *bub.Envelope) bub.Stream {
	return func(ctx context.Context, m *bub.Envelope) bub.Stream {
		if m.SessionID == "" && m.Channel == gateway.TerminalChannel && m.ChatID == defaultChatID && checkReady() == nil {
			store, err := host.Tapes(ctx)
			if err != nil {
				return func(yield func(bub.Event, error) bool) { yield(bub.Event{}, err) }
			}
			if id := sessions.GetDefaultID(store, host.Workspace(), unscopedSession); id != unscopedSession { // ResolveSession hooks can test for an empty ID.
				m.SessionID = id
			}
		}
		return host.Run(ctx, m)
	}
}
