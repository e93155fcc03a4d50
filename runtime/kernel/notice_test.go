package kernel_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
)

// newNoticeOptions returns a model that calls a tool, which adds a notice through a cloned state, and then replies.
func newNoticeOptions() []bubtest.Option {
	return []bubtest.Option{
		bubtest.WithModel(bubtest.NewModel(bubtest.Call("rebuild", "{}"), bubtest.Say("done"))),
		bubtest.Tools(bub.Tool{Name: "rebuild", Run: func(_ context.Context, state *bub.State, _ json.RawMessage) (string, error) {
			state.Clone().AddNotice("cache rebuilt")
			return "", nil
		}}),
	}
}

func TestRunPrintsNoticeToStderr(t *testing.T) {
	exit := bubtest.NewHost(t, newNoticeOptions()...).Command("run", "go")
	assertEqual(t, exit, bubtest.Exit{Stdout: "[cli:local]\ndone\n", Stderr: "acme: cache rebuilt\n"})
}

func TestRunFailsAfterPrintingIncompleteOutput(t *testing.T) {
	exit := bubtest.NewHost(t, bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.RunModelStream, "test.RunModelStream", func(context.Context, bub.ModelArgs) (bub.Stream, error) {
			return func(yield func(bub.Event, error) bool) {
				_ = yield(bub.Event{Kind: bub.EventText, Text: "Half"}, nil) &&
					yield(bub.Event{Kind: bub.EventNotice, Text: "truncated", Err: errors.New("truncated")}, nil)
			}, nil
		})
	})).Command("run", "go")
	assertEqual(t, exit, bubtest.Exit{Code: 1, Stdout: "[cli:local]\nHalf\n", Stderr: "acme: truncated\n"})
}

func TestChannelReceivesNoticeBeforeReply(t *testing.T) {
	chat := bubtest.NewChannel(t, "room")
	bubtest.NewHost(t, append(newNoticeOptions(), bubtest.WithChannel(chat))...).Gateway("room")
	if err := chat.Receive(bub.Envelope{ChatID: "1", Content: "go"}); err != nil {
		t.Fatal(err)
	}
	notice := chat.Next()
	assertEqual(t, notice.Kind, bub.ReplyNotice)
	assertEqual(t, notice.Content, "cache rebuilt")
	assertEqual(t, chat.Next().Content, "done")
}
