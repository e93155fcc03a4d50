package stores

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/internal/rawjson"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
)

// guestMetaKey is true in the meta of a message or anchor that may contain a guest's text.
const guestMetaKey = "guest"

type turnMessageKey struct{}

// WithTurnMessage returns the context for the turn of m. The tapes that are opened under it mark a guest's text.
func WithTurnMessage(ctx context.Context, m *bub.Envelope) context.Context {
	if _, isCommand := m.Command(); m.Operator && !isCommand {
		return ctx
	}
	return context.WithValue(ctx, turnMessageKey{}, m)
}

// HasGuestText reports whether a guest's text is in the context of a session that ctx has locked. For a subagent
// that includes its callers' sessions, since their model wrote its prompt.
func HasGuestText(ctx context.Context) (bool, error) {
	locked, _ := ctx.Value(lockedSessionKey{}).(*lockedSession)
	return locked.hasGuestText(ctx)
}

// hasGuestText implements HasGuestText for l, which may be nil. The result is cached, because a guest's message
// never joins an operator's running turn.
func (l *lockedSession) hasGuestText(ctx context.Context) (bool, error) {
	if l == nil {
		return false, nil
	}
	return l.guestText.Get(func() (bool, error) {
		for e, err := range l.tape.Read(ctx, tape.Query{FromLastAnchor: true, Kinds: []tape.Kind{tape.KindAnchor, tape.KindMessage}}) {
			if mark, _ := rawjson.GetMember(e.Meta, guestMetaKey); err != nil || string(mark) == "true" {
				return err == nil, err
			}
		}
		return l.parent.hasGuestText(ctx)
	})
}

// A guestMarkingStore sets guestMetaKey on the entries that are appended to session's tape.
type guestMarkingStore struct {
	tape.Store
	session *lockedSession
	// turnMessage is the turn's message if that is a guest's or an operator's command, and otherwise nil.
	turnMessage *bub.Envelope
}

func (s guestMarkingStore) Append(ctx context.Context, name string, entries ...tape.Entry) error {
	if name != s.session.tape.Name() { // A sidecar is not part of the context.
		return s.Store.Append(ctx, name, entries...)
	}
	for i, e := range entries {
		if isMarked, err := s.mayContainGuestText(ctx, e); isMarked || err != nil { // A context that cannot be read counts as marked.
			entries[i].Meta = addGuestMark(e.Meta)
		}
	}
	return s.Store.Append(ctx, name, entries...)
}

// Reset first caches hasGuestText, because a model can carry a guest's text past a reset in the same step's handoff.
func (s guestMarkingStore) Reset(ctx context.Context, name string, archive bool) (string, error) {
	_, _ = s.session.hasGuestText(ctx) // An unreadable tape must still be resettable.
	return s.Store.Reset(ctx, name, archive)
}

func (s guestMarkingStore) mayContainGuestText(ctx context.Context, e tape.Entry) (bool, error) {
	isHandoff := e.Kind == tape.KindAnchor && e.Name() != tape.StartAnchor
	switch {
	case e.Kind != tape.KindMessage && !isHandoff, s.session.id.Temporary() && s.session.parent != nil:
		return false, nil
	case s.turnMessage != nil && !s.turnMessage.Operator:
		return true, nil
	case !isHandoff:
		return s.session.parent.hasGuestText(ctx)
	case s.turnMessage != nil && strings.Contains(s.turnMessage.Content, getSummary(e)):
		return false, nil // The operator typed the summary.
	default:
		return s.session.hasGuestText(ctx) // A model's summary can repeat the guest's text.
	}
}

func getSummary(anchor tape.Entry) string {
	state, _ := rawjson.GetMember(anchor.Payload, "state")
	value, _ := rawjson.GetMember(state, "summary")
	summary, _ := rawjson.DecodeString(value)
	return summary
}

// addGuestMark returns meta, which is empty or a JSON object, with guestMetaKey set.
func addGuestMark(meta []byte) []byte {
	const start = `{"` + guestMetaKey + `":true`
	if mark, _ := rawjson.GetMember(meta, guestMetaKey); mark != nil {
		return meta
	}
	members := bytes.TrimSpace(bytes.TrimPrefix(bytes.TrimSpace(meta), []byte("{")))
	if !bytes.HasPrefix(members, []byte(`"`)) {
		return []byte(start + "}")
	}
	return slices.Concat([]byte(start+","), members)
}
