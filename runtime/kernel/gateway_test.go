package kernel_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/tape"
)

// A stubChannel is a channel whose Run method calls run.
type stubChannel struct {
	name      string
	run       func(context.Context, bub.MessageHandler) error
	isService bool
	configErr error
	handle    bub.MessageHandler
}

func (s *stubChannel) Name() string                              { return s.name }
func (s *stubChannel) Run(ctx context.Context) error             { return s.run(ctx, s.handle) }
func (s *stubChannel) Send(context.Context, *bub.Envelope) error { return nil }
func (s *stubChannel) AlwaysOn() bool                            { return s.isService }
func (s *stubChannel) Configured() error                         { return s.configErr }

func withStubs(stubs ...*stubChannel) bubtest.Option {
	return bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependAll(&h.ProvideChannels, "stubs.ProvideChannels", func(_ context.Context, in bub.ChannelArgs) (channels []bub.Channel, _ error) {
			for _, s := range stubs {
				s.handle = in.Handle
				channels = append(channels, s)
			}
			return channels, nil
		})
	})
}

func TestEnabledChannelsSelectsChannels(t *testing.T) {
	t.Parallel()
	for enabled, expected := range map[string]string{
		"all":          "cron im web",
		"all,!web":     "cron im",
		"!web":         "cron im",
		"cli":          "cli cron",
		"im,!cron":     "im",
		"bot":          "channel bot: set bot.token",
		"wbe":          `there is no channel "wbe"; did you mean "web"?`,
		"!im,!web":     "cron",
		"im,!im,!cron": "there is no channel to run; this agent has: cli, im, web, bot, cron",
	} {
		var runs syncList
		stubs := []*stubChannel{{name: "cli"}, {name: "im"}, {name: "web"}, {name: "bot", configErr: errors.New("set bot.token")}, {name: "cron", isService: true}}
		for _, s := range stubs {
			s.run = func(context.Context, bub.MessageHandler) error { runs.addItem(s.name); return nil }
		}
		if err := bubtest.NewHost(t, withStubs(stubs...), bubtest.Setting("enabled_channels", enabled)).Serve(t.Context()); err != nil {
			runs.addItem(err.Error())
		}
		assertEqual(t, strings.Join(slices.Sorted(slices.Values(runs.getItems())), " "), expected)
	}
}

func TestFailingChannelIsRestartedInIsolation(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		var flakyRunCount, rejectedRunCount atomic.Int32
		a, chat := startGateway(t, withEchoModel(), withStubs(
			&stubChannel{name: "flaky", run: func(context.Context, bub.MessageHandler) error { flakyRunCount.Add(1); panic("oops") }},
			&stubChannel{name: "refused", run: func(context.Context, bub.MessageHandler) error {
				rejectedRunCount.Add(1)
				return bub.Errorf(bub.ErrorConfig, "the token is wrong")
			}},
		))
		advanceClock(20 * time.Second) // The backoff intervals are about 1, 2, 4, 8 and 16 seconds.
		assertEqual(t, flakyRunCount.Load(), 5)
		assertEqual(t, rejectedRunCount.Load(), 1)
		assertEqual(t, strings.Count(a.Log(), "the token is wrong"), 1)
		receiveOperatorMessages(t, chat, "hi")
		assertEqual(t, chat.Next().Content, "hi")
	})
}

func TestConfigErrorInTheOnlyChannelStopsTheGateway(t *testing.T) {
	t.Parallel()
	exit := bubtest.NewHost(t, withStubs(&stubChannel{name: "bot", run: func(context.Context, bub.MessageHandler) error {
		return bub.Errorf(bub.ErrorConfig, "the token is wrong")
	}})).Command("gateway", "--enable-channel", "bot")
	assertEqual(t, exit.Code, 1)
	assertEqual(t, strings.Count(exit.Stderr, "the token is wrong"), 1)
	assertContains(t, exit.Stderr, "acme: channel bot: the token is wrong\n")
}

func TestServeDrainsTheQueueAfterChannelsReturn(t *testing.T) {
	t.Parallel()
	blocker := newBlockingModel()
	a := bubtest.NewHost(t, blocker.asOption(), withStubs(&stubChannel{name: "pipe", run: func(ctx context.Context, handle bub.MessageHandler) error {
		return errors.Join(handle(ctx, &bub.Envelope{Channel: "pipe", Content: "1"}), handle(ctx, &bub.Envelope{Channel: "pipe", Content: "2"}))
	}}))
	requireNoError(t, a.Serve(t.Context(), "pipe"))
	assertList(t, blocker.prompts.getItems(), "1", "2")
}

func TestShutdownFinishesRunningTurnsAndPersistsQueuedMessages(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		blocker, chat := newBlockingModel(), bubtest.NewChannel(t, "im")
		a := bubtest.NewHost(t, blocker.asOption(), bubtest.WithChannel(chat))
		stop := a.Gateway()
		receiveOperatorMessages(t, chat, "hold", "waits")
		time.AfterFunc(20*time.Second, func() { close(blocker.unblock) })
		requireNoError(t, stop())
		assertList(t, getContents(chat.Sent()), "hold")

		bubtest.NewHost(t, blocker.asOption(), bubtest.WithChannel(chat), bubtest.Home(a.Home()), bubtest.Workspace(t.TempDir())).Gateway()
		advanceClock(time.Minute)
		assertList(t, getContents(chat.Sent()), "hold") // A gateway in another workspace does not recover the message.

		bubtest.NewHost(t, blocker.asOption(), bubtest.WithChannel(chat), bubtest.Home(a.Home()), bubtest.Workspace(a.Workspace())).Gateway()
		synctest.Wait()
		assertList(t, getContents(chat.Sent()), "hold", "waits")
	})
}

func TestShutdownInterruptsTurnsAfterTheTimeout(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		chat := bubtest.NewChannel(t, "im")
		stop := bubtest.NewHost(t, newBlockingModel().asOption(), bubtest.WithChannel(chat)).Gateway()
		receiveOperatorMessages(t, chat, "hold")
		start := time.Now()
		requireNoError(t, stop())
		assertEqual(t, time.Since(start), 25*time.Second)
		assertContains(t, chat.Next().Content, "interrupted")
	})
}

// withFaultyHook adds an implementation of the hook name that calls f for the chat "bad".
func withFaultyHook(name string, f func()) bubtest.Option {
	return bubtest.Hooks(func(h *bub.Hooks) {
		site := hook.Site("bad." + name)
		injectFault := func(m *bub.Envelope) error {
			if m.ChatID == "bad" {
				f()
			}
			return hook.Skip
		}
		switch name {
		case "ResolveSession":
			hooktest.PrependFirst(&h.ResolveSession, site, func(_ context.Context, in bub.MessageArgs) (bub.SessionID, error) { return "", injectFault(in.Message) })
		case "AdmitMessage":
			hooktest.PrependFirst(&h.AdmitMessage, site, func(_ context.Context, in bub.AdmitArgs) (bub.Admission, error) { return 0, injectFault(in.Message) })
		case "LoadState":
			hooktest.PrependEach(&h.LoadState, site, func(_ context.Context, in bub.TurnArgs) error { return injectFault(in.Message) })
		case "BuildPrompt":
			hooktest.PrependFirst(&h.BuildPrompt, site, func(_ context.Context, in bub.TurnArgs) (bub.Prompt, error) { return nil, injectFault(in.Message) })
		case "RunModelStream":
			hooktest.PrependFirst(&h.RunModelStream, site, func(_ context.Context, in bub.ModelArgs) (bub.Stream, error) {
				return nil, injectFault(in.State.Message)
			})
		case "SaveState":
			hooktest.PrependEach(&h.SaveState, site, func(_ context.Context, in bub.OutputArgs) error { return injectFault(in.Message) })
		case "RenderOutbound":
			hooktest.PrependAll(&h.RenderOutbound, site, func(_ context.Context, in bub.OutputArgs) ([]*bub.Envelope, error) {
				return nil, injectFault(in.Message)
			})
		case "DispatchOutbound":
			hooktest.PrependEach(&h.DispatchOutbound, site, func(_ context.Context, in bub.MessageArgs) error { return injectFault(in.Message) })
		}
	})
}

func TestFaultyHookBlocksNeitherOtherSessionsNorShutdown(t *testing.T) {
	for _, name := range []string{"ResolveSession", "AdmitMessage", "LoadState", "BuildPrompt", "RunModelStream", "SaveState", "RenderOutbound", "DispatchOutbound"} {
		for _, hangs := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " hangs=", hangs), func(t *testing.T) {
				runWithFakeClock(t, func(t *testing.T) {
					release, chat := make(chan struct{}), bubtest.NewChannel(t, "im")
					a := bubtest.NewHost(t, bubtest.WithChannel(chat), withFaultyHook(name, func() {
						if !hangs {
							panic("oops")
						}
						<-release
					}), withEchoModel())
					stop := a.Gateway()
					requireNoError(t, chat.Receive(bub.Envelope{ChatID: "bad", Content: "x"}))
					receiveOperatorMessages(t, chat, "fine")
					assertEqual(t, slices.Contains(getContents(chat.Sent()), "fine"), true)
					requireNoError(t, stop())
					if !hangs {
						assertContains(t, a.Log(), "plugin bad: "+name+": panic: oops", "gateway_test.go")
						assertEqual(t, len(chat.Sent()), 2)
					}
					close(release)
					synctest.Wait()
				})
			})
		}
	}
}

func TestCloseRunsInReverseOrderWithATimeout(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		var closed syncList
		release := make(chan struct{})
		defer close(release)
		store := &struct {
			persistentTapes
			closerFunc
		}{closerFunc: func() error { closed.addItem("store"); return nil }}
		exit := bubtest.Execute(t, kernel.Distribution{}, []string{"run", "hi"}, withEchoModel(), withTapes(store), bubtest.Wire(func(w *kernel.Wiring) error {
			w.CloseAtExit("first", closerFunc(func() error { closed.addItem("first"); return nil }))
			w.CloseAtExit("store", store)
			w.CloseAtExit("hangs", closerFunc(func() error { closed.addItem("hangs"); <-release; return nil }))
			return nil
		}))
		assertList(t, closed.getItems(), "hangs", "store", "first")
		assertEqual(t, exit, bubtest.Exit{Code: 1, Stdout: "[cli:local]\nhi\n", Stderr: "acme: closing plugin hangs: Close did not return within 10s\n"})
	})
}

func TestStreamingRequiresStreamOutput(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		for setting, expected := range map[string]int{"false": 0, "true": 3} {
			_, chat := startGateway(t, bubtest.Setting("stream_output", setting), bubtest.WithModel(bubtest.NewModel(bubtest.Say("a b"))))
			receiveOperatorMessages(t, chat, "hi")
			assertEqual(t, len(chat.Streamed()), expected)
			assertList(t, getContents(chat.Sent()), "a b")
		}
	})
}

func TestDeliveryRetriesTemporaryButNotPermanentErrors(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		blocker, chat, recoveryTime := newBlockingModel(), bubtest.NewChannel(t, "im"), time.Now().Add(time.Hour)
		chat.OnSend = func(_ context.Context, m *bub.Envelope) error {
			if m.Content == "refused" {
				return bub.Errorf(bub.ErrorInvalidInput, "blocked")
			} else if time.Now().Before(recoveryTime) {
				return bub.Errorf(bub.ErrorTemporary, "down")
			}
			return nil
		}
		bubtest.NewHost(t, blocker.asOption(), bubtest.WithChannel(chat), withRecords(newFakeDatabase().connect())).Gateway()
		receiveOperatorMessages(t, chat, "refused", "1", "2")
		advanceClock(2 * time.Hour)
		assertList(t, getContents(chat.Sent()), "1", "2")
		assertList(t, blocker.prompts.getItems(), "refused", "1", "2")
	})
}

func TestSendFailsForAnUnknownChannel(t *testing.T) {
	t.Parallel()
	chat := bubtest.NewChannel(t, "im")
	a := bubtest.NewHost(t, bubtest.WithChannel(chat))
	requireNoError(t, a.Send(t.Context(), &bub.Envelope{Channel: "im", Content: "hi"}))
	assertList(t, getContents(chat.Sent()), "hi")
	assertErrorContains(t, a.Send(t.Context(), &bub.Envelope{Channel: "pager"}), `no channel "pager"`)
}

type panickingTapes struct{ persistentTapes }

func (*panickingTapes) Append(context.Context, string, ...tape.Entry) error { panic("oops") }

func TestAStoreThatPanicsInterruptsOneMessage(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		_, chat := startGateway(t, withEchoModel(), withTapes(new(panickingTapes)))
		receiveOperatorMessages(t, chat, ",help", "fine")
		assertContains(t, chat.Next().Content, interruptedText)
		assertEqual(t, chat.Next().Content, "fine")
	})
}

type typingChannel struct {
	stubChannel
	typing atomic.Bool
}

func (c *typingChannel) Typing(ctx context.Context, _ *bub.Envelope) {
	c.typing.Store(true)
	<-ctx.Done()
	c.typing.Store(false)
}

func TestTypingIndicatorStopsWithTheTurn(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		blocker, c := newBlockingModel(), &typingChannel{name: "im", run: func(ctx context.Context, handle bub.MessageHandler) error {
			return handle(ctx, &bub.Envelope{Channel: "im", Content: "hold"})
		}}
		bubtest.NewHost(t, blocker.asOption(), bubtest.Hooks(func(h *bub.Hooks) {
			hooktest.PrependAll(&h.ProvideChannels, "im.ProvideChannels", func(_ context.Context, in bub.ChannelArgs) ([]bub.Channel, error) {
				c.handle = in.Handle
				return []bub.Channel{c}, nil
			})
		})).Gateway()
		synctest.Wait()
		assertEqual(t, c.typing.Load(), true)
		close(blocker.unblock)
		synctest.Wait()
		assertEqual(t, c.typing.Load(), false)
	})
}
