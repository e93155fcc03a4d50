// Package turnjson defines the JSON form of a turn's events, which the webhook and the run command share.
package turnjson

import (
	"cmp"
	"errors"

	"github.com/bubgen/bubgen/runtime/bub"
)

// A Result is the payload of the final event of a successful turn.
type Result struct {
	SessionID bub.SessionID `json:"session_id"`
	Replies   []Reply       `json:"replies"`
	Notices   []string      `json:"notices,omitempty"`
}

// A Reply is an outbound message to the chat that started the turn.
type Reply struct {
	Content string        `json:"content"`
	Kind    bub.ReplyKind `json:"kind,omitempty"`
	Media   []bub.Part    `json:"media,omitempty"`
}

// NewResult returns the result of a turn in session that has had no events.
func NewResult(session bub.SessionID) Result { return Result{SessionID: session, Replies: []Reply{}} }

// AddEvent adds the notice or the replies of e, which is an event of the turn of message.
func (r *Result) AddEvent(message *bub.Envelope, e bub.Event) {
	if e.Kind == bub.EventNotice {
		r.Notices = append(r.Notices, e.Text)
	}
	for _, sent := range e.Replies {
		if cmp.Or(sent.Channel, message.Channel) == message.Channel && cmp.Or(sent.ChatID, message.ChatID) == message.ChatID {
			r.SessionID = cmp.Or(sent.SessionID, r.SessionID)
			r.Replies = append(r.Replies, Reply{sent.Content, sent.Kind, sent.Media})
		}
	}
}

// A Failure is the payload of an error event.
type Failure struct {
	Error Error `json:"error"`
}

// An Error describes a failure.
type Error struct {
	Kind    bub.ErrorKind `json:"kind"`
	Message string        `json:"message"`
	// Final is true if the turn has ended, so that retrying with the same message ID has no effect.
	Final bool `json:"final,omitempty"`
}

// NewFailure returns the payload for err, and applies redact to its message.
func NewFailure(err error, redact func(string) string) (f Failure) {
	f.Error.Kind, f.Error.Final = bub.KindOf(err), errors.Is(err, bub.ErrFinal)
	if bubErr, ok := errors.AsType[*bub.Error](err); ok {
		err = bubErr
	} else if errors.Is(err, bub.ErrBusy) {
		f.Error.Kind = bub.ErrorTemporary
	}
	f.Error.Message = redact(err.Error())
	return f
}

// A Usage is the payload of a usage event.
type Usage struct {
	InputTokens  int `json:"input_tokens"`
	CachedTokens int `json:"cached_tokens"`
	OutputTokens int `json:"output_tokens"`
}

// NewUsage returns the payload for u.
func NewUsage(u bub.Usage) Usage { return Usage{u.InputTokens, u.CachedTokens, u.OutputTokens} }

type textPayload struct {
	Text string `json:"text"`
}

type toolPayload struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments,omitempty"`
	Result    string `json:"result,omitempty"`
}

// A Converter converts the events of one turn to their payloads.
type Converter struct {
	// Redact masks the secrets in tool results and errors.
	Redact func(string) string

	text textPayload // It is reused, so that a text chunk does not allocate.
}

// ToPayload returns the value to encode for e, which is valid until the next call. It returns nil for a kind that
// has no payload, and for [bub.EventFinal], whose payload is the turn's [Result].
func (c *Converter) ToPayload(e bub.Event) any {
	switch e.Kind {
	case bub.EventText, bub.EventReasoning, bub.EventNotice:
		c.text.Text = e.Text
		return &c.text
	case bub.EventToolCall:
		return toolPayload{ID: e.Call.ID, Name: e.Call.Name, Arguments: string(e.Call.Arguments)}
	case bub.EventToolResult:
		return toolPayload{ID: e.Call.ID, Name: e.Call.Name, Result: c.Redact(e.Result.String())}
	case bub.EventUsage:
		if e.Usage != nil {
			return NewUsage(*e.Usage)
		}
	case bub.EventError:
		if e.Err != nil {
			return NewFailure(e.Err, c.Redact)
		}
	}
	return nil
}
