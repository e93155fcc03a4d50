package inbound

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/bubgen/bubgen/runtime/attachment"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/kernel/internal/queue"
	"github.com/bubgen/bubgen/runtime/kernel/internal/safecall"
	"github.com/bubgen/bubgen/runtime/kernel/internal/tools"
	"github.com/bubgen/bubgen/runtime/kernel/internal/workspace"
)

const (
	// MaxContentBytes bounds a message's content.
	MaxContentBytes   = 8 << 20
	maxSessionIDBytes = 1024

	// hookTimeout bounds each hook call that blocks a channel's receive loop.
	hookTimeout = 10 * time.Second
)

var errDropped = errors.New("message dropped")

// DefaultSessionID returns m.SessionID, or else "channel:chat_id".
func DefaultSessionID(m *bub.Envelope) bub.SessionID {
	if m.SessionID != "" {
		return m.SessionID
	}
	return bub.SessionID(m.Channel + ":" + m.ChatID)
}

// handleApprovalAnswer delivers and returns a reply if m answers an approval request. Such a message bypasses the
// queue, where it would wait for the turn that waits for it.
func (a *Admitter) handleApprovalAnswer(ctx context.Context, m *bub.Envelope) (*bub.Envelope, error) {
	reply, err := a.AnswerRequest(ctx, m)
	if reply != nil {
		_ = safecall.RunWithTimeout(ctx, hookTimeout, "DispatchOutbound", func(ctx context.Context) error {
			return a.Channels.DeliverReplies(ctx, []*bub.Envelope{reply}, false) // DeliverReplies reports its own errors.
		})
	}
	return reply, err
}

// admitMessage resolves m's session and workspace, and returns its queue request.
// For any error but errDropped, it sends an error reply unless ctx is done.
func (a *Admitter) admitMessage(ctx context.Context, m *bub.Envelope, fromChannel bool) (queue.Request, error) {
	request, err := a.buildRequest(ctx, m, fromChannel)
	if err == nil {
		err = a.resolveWorkspace(m, fromChannel)
	}
	if err != nil && !errors.Is(err, errDropped) && ctx.Err() == nil {
		_ = safecall.RunWithTimeout(ctx, hookTimeout, "DispatchOutbound", func(ctx context.Context) error {
			return a.Channels.DeliverReplies(ctx, a.Reporter.FailTurn(ctx, bub.StageTurn, err, m).Replies, false) // Deliver reports its own errors.
		})
	}
	return request, err
}

// ResolveMessage sets the session and the workspace of m, which is not queued. It fails if no turn could run.
func (a *Admitter) ResolveMessage(ctx context.Context, m *bub.Envelope) error {
	if err := a.CheckReady(); err != nil {
		return err
	}
	return cmp.Or(a.resolveSession(ctx, m), a.resolveWorkspace(m, false))
}

// resolveSession sets m.SessionID, and checks the size of m.
func (a *Admitter) resolveSession(ctx context.Context, m *bub.Envelope) error {
	id, err := callAdmissionHook(ctx, a.HasAdmissionHooks, "ResolveSession", a.Hooks.ResolveSession, bub.MessageArgs{Message: m})
	if err != nil {
		return err
	}
	if m.SessionID = cmp.Or(id, m.SessionID); m.SessionID == "" {
		m.SessionID = DefaultSessionID(m)
	}
	return CheckSize(m)
}

func (a *Admitter) buildRequest(ctx context.Context, m *bub.Envelope, fromChannel bool) (queue.Request, error) {
	if err := a.resolveSession(ctx, m); err != nil {
		return queue.Request{}, err
	}

	line, isCommand := tools.GetCommandLine(m)
	if !isCommand { // An accidentally pasted secret must not reach a record, a tape or the model.
		m.Content = a.Reporter.Redact(m.Content)
	}
	if isCommand && line == tools.QuitCommand {
		return queue.Request{Message: m, Stop: true}, nil
	}
	if fromChannel && !isCommand && !a.activeSessions.ShouldProcessMessage(m, queue.SecondsToDuration(a.Config.ActiveTimeWindow)) {
		return queue.Request{}, errDropped
	}
	args := bub.AdmitArgs{Message: m, Session: m.SessionID, Turn: a.GetQueue().GetSnapshot(m.SessionID)}
	if a.ProbesReplicas && !args.Turn.Running {
		args.Turn.Running = a.GetQueue().IsRunningElsewhere(ctx, m.SessionID)
	}
	admission, err := callAdmissionHook(ctx, a.HasAdmissionHooks, "AdmitMessage", a.Hooks.AdmitMessage, args)
	switch {
	case err != nil:
		return queue.Request{}, err
	case admission == bub.AdmitDrop:
		return queue.Request{}, errDropped
	case admission == bub.AdmitSteer && isCommand:
		admission = bub.AdmitFollowUp // The model cannot run a comma command.
	}
	return queue.Request{Message: m, Admission: admission, Size: len(m.Content) + getMediaSize(m)}, nil
}

// callAdmissionHook calls table with hookTimeout if isImplemented is set. Without an answer, it returns the zero value.
func callAdmissionHook[Args, R any](ctx context.Context, isImplemented bool, name string, table hook.First[Args, R], args Args) (r R, err error) {
	if isImplemented {
		r, err = safecall.CallWithTimeout(ctx, hookTimeout, name, func(ctx context.Context) (R, error) { return table.Call(ctx, args) })
	}
	if errors.Is(err, hook.Skip) {
		err = nil
	}
	return r, err
}

// resolveWorkspace sets m.Workspace to its resolved path, or to "" if that is the default workspace.
func (a *Admitter) resolveWorkspace(m *bub.Envelope, fromChannel bool) error {
	if m.Workspace == "" {
		return nil
	}
	if fromChannel || m.ID != "" { // m would be stored, and any process may recover it.
		return bub.Errorf(bub.ErrorInvalidInput, "a message from a channel or with an ID cannot set Workspace")
	}
	dir, err := workspace.Resolve(m.Workspace)
	if err != nil {
		return &bub.Error{Kind: bub.ErrorInvalidInput, Err: err}
	}
	if m.Workspace = dir; dir == a.DefaultWorkspace {
		m.Workspace = ""
	}
	return nil
}

func getMediaSize(m *bub.Envelope) (byteCount int) {
	for _, part := range m.Media {
		byteCount += len(part.Data) + len(part.Text) + len(part.URL)
	}
	return byteCount
}

// CheckSize returns an error if m's content, media or session ID exceeds its limit.
func CheckSize(m *bub.Envelope) error {
	switch {
	case len(m.Content) > MaxContentBytes: // The size is omitted because standard input is read only up to the limit.
		return bub.Errorf(bub.ErrorInvalidInput, "message content exceeds the limit of %d MiB; save it to a file and send the path", MaxContentBytes>>20)
	case getMediaSize(m) > attachment.MaxBytes:
		return bub.Errorf(bub.ErrorInvalidInput, "message attachments are %d bytes, limit is %d MiB; send fewer or smaller ones", getMediaSize(m), attachment.MaxBytes>>20)
	case len(m.SessionID) > maxSessionIDBytes:
		return bub.Errorf(bub.ErrorInvalidInput, "session ID is %d bytes, limit is %d", len(m.SessionID), maxSessionIDBytes)
	}
	return nil
}
