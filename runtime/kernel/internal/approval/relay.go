package approval

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/report"
	"github.com/bubgen/bubgen/runtime/record"
	"github.com/bubgen/bubgen/runtime/tape"
)

const (
	// bucket holds a pendingRequest under its ID while its turn waits, so that any replica can store the answer.
	bucket = "approvals"
	// pollInterval is the interval at which a waiting turn reads its record.
	pollInterval = 250 * time.Millisecond
	// cleanupTimeout bounds the removal of a record and the notice after it, which outlive the request's context.
	cleanupTimeout = 5 * time.Second
	// maxInlineBytes is the length above which a request is posted as a file, so that it does not flood the chat.
	maxInlineBytes = 8 << 10
)

var errShuttingDown = errors.New("the agent is shutting down")

// A pendingRequest is the record of a request that was posted to a chat. Decision is empty until it is answered.
type pendingRequest struct {
	event
	Channel   string        `json:"channel"`
	ChatID    string        `json:"chat_id"`
	Session   bub.SessionID `json:"session_id"`
	MessageID string        `json:"message_id,omitempty"`

	version int64
}

func (p pendingRequest) getKey() record.Key { return record.Key{Bucket: bucket, ID: p.ID} }

// writeRecord stores p, provided that its record is still at p.version.
func (p pendingRequest) writeRecord(ctx context.Context, store record.Store) error {
	value, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return store.Write(ctx, record.Change{Key: p.getKey(), Value: value, If: p.version})
}

func (p pendingRequest) formatDenial(cause error) string {
	return fmt.Sprintf("Request %s is denied, and %s did not run: %v.", p.ID, p.Tool, cause)
}

func decodePendingRequest(r record.Record) (p pendingRequest, err error) {
	p.version = r.Version
	err = json.Unmarshal(r.Value, &p)
	return p, err
}

// A Relay is the approver of every [bub.ApprovalRelay] channel. It posts a request to the turn's chat, and waits
// for an operator's ,approve or ,deny.
type Relay struct {
	Reporter    *report.Reporter
	OpenRecords func(context.Context) (record.Store, error)
	Send        func(context.Context, *bub.Envelope) error
	// WithTape calls f with the tape of a locked session, and then syncs it.
	WithTape func(ctx context.Context, id bub.SessionID, f func(context.Context, *tape.Tape) error) error
	// GetShutdownSignal returns a channel that is closed when the process starts to shut down.
	GetShutdownSignal func() <-chan struct{}
}

// Approve implements [bub.Approver].
func (r *Relay) Approve(ctx context.Context, request *bub.ApprovalRequest) (bub.Approval, error) {
	m := request.Message
	pending := pendingRequest{event: newEvent(request, r.Reporter.Redact), Channel: m.Channel, ChatID: m.ChatID, Session: request.Session, MessageID: m.ID}
	store, err := r.OpenRecords(ctx)
	if err == nil {
		err = pending.writeRecord(ctx, store)
	}
	if err != nil {
		return bub.Approval{}, fmt.Errorf("the request cannot be stored: %w", err)
	}

	var answer bub.Approval
	if err = r.Send(ctx, newRequestMessage(request)); err != nil {
		err = fmt.Errorf("the request cannot be posted: %w", err)
	} else {
		answer, err = r.pollForAnswer(ctx, store, pending.getKey())
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	cleanupErr := store.Write(ctx, record.Delete(pending.getKey()))
	if err != nil {
		cleanupErr = errors.Join(cleanupErr, r.Send(ctx, newPlainReply(m, pending.formatDenial(r.Reporter.ToUserError(err)))))
	}
	if cleanupErr != nil {
		r.Reporter.Log.Warn("failed to close approval request", "session", request.Session, "id", request.ID, "error", cleanupErr)
	}
	return answer, err
}

func newRequestMessage(request *bub.ApprovalRequest) *bub.Envelope {
	instructions := fmt.Sprintf("\nAn operator can answer with one of:\n,approve %s\n,deny %[1]s", request.ID)
	if len(request.Text) <= maxInlineBytes {
		return newPlainReply(request.Message, request.Text+instructions)
	}
	name := "approval-" + request.ID + ".txt"
	m := newPlainReply(request.Message, fmt.Sprintf("Approval needed: %s\nThe call is too long to show here. Read %s first.%s", request.Call.Name, name, instructions))
	m.Media = []bub.Part{{MIME: "text/plain", Name: name, Data: []byte(request.Text)}}
	return m
}

// newPlainReply returns a reply to m that channels do not render as Markdown.
func newPlainReply(m *bub.Envelope, text string) *bub.Envelope {
	reply := m.Reply(text)
	reply.Kind = bub.ReplyCommand
	return reply
}

// pollForAnswer reads the record key until it has a decision. A failed read is retried at the next interval.
func (r *Relay) pollForAnswer(ctx context.Context, store record.Store, key record.Key) (bub.Approval, error) {
	for tick, shutdown := time.Tick(pollInterval), r.GetShutdownSignal(); ; {
		var stopErr error
		select {
		case <-ctx.Done():
			return bub.Approval{}, context.Cause(ctx)
		case <-shutdown:
			stopErr = errShuttingDown // An answer that is already stored still counts.
		case <-tick:
		}
		if stored, err := store.Get(ctx, key); err == nil {
			if pending, err := decodePendingRequest(stored); err == nil && pending.Decision != "" {
				return bub.Approval{Approved: pending.Decision == decisionApproved, By: pending.By}, nil
			}
		}
		if stopErr != nil {
			return bub.Approval{}, stopErr
		}
	}
}
