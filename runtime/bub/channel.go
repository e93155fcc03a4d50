package bub

import "context"

// A MessageHandler accepts an inbound message from a channel. A nil error means that the
// message is stored and will be processed, so the channel may acknowledge it to its source. It
// returns [ErrBusy] if the queue is full.
type MessageHandler func(ctx context.Context, message *Envelope) error

// A Channel connects the agent to a messaging service or another source of messages. It
// declares further capabilities by implementing [Streamer], [Typer], [Debouncer], [Service],
// [Exclusive], [Synchronous], [Configurable], [Gatekeeper], [Approver] or [ApprovalRelay].
type Channel interface {
	// Name returns the identifier used in [Envelope.Channel] and in the enabled_channels setting.
	Name() string
	// Run receives messages until ctx is canceled. If it returns an error, the kernel restarts it
	// with backoff, unless the error's kind is [ErrorConfig]. If it returns nil, it is not
	// restarted.
	Run(ctx context.Context) error
	// Send delivers an outbound message. It may be called while Run is not running.
	Send(ctx context.Context, message *Envelope) error
}

// The optional interfaces of a [Channel].
type (
	// A Streamer receives each event of the turn for inbound, if the stream_output setting is
	// true. The replies are still passed to Send.
	Streamer interface {
		Stream(ctx context.Context, inbound *Envelope, event Event) error
	}

	// A Typer displays a typing indicator for inbound until ctx is canceled.
	Typer interface {
		Typing(ctx context.Context, inbound *Envelope)
	}

	// A Debouncer that returns true has messages that arrive in quick succession batched into one
	// turn. See [Config.DebounceSeconds].
	Debouncer interface{ Debounce() bool }

	// A Service that returns true runs in the background regardless of which channels are enabled.
	Service interface{ AlwaysOn() bool }

	// An Exclusive channel that returns true runs in at most one of the processes that share a
	// record store.
	Exclusive interface{ Exclusive() bool }

	// A Synchronous channel that returns true passes every message to [Host.Run] and returns the
	// replies to its caller. Its Send method delivers nothing.
	Synchronous interface{ Synchronous() bool }

	// A Configurable channel returns an error that names a missing setting, or nil. With an error,
	// enabled_channels = "all" skips the channel, and enabling it by name fails with that error.
	Configurable interface{ Configured() error }
)

// AuthContextKey is the key in [Envelope.Context] under which a [Gatekeeper] stores the data
// that it needs to reauthorize the sender. A message sent later on the sender's behalf, such
// as a scheduled one, copies the value. It is not sent to the model.
const AuthContextKey = "_pass"

// A Gatekeeper is a [Channel] whose allow list may change between accepting a message and the
// start of its turn.
type Gatekeeper interface {
	// Rights reports whether the sender of message, which has an [AuthContextKey], is currently
	// allowed, and is currently an operator. The kernel calls it when the turn starts, and uses
	// the results only to revoke permissions.
	Rights(message *Envelope) (allowed, operator bool)
}
