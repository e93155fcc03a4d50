package bub

import "context"

// An Admission determines when an inbound message is processed. A session runs one turn at a
// time, and queues the messages that arrive meanwhile.
type Admission int

// The results of the AdmitMessage hook.
const (
	// AdmitFollowUp appends the message to the session's queue. It is the default.
	AdmitFollowUp Admission = iota
	// AdmitProcess puts the message at the front of the queue. It does not interrupt the running
	// turn.
	AdmitProcess
	// AdmitSteer passes the message to the next step of the running turn. It falls back to
	// AdmitFollowUp if no step consumes the message, or if its [Envelope.Operator] or
	// [Envelope.Workspace] differs from that turn's.
	AdmitSteer
	// AdmitDrop discards the message.
	AdmitDrop
)

// A TurnSnapshot is the state of a session at the time a message arrives.
type TurnSnapshot struct {
	// Running is true if a turn is in progress, in this process or in another replica.
	Running bool
	// Waiting is the number of queued messages.
	Waiting int
}

// A SteeringInbox buffers the messages admitted with [AdmitSteer] until the running turn reads
// them. Implementations must be safe for concurrent use.
type SteeringInbox interface {
	// Put appends message to the buffer of session.
	Put(ctx context.Context, session SessionID, message *Envelope) error
	// Drain removes and returns the messages of session, oldest first.
	Drain(ctx context.Context, session SessionID) ([]*Envelope, error)
}
