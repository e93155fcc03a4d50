package kernel_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

// runWithFakeClock runs f in a synctest bubble, which fails if a goroutine outlives f.
func runWithFakeClock(t *testing.T, f func(*testing.T)) {
	t.Parallel()
	synctest.Test(t, f)
}

// advanceClock advances the fake clock by d, and waits until all goroutines are blocked.
func advanceClock(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// startGateway starts a gateway with one fake channel.
func startGateway(t *testing.T, options ...bubtest.Option) (*bubtest.Agent, *bubtest.Channel) {
	chat := bubtest.NewChannel(t, "im")
	a := bubtest.NewHost(t, append(options, bubtest.WithChannel(chat))...)
	a.Gateway()
	return a, chat
}

func receiveOperatorMessages(t *testing.T, c *bubtest.Channel, texts ...string) {
	t.Helper()
	for _, text := range texts {
		requireNoError(t, c.Receive(bub.Envelope{Content: text, Operator: true}))
		synctest.Wait()
	}
}

func TestSessionsRunInParallelAndEachInOrder(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		blocker := newBlockingModel()
		a, chat := startGateway(t, blocker.asOption())
		receiveOperatorMessages(t, chat, "hold", "2", "3")
		requireNoError(t, chat.Receive(bub.Envelope{ChatID: "other", Content: "elsewhere"}))
		synctest.Wait()
		assertList(t, getContents(chat.Sent()), "elsewhere")
		assertEqual(t, a.Load(), bub.Load{Running: 1, Waiting: 2})
		close(blocker.unblock)
		synctest.Wait()
		assertList(t, getContents(chat.Sent()), "elsewhere", "hold", "2", "3")
		assertEqual(t, a.Load(), bub.Load{})
	})
}

func TestAdmitMessageControlsQueueOrder(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		blocker := newBlockingModel()
		var snapshots syncList
		a, chat := startGateway(t, blocker.asOption(), withAdmitFunc(func(in bub.AdmitArgs) bub.Admission {
			snapshots.addItem(fmt.Sprint(in.Turn))
			return map[string]bub.Admission{"urgent": bub.AdmitProcess, "spam": bub.AdmitDrop, "untaken": bub.AdmitSteer}[in.Message.Content]
		}))
		receiveOperatorMessages(t, chat, "hold", "later", "spam", "untaken", "urgent")
		assertList(t, snapshots.getItems(), "{false 0}", "{true 0}", "{true 1}", "{true 1}", "{true 2}")
		close(blocker.unblock)
		synctest.Wait()
		assertList(t, getContents(chat.Sent()), "hold", "urgent", "later", "untaken")
		assertEqual(t, len(a.Turn(bubtest.Message("spam")).Events), 0)
		remaining, _ := a.Steering(t.Context(), "im:chat")
		assertList(t, getContents(remaining))
	})
}

func TestSteeringReachesTheNextStepWithoutPrivilegeEscalation(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		proceed := make(chan struct{})
		model := bubtest.NewModel(func(context.Context, *bub.LLMRequest) (bub.Message, error) {
			<-proceed
			return bub.Message{}, nil
		}, bubtest.Repeat(), bubtest.Repeat())
		a, chat := startGateway(t, bubtest.WithModel(model), withAdmitFunc(func(bub.AdmitArgs) bub.Admission { return bub.AdmitSteer }))
		receiveOperatorMessages(t, chat, "start", "left")
		requireNoError(t, chat.Receive(bub.Envelope{Content: "guest"}))
		var steered bubtest.Turn
		go func() { steered = a.Turn(&bub.Envelope{SessionID: "im:chat", Operator: true, Content: "right"}) }()
		synctest.Wait()
		close(proceed)
		advanceClock(time.Minute)
		assertList(t, getContents(chat.Sent()), "right", "guest")
		assertEqual(t, model.Requests()[1].Messages[2].Content.String(), "left")
		assertEqual(t, len(steered.Events), 0)
		requireNoError(t, steered.Err)
		assertEqual(t, a.Load(), bub.Load{})
	})
}

func TestRepeatedIDOfSteeredMessageHasNoReplies(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		proceed := make(chan struct{})
		model := bubtest.NewModel(func(context.Context, *bub.LLMRequest) (bub.Message, error) {
			<-proceed
			return bub.Message{}, nil
		}, bubtest.Repeat())
		a, _ := startGateway(t, bubtest.WithModel(model), withAdmitFunc(func(bub.AdmitArgs) bub.Admission { return bub.AdmitSteer }))
		turns := make([]bubtest.Turn, 3)
		runTurn := func(index int, id string) { turns[index] = a.Turn(&bub.Envelope{ID: id, ChatID: "chat", Content: id}) }
		for index, id := range []string{"start", "steer"} {
			go runTurn(index, id)
			synctest.Wait()
		}
		close(proceed)
		advanceClock(time.Minute)
		runTurn(2, "steer")
		assertList(t, getContents(turns[0].Replies), "steer")
		assertList(t, getContents(turns[1].Replies))
		assertList(t, getContents(turns[2].Replies))
	})
}

func TestQuitBypassesAFullSessionQueue(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		blocker := newBlockingModel()
		_, chat := startGateway(t, blocker.asOption(), bubtest.Setting("max_session_waiting", "2"))
		receiveOperatorMessages(t, chat, "hold", "2")
		requireNoError(t, chat.Receive(bub.Envelope{Content: ",quit"}))
		advanceClock(time.Minute)
		assertList(t, getContents(chat.Sent()))
		receiveOperatorMessages(t, chat, ",quit", "next")
		advanceClock(time.Minute)
		assertList(t, getContents(chat.Sent()), "Stopped.", "next")
		assertList(t, blocker.prompts.getItems(), "hold", "next")
	})
}

func TestQueueLimitsReturnErrBusy(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		blocker := newBlockingModel()
		a, chat := startGateway(t, blocker.asOption(), bubtest.Setting("max_turns", "2"), bubtest.Setting("max_waiting", "66"))
		receiveBlockingMessage := func(chatID string) error {
			defer synctest.Wait()
			return chat.Receive(bub.Envelope{ChatID: chatID, Content: "hold"})
		}
		for range 65 {
			requireNoError(t, receiveBlockingMessage("a"))
		}
		assertEqual(t, errors.Is(receiveBlockingMessage("a"), bub.ErrBusy), true)
		requireNoError(t, errors.Join(receiveBlockingMessage("b"), receiveBlockingMessage("c"), receiveBlockingMessage("d")))
		assertEqual(t, a.Load(), bub.Load{Running: 2, Waiting: 66})
		assertEqual(t, errors.Is(receiveBlockingMessage("e"), bub.ErrBusy), true)
		assertEqual(t, errors.Is(a.Turn(bubtest.Message("hi")).Err, bub.ErrBusy), true)
		close(blocker.unblock)
		synctest.Wait()
		assertEqual(t, len(chat.Sent()), 68)
	})
}

func TestCanceledCallerDequeuesOnlyUnstoredMessages(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		blocker := newBlockingModel()
		a, chat := startGateway(t, blocker.asOption())
		receiveOperatorMessages(t, chat, "hold")
		for _, m := range []*bub.Envelope{{SessionID: "im:chat", Content: "plain"}, {SessionID: "im:chat", Content: "stored", ID: "1"}} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			_, err := bub.StreamText(a.Run(ctx, m))
			cancel()
			assertEqual(t, errors.Is(err, context.DeadlineExceeded), true)
		}
		close(blocker.unblock)
		assertEqual(t, a.Turn(&bub.Envelope{SessionID: "im:chat", ID: "1", Content: "stored"}).Output, "stored")
		assertList(t, blocker.prompts.getItems(), "hold", "stored")
	})
}

func startDebouncingGateway(t *testing.T) *bubtest.Channel {
	chat := bubtest.NewChannel(t, "im")
	chat.Debounce = true
	bubtest.NewHost(t, withEchoModel(), bubtest.WithChannel(chat)).Gateway()
	return chat
}

func TestDebounceBatchesMessagesUntilMaxWait(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		chat := startDebouncingGateway(t)
		receiveOperatorMessages(t, chat, "a")
		advanceClock(900 * time.Millisecond)
		receiveOperatorMessages(t, chat, "b", ",help quit")
		advanceClock(900 * time.Millisecond)
		assertEqual(t, chat.Next().Kind, bub.ReplyCommand)
		assertEqual(t, len(chat.Sent()), 1)
		advanceClock(100 * time.Millisecond)
		assertList(t, getContents(chat.Sent()[1:]), "a\nb")

		for range 12 { // A batch that never becomes idle runs after max_wait_seconds.
			receiveOperatorMessages(t, chat, "x")
			advanceClock(900 * time.Millisecond)
		}
		assertEqual(t, len(chat.Sent()), 3)
	})
}

func TestBatchSeparatesOperatorsFromGuests(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		var turns syncList
		chat := bubtest.NewChannel(t, "im")
		chat.Debounce = true
		bubtest.NewHost(t, bubtest.WithChannel(chat), withModelFunc(func(_ context.Context, in bub.ModelArgs) (string, error) {
			turns.addItem(fmt.Sprint(in.State.Message.Operator, " ", in.Prompt))
			return "ok", nil
		})).Gateway()
		requireNoError(t, chat.Receive(bub.Envelope{SenderID: "eve", Content: ",rm x"}))
		requireNoError(t, chat.Receive(bub.Envelope{SenderID: "bob", Content: "yes"}))
		requireNoError(t, chat.Receive(bub.Envelope{SenderID: "ann", Content: "hello", Operator: true}))
		advanceClock(time.Minute)
		assertList(t, turns.getItems(), "false [eve] ,rm x\n[bob] yes", "true hello")
	})
}

func TestBatchPreservesSendersAndContext(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		var turns syncList
		chat := bubtest.NewChannel(t, "im")
		chat.Debounce = true
		bubtest.NewHost(t, bubtest.WithChannel(chat), withModelFunc(func(_ context.Context, in bub.ModelArgs) (string, error) {
			turns.addItem(fmt.Sprint(in.State.Message.Context, "\n", in.Prompt))
			return "ok", nil
		})).Gateway()
		type messageContext = map[string]string
		requireNoError(t, chat.Receive(bub.Envelope{SenderID: "1", Content: "why?", Context: messageContext{"chat": "ops", "name": "Ann", "quote": "a\nb", "_own": "1"}}))
		requireNoError(t, chat.Receive(bub.Envelope{SenderID: "2", Content: "yes", Context: messageContext{"chat": "ops", "name": "Bob", "_own": "2"}}))
		advanceClock(time.Minute)
		assertList(t, turns.getItems(), `map[_own:2 chat:ops]
[1 name="Ann" quote="a\nb"] why?
[2 name="Bob"] yes`)
	})
}

func TestAmbientMessagesAreAdmittedOnlyInTheActiveWindow(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		chat := startDebouncingGateway(t)
		receiveAmbient := func(text string) { requireNoError(t, chat.Receive(bub.Envelope{Content: text, Ambient: true})) }
		receiveAmbient("too early")
		receiveOperatorMessages(t, chat, "hey")
		advanceClock(30 * time.Second)
		receiveAmbient("by the way")
		advanceClock(9 * time.Second)
		assertList(t, getContents(chat.Sent()), "hey")
		advanceClock(22 * time.Second)
		receiveAmbient("too late")
		advanceClock(time.Minute)
		assertList(t, getContents(chat.Sent()), "hey", "by the way")
	})
}

func TestLargeMessagesAreBoundedByTheirSize(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		blocker := newBlockingModel()
		a := bubtest.NewHost(t, blocker.asOption())
		video := &bub.Envelope{Content: "hold", Media: []bub.Part{{MIME: "video/mp4", Data: make([]byte, 60<<20)}}}
		go a.Turn(video)
		synctest.Wait()
		assertEqual(t, errors.Is(a.Turn(video).Err, bub.ErrBusy), true)
		assertEqual(t, a.Say("small"), "small")
		close(blocker.unblock)
		synctest.Wait()
		requireNoError(t, a.Turn(video).Err)
	})
}

func TestSessionLeaseSerializesTwoProcesses(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		blocker := newBlockingModel()
		a := bubtest.NewHost(t, blocker.asOption(), withTapes(new(persistentTapes)))
		go a.Turn(bubtest.Message("hold"))
		synctest.Wait()
		time.AfterFunc(time.Minute, func() {
			assertList(t, blocker.prompts.getItems(), "hold")
			close(blocker.unblock)
		})
		exit := a.Command("run", "second")
		assertEqual(t, exit.Stdout, "[cli:local]\nsecond\n")
		assertContains(t, exit.Stderr, "another process is using this session")
	})
}

// This test is not parallel, because it measures the whole heap.
func TestIdleSessionRetainsNoMemory(t *testing.T) {
	a := bubtest.NewHost(t, withEchoModel())
	measureHeapAfterTurns := func(from, to int) int64 {
		for i := from; i < to; i++ {
			requireNoError(t, a.Turn(&bub.Envelope{ChatID: fmt.Sprint(i), Content: "hi"}).Err)
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	if before, after := measureHeapAfterTurns(0, 100), measureHeapAfterTurns(100, 10_100); after-before > 160_000 {
		t.Errorf("10,000 sessions retain %d bytes", after-before)
	}
}
