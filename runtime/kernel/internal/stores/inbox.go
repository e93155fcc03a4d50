package stores

import (
	"context"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/safecall"
)

// inboxTimeout bounds each call to a plugin's inbox, which blocks a channel's receive loop.
const inboxTimeout = 10 * time.Second

// GetSteeringInbox returns the steering inbox. Calls to a plugin's inbox are bounded by inboxTimeout.
func (s *Stores) GetSteeringInbox(ctx context.Context) (bub.SteeringInbox, error) {
	if inbox := s.inbox.Peek(); inbox != nil {
		if builtIn, ok := (*inbox).(*memoryInbox); ok {
			return builtIn, nil
		}
	}
	return safecall.CallWithTimeout(ctx, inboxTimeout, "ProvideSteeringInbox", func(ctx context.Context) (bub.SteeringInbox, error) {
		inbox, err := getOrOpen(ctx, &s.inbox, "steering inbox", s.Hooks.ProvideSteeringInbox, s.Closers)
		return timeoutInbox{inbox}, err
	})
}

type timeoutInbox struct{ inbox bub.SteeringInbox }

func (b timeoutInbox) Put(ctx context.Context, id bub.SessionID, m *bub.Envelope) error {
	return safecall.RunWithTimeout(ctx, inboxTimeout, "SteeringInbox.Put", func(ctx context.Context) error { return b.inbox.Put(ctx, id, m) })
}

func (b timeoutInbox) Drain(ctx context.Context, id bub.SessionID) ([]*bub.Envelope, error) {
	return safecall.CallWithTimeout(ctx, inboxTimeout, "SteeringInbox.Drain", func(ctx context.Context) ([]*bub.Envelope, error) {
		return b.inbox.Drain(ctx, id)
	})
}

// NewMemoryInbox returns the default steering inbox.
func NewMemoryInbox() bub.SteeringInbox {
	return &memoryInbox{messages: map[bub.SessionID][]*bub.Envelope{}}
}

type memoryInbox struct {
	mu       sync.Mutex
	messages map[bub.SessionID][]*bub.Envelope
}

func (b *memoryInbox) Put(_ context.Context, id bub.SessionID, m *bub.Envelope) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.messages[id] = append(b.messages[id], m)
	return nil
}

func (b *memoryInbox) Drain(_ context.Context, id bub.SessionID) ([]*bub.Envelope, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	messages := b.messages[id]
	delete(b.messages, id)
	return messages, nil
}
