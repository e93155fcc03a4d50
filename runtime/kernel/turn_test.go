package kernel_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/tape"
)

// withTracing appends each stage of a turn to trace.
func withTracing(trace *syncList) bubtest.Option {
	return bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependEach(&h.LoadState, "trace.LoadState", func(_ context.Context, in bub.TurnArgs) error {
			trace.addItem("load " + string(in.Session))
			return nil
		})
		hooktest.PrependEach(&h.SaveState, "trace.SaveState", func(ctx context.Context, in bub.OutputArgs) error {
			trace.addItem("save " + string(in.Output))
			return errors.Join(ctx.Err(), in.State.Tape.Append(ctx, tape.Anchor("saved", nil)))
		})
		hooktest.PrependEach(&h.DispatchOutbound, "trace.DispatchOutbound", func(_ context.Context, in bub.MessageArgs) error {
			trace.addItem(fmt.Sprintf("send %s:%s", in.Message.Kind, in.Message.Content))
			return nil
		})
		hooktest.PrependEach(&h.OnError, "trace.OnError", func(_ context.Context, in bub.ErrorArgs) error {
			trace.addItem("error " + string(in.Stage))
			return nil
		})
	})
}

func TestTapeIsSyncedBeforeTheReplyIsSent(t *testing.T) {
	t.Parallel()
	var trace syncList
	store := &persistentTapes{onSync: func() error { trace.addItem("sync"); return nil }}
	a := bubtest.NewHost(t, withEchoModel(), withTracing(&trace), withTapes(store))
	assertEqual(t, a.Say("hi"), "hi")
	assertList(t, trace.getItems(), "load cli:local", "save hi", "sync", "send :hi")

	store.onSync = func() error { return errors.New("disk full") }
	assertErrorContains(t, a.Turn(bubtest.Message("hi")).Err, "cannot save the tape: disk full")
}

func TestModelFailureCallsSaveStateAndSendsAnErrorReply(t *testing.T) {
	t.Parallel()
	for expected, stream := range map[string]bub.Stream{
		"no key": func(yield func(bub.Event, error) bool) {
			_ = yield(bub.Event{Kind: bub.EventText, Text: "half"}, nil) && yield(bub.Event{}, bub.Errorf(bub.ErrorConfig, "no key"))
		},
		"plugin kernel: RunModelStream: panic: boom": func(yield func(bub.Event, error) bool) {
			yield(bub.Event{Kind: bub.EventText, Text: "half"}, nil)
			panic("boom")
		},
	} {
		var trace syncList
		a := bubtest.NewHost(t, withTracing(&trace))
		hooktest.PrependFirst(&a.Hooks.RunModelStream, "model.RunModelStream", func(context.Context, bub.ModelArgs) (bub.Stream, error) { return stream, nil })
		assertEqual(t, fmt.Sprint(a.Turn(bubtest.Message("hi")).Err), expected)
		assertList(t, trace.getItems(), "load cli:local", "save half", "error run_model", "send error:"+expected)
	}
}

func TestAReaderThatStopsCancelsTheTurn(t *testing.T) {
	t.Parallel()
	var trace syncList
	a := bubtest.NewHost(t, withTracing(&trace), bubtest.WithModel(bubtest.NewModel(bubtest.Say("one two three"), bubtest.Say("again"))))
	for _, err := range a.Run(t.Context(), bubtest.Message("hi")) {
		requireNoError(t, err)
		break
	}
	assertList(t, trace.getItems(), "load cli:local", "save one ", "error run_model")
	assertEqual(t, a.Say("hi"), "again")
}

func TestReaderPanicReleasesTheSession(t *testing.T) {
	t.Parallel()
	a := bubtest.NewHost(t, withEchoModel(), withTapes(new(persistentTapes)))
	func() {
		defer func() { assertEqual(t, recover(), "reader") }()
		for _, err := range a.Run(t.Context(), bubtest.Message("hi")) {
			requireNoError(t, err)
			panic("reader")
		}
	}()
	assertEqual(t, a.Say("next"), "next")
}

func TestOnlyTheKernelEmitsTheFinalEvent(t *testing.T) {
	t.Parallel()
	a := bubtest.NewHost(t, bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.RunModelStream, "model.RunModelStream", func(context.Context, bub.ModelArgs) (bub.Stream, error) {
			return func(yield func(bub.Event, error) bool) {
				yield(bub.Event{Kind: bub.EventReasoning, Text: "hm"}, nil)
				yield(bub.Event{Kind: bub.EventText, Text: "a"}, nil)
				yield(bub.Event{Kind: bub.EventFinal, Text: "mine"}, nil)
				yield(bub.Event{Kind: bub.EventText, Text: "b"}, nil)
			}, nil
		})
		hooktest.PrependAll(&h.RenderOutbound, "two.RenderOutbound", func(_ context.Context, in bub.OutputArgs) ([]*bub.Envelope, error) {
			return []*bub.Envelope{in.Message.Reply("1 " + string(in.Output)), nil, in.Message.Reply("2")}, nil
		})
	}))
	turn := a.Turn(bubtest.Message("hi"))
	var events []string
	for _, e := range turn.Events {
		events = append(events, fmt.Sprint(e.Kind, ":", e.Text))
	}
	assertList(t, events, "reasoning:hm", "text:a", "text:b", "final:ab")
	assertList(t, getContents(turn.Replies), "1 ab", "2")
}

func TestEmptyHookResultsFallBackToDefaults(t *testing.T) {
	t.Parallel()
	a := bubtest.NewHost(t, withEchoModel(), bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.ResolveSession, "p.ResolveSession", func(context.Context, bub.MessageArgs) (bub.SessionID, error) { return "", nil })
		hooktest.PrependFirst(&h.BuildPrompt, "p.BuildPrompt", func(context.Context, bub.TurnArgs) (bub.Prompt, error) { return bub.Text(""), nil })
	}))
	reply := a.Turn(bubtest.Message("hi")).Replies[0]
	assertEqual(t, reply.Content, "hi")
	assertEqual(t, reply.SessionID, "cli:local")
}

func TestTurnWithoutAModelReturnsAConfigError(t *testing.T) {
	t.Parallel()
	err := bubtest.NewHost(t).Turn(bubtest.Message("hi")).Err
	assertErrorContains(t, err, "no plugin implements RunModel")
	assertEqual(t, bub.KindOf(err), bub.ErrorConfig)
}

func TestAgentWithoutATapeStoreWritesNoFiles(t *testing.T) {
	t.Parallel()
	a := bubtest.NewHost(t, withEchoModel())
	assertEqual(t, a.Command("run", "hi").Code, 0)
	if _, err := os.Stat(a.Home()); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the home exists: %v", err)
	}
}

func TestATemporarySessionIsNotStored(t *testing.T) {
	t.Parallel()
	store := new(persistentTapes)
	a := bubtest.NewHost(t, withEchoModel(), withTracing(new(syncList)), withTapes(store))
	requireNoError(t, a.Turn(&bub.Envelope{SessionID: "temp/x", Content: "hi"}).Err)
	names, _ := tape.Collect(store.List(t.Context()))
	assertList(t, names)
}

func TestSessionLockIsReentrantAndNestedTurnsDoNotDeadlock(t *testing.T) {
	t.Parallel()
	var a *bubtest.Agent
	appendAnchor := func(ctx context.Context, id bub.SessionID) error {
		return a.WithSession(ctx, id, func(ctx context.Context, t *tape.Tape) error { return t.Append(ctx, tape.Anchor("touched", nil)) })
	}
	a = bubtest.NewHost(t, withTapes(new(persistentTapes)), bubtest.Setting("max_turns", "1"),
		bubtest.Hooks(func(h *bub.Hooks) {
			hooktest.PrependEach(&h.DispatchOutbound, "audit.DispatchOutbound", func(ctx context.Context, in bub.MessageArgs) error { return appendAnchor(ctx, in.Message.SessionID) })
		}),
		withModelFunc(func(ctx context.Context, in bub.ModelArgs) (string, error) {
			if in.Session == "other" {
				return "inner", nil
			}
			_, err := bub.StreamText(a.Run(ctx, bubtest.Message("self")))
			assertErrorContains(t, err, "its own session")
			requireNoError(t, appendAnchor(ctx, in.Session))
			return bub.StreamText(a.Run(ctx, &bub.Envelope{SessionID: "other"}))
		}))
	assertEqual(t, a.Say("hi"), "inner")
	assertEqual(t, len(a.Entries("cli:local")), 3)
}

func TestSizeLimitsFailTheTurn(t *testing.T) {
	t.Parallel()
	megabyte := strings.Repeat("x", 1<<20)
	a := bubtest.NewHost(t, bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.RunModelStream, "endless.RunModelStream", func(context.Context, bub.ModelArgs) (bub.Stream, error) {
			return func(yield func(bub.Event, error) bool) {
				for yield(bub.Event{Kind: bub.EventText, Text: megabyte}, nil) {
				}
			}, nil
		})
	}))
	assertErrorContains(t, a.Turn(bubtest.Message("hi")).Err, "exceeds the limit of 32 MiB")
	assertErrorContains(t, a.Turn(bubtest.Message(strings.Repeat(megabyte, 9))).Err, "exceeds the limit of 8 MiB")
	assertErrorContains(t, a.Turn(&bub.Envelope{Media: []bub.Part{{MIME: "video/mp4", Data: make([]byte, 65<<20)}}}).Err, "68157440 bytes, limit is 64 MiB")
	assertErrorContains(t, a.Turn(&bub.Envelope{SessionID: bub.SessionID(megabyte)}).Err, "1048576 bytes, limit is 1024")
}

func TestFailedTurnIsLoggedAsAnErrorUnlessTheTerminalPrintsIt(t *testing.T) {
	t.Parallel()
	a := bubtest.NewHost(t)
	assertErrorContains(t, a.Turn(bubtest.Message("hi")).Err)
	assertEqual(t, a.Log(), "")
	assertEqual(t, strings.Count(a.Command("run", "--channel", "im", "hi").Stderr, "\n"), 1)
	assertErrorContains(t, a.Turn(&bub.Envelope{Channel: "webhook", ChatID: "1", Content: "hi"}).Err)
	assertContains(t, a.Log(), `level=ERROR msg="turn failed" session=webhook:1 stage=run_model`)
}

func TestSecretsAreRedactedInErrorsAndLogs(t *testing.T) {
	t.Parallel()
	const secret = `mar"ker-0123456789`
	a := bubtest.NewHost(t, bubtest.Env("KEY", secret), bubtest.Setting("verbose", "2"),
		withModelFunc(func(context.Context, bub.ModelArgs) (string, error) { return "", errors.New("GET /bot" + secret) }))
	a.Settings().SecretVar("KEY")
	assertErrorContains(t, a.Turn(bubtest.Message("hi")).Err, "GET /bot[secret]")
	assertContains(t, a.Log(), "GET /bot[secret]")
	assertEqual(t, strings.Contains(a.Log(), "0123456789"), false)
}

func TestHideLaterRunsOnceOnFirstUse(t *testing.T) {
	t.Parallel()
	a, searchCount := bubtest.NewHost(t, withEchoModel()), 0
	a.Settings().HideLater(func() { searchCount++; a.Settings().Hide("marker-0123456789") })
	assertEqual(t, searchCount, 0)
	assertEqual(t, a.Settings().Redact("a marker-0123456789"), "a [secret]")
	assertEqual(t, a.Say("marker-0123456789"), "[secret]")
	assertEqual(t, searchCount, 1)

	a = bubtest.NewHost(t, withEchoModel())
	a.Settings().HideLater(func() { panic("no such file") })
	assertErrorContains(t, a.Turn(bubtest.Message("hi")).Err, "HideLater callback failed: panic: no such file")
}

func BenchmarkTurn(b *testing.B) {
	a := bubtest.NewHost(b, withEchoModel())
	message := bubtest.Message("hi")
	b.ReportAllocs()
	for b.Loop() {
		if _, err := bub.StreamText(a.Run(b.Context(), message)); err != nil {
			b.Fatal(err)
		}
	}
}
