package chat_test

import (
	"context"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/plugins/chat"
)

// wirePlugin wires the plugin as generated code does.
func wirePlugin(w *kernel.Wiring) error {
	hooks := w.Hooks()
	p := chat.New(w.Host(), hooks, w.Logger("chat"))
	hooktest.PrependEach(&hooks.RegisterCLICommands, "chat.RegisterCLICommands", func(_ context.Context, in bub.CommandArgs) error {
		p.RegisterCLICommands(in.Root)
		return nil
	})
	hooktest.PrependAll(&hooks.ProvideChannels, "chat.ProvideChannels", func(context.Context, bub.ChannelArgs) ([]bub.Channel, error) {
		return p.ProvideChannels(), nil
	})
	hooktest.PrependFirst(&hooks.AdmitMessage, "chat.AdmitMessage", func(ctx context.Context, in bub.AdmitArgs) (bub.Admission, error) {
		return p.AdmitMessage(ctx, in.Message, in.Turn)
	})
	return nil
}

func newPipedAgent(t *testing.T, steps ...bubtest.Step) *bubtest.Agent {
	return bubtest.NewHost(t, bubtest.Wire(wirePlugin), bubtest.WithModel(bubtest.NewModel(steps...)))
}

func TestPipedChatIsPlainText(t *testing.T) {
	a := newPipedAgent(t, bubtest.Repeat(), bubtest.Say("**two** \x1b[2J"))
	got := a.Pipe("\ufeff你好\r\n\r\nagain\n,quit\nignored\n", "chat")
	if expected := (bubtest.Exit{Stdout: "你好\n**two** ␛[2J\n"}); got != expected {
		t.Errorf("got %+v, expected %+v", got, expected)
	}
}

func TestPipedCommaLineIsTextUnlessCommandsFlagIsSet(t *testing.T) {
	if got := newPipedAgent(t, bubtest.Repeat()).Pipe(",help\n", "chat"); got != (bubtest.Exit{Stdout: ",help\n"}) {
		t.Errorf("got %+v, expected the model's reply", got)
	}
	if got := newPipedAgent(t).Pipe(",help\n", "chat", "--commands"); got.Code != 0 || !strings.Contains(got.Stdout, ",quit") {
		t.Errorf("got %+v, expected the list of commands", got)
	}
}

func TestPipedChatStopsAtFirstError(t *testing.T) {
	a := newPipedAgent(t, bubtest.Say("one"), bubtest.Fail(bub.Errorf(bub.ErrorProvider, "no credit")))
	if got, expected := a.Pipe("a\nb\nc", "chat"), (bubtest.Exit{Code: 1, Stdout: "one\n", Stderr: "acme: no credit\n"}); got != expected {
		t.Errorf("got %+v, expected %+v", got, expected)
	}
}

func TestPipedChatRejectsOversizedLine(t *testing.T) {
	got := newPipedAgent(t).Pipe(strings.Repeat("x", 2<<20), "chat")
	if got.Code != 1 || !strings.Contains(got.Stderr, "longer than 1 MiB") {
		t.Errorf("got %+v", got)
	}
}

func TestFlagsSetChatAndSessionID(t *testing.T) {
	a := bubtest.NewHost(t, bubtest.Wire(wirePlugin), bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.RunModelStream, "test.RunModelStream", func(_ context.Context, in bub.ModelArgs) (bub.Stream, error) {
			return bub.TextStream(in.State.Message.ChatID + " " + string(in.Session)), nil
		})
	}))
	for args, expected := range map[string]string{"chat": "local cli_session\n", "chat --chat-id c --session-id s": "c s\n"} {
		if got := a.Pipe("hi", strings.Fields(args)...); got.Stdout != expected {
			t.Errorf("%s: got %+v, expected %q", args, got, expected)
		}
	}
}

func TestRunPrintsItsReplyOnce(t *testing.T) {
	if got, expected := newPipedAgent(t, bubtest.Say("once")).Command("run", "hi"), (bubtest.Exit{Stdout: "[cli:local]\nonce\n"}); got != expected {
		t.Errorf("got %+v, expected %+v", got, expected)
	}
}
