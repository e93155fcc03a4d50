package agent_test

import (
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

func TestSubagentReportsItsEventsAsProgress(t *testing.T) {
	a := startAgent(t, bubtest.NewModel(bubtest.Call("subagent", `{"prompt":"count"}`), bubtest.Say("three"), bubtest.Say("It is 3.")))
	var caller, text string
	ctx := bub.WithProgressObserver(t.Context(), func(progress bub.ToolProgress) {
		caller, text = progress.Calls[0].Name, text+progress.Event.Text
	})
	_, err := bub.StreamText(a.Run(ctx, bubtest.Message("go")))
	assertEqual(t, err, nil)
	assertEqual(t, caller+": "+text, "subagent: three")
}
