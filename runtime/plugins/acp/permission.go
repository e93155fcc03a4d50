package acp

import (
	"context"
	"fmt"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bubgen/bubgen/runtime/bub"
)

// The IDs of a permission request's options.
const (
	allowOnce       sdk.PermissionOptionId = "allow_once"
	allowForSession sdk.PermissionOptionId = "allow_always"
	rejectOnce      sdk.PermissionOptionId = "reject_once"
)

// Approve implements [bub.Approver] with a permission request. Any answer but an allowing option denies the call.
func (r *callReporter) Approve(ctx context.Context, request *bub.ApprovalRequest) (approval bub.Approval, err error) {
	r.mu.Lock()
	running := r.running[newCallKey(request.Call)]
	r.mu.Unlock()
	content := newTextContent(request.Text)
	var id sdk.ToolCallId
	if running != nil {
		id = running.id
		defer func() { r.updateCall(id, sdk.ToolCallStatusInProgress) }()
	} else { // A subagent's call has no events, so the client sees it only for this request.
		id = r.announceCall(bub.ToolCall{Name: request.Call.Name})
		defer func() { r.updateCall(id, getFinalStatus(approval.Approved), content) }()
	}
	response, err := r.session.client.RequestPermission(ctx, sdk.RequestPermissionRequest{
		SessionId: r.session.id,
		ToolCall:  sdk.ToolCallUpdate{ToolCallId: id, Status: sdk.PatchSet(sdk.ToolCallStatusPending), Content: sdk.PatchSet([]sdk.ToolCallContent{content})},
		Options: []sdk.PermissionOption{
			{OptionId: allowOnce, Kind: sdk.PermissionOptionKindAllowOnce, Name: "Allow once"},
			{OptionId: allowForSession, Kind: sdk.PermissionOptionKindAllowAlways, Name: "Allow for this session"},
			{OptionId: rejectOnce, Kind: sdk.PermissionOptionKindRejectOnce, Name: "Deny"},
		},
	})
	if err != nil {
		return approval, fmt.Errorf("the client's permission request failed: %w", err)
	}
	approval.By = channelName
	if selected := response.Outcome.Selected; selected != nil {
		approval.ForSession = selected.OptionId == allowForSession
		approval.Approved = approval.ForSession || selected.OptionId == allowOnce
	}
	return approval, nil
}
