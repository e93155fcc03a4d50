package channel

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A Limiter applies a separate rate limit to each key, such as a chat ID. It evicts idle keys, and is safe for
// concurrent use. The zero value limits only the keys that are passed to PauseKey.
type Limiter struct {
	// Interval is the average time between events.
	Interval time.Duration
	// Burst is the number of events that may occur at once after an idle period. The minimum is 1.
	Burst int

	mu      sync.Mutex
	buckets map[string]*bucket
	// evictAtSize is the size of buckets at which idle keys are evicted next.
	evictAtSize int
}

type bucket struct {
	*rate.Limiter
	pausedUntil time.Time
}

// Allow reports whether an event for key may occur now, and counts the event if so.
func (l *Limiter) Allow(key string) bool { return l.tryReserve(key) == 0 }

// Wait blocks until an event for key may occur, and counts the event. It fails if ctx is done first.
func (l *Limiter) Wait(ctx context.Context, key string) error {
	// Unlike rate.Limiter.Wait, this loop observes a pause that starts during the wait.
	for delay := l.tryReserve(key); delay > 0; delay = l.tryReserve(key) {
		if err := Sleep(ctx, delay); err != nil {
			return err
		}
	}
	return nil
}

// PauseKey blocks events for key for at least d, for example after a response with status 429.
func (l *Limiter) PauseKey(key string, d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if b := l.getBucket(key); d > time.Until(b.pausedUntil) {
		b.pausedUntil = time.Now().Add(d)
	}
}

// tryReserve counts an event for key and returns 0, or returns the delay after which to try again.
func (l *Limiter) tryReserve(key string) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	b, now := l.getBucket(key), time.Now()
	if now.Before(b.pausedUntil) {
		return b.pausedUntil.Sub(now)
	}
	reservation := b.ReserveN(now, 1)
	delay := reservation.DelayFrom(now)
	if delay > 0 {
		reservation.CancelAt(now)
	}
	return delay
}

// getBucket returns the bucket of key, creating it if necessary. The caller must hold l.mu.
func (l *Limiter) getBucket(key string) *bucket {
	if l.buckets == nil {
		l.buckets = map[string]*bucket{}
	}
	if len(l.buckets) >= l.evictAtSize {
		maps.DeleteFunc(l.buckets, func(_ string, b *bucket) bool {
			return b.Tokens() >= float64(b.Burst()) && time.Now().After(b.pausedUntil)
		})
		l.evictAtSize = 2*len(l.buckets) + 64
	}
	if l.buckets[key] == nil {
		l.buckets[key] = &bucket{Limiter: rate.NewLimiter(rate.Every(l.Interval), max(l.Burst, 1))}
	}
	return l.buckets[key]
}

// Sleep waits for d. If ctx is done first, it returns the context's cause.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
