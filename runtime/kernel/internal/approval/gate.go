// Package approval asks an operator whether a tool call may run, and records the decision on the tape.
package approval

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/kernel/internal/gateway"
	"github.com/bubgen/bubgen/runtime/kernel/internal/safecall"
	"github.com/bubgen/bubgen/runtime/kernel/internal/stores"
	"github.com/bubgen/bubgen/runtime/tape"
)

// idLength is the number of base32 digits in a request's ID, which an operator types.
const idLength = 6

// A decision is the outcome of a request, as stored on the tape.
type decision string

const (
	decisionApproved    decision = "approved"
	decisionDenied      decision = "denied"
	decisionTimeout     decision = "timeout"
	decisionUnavailable decision = "unavailable"
	decisionInterrupted decision = "interrupted"
)

// An event is the data of the tape event "approval".
type event struct {
	ID         string   `json:"id"`
	CallID     string   `json:"call_id,omitempty"`
	Tool       string   `json:"tool"`
	Reasons    []string `json:"reasons"`
	Decision   decision `json:"decision"`
	By         string   `json:"by,omitempty"`
	ForSession bool     `json:"for_session,omitempty"`
}

func (e event) appendToTape(ctx context.Context, t *tape.Tape) error {
	entry, err := tape.Event("approval", e)
	if err != nil {
		return err
	}
	return t.Append(context.WithoutCancel(ctx), entry)
}

var errNoApprover = errors.New("nobody can be asked in this conversation")

// A Gate routes approval requests to the turn's approver.
type Gate struct {
	Config *bub.Config
	Redact func(text string) string
	// FindServed returns the channel name if this process serves it, or else nil.
	FindServed func(name string) *gateway.Channel
	Relay      *Relay

	// grants maps the grantKey of each approval for a session to its [bub.Approval].
	grants sync.Map
}

type grantKey struct {
	workspace     string
	session       bub.SessionID
	tool, reasons string
}

// RequestApproval returns nil if call is approved, and otherwise an error that tells the model why it is denied.
func (g *Gate) RequestApproval(ctx context.Context, state *bub.State, call bub.ToolCall, preview string) error {
	message := cmp.Or(state.Message, new(bub.Envelope))
	request := &bub.ApprovalRequest{
		ID: strings.ToLower(rand.Text()[:idLength]), Message: message, Session: cmp.Or(message.SessionID, state.Session),
		Call: call, Preview: preview,
	}
	var err error
	if request.Text, err = formatRequest(call, preview, g.Redact); err != nil {
		return err
	}

	answer, err := g.getAnswer(ctx, state.Workspace, request)
	record := newEvent(request, g.Redact)
	record.By, record.ForSession = answer.By, answer.ForSession
	var denial error
	switch {
	case ctx.Err() != nil, errors.Is(err, errShuttingDown):
		record.Decision, denial = decisionInterrupted, cmp.Or(context.Cause(ctx), err)
	case errors.Is(err, errTimeout):
		record.Decision, denial = decisionTimeout, fmt.Errorf("%w (%v)", err, g.Config.Tools.ApprovalTimeout)
	case err != nil:
		record.Decision, denial = decisionUnavailable, err
	case !answer.Approved:
		record.Decision, denial = decisionDenied, errors.New("the operator refused it; do not try to get the same effect another way")
	default:
		record.Decision = decisionApproved
	}
	// A subagent's own tape may be temporary, so the decision goes on the turn's.
	if t := cmp.Or(stores.FindLockedTape(ctx, request.Session), state.Tape); t != nil {
		if err := record.appendToTape(ctx, t); err != nil && denial == nil {
			denial = fmt.Errorf("the approval cannot be written to the tape: %w", err)
		}
	}
	if denial != nil {
		return bub.Errorf(bub.ErrorTool, "denied: this call needs approval (%s), but %w", strings.Join(call.ApprovalReasons, "; "), denial)
	}
	return nil
}

func newEvent(request *bub.ApprovalRequest, redact func(string) string) event {
	e := event{ID: request.ID, CallID: request.Call.ID, Tool: request.Call.Name}
	for _, reason := range request.Call.ApprovalReasons {
		e.Reasons = append(e.Reasons, redact(reason))
	}
	return e
}

var errTimeout = errors.New("nobody answered within tools.approval_timeout")

// getAnswer returns the session's earlier approval of calls like request, or else waits for a new answer.
func (g *Gate) getAnswer(ctx context.Context, workspace string, request *bub.ApprovalRequest) (answer bub.Approval, err error) {
	key := grantKey{workspace, request.Session, request.Call.Name, fmt.Sprintf("%q", request.Call.ApprovalReasons)}
	if granted, ok := g.grants.Load(key); ok {
		return granted.(bub.Approval), nil
	}
	if timeout := g.Config.Tools.ApprovalTimeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, errTimeout)
		defer cancel()
	}
	err = safecall.CallWithRecover(func() (err error) { answer, err = g.askApprovers(ctx, request); return err })
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return bub.Approval{}, err
	}
	if answer.ForSession = answer.ForSession && answer.Approved; answer.ForSession {
		g.grants.Store(key, answer)
	}
	return answer, nil
}

// askApprovers returns the answer of the first approver that does not skip request: the context's, the channel's
// own, and then the relay.
func (g *Gate) askApprovers(ctx context.Context, request *bub.ApprovalRequest) (bub.Approval, error) {
	approvers := []bub.Approver{bub.ApproverFromContext(ctx)}
	if c := g.FindServed(request.Message.Channel); c != nil {
		if approvers = append(approvers, c.Approver); c.RelayApprovals {
			approvers = append(approvers, g.Relay)
		}
	}
	for _, approver := range approvers {
		if approver == nil {
			continue
		}
		if answer, err := approver.Approve(ctx, request); !errors.Is(err, hook.Skip) {
			return answer, err
		}
	}
	return bub.Approval{}, errNoApprover
}
