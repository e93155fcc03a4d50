package agent_test

import (
	"context"
	"encoding/json"
	"runtime"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

func newConstantTool(name, output string) bub.Tool {
	return bub.Tool{
		Name: name, Schema: json.RawMessage(`{"type":"object","properties":{"cmd":{"type":"string"}}}`), Fallback: name == "bash",
		Run: func(context.Context, *bub.State, json.RawMessage) (string, error) { return output, nil },
	}
}

func TestShellOutputPrecedesOperatorsNextMessageOnce(t *testing.T) {
	model := bubtest.NewModel(bubtest.Say("1"), bubtest.Say("2"), bubtest.Say("3"))
	a := startAgent(t, model, bubtest.Tools(newConstantTool("bash", "+added line")))
	for _, content := range []string{",git diff", ",tape.info", "Explain it", "Thanks", ",cat private"} {
		a.Say(content)
	}
	guestMessage := bubtest.Message("Hi")
	guestMessage.Operator = false
	a.Turn(guestMessage)

	request := getLastRequest(model)
	assertEqual(t, request.Messages[0].Content.String(), "[The user ran the command \"git diff\". Its output follows.]\n+added line")
	assertEqual(t, len(request.Messages), 6)
	assertContains(t, request.System, "Workspace: "+a.Workspace()+"\nOperating system: "+runtime.GOOS)
}

func TestSourceFileIsNotSpilledIfItFitsWindow(t *testing.T) {
	for _, c := range []struct {
		tool, window string
		byteCount    int
		isSpilled    bool
	}{
		{"fs.read", "0", 60_000, false}, {"fs.read", "0", 70_000, true}, {"fs.read", "32000", 60_000, true}, {"other", "0", 21_000, true},
	} {
		model := bubtest.NewModel(bubtest.Call(c.tool, "{}"), bubtest.Repeat())
		a := startAgent(t, model, bubtest.Setting("context_window", c.window), bubtest.Tools(newConstantTool(c.tool, strings.Repeat("x", c.byteCount))))
		if reply := a.Say("Read it"); strings.Contains(reply, "spill_read") != c.isSpilled {
			t.Errorf("%+v: got %.100q", c, reply)
		}
	}
}
