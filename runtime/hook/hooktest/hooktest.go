// Package hooktest adds implementations to hook tables at run time, for tests
// that have no generated code. The tables behave as generated ones do.
//
// Each function puts its implementation before those already in the table. None
// may be called while the table is in use.
package hooktest

import (
	"context"
	"errors"
	"reflect"

	"github.com/bubgen/bubgen/runtime/hook"
)

// PrependFirst makes impl the first implementation of table.
func PrependFirst[Args, R any](table *hook.First[Args, R], site hook.Site, impl func(context.Context, Args) (R, error)) {
	next := *table
	*table = func(ctx context.Context, args Args) (R, error) {
		if result, err := invokeImpl(ctx, site, impl, args); !errors.Is(err, hook.Skip) {
			return result, err
		}
		return next.Call(ctx, args)
	}
}

// PrependWrapper makes wrapper the first implementation of table. Its next
// argument calls the implementations that table has now.
func PrependWrapper[Args, R any](table *hook.First[Args, R], site hook.Site, wrapper func(ctx context.Context, args Args, next hook.First[Args, R]) (R, error)) {
	next := *table
	impl := func(ctx context.Context, args Args) (R, error) { return wrapper(ctx, args, next) }
	*table = func(ctx context.Context, args Args) (R, error) { return invokeImpl(ctx, site, impl, args) }
}

// PrependAll makes impl the first implementation of table.
func PrependAll[Args, R any](table *hook.All[Args, R], site hook.Site, impl func(context.Context, Args) (R, error)) {
	next := *table
	*table = func(ctx context.Context, args Args) ([]R, error) {
		result, err := invokeImpl(ctx, site, impl, args)
		if hook.IsFailure(err) {
			return nil, err
		}
		results, nextErr := next.Call(ctx, args)
		if err != nil || nextErr != nil {
			return results, nextErr
		}
		return append([]R{result}, results...), nil
	}
}

// PrependEach makes impl the first implementation of table.
func PrependEach[Args any](table *hook.Each[Args], site hook.Site, impl func(context.Context, Args) error) {
	next := *table
	*table = func(ctx context.Context, args Args) error {
		var calls hook.Sequence
		err := calls.Run(func() {
			if calls.Begin(site) {
				calls.Record(impl(ctx, args))
			}
		})
		return errors.Join(err, next.Call(ctx, args))
	}
}

// invokeImpl calls impl. It returns a non-nil result, [hook.Skip] or a [*hook.Error].
func invokeImpl[Args, R any](ctx context.Context, site hook.Site, impl func(context.Context, Args) (R, error), args Args) (zero R, err error) {
	defer hook.Recover(&site, &err)
	switch result, err := impl(ctx, args); {
	case err == nil && !isNil(result):
		return result, nil
	case hook.IsFailure(err):
		return zero, site.WrapError(err)
	}
	return zero, hook.Skip
}

func isNil[R any](result R) bool {
	switch value := reflect.ValueOf(&result).Elem(); value.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Func, reflect.Chan, reflect.Interface:
		return value.IsNil()
	default:
		return false
	}
}
