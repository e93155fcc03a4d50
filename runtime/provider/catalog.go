package provider

//go:generate go run -C ../../tools/modeltable . ../../runtime/provider/catalog_table.go

import (
	"fmt"
	"sort"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
)

// ModelInfo holds a model's published limits and list prices.
type ModelInfo struct {
	// ContextWindow is the maximum number of input and output tokens of one request.
	ContextWindow int
	// The prices are in US dollars per million tokens.
	InputPrice, OutputPrice, CacheWritePrice, CacheReadPrice float64
}

// Cost returns the price of u in US dollars.
func (m ModelInfo) Cost(u bub.Usage) float64 {
	uncachedTokens := max(0, u.InputTokens-u.CachedTokens-u.CacheWriteTokens)
	return (float64(uncachedTokens)*m.InputPrice + float64(u.CachedTokens)*m.CacheReadPrice +
		float64(u.CacheWriteTokens)*m.CacheWritePrice + float64(u.OutputTokens)*m.OutputPrice) / 1e6
}

// LookupModel returns the built-in catalog's entry for model, which is "provider:name". A name with a date suffix
// matches the name without it. Only the matching row is parsed.
func LookupModel(model string) (info ModelInfo, found bool) {
	for _, name := range []string{model, trimDateSuffix(model)} {
		if row, ok := findCatalogRow(name); ok {
			_, err := fmt.Sscan(row, &info.ContextWindow, &info.InputPrice, &info.OutputPrice, &info.CacheWritePrice, &info.CacheReadPrice)
			return info, err == nil
		}
	}
	return ModelInfo{}, false
}

// findCatalogRow returns the text that follows name in its row of catalogTable. The rows are sorted, so it is a
// binary search over byte offsets, which needs no index.
func findCatalogRow(name string) (row string, found bool) {
	prefix := name + "\t"
	getRowStart := func(offset int) string { return catalogTable[strings.LastIndexByte(catalogTable[:offset], '\n')+1:] }
	offset := sort.Search(len(catalogTable), func(offset int) bool { return getRowStart(offset) >= prefix })
	return strings.CutPrefix(getRowStart(offset), prefix)
}

// trimDateSuffix removes a suffix such as "-2025-08-07" or "-20251001" from name.
func trimDateSuffix(name string) string {
	if i := strings.LastIndex(name, "-20"); i >= 0 && strings.Trim(name[i:], "-0123456789") == "" {
		return name[:i]
	}
	return name
}
