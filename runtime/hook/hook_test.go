package hook_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
)

type args struct{ Text string }

func returnResult[R any](r R, err error) func(context.Context, args) (R, error) {
	return func(context.Context, args) (R, error) { return r, err }
}

func raisePanic[R any](context.Context, args) (R, error) { panic("boom") }

func assertError(t *testing.T, err error, expected string) {
	t.Helper()
	if fmt.Sprint(err) != expected {
		t.Errorf("error = %v, expected %s", err, expected)
	}
}

func TestFirstStopsAtFirstResult(t *testing.T) {
	var table hook.First[args, []int]
	hooktest.PrependFirst(&table, "d.H", raisePanic)
	hooktest.PrependFirst(&table, "c.H", returnResult([]int{}, nil))
	hooktest.PrependFirst(&table, "b.H", returnResult([]int{1}, fmt.Errorf("not mine: %w", hook.Skip)))
	hooktest.PrependFirst(&table, "a.H", returnResult[[]int](nil, nil))
	if got, err := table.Call(t.Context(), args{}); err != nil || got == nil || len(got) > 0 {
		t.Errorf("Call = %#v, %v; expected the empty slice, which is not nil", got, err)
	}
}

func assertSkips[R any](t *testing.T, r R, expected bool) {
	t.Helper()
	var table hook.First[args, R]
	hooktest.PrependFirst(&table, "a.H", returnResult(r, nil))
	if _, err := table.Call(t.Context(), args{}); errors.Is(err, hook.Skip) != expected {
		t.Errorf("%T %#v: error = %v, expected Skip: %t", r, r, err, expected)
	}
}

func TestOnlyNilResultSkips(t *testing.T) {
	assertSkips[*int](t, nil, true)
	assertSkips[map[int]int](t, nil, true)
	assertSkips[func()](t, nil, true)
	assertSkips[chan int](t, nil, true)
	assertSkips[io.Reader](t, nil, true)
	assertSkips[any](t, nil, true)
	assertSkips[any](t, 0, false)
	assertSkips(t, new(int), false)
	assertSkips(t, map[int]int{}, false)
	assertSkips(t, "", false)
	assertSkips(t, 0, false)
	assertSkips(t, struct{}{}, false)
	assertSkips(t, struct{ P *int }{}, false)
}

func TestErrorsIdentifyTheirSite(t *testing.T) {
	var first hook.First[args, int]
	hooktest.PrependFirst(&first, "b.H", returnResult(1, io.EOF))
	hooktest.PrependFirst(&first, "a.H", returnResult(0, hook.Skip))
	got, err := first.Call(t.Context(), args{})
	if assertError(t, err, "plugin b: H: EOF"); got != 0 || !errors.Is(err, io.EOF) {
		t.Errorf("Call = %d, %v", got, err)
	}

	var all hook.All[args, int]
	hooktest.PrependAll(&all, "b.H", raisePanic)
	hooktest.PrependAll(&all, "a.H", returnResult(1, nil))
	_, err = all.Call(t.Context(), args{})
	assertError(t, err, "plugin b: H: panic: boom")
	if p, ok := errors.AsType[*hook.Panic](err); !ok || !strings.Contains(string(p.Stack), "raisePanic") {
		t.Errorf("the panic's stack does not show where it began: %v", err)
	}
}

func TestWrapperEndsTheCall(t *testing.T) {
	var table hook.First[args, *int]
	hooktest.PrependFirst(&table, "inner.H", raisePanic)
	hooktest.PrependWrapper(&table, "w.H", func(ctx context.Context, a args, next hook.First[args, *int]) (*int, error) {
		if a.Text == "pass" {
			return nil, nil
		}
		return next.Call(ctx, a)
	})
	if _, err := table.Call(t.Context(), args{"pass"}); !errors.Is(err, hook.Skip) {
		t.Errorf("after the wrapper returned nil: %v", err)
	}
	_, err := table.Call(t.Context(), args{})
	assertError(t, err, "plugin inner: H: panic: boom")
}

func TestSequenceContinuesAfterFailures(t *testing.T) {
	sites := []hook.Site{"a.H", "b.H", "c.H", "d.H", "e.H"}
	var called []hook.Site
	var calls hook.Sequence
	err := calls.Run(func() {
		for _, site := range sites {
			if calls.Begin(site) {
				called = append(called, site)
				if site == "b.H" || site == "e.H" {
					panic("boom")
				}
				calls.Record(map[hook.Site]error{"a.H": io.EOF, "c.H": hook.Skip}[site])
			}
		}
	})
	assertError(t, err, "plugin a: H: EOF\nplugin b: H: panic: boom\nplugin e: H: panic: boom")
	if !slices.Equal(called, sites) {
		t.Errorf("called %v, expected %v", called, sites)
	}
}

func TestNilTablesHaveNoImplementations(t *testing.T) {
	if _, err := hook.First[args, int](nil).Call(t.Context(), args{}); !errors.Is(err, hook.Skip) {
		t.Errorf("First: error = %v, expected Skip", err)
	}
	if results, err := hook.All[args, int](nil).Call(t.Context(), args{}); results != nil || err != nil {
		t.Errorf("All: Call = %v, %v", results, err)
	}
	assertError(t, hook.Each[args](nil).Call(t.Context(), args{}), "<nil>")
}

func TestViewDiscardsResultOfFailedConversion(t *testing.T) {
	table := hook.First[args, int](returnResult(1, nil))
	got, err := hook.View("a.H", &table, func(int) (string, error) { return "partial", io.EOF }).Call(t.Context(), args{})
	if assertError(t, err, "plugin a: H: EOF"); got != "" {
		t.Errorf("result = %q, expected the zero value", got)
	}
}

func TestGuardAttributesStreamErrors(t *testing.T) {
	var stream iter.Seq2[int, error] = func(yield func(int, error) bool) {
		yield(1, nil) // Ignores the result of yield.
		yield(2, io.EOF)
		panic("boom")
	}
	var got []string
	for n, err := range hook.Guard("outer.H", hook.Guard("inner.H", stream)) {
		got = append(got, fmt.Sprint(n, " ", err))
	}
	if expected := []string{"1 <nil>", "2 plugin inner: H: EOF", "0 plugin inner: H: panic: boom"}; !slices.Equal(got, expected) {
		t.Errorf("got %q, expected %q", got, expected)
	}

	defer func() {
		if v := recover(); v != "consumer panic" {
			t.Errorf("recovered %v, expected the consumer's panic", v)
		}
	}()
	for range hook.Guard("a.H", stream) { //nolint:errcheck // The test abandons the iterator.
		break // Guard must not yield again.
	}
	for range hook.Guard("a.H", stream) { //nolint:errcheck // The test abandons the iterator.
		panic("consumer panic")
	}
}

func TestSequenceDoesNotAllocate(t *testing.T) {
	allocations := testing.AllocsPerRun(100, func() {
		var calls hook.Sequence
		_ = calls.Run(func() {
			if calls.Begin("a.H") {
				calls.Record(nil)
			}
		})
	})
	if allocations != 0 {
		t.Errorf("%v allocations, expected 0", allocations)
	}
}
