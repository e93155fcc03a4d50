package telegram

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
)

func TestOperatorApprovesInGroupWithoutMention(t *testing.T) {
	t.Parallel()
	const command = "echo **a** [b](https://example.com) `c`"
	f := newFakeServer(t)
	tool := bub.Tool{Name: "bash", Run: func(context.Context, *bub.State, json.RawMessage) (string, error) { return "it ran", nil }}
	callTool := bubtest.Wire(func(w *kernel.Wiring) error {
		hooktest.PrependFirst(&w.Hooks().RunModelStream, "model", func(ctx context.Context, in bub.ModelArgs) (bub.Stream, error) {
			call := &bub.ToolCall{Name: "bash", Arguments: []byte(`{"cmd":"` + command + `"}`)}
			return bub.TextStream(w.Host().CallTool(ctx, in.State, call).String()), nil
		})
		return nil
	})
	startAgent(f, token, nil, bubtest.Tools(tool), bubtest.Setting("tools.confirm", "bash"), callTool).Gateway()

	f.sendMessage(owner, group, object{"text": "acme, go"})
	request := f.awaitMessages(1)[0].Text
	if !strings.Contains(request, "│ "+command+"\n") {
		t.Fatalf("the request does not show the command verbatim:\n%s", request)
	}
	_, id, _ := strings.Cut(request, ",deny ")
	f.sendMessage(owner, group, object{"text": ",approve " + id})
	if got := f.awaitMessages(3); got[1].Text != "it ran" && got[2].Text != "it ran" {
		t.Errorf("got %+v, expected the tool's result", got[1:])
	}
}
