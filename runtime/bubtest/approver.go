package bubtest

import (
	"context"
	"slices"
	"sync"

	"github.com/bubgen/bubgen/internal/toolpolicy"
	"github.com/bubgen/bubgen/runtime/bub"
)

// An Approver is a scripted [bub.Approver], which [WithApprover] adds to an agent. It is safe for concurrent use.
type Approver struct {
	patterns []string

	mu       sync.Mutex
	requests []bub.ApprovalRequest
}

// NewApprover returns an approver that approves the calls of the tools that patterns match, and denies all others.
// The patterns have the syntax of the manifest's [tools] table.
func NewApprover(patterns ...string) *Approver { return &Approver{patterns: patterns} }

// Approve implements [bub.Approver].
func (a *Approver) Approve(_ context.Context, request *bub.ApprovalRequest) (bub.Approval, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requests = append(a.requests, *request)
	return bub.Approval{Approved: toolpolicy.MatchesAny(a.patterns, request.Call.Name), By: "test"}, nil
}

// Requests returns the requests so far.
func (a *Approver) Requests() []bub.ApprovalRequest {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.requests)
}

// WithApprover makes approver answer the approval requests of [Agent.Turn] and [Agent.Say]. Without it, there is
// nobody to ask, and those calls are denied.
func WithApprover(approver bub.Approver) Option {
	return func(s *launchConfig) { s.approver = approver }
}
