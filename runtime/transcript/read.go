package transcript

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/internal/rawjson"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
)

// InterruptedResult is the result of a call that has no result on the tape.
const InterruptedResult = "error: this call was interrupted before its result was recorded; it may or may not have taken effect"

// ErrInvalidEntry is wrapped by the error for an entry that cannot be decoded.
var ErrInvalidEntry = errors.New("cannot read the tape")

// summaryPrefix starts the user message that carries an anchor's summary.
const summaryPrefix = "[The earlier conversation ended with handoff "

// nextTurnCapacity reserves space for a user message, a call, its result and the reply, so that appending them
// does not copy the context.
const nextTurnCapacity = 4

// DecodeMessages is the default [bub.TapeContext]. It returns a history that a strict provider accepts: each call
// is followed by one result, which defaults to [InterruptedResult], and orphaned results and empty messages are
// omitted. An anchor's summary becomes a user message.
func DecodeMessages(entries []tape.Entry) ([]bub.Message, error) {
	var r Reader
	r.AddEntries(entries)
	return r.Messages()
}

// A Reader is the incremental form of [DecodeMessages]. The zero value is ready to use.
type Reader struct {
	messages []bub.Message
	// pendingResultCount is the number of trailing messages that are results still set to InterruptedResult.
	pendingResultCount int
	// committedCount is the number of leading messages that an error entry cannot remove.
	committedCount int
	// trailingCallCount is the number of calls in the last entry that is not an event.
	trailingCallCount int
	// endsWithError reports that the last entry that is not an event is an error.
	endsWithError bool
	// parts is one allocation for the text parts of a batch of entries.
	parts []bub.Part
	err   error
}

// AddEntries decodes the next entries. It does not retain them.
func (r *Reader) AddEntries(entries []tape.Entry) {
	if required := len(entries) + nextTurnCapacity; cap(r.messages)-len(r.messages) < required {
		r.messages = slices.Grow(r.messages, max(required, len(r.messages)))
	}
	r.parts = slices.Grow(r.parts[:0], len(entries))[:len(entries)]
	for i := range entries {
		e := &entries[i]
		if err := r.readEntry(e); err != nil && r.err == nil {
			r.err = bub.Errorf(bub.ErrorInvalidInput,
				"%w: entry %d is not a valid %s (%w); ,tape.handoff starts a new context after it", ErrInvalidEntry, e.ID, e.Kind, err)
		}
	}
}

// Messages returns the decoded messages, or the error for the first invalid entry.
func (r *Reader) Messages() ([]bub.Message, error) {
	if r.err != nil {
		return nil, r.err
	}
	return r.messages, nil
}

// NewRecoveryEntry reports whether the tape ends with calls that have no results, as it can after a crash. If so,
// it returns a results entry to append, which other readers of the tape require.
func (r *Reader) NewRecoveryEntry() (entry tape.Entry, ok bool) {
	if r.trailingCallCount == 0 {
		return tape.Entry{}, false
	}
	return NewResultsEntry(slices.Repeat([]string{InterruptedResult}, r.trailingCallCount)...), true
}

// EndsWithError reports whether the last entry, apart from events, records a failed turn.
func (r *Reader) EndsWithError() bool { return r.endsWithError }

// IsSummary reports whether m was decoded from an anchor's summary.
func IsSummary(m bub.Message) bool {
	return m.Role == bub.RoleUser && len(m.Content) == 1 && strings.HasPrefix(m.Content[0].Text, summaryPrefix)
}

var errNotObject = errors.New("payload is not a JSON object")

func (r *Reader) readEntry(e *tape.Entry) error {
	if e.Kind == tape.KindEvent {
		return nil
	}
	m := decodeMeta(e.Meta)
	if !m.isInContext() {
		return nil
	}
	r.trailingCallCount, r.endsWithError = 0, e.Kind == tape.KindError
	switch e.Kind {
	case tape.KindAnchor:
		r.readAnchor(e.Payload)
	case tape.KindMessage:
		err := r.readMessage(e, m.Opaque)
		if m.Copy {
			r.committedCount = len(r.messages)
		}
		return err
	case tape.KindToolCall:
		return r.readCalls(e, m.Opaque)
	case tape.KindToolResult:
		r.addResultMedia(m.Media)
		return r.readResults(e.Payload)
	case tape.KindError:
		r.readError(e.Payload)
	default: // System entries and plugin-defined kinds are not sent to the model.
	}
	return nil
}

func (r *Reader) readAnchor(payload json.RawMessage) {
	var name, state []byte
	rawjson.SelectMembers(payload, rawjson.NewField("name", &name), rawjson.NewField("state", &state))
	summary, _ := rawjson.GetMember(state, "summary") // A state that is not an object has no summary.
	if summary, _ := rawjson.DecodeString(summary); summary != "" {
		name, _ := rawjson.DecodeString(name)
		r.appendMessage(bub.Message{Role: bub.RoleUser, Content: bub.Text(fmt.Sprintf(
			"%s%q. Its summary follows, and may also cover the messages after it.]\n%s", summaryPrefix, name, summary))})
		r.committedCount = len(r.messages)
	}
}

func (r *Reader) readMessage(e *tape.Entry, opaque *bub.Opaque) error {
	var fields struct{ role, content, calls, callID []byte }
	if !rawjson.SelectMembers(e.Payload, rawjson.NewField("role", &fields.role), rawjson.NewField("content", &fields.content),
		rawjson.NewField("tool_calls", &fields.calls), rawjson.NewField("tool_call_id", &fields.callID)) {
		return errNotObject
	}
	content, err := r.decodeContent(fields.content)
	if err != nil {
		return err
	}
	switch role, _ := rawjson.InternString(fields.role, bub.RoleUser, bub.RoleAssistant); role {
	case bub.RoleTool:
		id, _ := rawjson.DecodeString(fields.callID)
		pending := r.messages[len(r.messages)-r.pendingResultCount:]
		if i := slices.IndexFunc(pending, func(m bub.Message) bool { return m.CallID == id }); i >= 0 {
			pending[i].Content = bub.Text(content.String())
		}
	case bub.RoleAssistant:
		calls, err := decodeCalls(e.ID, fields.calls)
		if err != nil {
			return err
		}
		r.appendMessage(bub.Message{Role: bub.RoleAssistant, Content: content, Calls: calls, Opaque: opaque})
	case bub.RoleSystem, "developer":
		r.appendMessage(bub.Message{Role: bub.RoleSystem, Content: content})
	case bub.RoleUser:
		r.appendMessage(bub.Message{Role: bub.RoleUser, Content: content})
	default:
		return fmt.Errorf("unknown role %q", role)
	}
	return nil
}

// decodeContent decodes a message's content, which is a string or a list of parts.
func (r *Reader) decodeContent(value []byte) (bub.Prompt, error) {
	s, isText := rawjson.DecodeString(value)
	switch {
	case s != "":
		content := r.parts[:1:1]
		content[0].Text, r.parts = s, r.parts[1:]
		return content, nil
	case isText, rawjson.IsNull(value):
		return nil, nil
	}
	var parts []contentPart
	err := json.Unmarshal(value, &parts)
	return fromParts(parts), err
}

func (r *Reader) readCalls(e *tape.Entry, opaque *bub.Opaque) error {
	var list, text []byte
	if !rawjson.SelectMembers(e.Payload, rawjson.NewField("calls", &list), rawjson.NewField("content", &text)) {
		return errNotObject
	}
	content, contentErr := r.decodeContent(text)
	calls, err := decodeCalls(e.ID, list)
	r.appendMessage(bub.Message{Role: bub.RoleAssistant, Content: content, Calls: calls, Opaque: opaque})
	r.trailingCallCount = len(calls)
	return errors.Join(contentErr, err)
}

func (r *Reader) readResults(payload json.RawMessage) error {
	list, ok := rawjson.GetMember(payload, "results")
	if !ok {
		return errNotObject
	}
	if !rawjson.IsNull(list) && !rawjson.ForEachElement(list, r.setNextResult) {
		return errors.New("results is not a list")
	}
	r.pendingResultCount = 0
	return nil
}

// addResultMedia appends each element of media to the pending result with the same index.
func (r *Reader) addResultMedia(media [][]contentPart) {
	pending := r.messages[len(r.messages)-r.pendingResultCount:]
	for i := range min(len(media), len(pending)) {
		pending[i].Content = slices.Concat(pending[i].Content, fromParts(media[i]))
	}
}

// setNextResult sets the result of the first pending call to value.
func (r *Reader) setNextResult(value []byte) {
	if r.pendingResultCount == 0 {
		return
	}
	result, ok := rawjson.DecodeString(value)
	if !ok {
		result = string(value)
	}
	r.messages[len(r.messages)-r.pendingResultCount].Content[0].Text = result
	r.pendingResultCount--
}

func (r *Reader) readError(payload json.RawMessage) {
	var failure errorPayload
	if json.Unmarshal(payload, &failure) == nil && failure.Kind != bub.ErrorTemporary {
		r.messages = r.messages[:r.committedCount]
	}
}

func (r *Reader) appendMessage(m bub.Message) {
	if len(m.Content) == 0 && len(m.Calls) == 0 {
		return
	}
	r.messages = append(r.messages, m)
	for _, c := range m.Calls {
		r.messages = append(r.messages, NewResultMessage(c, InterruptedResult))
	}
	r.pendingResultCount = len(m.Calls)
	if m.Role != bub.RoleUser {
		r.committedCount = len(r.messages)
	}
}

// NewResultMessage returns the tool message that carries result and media for the call c.
func NewResultMessage(c bub.ToolCall, result string, media ...bub.Part) bub.Message {
	return bub.Message{Role: bub.RoleTool, Content: append(bub.Text(result), media...), CallID: c.ID, ToolName: c.Name}
}
