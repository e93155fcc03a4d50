package approval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/record"
)

// IsAnswerCommand reports whether name is that of a comma command that answers a request.
func IsAnswerCommand(name string) bool { return name == "approve" || name == "deny" }

// AnswerRequest stores the decision if m is an operator's ",approve ID" or ",deny ID", and returns the reply. It
// returns nil if m is another message, or if no request is pending under that ID or in m's chat: a plugin may have
// a command of the same name.
func (r *Relay) AnswerRequest(ctx context.Context, m *bub.Envelope) (*bub.Envelope, error) {
	line, isCommand := m.Command()
	if !isCommand || !m.Operator {
		return nil, nil
	}
	words := strings.Fields(strings.ToLower(line))
	if len(words) == 0 || !IsAnswerCommand(words[0]) {
		return nil, nil
	}
	store, requests, err := r.listRequests(ctx)
	if err != nil {
		return nil, err
	}
	var pendingInChat []string
	for _, p := range requests {
		switch {
		case p.Decision != "":
		case slices.Equal(words[1:], []string{p.ID}):
			return storeAnswer(ctx, store, p, m, words[0] == "approve")
		case p.Channel == m.Channel && p.ChatID == m.ChatID:
			pendingInChat = append(pendingInChat, fmt.Sprintf("%s (%s)", p.ID, p.Tool))
		}
	}
	if pendingInChat == nil {
		return nil, nil
	}
	return newPlainReply(m, fmt.Sprintf(",%s needs the ID of one pending request: %s", words[0], strings.Join(pendingInChat, ", "))), nil
}

func storeAnswer(ctx context.Context, store record.Store, p pendingRequest, m *bub.Envelope, isApproved bool) (*bub.Envelope, error) {
	if p.Decision, p.By = decisionDenied, m.Channel+":"+m.SenderID; isApproved {
		p.Decision = decisionApproved
	}
	switch err := p.writeRecord(ctx, store); {
	case errors.Is(err, record.ErrConflict):
		return newPlainReply(m, fmt.Sprintf("Request %s is no longer pending.", p.ID)), nil
	case err != nil:
		return nil, err
	}
	return newPlainReply(m, fmt.Sprintf("Request %s is %s.", p.ID, p.Decision)), nil
}

var errRestarted = errors.New("the agent restarted while it was waiting")

// DenyOrphanedRequests denies the requests that the turn of m left behind when its process died, and returns a
// notice for each. The caller holds the session's lock.
func (r *Relay) DenyOrphanedRequests(ctx context.Context, m *bub.Envelope) (notices []*bub.Envelope) {
	store, requests, err := r.listRequests(ctx)
	for _, p := range requests {
		if p.Session != m.SessionID || p.Channel != m.Channel || p.MessageID != m.ID {
			continue
		}
		notices = append(notices, newPlainReply(m, p.formatDenial(errRestarted)))
		p.Decision, p.By = decisionInterrupted, ""
		err = errors.Join(err, r.WithTape(ctx, p.Session, p.appendToTape), store.Write(ctx, record.Delete(p.getKey())))
	}
	if err != nil {
		r.Reporter.Log.Warn("failed to close orphaned approval requests", "session", m.SessionID, "error", err)
	}
	return notices
}

// listRequests returns the record store and the requests in it.
func (r *Relay) listRequests(ctx context.Context) (store record.Store, requests []pendingRequest, err error) {
	if store, err = r.OpenRecords(ctx); err != nil {
		return nil, nil, err
	}
	for stored, err := range store.List(ctx, bucket) {
		if err != nil {
			return nil, nil, err
		}
		if p, err := decodePendingRequest(stored); err == nil { // An undecodable record can never be approved.
			requests = append(requests, p)
		}
	}
	return store, requests, nil
}
