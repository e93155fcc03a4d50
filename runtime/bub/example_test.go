package bub_test

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/runtime/bub"
)

func ExampleKey() {
	calls := bub.NewKey[int]("calls")
	state := new(bub.State)
	calls.Set(state, 1)

	subagent := state.Clone()
	calls.Update(subagent, func(n int) int { return n + 1 })

	fmt.Println(calls.String())
	fmt.Println(calls.Get(state))
	fmt.Println(calls.Get(subagent))
	// Output:
	// calls
	// 1 true
	// 2 true
}

func ExampleEnvelope_Command() {
	for _, m := range []bub.Envelope{{Content: " ,tape.info"}, {Content: ",tape.info", Literal: true}, {Content: "well, hello"}} {
		line, ok := m.Command()
		fmt.Printf("%q %t\n", line, ok)
	}
	// Output:
	// "tape.info" true
	// "" false
	// "" false
}

func ExamplePrompt() {
	prompt := append(bub.Text("What is this?"), bub.Part{MIME: "image/png", URL: "https://example.com/cat.png"}, bub.Part{Text: "Be brief."})
	fmt.Println(prompt)
	// Output:
	// What is this?
	// Be brief.
}

func ExampleStreamText() {
	fmt.Println(bub.StreamText(bub.TextStream("hello")))
	// Output: hello <nil>
}

func ExampleSecret() {
	config := struct{ token bub.Secret }{bub.NewSecret("sesame")}
	fmt.Println(config.token, config.token.Reveal())
	// Output: [secret] sesame
}

func ExampleErrorf() {
	err := fmt.Errorf("starting: %w", bub.Errorf(bub.ErrorConfig, "set %s", bub.Brand{Namespace: "acme-bot"}.Var("api_key")))
	fmt.Println(bub.KindOf(err), "|", err)
	// Output: config | starting: set ACME_BOT_API_KEY
}

// A ProvideTools implementation can use Bind for a tool that is known only at run time.
func ExampleBind() {
	type args struct {
		Times int `json:"times"`
	}
	double := bub.Bind(
		bub.Tool{Name: "double", Schema: []byte(`{"type":"object","properties":{"times":{"type":"integer","default":1}}}`)},
		func(_ context.Context, _ *bub.State, in args) (string, error) {
			return bub.JSONResult(map[string]int{"result": 2 * in.Times}, nil)
		},
	)
	for _, call := range []string{`{}`, `{"time": 4}`} {
		text, err := double.Run(context.Background(), new(bub.State), json.RawMessage(call))
		fmt.Println(&bub.ToolResult{Text: text, Err: err})
	}
	// Output:
	// {"result":2}
	// error: unknown argument "time"; did you mean "times"?
}

// Generated code assigns the tables. A test can assign them directly.
func ExampleHooks() {
	var hooks bub.Hooks
	hooks.BeforeToolCall = func(_ context.Context, in bub.ToolCallArgs) (*bub.ToolDecision, error) {
		return bub.Deny(in.Call.Name + " is off here"), nil
	}
	decision, err := hooks.BeforeToolCall.Call(context.Background(), bub.ToolCallArgs{Call: &bub.ToolCall{Name: "bash"}})
	fmt.Println(decision.Denied, decision.Text, err)
	// Output: true bash is off here <nil>
}

func ExampleBrand() {
	brand := bub.Brand{Name: "acme-bot", Version: "1.4.0", Namespace: "acme-bot"}
	fmt.Println(brand.Var("telegram.token"), brand.UserAgent())
	// Output: ACME_BOT_TELEGRAM_TOKEN acme-bot/1.4.0
}

func ExampleCommandGroup() {
	root := &cobra.Command{Use: "acme"}
	for _, service := range []string{"jira", "pager"} { // Each plugin does this in its RegisterCLICommands.
		bub.CommandGroup(root, "login", "Sign in to a service").AddCommand(&cobra.Command{Use: service})
	}
	for _, command := range root.Commands()[0].Commands() {
		fmt.Println(command.CommandPath())
	}
	// Output:
	// acme login jira
	// acme login pager
}

func ExampleToolResult() {
	fmt.Println(&bub.ToolResult{Text: "3 of 4 tests pass", Err: bub.Errorf(bub.ErrorTool, "exit code 1")})
	// Output:
	// error: exit code 1
	// 3 of 4 tests pass
}
