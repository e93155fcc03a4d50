// Package safecall calls plugin code so that a panic or a hang becomes an error.
package safecall

import (
	"context"
	"fmt"
	"time"

	"github.com/bubgen/bubgen/runtime/hook"
)

// CallWithRecover calls f, and returns a panic as a [*hook.Panic].
func CallWithRecover(f func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = hook.Recovered(v)
		}
	}()
	return f()
}

// CallAsync runs [CallWithRecover] on a new goroutine, which exits even if the result is never received.
func CallAsync(f func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- CallWithRecover(f) }()
	return done
}

// CallWithTimeout is [CallWithRecover], except that it abandons f after timeout or when ctx is done. name identifies f in the error.
func CallWithTimeout[T any](ctx context.Context, timeout time.Duration, name string, f func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%s did not return within %v", name, timeout))
	defer cancel()
	var result, zero T
	select {
	case err := <-CallAsync(func() (err error) { result, err = f(ctx); return err }):
		return result, err
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}
}

// RunWithTimeout is [CallWithTimeout] for an f that returns only an error.
func RunWithTimeout(ctx context.Context, timeout time.Duration, name string, f func(context.Context) error) error {
	_, err := CallWithTimeout(ctx, timeout, name, func(ctx context.Context) (struct{}, error) { return struct{}{}, f(ctx) })
	return err
}
