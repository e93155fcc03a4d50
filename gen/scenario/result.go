package scenario

import (
	"time"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/scenario/protocol"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/provider"
)

// A Result is the outcome of the runs of one case.
type Result struct {
	Case
	RunCount, PassCount int
	// Failures and Conversation are those of the first run that failed.
	Failures     diag.List
	Conversation string
	// IsRecorded is true if the run wrote a recording.
	IsRecorded bool
	// Duration and Usage are totals of all runs.
	Duration time.Duration
	Usage    Usage
}

// Usage is the consumption of the real model.
type Usage struct {
	protocol.Usage
	RequestCount int
	// CostUSD omits UnpricedCount requests, whose model has no known price.
	CostUSD       float64
	UnpricedCount int
}

func (u *Usage) addUsage(other Usage) {
	u.InputTokens += other.InputTokens
	u.CachedTokens += other.CachedTokens
	u.OutputTokens += other.OutputTokens
	u.CacheWriteTokens += other.CacheWriteTokens
	u.RequestCount += other.RequestCount
	u.CostUSD += other.CostUSD
	u.UnpricedCount += other.UnpricedCount
}

// IsPassed reports whether every run passed.
func (r Result) IsPassed() bool { return r.PassCount == r.RunCount }

func (r *Result) addUsage(exchanges []protocol.Exchange) {
	for _, e := range exchanges {
		usage := Usage{Usage: e.Response.Usage, RequestCount: 1, UnpricedCount: 1}
		if info, isKnown := provider.LookupModel(e.Request.Model); isKnown {
			usage.CostUSD, usage.UnpricedCount = info.Cost(bub.Usage(e.Response.Usage)), 0
		}
		r.Usage.addUsage(usage)
	}
}

// mergeResults combines the results of one case's runs.
func mergeResults(runs []Result) Result {
	merged := runs[0]
	for _, run := range runs[1:] {
		if merged.IsPassed() {
			merged.Failures, merged.Conversation = run.Failures, run.Conversation
		}
		merged.RunCount += run.RunCount
		merged.PassCount += run.PassCount
		merged.Duration += run.Duration
		merged.Usage.addUsage(run.Usage)
	}
	return merged
}
