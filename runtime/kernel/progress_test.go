package kernel_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/settings"
)

func TestToolProgressIsMaskedAndNamesTheCall(t *testing.T) {
	t.Parallel()
	const secret = "sk-0123456789abcdef"
	tool := bub.Tool{Name: "build", Run: func(ctx context.Context, _ *bub.State, _ json.RawMessage) (string, error) {
		bub.ReportProgress(ctx, bub.ToolProgress{Output: secret, Change: &bub.FileChange{Old: secret, New: secret}, Event: &bub.Event{Text: secret}})
		return "", nil
	}}
	a := bubtest.NewHost(t, bubtest.Tools(tool))
	a.Settings().Hide(secret)
	var got []string
	ctx := bub.WithProgressObserver(t.Context(), func(p bub.ToolProgress) {
		got = []string{p.Calls[0].Name, p.Output, p.Change.Old, p.Change.New, p.Event.Text}
	})
	requireNoError(t, a.CallTool(ctx, a.State(bubtest.Message("")), &bub.ToolCall{Name: "build", Arguments: []byte("{}")}).Err)
	assertList(t, got, "build", settings.Masked, settings.Masked, settings.Masked, settings.Masked)
}
