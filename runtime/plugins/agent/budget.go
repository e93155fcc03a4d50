package agent

import (
	"cmp"
	"sync"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/provider"
)

// A turnBudget enforces max_turn_tokens and max_cost_usd. A turn's loop and all its subagents share one. A nil
// turnBudget has no limit.
type turnBudget struct {
	maxTokens int
	maxCost   float64

	mu     sync.Mutex
	tokens int
	cost   float64
}

// getTurnBudget returns the budget that is stored in state, and creates it on first use. Clones of state share it.
func (p *Plugin) getTurnBudget(state *bub.State) *turnBudget {
	if p.cfg.MaxTurnTokens == 0 && p.cfg.MaxCostUSD == 0 {
		return nil
	}
	return p.budgetKey.Update(state, func(b *turnBudget) *turnBudget {
		return cmp.Or(b, &turnBudget{maxTokens: p.cfg.MaxTurnTokens, maxCost: p.cfg.MaxCostUSD})
	})
}

// checkRemaining returns an error if no further request may be sent to model.
func (b *turnBudget) checkRemaining(model string) error {
	if b == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.maxTokens > 0 && b.tokens >= b.maxTokens:
		return bub.Errorf(bub.ErrorTemporary, "turn stopped after %d tokens, because max_turn_tokens is %d; send a message to continue, or raise it", b.tokens, b.maxTokens)
	case b.maxCost > 0 && b.cost >= b.maxCost:
		return bub.Errorf(bub.ErrorTemporary, "turn stopped at a cost of $%.4f, because max_cost_usd is %v; send a message to continue, or raise it", b.cost, b.maxCost)
	case b.maxCost > 0 && !isInCatalog(model):
		return bub.Errorf(bub.ErrorConfig, "max_cost_usd cannot be enforced, because the price of %s is unknown; set max_turn_tokens instead", model)
	}
	return nil
}

// addUsage charges the result of r. It uses estimates if the provider reported no usage.
func (b *turnBudget) addUsage(r *bub.LLMRequest, result *bub.LLMResult) {
	if b == nil {
		return
	}
	usage := result.Usage
	if usage == (bub.Usage{}) && result.Err == nil {
		usage = bub.Usage{InputTokens: estimateRequestTokens(r), OutputTokens: estimateMessageTokens(result.Message)}
	}
	info, _ := provider.LookupModel(r.Model)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tokens += usage.InputTokens + usage.OutputTokens
	b.cost += info.Cost(usage)
}
