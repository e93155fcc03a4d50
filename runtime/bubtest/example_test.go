package bubtest_test

import (
	"context"
	"fmt"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

// A test passes the model to an agent with [bubtest.WithModel]. This example calls it directly.
func ExampleModel() {
	model := bubtest.NewModel(bubtest.Say("It will rain."))
	for range 2 {
		_, err := model.Generate(context.Background(), &bub.LLMRequest{}, func(e bub.Event) { fmt.Print(e.Text) })
		fmt.Println("; failed:", err != nil)
	}
	// Output:
	// It will rain.; failed: false
	// ; failed: true
}
