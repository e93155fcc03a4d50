package journal

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/record"
)

// MessageStatus is the processing state of a message.
type MessageStatus string

// A message passes through these statuses in order.
const (
	StatusWaiting  MessageStatus = "waiting" // its turn has not started
	StatusStarted  MessageStatus = "begun"   // its turn may have had side effects
	StatusDone     MessageStatus = "done"    // its outcome is stored
	StatusNotFound MessageStatus = ""        // the record does not exist
)

// An Outcome is the result of a turn.
type Outcome struct {
	Output  string
	Replies []*bub.Envelope
	// Err retains only its kind and its text when it is stored.
	Err error
}

// A MessageRecord is this process's copy of a persisted message, as last read or written.
type MessageRecord struct {
	key     string
	version int64
	stored  storedMessage
	// attemptedTurnID is the turn ID of the last call of [SessionQueue.StartWithoutEntry].
	attemptedTurnID string
}

type storedMessage struct {
	Format int           `json:"format"`
	Status MessageStatus `json:"progress"`
	At     time.Time     `json:"at"`
	// Message is reduced to its routing fields once its turn has started, because it never runs again.
	Message *bub.Envelope `json:"message"`
	// Digest identifies the content of a message with an ID. Records of the first release have none.
	Digest string `json:"digest,omitempty"`
	// TurnID labels the answer of the message's turn on the tape.
	TurnID string `json:"turn,omitempty"`
	// WithoutEntry is true if the turn started without an entry in the session's queue.
	WithoutEntry bool `json:"without_entry,omitempty"`
	// StartedBy is the ID of the process that started the turn.
	StartedBy string `json:"by,omitempty"`
	// Joined is true if the message shares a turn whose replies are stored in another message's record.
	Joined bool `json:"joined,omitempty"`

	// Output is omitted if OutputInReply is true, which means that it equals the content of the first reply.
	Output        string          `json:"output,omitempty"`
	OutputInReply bool            `json:"output_in_reply,omitempty"`
	Replies       []*bub.Envelope `json:"replies,omitempty"`
	Error         string          `json:"error,omitempty"`
	ErrorKind     bub.ErrorKind   `json:"error_kind,omitempty"`
	TimedOut      bool            `json:"timed_out,omitempty"`
}

// computeMessageKey returns the record ID for m: a hash of its channel, chat and ID, so that duplicates collide,
// or a random key if m.ID is empty.
func computeMessageKey(m *bub.Envelope) string {
	if m.ID == "" {
		return rand.Text()
	}
	sum := sha256.Sum256(encodeRecord([]string{m.Channel, m.ChatID, m.ID}))
	return hex.EncodeToString(sum[:16])
}

// computeDigest returns a hash of the content and media of m, or "" if m has no ID.
func computeDigest(m *bub.Envelope) string {
	if m.ID == "" {
		return ""
	}
	hash := sha256.New()
	_, _ = fmt.Fprint(hash, len(m.Content), ":", m.Content) // A hash returns no error.
	for _, part := range m.Media {
		_, _ = fmt.Fprintf(hash, "%q%q%x", part.Text, part.URL, sha256.Sum256(part.Data))
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// HasContentOf returns false if the stored message is known to differ from m in its content or media.
func (r *MessageRecord) HasContentOf(m *bub.Envelope) bool {
	return r.stored.Digest == "" || r.stored.Digest == computeDigest(m)
}

// NewReference returns an empty record of the same message, for [Journal.ReloadRecord] to fill.
func (r *MessageRecord) NewReference() *MessageRecord { return &MessageRecord{key: r.key} }

// IsSameMessage reports whether r and other are records of the same message.
func (r *MessageRecord) IsSameMessage(other *MessageRecord) bool { return r.key == other.key }

// TurnID returns the ID of the message's turn. It is empty while the message is waiting.
func (r *MessageRecord) TurnID() string { return r.stored.TurnID }

// GetWriteTime returns the time of the last change of status.
func (r *MessageRecord) GetWriteTime() time.Time { return r.stored.At }

// StartedWithoutEntry reports whether the turn was started by [SessionQueue.StartWithoutEntry].
func (r *MessageRecord) StartedWithoutEntry() bool { return r.stored.WithoutEntry }

// Detach clears [MessageRecord.Joined] in memory, so that [Journal.MarkDone] stores the replies in r.
func (r *MessageRecord) Detach() { r.stored.Joined = false }

// Status returns the message's status.
func (r *MessageRecord) Status() MessageStatus { return r.stored.Status }

// Message returns the message. Unless the status is [StatusWaiting], only its routing fields are set.
func (r *MessageRecord) Message() *bub.Envelope { return r.stored.Message }

// Joined reports whether the replies of the message's turn are stored in another message's record.
func (r *MessageRecord) Joined() bool { return r.stored.Joined }

// Outcome returns the stored outcome. It is zero unless the status is [StatusDone].
func (r *MessageRecord) Outcome() Outcome {
	o := Outcome{Output: r.stored.Output, Replies: r.stored.Replies}
	if r.stored.OutputInReply && len(o.Replies) > 0 {
		o.Output = o.Replies[0].Content
	}
	if r.stored.TimedOut {
		o.Err = &bub.Error{Kind: r.stored.ErrorKind, Err: bub.ErrDeadline}
	} else if r.stored.Error != "" {
		o.Err = &bub.Error{Kind: r.stored.ErrorKind, Err: errors.New(r.stored.Error)}
	}
	return o
}

func (r *MessageRecord) recordKey() record.Key { return record.Key{Bucket: messageBucket, ID: r.key} }

// ReloadRecord replaces r's content and version with those in the store.
func (j *Journal) ReloadRecord(ctx context.Context, r *MessageRecord) error {
	got, err := j.store.Get(ctx, r.recordKey())
	if err != nil {
		return err
	}
	var stored storedMessage
	if got.Version != 0 {
		if err := decodeRecord(got, &stored); err != nil {
			return err
		}
	}
	r.version, r.stored = got.Version, stored
	return nil
}

// IsStartedByThisProcess reports whether r has [StatusStarted], set by this process.
func (j *Journal) IsStartedByThisProcess(r *MessageRecord) bool {
	return r.stored.Status == StatusStarted && r.stored.StartedBy == j.processID
}

// MarkStarted sets r to [StatusStarted] in memory, and returns the conditional change that persists it. If the
// change is not applied, the caller must reload r.
func (j *Journal) MarkStarted(r *MessageRecord, turnID string, joined bool) record.Change {
	next := r.stored
	next.Status, next.Message, next.StartedBy = StatusStarted, getHeader(next.Message), j.processID
	next.TurnID, next.Joined = turnID, joined
	return j.transitionRecord(r, next)
}

// getHeader returns the fields of m that are needed after its turn has started.
func getHeader(m *bub.Envelope) *bub.Envelope {
	return &bub.Envelope{
		ID: m.ID, Channel: m.Channel, ChatID: m.ChatID, SessionID: m.SessionID, SenderID: m.SenderID, Operator: m.Operator, Deadline: m.Deadline,
	}
}

// MarkDone is like [Journal.MarkStarted], and sets r to [StatusDone] with the outcome o. The answer is stored once
// per turn.
func (j *Journal) MarkDone(r *MessageRecord, o Outcome) record.Change {
	next := r.stored
	next.Status, next.Message = StatusDone, getHeader(next.Message)
	if !next.Joined {
		next.Replies = o.Replies
		if next.OutputInReply = len(o.Replies) > 0 && o.Replies[0].Content == o.Output; !next.OutputInReply {
			next.Output = o.Output
		}
	}
	if o.Err != nil {
		next.Error, next.ErrorKind, next.TimedOut = o.Err.Error(), bub.KindOf(o.Err), errors.Is(o.Err, bub.ErrDeadline)
	}
	return j.transitionRecord(r, next)
}

// RewriteRecord returns a change that stores r unchanged. A record that a failed write left readable may not be
// durable until it is written again.
func (j *Journal) RewriteRecord(r *MessageRecord) record.Change {
	return j.transitionRecord(r, r.stored)
}

func (j *Journal) transitionRecord(r *MessageRecord, next storedMessage) record.Change {
	next.Format, next.At = formatVersion, j.now().UTC()
	change := record.Change{Key: r.recordKey(), Value: encodeRecord(next), If: r.version}
	r.stored = next
	r.version++
	return change
}
