//go:build unix

package chat_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
)

// provideTool returns a wiring that provides run as the tool name.
func provideTool(name string, run func(context.Context, *bub.State) (string, error)) func(*kernel.Wiring) {
	return func(w *kernel.Wiring) {
		hooktest.PrependAll(&w.Hooks().ProvideTools, "test.ProvideTools", func(context.Context, bub.StateArgs) ([]bub.Tool, error) {
			return []bub.Tool{{Name: name, Run: func(ctx context.Context, state *bub.State, _ json.RawMessage) (string, error) { return run(ctx, state) }}}, nil
		})
	}
}

// newCallStage returns a model stage that calls one tool, and emits the call's events as the agent does.
func newCallStage(name, arguments string) func(context.Context, bub.Host, bub.ModelArgs, func(bub.Event)) error {
	return func(ctx context.Context, host bub.Host, in bub.ModelArgs, emit func(bub.Event)) error {
		call := &bub.ToolCall{ID: "1", Name: name, Arguments: []byte(arguments)}
		emit(bub.Event{Kind: bub.EventToolCall, Call: call})
		result := host.CallTool(ctx, in.State, call)
		result.Elapsed = 0
		emit(bub.Event{Kind: bub.EventToolResult, Call: call, Result: result})
		return nil
	}
}

func formatNumberedLines(prefix string, first, last int) (text string) {
	for n := first; n <= last; n++ {
		text += fmt.Sprintf("%s%d\n", prefix, n)
	}
	return text
}

func TestEditIsShownAsColouredDiff(t *testing.T) {
	t.Parallel()
	s := startChat(t, t.TempDir(), newCallStage("fs.edit", `{"path":"a.txt","old":"旧"}`),
		provideTool("fs.edit", func(ctx context.Context, state *bub.State) (string, error) {
			prefix := formatNumberedLines("line ", 1, 9)
			bub.ReportProgress(ctx, bub.ToolProgress{Change: &bub.FileChange{
				Path: filepath.Join(state.Workspace, "a.txt"), Old: prefix + "旧\n", New: prefix + "新\n-- x\n",
			}})
			return "edited", nil
		}))
	s.sendKeys("go\r")
	s.waitForText("● fs.edit")
	s.assertFinalTranscript("› go\n\n● fs.edit a.txt +2 -1\n   7  line 7\n   8  line 8\n   9  line 9\n  10 -旧\n  10 +新\n  11 +-- x")
	for _, expected := range []string{"\x1b[0;31m-旧", "\x1b[0;32m+新"} {
		if !strings.Contains(s.output.String(), expected) {
			t.Errorf("the output lacks %q", expected)
		}
	}
}

func TestCommandShowsLiveOutputThenTailAndExpands(t *testing.T) {
	t.Parallel()
	finish := make(chan struct{})
	command := "echo " + strings.Repeat("长", 30)
	s := startChat(t, t.TempDir(), newCallStage("bash", `{"cmd":"`+command+`\nmake"}`),
		provideTool("bash", func(ctx context.Context, _ *bub.State) (string, error) {
			bub.ReportProgress(ctx, bub.ToolProgress{Output: "10%\r50%\r"})
			<-finish
			return formatNumberedLines("row ", 1, 30), errors.New("exit code 1")
		}))
	s.sendKeys("go\r")
	s.waitForText("  │ make\n  50%\n")
	close(finish)
	s.waitForText("exit code 1")
	s.sendKeys("\x0f")
	s.waitForText("  row 1\n")
	s.sendKeys("\x0f")
	s.waitForText("No tool call has more output.")
	s.sendKeys("\x05")
	header := "✗ bash echo " + strings.Repeat("长", 24) + "\n  ┆ " + strings.Repeat("长", 6) + "\n  │ make\n"
	s.assertFinalTranscript("› go\n\n" + header + "  … 20 earlier lines · Ctrl-O expands\n" + formatNumberedLines("  row ", 21, 30) + "  exit code 1\n\n" +
		header + formatNumberedLines("  row ", 1, 30) + "  exit code 1")
}

func TestSubagentStepsAreShown(t *testing.T) {
	t.Parallel()
	finish := make(chan struct{})
	s := startChat(t, t.TempDir(), newCallStage("subagent", `{"prompt":"count"}`),
		provideTool("subagent", func(ctx context.Context, _ *bub.State) (string, error) {
			call := &bub.ToolCall{ID: "1", Name: "fs.read", Arguments: []byte(`{"path":"a"}`)}
			bub.ReportProgress(ctx, bub.ToolProgress{Event: &bub.Event{Kind: bub.EventToolCall, Call: call}})
			<-finish
			bub.ReportProgress(ctx, bub.ToolProgress{Event: &bub.Event{Kind: bub.EventToolResult, Call: call, Result: &bub.ToolResult{Text: "content"}}})
			return "three", nil
		}))
	s.sendKeys("go\r")
	s.waitForText(" fs.read path=a\n")
	close(finish)
	s.waitForText("three")
	s.assertFinalTranscript("› go\n\n● subagent prompt=count\n  ● fs.read path=a\n  three")
}

func TestEscInterruptsAndNoticesAndUsageAreShown(t *testing.T) {
	t.Parallel()
	s := startChat(t, t.TempDir(), func(ctx context.Context, _ bub.Host, in bub.ModelArgs, emit func(bub.Event)) error {
		emit(bub.Event{Kind: bub.EventNotice, Text: "Compacted the context."})
		in.State.AddNotice("From a hook.")
		bub.FindUsageMeter(ctx).AddUsage(bub.Usage{InputTokens: 1}, 0.25, true)
		emit(bub.Event{Kind: bub.EventUsage, Usage: &bub.Usage{InputTokens: 49_000, OutputTokens: 1000}, ContextWindow: 200_000})
		<-ctx.Done()
		return ctx.Err()
	})
	s.setWidth(80)
	s.sendKeys("go\r")
	s.waitForText("Esc interrupt · context 25% of 200k · $0.250")
	s.sendKeys("\x1b")
	s.waitForText("Cancelled.")
	s.assertFinalTranscript("› go\n\nCompacted the context.\n\nFrom a hook.\n\nCancelled.")
}

func TestSlashCommandIsRecognisedButPathIsText(t *testing.T) {
	t.Parallel()
	s := startChat(t, t.TempDir(), quotePrompt)
	s.sendKeys("/help\r")
	s.waitForText("\nCtrl-O ")
	s.waitUntilIdle()
	s.sendKeys("/usr/bin\r")
	s.waitForText(`"/usr/bin"`)
	if got := s.quitChat(); strings.Contains(got, `help"`) {
		t.Errorf("the model received the command:\n%s", got)
	}
}

func TestMentionCompletesAndAttachesFiles(t *testing.T) {
	t.Parallel()
	workspace := t.TempDir()
	if err := os.Mkdir(filepath.Join(workspace, "my docs"), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{"my docs/说明.md": "内容\n", "a.png": "\x89PNG\r\n\x1a\n\x00", "b.bin": "\x00\x01\x02"} {
		if err := os.WriteFile(filepath.Join(workspace, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	prompts := make(chan bub.Prompt, 1)
	s := startChat(t, workspace, func(_ context.Context, _ bub.Host, in bub.ModelArgs, _ func(bub.Event)) error {
		prompts <- in.Prompt
		return nil
	})
	s.sendKeys("@b.bin\r")
	s.waitForText("✗ @b.bin: unsupported format")
	s.waitForText("› @b.bin▮")
	s.sendKeys("\x15看@MY\t\t")
	s.waitForText(`› 看@"my docs/说明.md" ▮`)
	s.sendKeys("和@a.png，问 @alice me@b.bin\r")
	prompt := <-prompts
	if len(prompt) != 3 || !strings.Contains(prompt[1].Text, "说明.md\">\n内容\n") || prompt[2].MIME != "image/png" {
		t.Errorf("the prompt is %+v", prompt)
	}
	s.waitForText("  attached my docs/说明.md\n  attached a.png\n")
	s.quitChat()
}
