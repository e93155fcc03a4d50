package bub

import (
	"context"
	"encoding/json"
	"slices"
)

// A ToolReview is a tool's assessment of a call's final arguments. See [Tool.Review].
type ToolReview struct {
	// Reason, if not empty, makes the call wait for approval, and is shown to the operator.
	// An approval for the session covers later calls of the tool with the same Reason.
	Reason string
	// Scope, if not empty, names an exceptional use of the tool that Reason describes. The run
	// command approves such a call only with --approve TOOL:SCOPE.
	Scope string
	// Privileged marks a call of an unprivileged tool that uses an operator's rights. Like a
	// privileged tool's, it needs approval while a guest's text is in an operator's context.
	Privileged bool
	// Preview, if not nil, describes the call's effect, such as an edit's diff. It is called only
	// if the call needs approval, for any reason. An error fails the call without a prompt.
	Preview func() (string, error)
}

// BindReview returns t with a Review function that decodes the arguments exactly as [Bind] does,
// and calls review. Generated code binds every //bub:review function with it.
//
//go:noinline
func BindReview[Args any](t Tool, review func(context.Context, *State, Args) (ToolReview, error)) Tool {
	parseSchema := newSchemaParser(t.Schema)
	t.Review = func(ctx context.Context, state *State, arguments json.RawMessage) (ToolReview, error) {
		var args Args
		if err := decodeArguments(parseSchema, arguments, &args); err != nil {
			return ToolReview{}, err
		}
		return review(ctx, state, args)
	}
	return t
}

// RequireApproval makes c wait for an operator's approval, and adds reason to the prompt. A
// BeforeToolCall hook calls it and returns nil, so that later hooks can still deny the call.
func (c *ToolCall) RequireApproval(reason string) {
	c.ApprovalReasons = append(slices.Clip(c.ApprovalReasons), reason)
}

// An ApprovalRequest asks an operator whether a tool call may run.
type ApprovalRequest struct {
	// ID identifies the request on the tape, and in the commands ,approve and ,deny.
	ID string
	// Message started the turn, and Session is its session, also for a subagent's call.
	Message *Envelope
	Session SessionID
	// Call has the tool's declared name, the final arguments and every reason for the request.
	Call ToolCall
	// Preview is the result of [ToolReview.Preview], or empty.
	Preview string
	// Text is the request as plain text, with secrets masked and invisible characters escaped.
	// An approver that displays it must not truncate it, or interpret it as markup.
	Text string
}

// An Approval is the answer to an [ApprovalRequest]. The zero value denies the call.
type Approval struct {
	Approved bool
	// ForSession also approves the session's later calls of this tool for the same reasons, until
	// the process exits.
	ForSession bool
	// By identifies who decided. It is recorded on the tape.
	By string
}

// An Approver answers approval requests. A caller of [Host.Run] supplies one with [WithApprover],
// and a [Channel] with its own prompt, such as buttons, implements it.
type Approver interface {
	// Approve blocks until request is answered or ctx is done, which includes the expiry of
	// tools.approval_timeout. It may be called concurrently. An error denies the call. To have the
	// turn's channel asked instead, an approver from WithApprover returns [hook.Skip].
	Approve(ctx context.Context, request *ApprovalRequest) (Approval, error)
}

// An ApproverFunc is a function that implements [Approver].
type ApproverFunc func(ctx context.Context, request *ApprovalRequest) (Approval, error)

// Approve calls f.
func (f ApproverFunc) Approve(ctx context.Context, request *ApprovalRequest) (Approval, error) {
	return f(ctx, request)
}

// An ApprovalRelay is a [Channel] that, if it returns true, has approval requests passed to Send
// as plain text. An operator answers in that chat with ",approve ID" or ",deny ID".
type ApprovalRelay interface{ RelayApprovals() bool }

type (
	approverKey        struct{}
	operatorCommandKey struct{}
)

// WithApprover returns a context for [Host.Run] whose turn, subagents included, sends its
// approval requests to approver.
func WithApprover(ctx context.Context, approver Approver) context.Context {
	return context.WithValue(ctx, approverKey{}, approver)
}

// ApproverFromContext returns the argument of [WithApprover], or nil.
func ApproverFromContext(ctx context.Context) Approver {
	approver, _ := ctx.Value(approverKey{}).(Approver)
	return approver
}

// IsOperatorCommand reports whether ctx belongs to a tool call that an operator typed as a comma
// command. It is false for the model's calls, even those of a subagent that a command started.
func IsOperatorCommand(ctx context.Context) bool {
	isCommand, _ := ctx.Value(operatorCommandKey{}).(bool)
	return isCommand
}

// WithOperatorCommand sets the result of [IsOperatorCommand]. The kernel calls it for each tool call.
func WithOperatorCommand(ctx context.Context, isCommand bool) context.Context {
	if IsOperatorCommand(ctx) == isCommand {
		return ctx
	}
	return context.WithValue(ctx, operatorCommandKey{}, isCommand)
}
