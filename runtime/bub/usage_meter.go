package bub

import (
	"context"
	"sync"
)

// A UsageMeter sums the usage of model requests. Unlike a turn's [EventUsage] events, it includes the requests of
// subagents and those whose responses were discarded. The zero value is ready to use, and is safe for concurrent use.
type UsageMeter struct {
	mu              sync.Mutex
	total           Usage
	costUSD         float64
	hasUnknownPrice bool
}

type usageMeterKey struct{}

// NewContext returns a copy of ctx that carries m.
func (m *UsageMeter) NewContext(ctx context.Context) context.Context {
	return context.WithValue(ctx, usageMeterKey{}, m)
}

// FindUsageMeter returns the meter that ctx carries, or nil.
func FindUsageMeter(ctx context.Context) *UsageMeter {
	m, _ := ctx.Value(usageMeterKey{}).(*UsageMeter)
	return m
}

// AddUsage adds one request. costUSD is ignored unless isPriceKnown is true.
func (m *UsageMeter) AddUsage(u Usage, costUSD float64, isPriceKnown bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total.InputTokens += u.InputTokens
	m.total.CachedTokens += u.CachedTokens
	m.total.CacheWriteTokens += u.CacheWriteTokens
	m.total.OutputTokens += u.OutputTokens
	m.costUSD, m.hasUnknownPrice = m.costUSD+costUSD, m.hasUnknownPrice || !isPriceKnown
}

// GetTotal returns the sum of the requests. costUSD is nil if the sum is zero, or if any price is unknown.
func (m *UsageMeter) GetTotal() (total Usage, costUSD *float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.total == (Usage{}) || m.hasUnknownPrice {
		return m.total, nil
	}
	return m.total, new(m.costUSD)
}
