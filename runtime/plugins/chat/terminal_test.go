//go:build unix

package chat_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
)

func newTextEvent(s string) bub.Event { return bub.Event{Kind: bub.EventText, Text: s} }

func quotePrompt(_ context.Context, _ bub.Host, in bub.ModelArgs, emit func(bub.Event)) error {
	emit(newTextEvent(fmt.Sprintf("`%q`", in.Prompt.String())))
	return nil
}

func TestTurnEventsAreStreamed(t *testing.T) {
	t.Parallel()
	next := make(chan struct{})
	s := startChat(t, t.TempDir(), func(_ context.Context, _ bub.Host, _ bub.ModelArgs, emit func(bub.Event)) error {
		emit(bub.Event{Kind: bub.EventReasoning, Text: "private"})
		emit(newTextEvent("Let me **look**"))
		<-next
		call := &bub.ToolCall{ID: "1", Name: "bash", Arguments: []byte(`{"cmd":"ls\u001b[2J","n":2}`)}
		emit(bub.Event{Kind: bub.EventToolCall, Call: call})
		<-next
		emit(bub.Event{Kind: bub.EventToolResult, Call: call, Result: &bub.ToolResult{Text: "a\nb\n\x1b]0;c\a\nd\ne\n"}})
		emit(newTextEvent("\n\n- done \x1b"))
		emit(newTextEvent("]52;c;aGk=\a"))
		return nil
	})
	s.sendKeys("你好\r")
	s.waitForText("Let me look\n")
	next <- struct{}{}
	s.waitForText(" bash ls␛[2J n=2\n")
	next <- struct{}{}
	s.assertFinalTranscript("› 你好\n\nLet me look\n\n● bash ls␛[2J n=2\n  a\n  b\n  ␛]0;c␇\n  d\n  e\n\n• done ␛]52;c;aGk=␇")
}

func TestTypingSteersAndCtrlCCancels(t *testing.T) {
	t.Parallel()
	s := startChat(t, t.TempDir(), func(ctx context.Context, host bub.Host, in bub.ModelArgs, emit func(bub.Event)) error {
		if in.Prompt.String() == "fail" {
			return bub.Errorf(bub.ErrorProvider, "no credit")
		}
		emit(newTextEvent("started\n"))
		bubtest.WaitUntil(t, "steering", func() bool {
			steered, _ := host.Steering(ctx, in.Session)
			for _, m := range steered {
				emit(bub.Event{Kind: bub.EventUsage, Usage: &bub.Usage{InputTokens: 1500}})
				emit(newTextEvent("received " + m.Content + "\n"))
			}
			return len(steered) > 0
		})
		<-ctx.Done()
		return ctx.Err()
	})
	s.sendKeys("go\r")
	s.waitForText("started")
	s.sendKeys("left\r")
	s.waitForText("received left")
	s.waitForText("1.5k tokens")
	s.sendKeys("\x03")
	s.waitUntilIdle()
	s.sendKeys("fail\r")
	s.waitForText("no credit")
	s.assertFinalTranscript("› go\n\nstarted\n\n› left\n\nreceived left\n\nCancelled.\n\n› fail\n\n✗ no credit")
}

func TestPasteIsOneMessageAndHistoryPersists(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	s := startChat(t, home, quotePrompt)
	s.sendKeys("\x1b[200~一\r二\x1b[201~\x1b[D")
	s.waitForText("› 一\n  ▮二")
	s.sendKeys("\x05\\\rthree\r")
	s.waitForText(`"一\n二\nthree"`)
	s.sendKeys(" unrecorded\r")
	s.waitForText(`"unrecorded"`)
	s.quitChat()

	files, _ := filepath.Glob(filepath.Join(home, ".acme", "history", "*"))
	if len(files) != 1 {
		t.Fatalf("history files: %q", files)
	}
	if info, _ := os.Stat(files[0]); info.Mode().Perm() != 0o600 {
		t.Errorf("the history's mode is %v", info.Mode())
	}
	s = startChat(t, home, quotePrompt)
	s.sendKeys("\x1b[A")
	s.waitForText("› 一\n  二\n  three▮")
}

func TestTabCompletesCommandsAndSkills(t *testing.T) {
	t.Parallel()
	s := startChat(t, t.TempDir(), quotePrompt, func(w *kernel.Wiring) {
		hooktest.PrependAll(&w.Hooks().ProvideTools, "test.ProvideTools", func(context.Context, bub.StateArgs) ([]bub.Tool, error) {
			return []bub.Tool{{Name: "tape.info", Description: "Tell of the tape.", Command: true,
				Run: func(context.Context, *bub.State, json.RawMessage) (string, error) { return "**3** entries", nil }}}, nil
		})
	})
	s.sendKeys(",t")
	s.waitForText("  ,tape.info  Tell of the tape.\n  ,thinking")
	s.sendKeys("\t\t")
	s.waitForText("› ,thinking▮")
	s.sendKeys("\t\r")
	s.waitForText("entries")
	s.sendKeys("use $rel\t\r")
	s.waitForText(`"use`)
	s.assertFinalTranscript("› ,tape.info\n\n**3** entries\n\n› use $release-notes\n\n\"use $release-notes\"")
}

func TestOtherMessagesAppearAboveTheDraft(t *testing.T) {
	t.Parallel()
	var log *slog.Logger
	s := startChat(t, t.TempDir(), quotePrompt, func(w *kernel.Wiring) {
		log = w.Logger("test")
		hooktest.PrependAll(&w.Hooks().RenderOutbound, "test.RenderOutbound", func(_ context.Context, in bub.OutputArgs) ([]*bub.Envelope, error) {
			return []*bub.Envelope{in.Message.Reply(string(in.Output) + "\n\nfooter")}, nil
		})
	})
	s.sendKeys("draft")
	s.waitForText("draft▮")
	log.Warn("look out")
	s.waitForText("look out")
	if err := s.host.Send(t.Context(), &bub.Envelope{Channel: "cli", ChatID: "local", Content: "**Stand** up"}); err != nil {
		t.Fatal(err)
	}
	s.waitForText("Stand up\n\n› draft▮")
	s.sendKeys("\r")
	s.waitForText("footer")
	got := regexp.MustCompile(`\d\d:\d\d`).ReplaceAllString(s.quitChat(), "TIME")
	if expected := "WARN \"look out\" plugin=test\n\n◆ TIME\nStand up\n\n› draft\n\n\"draft\"\n\nfooter"; got != expected {
		t.Errorf("the conversation is:\n%s\nexpected:\n%s", got, expected)
	}
}

func TestResizeReflowsInput(t *testing.T) {
	t.Parallel()
	s := startChat(t, t.TempDir(), quotePrompt)
	s.sendKeys(strings.Repeat("宽", 40))
	s.waitForText("› " + strings.Repeat("宽", 28) + "\n  " + strings.Repeat("宽", 12) + "▮")
	s.setWidth(100)
	s.waitForText("\n\n› " + strings.Repeat("宽", 40) + "▮\n  , commands")
}

func TestLongStreamPrintsEachChunkOnce(t *testing.T) {
	t.Parallel()
	const chunks = 100_000
	s := startChat(t, t.TempDir(), func(_ context.Context, _ bub.Host, _ bub.ModelArgs, emit func(bub.Event)) error {
		for range chunks {
			emit(newTextEvent("word "))
		}
		return errors.New("the end")
	})
	s.sendKeys("go\r")
	bubtest.WaitUntil(t, "the end", func() bool { return strings.Contains(s.output.String(), "the end") })
	if got := strings.Count(s.quitChat(), "word"); got != chunks {
		t.Errorf("%d words are on the screen, expected %d", got, chunks)
	}
}
