package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/bubgen/bubgen/internal/toolpolicy"
	"github.com/bubgen/bubgen/runtime/bub"
)

// newPatternApprover returns the approver of the run command, which approves the tools that patterns match. A call
// with a [bub.ToolCall.ApprovalScope] needs a pattern of the form TOOL:SCOPE. The approver reports every other request
// on stderr, since the model's reply may not mention it.
func newPatternApprover(patterns []string, stderr io.Writer) (bub.ApproverFunc, error) {
	for _, pattern := range patterns {
		toolPattern, _, _ := strings.Cut(pattern, ":")
		if err := toolpolicy.CheckPattern(toolPattern); err != nil {
			return nil, UsageError{fmt.Errorf("invalid --approve pattern %q: %w", pattern, err)}
		}
	}
	var writeMu sync.Mutex
	return func(_ context.Context, request *bub.ApprovalRequest) (bub.Approval, error) {
		if i := slices.IndexFunc(patterns, func(pattern string) bool { return matchesCall(pattern, request.Call) }); i >= 0 {
			return bub.Approval{Approved: true, By: "--approve " + patterns[i]}, nil
		}
		name := request.Call.Name
		if scope := request.Call.ApprovalScope; scope != "" {
			name += ":" + scope
		}
		writeMu.Lock()
		defer writeMu.Unlock()
		fmt.Fprintf(stderr, "%s\nDenied. To approve such calls in advance, add --approve %s.\n", request.Text, name)
		return bub.Approval{}, fmt.Errorf("nobody can be asked: the run command was not given --approve %s", name)
	}, nil
}

// matchesCall reports whether pattern matches the tool of call, and names its approval scope if it has one.
func matchesCall(pattern string, call bub.ToolCall) bool {
	toolPattern, scope, _ := strings.Cut(pattern, ":")
	return toolpolicy.Matches(toolPattern, call.Name) && (call.ApprovalScope == "" || call.ApprovalScope == scope)
}
