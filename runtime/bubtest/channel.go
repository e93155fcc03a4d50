package bubtest

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
)

// A Channel is a fake channel, which [WithChannel] adds to an agent. Set its
// fields before that.
type Channel struct {
	// Debounce, Exclusive and RelayApprovals are its results as a [bub.Debouncer], a [bub.Exclusive] and a
	// [bub.ApprovalRelay].
	Debounce, Exclusive, RelayApprovals bool
	// OnSend, unless nil, is called before each outbound message is recorded. Its error fails the send.
	OnSend func(ctx context.Context, message *bub.Envelope) error

	t    testing.TB
	name string

	mu        sync.Mutex
	handle    bub.MessageHandler
	sent      []*bub.Envelope
	nextIndex int
	streamed  []bub.Event
}

// NewChannel returns a fake channel.
func NewChannel(t testing.TB, name string) *Channel { return &Channel{t: t, name: name} }

// Running reports whether a gateway runs the channel.
func (c *Channel) Running() bool { return c.getHandler() != nil }

func (c *Channel) getHandler() bub.MessageHandler {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.handle
}

// Receive waits until the channel runs, and passes message to the agent as an inbound
// message. It sets message.Channel, and defaults message.ChatID to "chat".
func (c *Channel) Receive(message bub.Envelope) error {
	c.t.Helper()
	var handle bub.MessageHandler
	WaitUntil(c.t, "the channel "+c.name+" to run", func() bool { handle = c.getHandler(); return handle != nil })
	message.Channel, message.ChatID = c.name, cmp.Or(message.ChatID, "chat")
	return handle(c.t.Context(), &message)
}

// Next waits for the first outbound message that it has not returned yet.
func (c *Channel) Next() *bub.Envelope {
	c.t.Helper()
	var next *bub.Envelope
	WaitUntil(c.t, "a message on the channel "+c.name, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.nextIndex < len(c.sent) {
			next = c.sent[c.nextIndex]
			c.nextIndex++
		}
		return next != nil
	})
	return next
}

// Sent returns every outbound message so far.
func (c *Channel) Sent() []*bub.Envelope {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.sent)
}

// Streamed returns the events that the channel received as a [bub.Streamer].
func (c *Channel) Streamed() []bub.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.streamed)
}

// A boundChannel is a Channel bound to one agent's message handler.
type boundChannel struct {
	c      *Channel
	handle bub.MessageHandler
}

func (b *boundChannel) Name() string    { return b.c.name }
func (b *boundChannel) Debounce() bool  { return b.c.Debounce }
func (b *boundChannel) Exclusive() bool { return b.c.Exclusive }

func (b *boundChannel) RelayApprovals() bool { return b.c.RelayApprovals }

func (b *boundChannel) Run(ctx context.Context) error {
	b.withLock(func(c *Channel) { c.handle = b.handle })
	<-ctx.Done()
	b.withLock(func(c *Channel) { c.handle = nil })
	return nil
}

func (b *boundChannel) Send(ctx context.Context, message *bub.Envelope) error {
	if b.c.OnSend != nil {
		if err := b.c.OnSend(ctx, message); err != nil {
			return err
		}
	}
	b.withLock(func(c *Channel) { c.sent = append(c.sent, message) })
	return nil
}

func (b *boundChannel) Stream(_ context.Context, _ *bub.Envelope, e bub.Event) error {
	b.withLock(func(c *Channel) { c.streamed = append(c.streamed, e) })
	return nil
}

func (b *boundChannel) withLock(f func(*Channel)) {
	b.c.mu.Lock()
	defer b.c.mu.Unlock()
	f(b.c)
}
