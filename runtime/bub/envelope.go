package bub

import (
	"strings"
	"time"
)

// A SessionID identifies a conversation and its tape. The tape of an ID with the prefix
// "temp/" is not persisted.
type SessionID string

// Temporary reports whether the session's tape is discarded after the turn.
func (id SessionID) Temporary() bool { return strings.HasPrefix(string(id), "temp/") }

// An Envelope is an inbound or outbound message. Every field except Workspace and ValidateReply
// is preserved by a JSON round trip.
type Envelope struct {
	// ID is the message's identifier at its source, and may be empty. A message with the same
	// Channel, ChatID and ID as a recent one is a duplicate, and is not processed again.
	ID string `json:"id,omitempty"`
	// Channel is the [Channel.Name] of the source or destination. ChatID and SenderID identify the
	// chat and the sender within that channel.
	Channel  string `json:"channel"`
	ChatID   string `json:"chat_id"`
	SenderID string `json:"sender_id,omitempty"`
	// SessionID defaults to "channel:chat_id" for an inbound message.
	SessionID SessionID `json:"session_id,omitempty"`
	// Content is the text of the message.
	Content string `json:"content"`
	// Media holds the attached images, audio, video and files.
	Media []Part `json:"media,omitempty"`
	// Context holds metadata about the message, which is sent to the model.
	Context map[string]string `json:"context,omitempty"`
	// Deadline, if not zero, is the time at which the message fails with [ErrDeadline], whether it
	// is waiting or running. It is stored with the message, so it applies in every process.
	Deadline time.Time `json:"deadline,omitzero"`
	// Workspace, if set, is the absolute path of the directory that the turn runs
	// in, instead of the process's. The tape's name, skills and tools follow it;
	// settings do not. Only [Host.Run] accepts it, and only in a message without an
	// ID. It is never encoded, so neither a sender nor a stored record can set it.
	Workspace string `json:"-"`
	// ValidateReply, if not nil, returns an error for an unacceptable final response. The agent
	// plugin sends that error to the model a few times, and then ends the turn normally, so the
	// caller of [Host.Run] must also check the reply.
	ValidateReply func(text string) error `json:"-"`

	// Operator is true if the sender may run comma commands and privileged tools. A channel must
	// derive it from the sender's identity, never from Content.
	Operator bool `json:"operator,omitempty"`
	// Literal disables command parsing: Content is plain text even if it starts with a comma.
	Literal bool `json:"literal,omitempty"`
	// Ambient is true if the message is not addressed to the agent, as in a group chat.
	Ambient bool `json:"ambient,omitempty"`

	// Kind classifies an outbound message.
	Kind ReplyKind `json:"kind,omitempty"`
	// ReplyTo is the ID of the inbound message that an outbound message replies to.
	ReplyTo string `json:"reply_to,omitempty"`
}

// A ReplyKind distinguishes model output from other outbound messages.
type ReplyKind string

// The kinds of outbound message.
const (
	ReplyAnswer  ReplyKind = ""        // Markdown from the model
	ReplyCommand ReplyKind = "command" // plain text from a comma command
	ReplyError   ReplyKind = "error"   // the error of a failed turn
	ReplyNotice  ReplyKind = "notice"  // the plain text of an EventNotice
)

// Reply returns an outbound message with the given content, addressed to m's channel, chat and
// session.
func (m *Envelope) Reply(content string) *Envelope {
	return &Envelope{Channel: m.Channel, ChatID: m.ChatID, SessionID: m.SessionID, ReplyTo: m.ID, Content: content}
}

// Notice returns an outbound message of the kind [ReplyNotice], addressed to m's channel, chat
// and session. It has no ReplyTo, because a channel treats a reply to m as the end of m's turn.
func (m *Envelope) Notice(content string) *Envelope {
	return &Envelope{Channel: m.Channel, ChatID: m.ChatID, SessionID: m.SessionID, Kind: ReplyNotice, Content: content}
}

// Command reports whether m is a comma command, and returns the text after the comma. It does
// not check Operator; the kernel runs only an operator's commands.
func (m *Envelope) Command() (line string, ok bool) {
	line, ok = strings.CutPrefix(strings.TrimSpace(m.Content), ",")
	if !ok || m.Literal {
		return "", false
	}
	return strings.TrimSpace(line), true
}
