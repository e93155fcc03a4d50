package tools

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bubgen/bubgen/internal/toolpolicy"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/stores"
)

// The reasons for which the kernel itself requires approval.
const (
	confirmReason   = "the tool policy requires approval for this tool"
	guestTextReason = "the call uses an operator's rights, and a guest's text is in the model's context"
)

// CheckPatterns returns an error for each invalid pattern in the tools.deny and tools.confirm settings, which would
// otherwise restrict nothing.
func CheckPatterns(config *bub.Config) error {
	var errs []error
	checkSetting := func(key string, patterns []string) {
		for _, pattern := range patterns {
			if err := toolpolicy.CheckPattern(pattern); err != nil {
				errs = append(errs, fmt.Errorf("%s has the invalid pattern %q: %w", key, pattern, err))
			}
		}
	}
	checkSetting("tools.deny", config.Tools.Deny)
	checkSetting("tools.confirm", config.Tools.Confirm)
	return errors.Join(errs...)
}

// warnAboutMisspeltPatterns logs each pattern in the settings that is a near miss of one of tools.
func (x *Executor) warnAboutMisspeltPatterns(tools []bub.Tool) {
	for _, pattern := range slices.Concat(x.Config.Tools.Deny, x.Config.Tools.Confirm, x.Config.GuestTools) {
		if intended, ok := toolpolicy.FindIntendedPattern(pattern, listNames(tools)); ok {
			x.Reporter.Log.Warn("tool pattern in the settings matches no tool", "pattern", pattern, "suggestion", intended)
		}
	}
}

func (x *Executor) isDenied(t bub.Tool) bool {
	return x.Policy.IsDenied(t.Name) || toolpolicy.MatchesAny(x.Config.Tools.Deny, t.Name)
}

func (x *Executor) isOperatorOnly(t *bub.Tool) bool {
	return t.Privileged && !toolpolicy.MatchesAny(x.Config.GuestTools, t.Name)
}

// awaitApproval returns nil if call, whose arguments are final, needs no approval or has been approved.
func (x *Executor) awaitApproval(ctx context.Context, state *bub.State, tool *bub.Tool, call *bub.ToolCall) (err error) {
	if bub.IsOperatorCommand(ctx) {
		return nil
	}
	var review bub.ToolReview
	if tool.Review != nil {
		if review, err = tool.Review(ctx, state, call.Arguments); err != nil {
			return err
		}
	}
	call.ApprovalScope = review.Scope
	if review.Reason != "" {
		call.RequireApproval(review.Reason)
	}
	if toolpolicy.MatchesAny(x.Policy.Confirm, tool.Name) || toolpolicy.MatchesAny(x.Config.Tools.Confirm, tool.Name) {
		call.RequireApproval(confirmReason)
	}
	if x.isOperatorOnly(tool) || review.Privileged && state.Message != nil && state.Message.Operator {
		if hasGuestText, err := stores.HasGuestText(ctx); err != nil {
			return fmt.Errorf("denied, because the tape cannot be checked for a guest's text: %w", err)
		} else if hasGuestText {
			call.RequireApproval(guestTextReason)
		}
	}
	if len(call.ApprovalReasons) == 0 {
		return nil
	}
	var preview string
	if review.Preview != nil {
		if preview, err = review.Preview(); err != nil {
			return err
		}
	}
	return x.RequestApproval(ctx, state, *call, preview)
}
