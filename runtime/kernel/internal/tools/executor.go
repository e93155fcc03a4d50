// Package tools lists and runs tools, for the model and for operators' comma commands.
//
// Every caller gets its tools from Executor.collectTools, and runs them through Executor.executeCall.
package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bubgen/bubgen/internal/toolpolicy"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/kernel/internal/report"
	"github.com/bubgen/bubgen/runtime/kernel/internal/safecall"
)

// maxOutputBytes is the length at which a tool's result is truncated.
const maxOutputBytes = 8 << 20

// An Executor runs the tools that ProvideTools returns.
type Executor struct {
	Hooks    *bub.Hooks
	Config   *bub.Config
	Reporter *report.Reporter
	Now      func() time.Time
	// Policy is the manifest's tool policy, to which Config adds.
	Policy toolpolicy.Policy
	// RequestApproval returns nil if an operator approves call.
	RequestApproval func(ctx context.Context, state *bub.State, call bub.ToolCall, preview string) error

	checkPatternsOnce sync.Once
}

// collectTools returns the plugins' tools and commands that the policy does not deny, sorted by name. Of duplicate
// names, the first is kept, and it is privileged if any of them is.
func (x *Executor) collectTools(ctx context.Context, state *bub.State) ([]bub.Tool, error) {
	provided, err := x.Hooks.ProvideTools.Call(ctx, bub.StateArgs{State: state})
	if err != nil {
		return nil, err
	}
	tools := slices.Concat(provided...)
	slices.SortStableFunc(tools, func(a, b bub.Tool) int { return compareNames(a.Name, b.Name) })
	for i := len(tools) - 1; i > 0; i-- {
		if tools[i].Privileged && isSameName(tools[i-1].Name, tools[i].Name) {
			tools[i-1].Privileged = true
		}
	}
	x.checkPatternsOnce.Do(func() { x.warnAboutMisspeltPatterns(tools) })
	tools = slices.DeleteFunc(slices.CompactFunc(tools, func(a, b bub.Tool) bool { return isSameName(a.Name, b.Name) }), x.isDenied)
	slices.SortFunc(tools, func(a, b bub.Tool) int { return strings.Compare(a.Name, b.Name) })
	return tools, nil
}

// Tools implements [bub.Host].
func (x *Executor) Tools(ctx context.Context, state *bub.State) ([]bub.Tool, error) {
	tools, err := x.collectTools(ctx, state)
	isOperator := state.Message != nil && state.Message.Operator
	return slices.DeleteFunc(tools, func(t bub.Tool) bool {
		matchesName := func(name string) bool { return isSameName(name, t.Name) }
		return t.Command ||
			(!isOperator && x.isOperatorOnly(&t)) ||
			(state.AllowedTools != nil && !slices.ContainsFunc(state.AllowedTools, matchesName))
	}), err
}

// CallTool implements [bub.Host]. It does not modify call.
func (x *Executor) CallTool(ctx context.Context, state *bub.State, call *bub.ToolCall) *bub.ToolResult {
	tools, err := x.Tools(ctx, state)
	if err != nil {
		return &bub.ToolResult{Err: x.Reporter.ToUserError(err)}
	}
	return x.executeCall(bub.WithOperatorCommand(ctx, false), state, tools, *call)
}

// executeCall runs the member of tools that call names, between the BeforeToolCall and AfterToolCall hooks.
func (x *Executor) executeCall(ctx context.Context, state *bub.State, tools []bub.Tool, call bub.ToolCall) (result *bub.ToolResult) {
	log := x.Reporter.Log
	if log.Enabled(ctx, slog.LevelDebug) {
		defer func() {
			log.Debug("tool call finished", "session", state.Session, "tool", call.Name, "call_id", call.ID, "duration", result.Elapsed, "error", result.Err)
		}()
	}
	tool := findTool(tools, call.Name)
	if tool == nil {
		return &bub.ToolResult{Err: newUnknownToolError(call.Name, tools)}
	}
	call.Name, call.Arguments = tool.Name, tool.CoerceArguments(call.Arguments)

	result = new(bub.ToolResult)
	start := x.Now()
	var media bub.MediaCollector
	text, err := x.authorizeAndRun(media.NewContext(x.withCallProgress(ctx, &call)), state, tools, &call)
	result.Media = x.redactMedia(media.Parts())
	result.Text, result.Err, result.Elapsed = truncateOutput(x.Reporter.Redact(text)), x.Reporter.ToUserError(err), x.Now().Sub(start)
	if _, panicked := errors.AsType[*hook.Panic](err); panicked {
		log.Error("tool call panicked", "session", state.Session, "tool", call.Name, "error", err)
	}
	// The tool's side effects have happened, so a hook's error must not fail the call.
	if err := x.Hooks.AfterToolCall.Call(ctx, bub.ToolResultArgs{Call: &call, Result: result, State: state}); err != nil {
		log.Warn("AfterToolCall hook failed", "session", state.Session, "tool", call.Name, "error", err)
	}
	return result
}

// authorizeAndRun runs the tool unless BeforeToolCall denies call, supplies its result, or fails, or call
// needs an approval that it does not get.
func (x *Executor) authorizeAndRun(ctx context.Context, state *bub.State, tools []bub.Tool, call *bub.ToolCall) (text string, err error) {
	decision, err := x.Hooks.BeforeToolCall.Call(ctx, bub.ToolCallArgs{Call: call, State: state})
	switch {
	case errors.Is(err, hook.Skip):
	case err != nil:
		return "", bub.Errorf(bub.ErrorTool, "denied, because BeforeToolCall failed: %w", err)
	case decision.Denied:
		return "", bub.Errorf(bub.ErrorTool, "denied: %s", cmp.Or(decision.Text, "this call is not allowed"))
	default:
		return decision.Text, nil
	}
	tool := findTool(tools, call.Name) // A hook may have changed call.Name.
	if tool == nil {
		return "", newUnknownToolError(call.Name, tools)
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	var runErr error
	call.Name = tool.Name
	if err := safecall.CallWithRecover(func() error {
		if runErr = x.awaitApproval(ctx, state, tool, call); runErr == nil {
			text, runErr = tool.Run(ctx, state, call.Arguments)
		}
		return nil
	}); err != nil {
		return "", bub.Errorf(bub.ErrorTool, "tool %s: %w", tool.Name, err)
	}
	if runErr == nil {
		return text, nil
	}
	kind := bub.KindOf(runErr)
	if kind == bub.ErrorUnknown {
		kind = bub.ErrorTool
	}
	return text, &bub.Error{Kind: kind, Err: runErr} // Wrapping keeps the whole message, not only a nested bub.Error's.
}

func truncateOutput(text string) string {
	if len(text) <= maxOutputBytes {
		return text
	}
	return fmt.Sprintf("%s\n[truncated: result is %d bytes, limit is %d]", strings.ToValidUTF8(text[:maxOutputBytes], ""), len(text), maxOutputBytes)
}
