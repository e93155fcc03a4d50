package agent_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

func TestBudgetBoundsTurnAndSubagents(t *testing.T) {
	for _, c := range []struct {
		setting, value string
		usage          bub.Usage
		expected       int32
	}{
		{"max_turn_tokens", "7000", bub.Usage{InputTokens: 900, OutputTokens: 100}, 7},
		{"max_cost_usd", "0.0155", bub.Usage{InputTokens: 1000, OutputTokens: 200}, 8}, // Each request costs $0.002.
		{"max_turn_tokens", "1", bub.Usage{}, 1},
	} {
		var requestCount atomic.Int32
		model := modelFunc(func(_ context.Context, r *bub.LLMRequest, _ func(bub.Event)) (*bub.LLMResult, error) {
			requestCount.Add(1)
			call := bub.ToolCall{Name: "tape_info", Arguments: []byte("{}")}
			if slices.Contains(listToolNames(*r), "subagent") {
				call = bub.ToolCall{Name: "subagent", Arguments: []byte(`{"prompt":"task"}`)}
			}
			return &bub.LLMResult{Message: bub.Message{Calls: []bub.ToolCall{call}}, Usage: c.usage}, nil
		})
		a := startAgent(t, model, bubtest.Setting(c.setting, c.value), bubtest.Setting("max_steps", "5"), bubtest.Setting("model", "anthropic:claude-haiku-4-5"))
		for range 2 { // Each turn has its own budget.
			assertContains(t, a.Turn(bubtest.Message("go")).Err, c.setting)
			assertEqual(t, requestCount.Swap(0), c.expected)
		}
	}
}

func TestCostLimitRequiresKnownPrice(t *testing.T) {
	model := bubtest.NewModel()
	assertContains(t, startAgent(t, model, bubtest.Setting("max_cost_usd", "1")).Turn(bubtest.Message("go")).Err, "price of openai:main is unknown")
	assertEqual(t, len(model.Requests()), 0)
}
