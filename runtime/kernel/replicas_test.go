package kernel_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/record"
)

const interruptedText = "interrupted before it was answered"

// A replica is one gateway on a shared database. Disconnecting it simulates a dead or paused process.
type replica struct {
	*bubtest.Agent
	*connection
	chat *bubtest.Channel
}

func startReplica(t *testing.T, db *fakeDatabase, prepare func(*bubtest.Channel), options ...bubtest.Option) replica {
	r := replica{connection: db.connect(), chat: bubtest.NewChannel(t, "im")}
	if prepare != nil {
		prepare(r.chat)
	}
	r.Agent = bubtest.NewHost(t, append(options, bubtest.WithChannel(r.chat), withRecords(r.connection), withTapes(&db.tapes))...)
	r.Gateway()
	synctest.Wait()
	return r
}

func TestStoreCallsOfATurn(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		r := startReplica(t, newFakeDatabase(), nil, withEchoModel())
		r.takeCalls()
		r.Say("plain")
		assertList(t, r.takeCalls(), "lease", "release")
		receiveOperatorMessages(t, r.chat, "stored")
		assertList(t, r.takeCalls(), "write", "lease", "release", "lease", "get", "release")
		assertEqual(t, r.db.countRecords("kernel.messages")+r.db.countRecords("kernel.lines"), 0)
		requireNoError(t, r.Turn(&bub.Envelope{ID: "1", Content: "stored, with a caller"}).Err)
		assertList(t, r.takeCalls(), "lease", "release")
	})
}

func TestARepeatedIDGetsTheFirstOutcomeUntilItExpires(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		db, blocker := newFakeDatabase(), newBlockingModel()
		one, two := startReplica(t, db, nil, blocker.asOption()), startReplica(t, db, nil, blocker.asOption())
		newMessage := func(text string) *bub.Envelope {
			return &bub.Envelope{Channel: "im", ChatID: "chat", ID: "7", Content: text}
		}
		var turns sync.WaitGroup
		for _, r := range []replica{one, one, two} {
			turns.Go(func() { assertEqual(t, r.Turn(newMessage("hold 0")).Output, "hold 0") })
			synctest.Wait()
		}
		requireNoError(t, two.chat.Receive(*newMessage("redelivered")))
		close(blocker.unblock)
		turns.Wait()
		advanceClock(23 * time.Hour)
		assertList(t, getContents(two.Turn(newMessage("hold 0")).Replies), "hold 0")
		assertList(t, blocker.prompts.getItems(), "hold 0")
		assertEqual(t, len(one.chat.Sent())+len(two.chat.Sent()), 1)

		advanceClock(3 * time.Hour)
		assertEqual(t, db.countRecords("kernel.messages"), 0)
		assertEqual(t, two.Turn(newMessage("new")).Output, "new")
	})
}

func TestOneReplicaExpiresMessagesInBatches(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		db := newFakeDatabase()
		var clockOffset atomic.Int64
		clock := bubtest.Clock(func() time.Time { return time.Now().Add(time.Duration(clockOffset.Load())) })
		one, two := startReplica(t, db, nil, withEchoModel(), clock), startReplica(t, db, nil, withEchoModel(), clock)
		for i := range 600 {
			requireNoError(t, one.Turn(&bub.Envelope{ID: fmt.Sprint(i), Content: "x"}).Err)
		}
		clockOffset.Store(int64(24 * time.Hour))
		one.takeCalls()
		two.takeCalls()
		advanceClock(time.Hour)
		assertEqual(t, db.countRecords("kernel.messages"), 0)
		// Each replica may write once to claim the expiry task; the winner then deletes in three batches.
		if writes := strings.Count(fmt.Sprint(one.takeCalls(), two.takeCalls()), "write"); writes > 5 {
			t.Errorf("it took %d writes", writes)
		}
	})
}

func TestMisconfiguredStoreStopsTheGateway(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		a := bubtest.NewHost(t, bubtest.WithChannel(bubtest.NewChannel(t, "im")), bubtest.Hooks(func(h *bub.Hooks) {
			hooktest.PrependFirst(&h.ProvideRecordStore, "db.ProvideRecordStore", func(context.Context, bub.NoArgs) (record.Store, error) {
				return nil, bub.Errorf(bub.ErrorConfig, "db.url is not set")
			})
		}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assertErrorContains(t, a.Serve(ctx), "db.url is not set")
	})
}

func TestARepeatedIDGetsTheFirstFailure(t *testing.T) {
	t.Parallel()
	a := bubtest.NewHost(t, bubtest.WithModel(bubtest.NewModel(bubtest.Fail(bub.Errorf(bub.ErrorProvider, "no credit")))))
	for range 2 {
		err := a.Turn(&bub.Envelope{ID: "1"}).Err
		assertEqual(t, fmt.Sprint(bub.KindOf(err), ": ", err), "provider: no credit")
		assertEqual(t, errors.Is(err, bub.ErrFinal), true)
	}
}

func TestMessagesKeepTheirOrderAcrossReplicas(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		db, blocker := newFakeDatabase(), newBlockingModel()
		one, two := startReplica(t, db, nil, blocker.asOption()), startReplica(t, db, nil, blocker.asOption())
		receiveOperatorMessages(t, one.chat, "hold")
		receiveOperatorMessages(t, two.chat, "2")
		receiveOperatorMessages(t, one.chat, "3")
		receiveOperatorMessages(t, two.chat, "4")
		advanceClock(time.Minute)
		close(blocker.unblock)
		advanceClock(time.Minute)
		assertList(t, blocker.prompts.getItems(), "hold", "2", "3", "4")
		assertList(t, getContents(two.chat.Sent()), "2", "4")
	})
}

func TestPausedReplicasMessagesAreRecoveredInOrder(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		db, blocker := newFakeDatabase(), newBlockingModel()
		one, two := startReplica(t, db, nil, blocker.asOption()), startReplica(t, db, nil, blocker.asOption())
		receiveOperatorMessages(t, one.chat, "hold", "2")
		var caller bubtest.Turn
		go func() { caller = one.Turn(&bub.Envelope{Channel: "im", ChatID: "chat", ID: "3", Content: "3"}) }()
		synctest.Wait()
		one.disconnect(true)
		receiveOperatorMessages(t, two.chat, "4")
		advanceClock(time.Minute)
		assertContains(t, two.chat.Next().Content, interruptedText)
		assertList(t, getContents(two.chat.Sent()[1:]), "2", "3", "4")

		close(blocker.unblock)
		one.reconnect()
		advanceClock(time.Minute)
		assertList(t, blocker.prompts.getItems(), "hold", "2", "3", "4")
		assertList(t, getContents(one.chat.Sent()))
		assertEqual(t, caller.Output, "3")
		receiveOperatorMessages(t, one.chat, "5")
		assertEqual(t, one.chat.Next().Content, "5")
	})
}

func TestAnotherReplicaDeliversAnUndeliveredOutcome(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		db, blocker := newFakeDatabase(), newBlockingModel()
		one := startReplica(t, db, func(c *bubtest.Channel) {
			c.OnSend = func(ctx context.Context, _ *bub.Envelope) error { <-ctx.Done(); return ctx.Err() }
		}, blocker.asOption())
		two := startReplica(t, db, nil, blocker.asOption())
		receiveOperatorMessages(t, one.chat, "answered")
		advanceClock(time.Minute)
		assertList(t, getContents(two.chat.Sent()))
		one.disconnect(true)
		advanceClock(time.Minute)
		assertList(t, getContents(two.chat.Sent()), "answered")
		assertList(t, blocker.prompts.getItems(), "answered")
	})
}

func TestShortStoreOutageLosesNoMessages(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		blocker := newBlockingModel()
		r := startReplica(t, newFakeDatabase(), nil, blocker.asOption())
		receiveOperatorMessages(t, r.chat, "hold", "2")
		r.disconnect(false)
		close(blocker.unblock)
		err := r.chat.Receive(bub.Envelope{ChatID: "other", Content: "refused"})
		assertEqual(t, bub.KindOf(err), bub.ErrorTemporary)
		assertList(t, getContents(r.chat.Sent()))

		time.AfterFunc(5*time.Second, r.reconnect)
		receiveOperatorMessages(t, r.chat, "3")
		advanceClock(time.Minute)
		assertList(t, getContents(r.chat.Sent()), "hold", "2", "3")
	})
}

func TestExclusiveChannelFailsOver(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		db, exclusive := newFakeDatabase(), func(c *bubtest.Channel) { c.Exclusive = true }
		one, two := startReplica(t, db, exclusive), startReplica(t, db, exclusive)
		getRunningStates := func() string { advanceClock(time.Minute); return fmt.Sprint(one.chat.Running(), two.chat.Running()) }
		assertEqual(t, getRunningStates(), "true false")
		one.disconnect(true)
		advanceClock(2 * time.Second)
		one.reconnect()
		assertEqual(t, getRunningStates(), "false true")
	})
}

// Three replicas receive messages while connections drop, leases expire, and store
// calls fail before or after they take effect.
func TestEveryAcknowledgedMessageHasOneOutcome(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { runWithFakeClock(t, func(t *testing.T) { runFaultInjection(t, seed) }) })
	}
}

func runFaultInjection(t *testing.T, seed uint64) {
	db, random, faults := newFakeDatabase(), rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2))
	db.shouldFail = func(bool) bool { return faults.IntN(40) == 0 }
	var runs syncList
	model := withModelFunc(func(ctx context.Context, in bub.ModelArgs) (string, error) {
		runs.addItem(in.State.Message.ChatID + " " + in.Prompt.String())
		select {
		case <-time.After(300 * time.Millisecond):
			return in.Prompt.String(), nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	})
	var replicas []replica
	for range 3 {
		replicas = append(replicas, startReplica(t, db, nil, model))
	}

	const messages = 150
	for i := range messages {
		if r := replicas[random.IntN(3)]; random.IntN(12) == 0 {
			r.disconnect(random.IntN(3) > 0)
			time.AfterFunc(time.Duration(random.IntN(8000))*time.Millisecond, r.reconnect)
		}
		m := bub.Envelope{ID: strconv.Itoa(i), ChatID: strconv.Itoa(random.IntN(5)), Content: strconv.Itoa(i)}
		for { // A source redelivers a message until it is acknowledged, and sometimes once more.
			err := replicas[random.IntN(3)].chat.Receive(m)
			if err == nil && random.IntN(8) > 0 {
				break
			}
			if errors.Is(err, bub.ErrBusy) {
				time.Sleep(time.Second)
			}
		}
		time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
	}
	advanceClock(5 * time.Minute)

	last := map[string]int{}
	for _, turn := range runs.getItems() {
		chat, text, _ := strings.Cut(turn, " ")
		n, _ := strconv.Atoi(text)
		if before, ok := last[chat]; ok && n <= before {
			t.Errorf("in chat %s, message %d ran after %d", chat, n, before)
		}
		last[chat] = n
	}
	outcomes := map[string][]string{}
	for _, r := range replicas {
		for _, reply := range r.chat.Sent() {
			outcomes[reply.ReplyTo] = append(outcomes[reply.ReplyTo], reply.Content)
		}
		assertEqual(t, r.Load(), bub.Load{})
	}
	for i := range messages {
		id := strconv.Itoa(i)
		if got := slices.Compact(outcomes[id]); len(got) != 1 || (got[0] != id && !strings.Contains(got[0], interruptedText)) {
			t.Errorf("message %s has the outcomes %q", id, got)
		}
	}
	assertEqual(t, db.countRecords("kernel.lines"), 0)
}
