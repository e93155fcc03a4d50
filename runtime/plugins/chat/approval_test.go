//go:build unix

package chat_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
)

func TestTerminalPromptsForApproval(t *testing.T) {
	t.Parallel()
	callTool := func(ctx context.Context, host bub.Host, in bub.ModelArgs, emit func(bub.Event)) error {
		arguments := fmt.Sprintf(`{"cmd":"%s\u001b[2K%s; end"}`, in.Prompt, strings.Repeat(" ", 60))
		result := host.CallTool(ctx, in.State, &bub.ToolCall{Name: "bash", Arguments: []byte(arguments)})
		emit(newTextEvent(fmt.Sprintf("%s ran=%v", in.Prompt, result.Err == nil)))
		return nil
	}
	s := startChat(t, t.TempDir(), callTool, func(w *kernel.Wiring) {
		w.Config().Tools.Confirm = []string{"bash"}
		hooktest.PrependAll(&w.Hooks().ProvideTools, "test.ProvideTools", func(context.Context, bub.StateArgs) ([]bub.Tool, error) {
			return []bub.Tool{{Name: "bash", Run: func(context.Context, *bub.State, json.RawMessage) (string, error) { return "", nil }}}, nil
		})
	})
	for _, step := range []struct{ message, keys, expected string }{
		{"first", "y\r", "first ran=true"},
		{"second", "no\r", "second ran=false"},
		{"third", "\x03", "Cancelled."},
		{"fourth", "s\r", "fourth ran=true"},
	} {
		s.sendKeys(step.message + "\r")
		s.waitForText("│ " + step.message + "⟨U+001B⟩[2K")
		s.waitForText(" ; end\n")
		s.waitForText("y once · s this session · n no")
		s.sendKeys(step.keys)
		s.waitForText(step.expected)
		s.waitUntilIdle()
	}
	s.sendKeys("y\r") // Without a prompt, this is a message.
	s.waitForText("y ran=true")
	s.quitChat()
}
