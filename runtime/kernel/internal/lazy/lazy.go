// Package lazy initializes a value on first use.
package lazy

import (
	"sync"
	"sync/atomic"
)

// A Value caches the first successful result of an initializer. Unlike
// [sync.OnceValues] it does not cache an error, so an unavailable database is retried.
type Value[T any] struct {
	mu    sync.Mutex
	value atomic.Pointer[T]
}

// Peek returns the cached value, or nil.
func (l *Value[T]) Peek() *T { return l.value.Load() }

// Get returns the cached value, calling initialize if there is none.
func (l *Value[T]) Get(initialize func() (T, error)) (T, error) {
	if v := l.Peek(); v != nil {
		return *v, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if v := l.Peek(); v != nil {
		return *v, nil
	}
	v, err := initialize()
	if err == nil {
		l.value.Store(&v)
	}
	return v, err
}
