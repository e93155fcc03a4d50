package bubtest_test

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
)

func TestScriptedModelCallsTools(t *testing.T) {
	t.Parallel()
	model := bubtest.NewModel(bubtest.Call("text.upper", `{"a":"b"}`), bubtest.Repeat())
	a := bubtest.NewHost(t, bubtest.WithModel(model), bubtest.Tools(bub.Tool{
		Name: "text.upper",
		Run: func(_ context.Context, _ *bub.State, arguments json.RawMessage) (string, error) {
			return strings.ToUpper(string(arguments)), nil
		},
	}))
	if got := a.Say("shout"); got != `{"A":"B"}` {
		t.Errorf("the output is %q", got)
	}
	if first := model.Requests()[0]; len(first.Messages) != 1 || first.Tools[0].Name != "text_upper" {
		t.Errorf("the first request is %+v", first)
	}
	if err := a.Turn(bubtest.Message("more")).Err; err == nil || !strings.Contains(err.Error(), "no step for request 3") {
		t.Errorf("past the script's end: %v", err)
	}
}

func TestWireOptionOverridesTheDistribution(t *testing.T) {
	t.Parallel()
	newWireFunc := func(text string) func(*kernel.Wiring) error {
		return func(w *kernel.Wiring) error {
			hooktest.PrependFirst(&w.Hooks().RunModelStream, "p.RunModel", func(context.Context, bub.ModelArgs) (bub.Stream, error) { return bub.TextStream(text), nil })
			return nil
		}
	}
	a := bubtest.Start(t, kernel.Distribution{Wire: newWireFunc("theirs")}, bubtest.Wire(newWireFunc("ours")))
	if got := a.Say("hi"); got != "ours" {
		t.Errorf("the output is %q", got)
	}
}

func TestAgentIsIsolatedFromTheTestEnvironment(t *testing.T) {
	t.Setenv("ACME_VERBOSE", "loud")
	a := bubtest.NewHost(t, bubtest.Setting("debounce_seconds", "3"))
	if got, _ := a.Settings().Get("debounce_seconds"); got != "3" || a.Settings().Getenv("ACME_VERBOSE") != "" {
		t.Errorf("debounce_seconds is %q, and the environment %q", got, a.Settings().Environ())
	}
	if !strings.HasPrefix(a.Home(), os.TempDir()) {
		t.Errorf("the home is %s", a.Home())
	}
}
