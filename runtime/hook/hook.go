// Package hook defines the three dispatch tables that hookspecs are declared
// with, and the error handling that generated dispatch functions share.
//
// A hookspec is a field of an exported struct named Hooks whose type is [First],
// [All] or [Each]. A table is a function, and bubgen generates its body as direct
// calls to the implementations. Tables are assigned once, after the constructors
// have run, and are then safe for concurrent use. A nil table has no
// implementations, so callers invoke a table through its Call method.
package hook

import (
	"context"
	"errors"
)

// Skip is the error that an implementation returns to produce no result.
// [First.Call] returns it when no implementation produced one.
var Skip = errors.New("no implementation returned a result") //nolint:staticcheck // A signal like fs.SkipDir, not a failure.

// First is a table that calls its implementations in order until one returns a
// result. An implementation returns nil or [Skip] to defer to the next.
type First[Args, R any] func(context.Context, Args) (R, error)

// Call returns the first result, or [Skip] if there is none. Any other error, or
// a panic, ends the call and is returned as an [*Error] with a zero result.
func (t First[Args, R]) Call(ctx context.Context, args Args) (zero R, _ error) {
	if t == nil {
		return zero, Skip
	}
	return t(ctx, args)
}

// All is a table that collects the results of all its implementations. An
// implementation returns nil or [Skip] to contribute no result.
type All[Args, R any] func(context.Context, Args) ([]R, error)

// Call returns the results in call order. An error other than [Skip], or a panic,
// ends the call and is returned as an [*Error] with no results.
func (t All[Args, R]) Call(ctx context.Context, args Args) ([]R, error) {
	if t == nil {
		return nil, nil
	}
	return t(ctx, args)
}

// Each is a table that calls every implementation, even after one has failed.
type Each[Args any] func(context.Context, Args) error

// Call runs every implementation and joins their errors and panics, each as an
// [*Error]. [Skip] counts as success.
func (t Each[Args]) Call(ctx context.Context, args Args) error {
	if t == nil {
		return nil
	}
	return t(ctx, args)
}

// View returns a table that calls *table and converts its result, so that two
// hookspecs with different result types share one call order. An error or a panic
// in convert is attributed to site.
func View[Args, R, V any](site Site, table *First[Args, R], convert func(R) (V, error)) First[Args, V] {
	return func(ctx context.Context, args Args) (zero V, err error) {
		defer Recover(&site, &err)
		result, err := table.Call(ctx, args)
		if err != nil {
			return zero, err
		}
		switch converted, err := convert(result); {
		case err == nil:
			return converted, nil
		case IsFailure(err):
			return zero, site.WrapError(err)
		}
		return zero, Skip
	}
}
