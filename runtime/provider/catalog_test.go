package provider

import (
	"math"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
)

func TestEveryCatalogRowIsPlausible(t *testing.T) {
	for row := range strings.Lines(strings.TrimSpace(catalogTable)) {
		name, _, _ := strings.Cut(row, "\t")
		info, found := LookupModel(name)
		if !found || info.ContextWindow < 1000 || info.OutputPrice < 0 || info.CacheReadPrice > info.InputPrice || info.CacheWritePrice < info.InputPrice {
			t.Errorf("%s: got %+v, found: %v", name, info, found)
		}
	}
}

func TestLookupModelMatchesWholeNamesAndDates(t *testing.T) {
	for name, expected := range map[string]int{
		"anthropic:claude-haiku-4-5": 200_000, "anthropic:claude-haiku-4-5-20251001": 200_000, "openai:gpt-4o-2024-08-06": 128_000,
		"openai:gpt": 0, "openai:gpt-4o-20b": 0, "vllm:gpt-4o": 0, "": 0,
	} {
		if info, found := LookupModel(name); info.ContextWindow != expected || found != (expected > 0) {
			t.Errorf("%q: got %+v, expected a window of %d", name, info, expected)
		}
	}
}

func TestCostPricesEachKindOfToken(t *testing.T) {
	info := ModelInfo{InputPrice: 2, OutputPrice: 10, CacheWritePrice: 2.5, CacheReadPrice: 0.2}
	got := info.Cost(bub.Usage{InputTokens: 1_000_000, CachedTokens: 500_000, CacheWriteTokens: 200_000, OutputTokens: 100_000})
	if expected := 0.6 + 0.1 + 0.5 + 1; math.Abs(got-expected) > 1e-9 {
		t.Errorf("got %v, expected %v", got, expected)
	}
}

func TestNamesOutsideOrBetweenRowsAreNotFound(t *testing.T) {
	for _, name := range []string{"", "a", "openai:gpt", "zzz"} {
		if _, found := LookupModel(name); found {
			t.Errorf("found a row for %q", name)
		}
	}
}
