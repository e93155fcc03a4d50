package stores

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bubgen/bubgen/internal/rawjson"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/record"
	"github.com/bubgen/bubgen/runtime/tape"
)

// turnMetaKey is the key of the turn ID in an entry's meta.
const turnMetaKey = "turn"

var errRevoked = fmt.Errorf("%w: the turn was abandoned", record.ErrLost)

// A TurnWriter is one turn's permission to write to tapes. It also labels the turn's answer, so that
// [Stores.FindAnswer] can find it after a crash.
type TurnWriter struct {
	Session bub.SessionID
	// TurnID is empty unless a message of the turn is persisted.
	TurnID string

	revoked atomic.Bool

	mu     sync.Mutex
	output string
	// hasAnswer is set by the first labeled answer. Later entries are labeled too, which invalidates that answer.
	hasAnswer bool
}

type turnWriterKey struct{}

// WithTurnWriter returns a context in which tapes are written through w.
func WithTurnWriter(ctx context.Context, w *TurnWriter) context.Context {
	return context.WithValue(ctx, turnWriterKey{}, w)
}

// FindTurnWriter returns the writer of the innermost turn from which ctx derives, or nil.
func FindTurnWriter(ctx context.Context) *TurnWriter {
	w, _ := ctx.Value(turnWriterKey{}).(*TurnWriter)
	return w
}

// Revoke makes all later writes of the turn fail.
func (w *TurnWriter) Revoke() { w.revoked.Store(true) }

// CheckRevoked returns an error if Revoke was called. w may be nil.
func (w *TurnWriter) CheckRevoked() error {
	if w != nil && w.revoked.Load() {
		return errRevoked
	}
	return nil
}

// SetOutput records the text that has passed all RunModelStream wrappers so far. w may be nil.
func (w *TurnWriter) SetOutput(output string) {
	if w != nil && w.TurnID != "" {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.output = output
	}
}

// labelEntries adds TurnID to the meta of the last entry that is not an event, if that is an answer or follows one.
// An answer that is not the end of the output is not labeled: a wrapper has changed or withheld it, so recovery
// must not deliver it.
func (w *TurnWriter) labelEntries(entries []tape.Entry) {
	last := len(entries) - 1
	for last >= 0 && entries[last].Kind == tape.KindEvent {
		last--
	}
	if last < 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	e, label := &entries[last], w.TurnID
	if text := getAnswerText(*e); text != "" && strings.HasSuffix(w.output, text) {
		w.hasAnswer = true
	} else if !w.hasAnswer {
		return
	} else {
		label += continuedSuffix
	}
	meta := rawjson.AppendMember(nil, `{"`+turnMetaKey+`":`, label)
	rawjson.ForEachMember(e.Meta, func(name, value []byte) {
		meta = append(append(rawjson.AppendMember(meta, ",", string(name)), ':'), value...)
	})
	e.Meta = slices.Concat(meta, []byte("}"))
}

// continuedSuffix follows the turn ID in the label of an entry that is not an answer.
const continuedSuffix = "+"

// getAnswerText returns the text of an assistant message without tool calls, and "" for any other entry.
func getAnswerText(e tape.Entry) string {
	var role, content, calls []byte
	if e.Kind == tape.KindMessage {
		rawjson.SelectMembers(e.Payload, rawjson.NewField("role", &role), rawjson.NewField("content", &content), rawjson.NewField("tool_calls", &calls))
	}
	if string(role) != `"assistant"` || !rawjson.IsNull(calls) {
		return ""
	}
	text, _ := rawjson.DecodeString(content)
	return text
}

// FindAnswer returns the final answer of the turn turnID and the time at which it was appended. text is empty if
// the tape of session id has no such answer after its last anchor.
func (s *Stores) FindAnswer(ctx context.Context, id bub.SessionID, turnID string) (text string, at time.Time, err error) {
	t, err := s.openTape(ctx, &lockedSession{id: id})
	if err != nil {
		return "", at, err
	}
	for e, err := range t.Read(ctx, tape.Query{FromLastAnchor: true}) {
		if err != nil {
			return "", at, err
		}
		value, _ := rawjson.GetMember(e.Meta, turnMetaKey)
		switch label, _ := rawjson.DecodeString(value); label {
		case turnID:
			text = getAnswerText(e)
			at, _ = time.Parse(time.RFC3339, e.Date) // With an invalid date, the answer precedes every message.
		case turnID + continuedSuffix:
			text = ""
		}
	}
	return text, at, nil
}
