package hook_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/bubgen/bubgen/runtime/hook"
)

// A table is a function, so a test can pass a wrapper a function literal as next.
func ExampleFirst() {
	shout := func(ctx context.Context, in args, next hook.First[args, string]) (string, error) {
		text, err := next.Call(ctx, in)
		return strings.ToUpper(text), err
	}
	greet := func(_ context.Context, in args) (string, error) { return "hello, " + in.Text, nil }

	fmt.Println(shout(context.Background(), args{"Ada"}, greet))
	// Output: HELLO, ADA <nil>
}

func ExampleAll() {
	var score hook.All[args, int] = func(_ context.Context, in args) ([]int, error) {
		return []int{len(in.Text), len(strings.Fields(in.Text))}, nil
	}

	fmt.Println(score.Call(context.Background(), args{"two words"}))
	// Output: [9 2] <nil>
}

func ExampleView() {
	var count hook.First[args, int] = func(_ context.Context, in args) (int, error) { return len(in.Text), nil }
	text := hook.View("kernel.CountText", &count, func(n int) (string, error) { return fmt.Sprint(n, " bytes"), nil })

	fmt.Println(text.Call(context.Background(), args{"four"}))
	// Output: 4 bytes <nil>
}
