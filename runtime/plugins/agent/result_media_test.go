package agent_test

import (
	"context"
	"reflect"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

func TestToolMediaIsSentInThisTurnAndLaterTurns(t *testing.T) {
	const secret = "sk-marker-0123456789abcdef"
	image := bub.Part{MIME: "image/png", Data: []byte("\x89PNG")}
	model := bubtest.NewModel(bubtest.Call("x", "{}"), bubtest.Say("one"), bubtest.Say("two"))
	a := startAgent(t, model, bubtest.Setting("api_key", secret), withTool("x", func(ctx context.Context, _ string) (string, error) {
		bub.AttachMedia(ctx, image, bub.Part{Text: "not media"}, bub.Part{MIME: "image/gif", Data: make([]byte, 16<<20)})
		bub.AttachMedia(ctx, bub.Part{MIME: "text/plain", Data: []byte(secret)})
		return "shot", nil
	}))
	a.Say("go")
	a.Say("again")

	expected := bub.Prompt{image, {MIME: "text/plain", Data: []byte("[secret]")}}
	for _, request := range model.Requests()[1:] {
		content := request.Messages[2].Content
		if !strings.HasPrefix(content[0].Text, "shot\n[image/gif of 16777216 bytes omitted") || !reflect.DeepEqual(content[1:], expected) {
			t.Errorf("got %.200v, expected the text and then %v", content, expected)
		}
	}
}
