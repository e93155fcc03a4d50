package kernel_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/tape"
)

// newTimedMessage returns a message of the session im:chat whose deadline is timeout from now.
func newTimedMessage(id, content string, timeout time.Duration) *bub.Envelope {
	return &bub.Envelope{SessionID: "im:chat", Channel: "web", ID: id, Content: content, Operator: true, Deadline: time.Now().Add(timeout)}
}

// assertDuration checks that f takes exactly expected on the fake clock.
func assertDuration(t *testing.T, expected time.Duration, f func()) {
	t.Helper()
	start := time.Now()
	f()
	assertEqual(t, time.Since(start), expected)
}

func assertFinalTimeout(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, bub.ErrDeadline) || !errors.Is(err, bub.ErrFinal) {
		t.Errorf("got %v, expected a final timeout", err)
	}
}

func TestTimeoutIsTheFinalOutcomeOfAnID(t *testing.T) {
	for _, state := range []string{"running", "waiting", "waiting for another replica"} {
		t.Run(state, func(t *testing.T) {
			runWithFakeClock(t, func(t *testing.T) {
				db, blocker := newFakeDatabase(), newBlockingModel()
				one, two := startReplica(t, db, nil, blocker.asOption()), startReplica(t, db, nil, blocker.asOption())
				expectedPrompt := "hold first"
				switch state {
				case "waiting":
					receiveOperatorMessages(t, one.chat, expectedPrompt)
				case "waiting for another replica":
					receiveOperatorMessages(t, two.chat, expectedPrompt)
				default:
					expectedPrompt = "hold"
				}
				assertDuration(t, 3*time.Second, func() { assertFinalTimeout(t, one.Turn(newTimedMessage("1", "hold", 3*time.Second)).Err) })
				assertDuration(t, 0, func() { assertFinalTimeout(t, two.Turn(newTimedMessage("1", "hold", 3*time.Second)).Err) })
				close(blocker.unblock)
				advanceClock(time.Minute)
				assertFinalTimeout(t, one.Turn(newTimedMessage("1", "hold", time.Hour)).Err)
				assertList(t, blocker.prompts.getItems(), expectedPrompt)
				assertEqual(t, db.countRecords("kernel.lines"), 0)
				assertEqual(t, one.Load(), bub.Load{})
			})
		})
	}
}

func TestDeadlineAppliesWithoutTheCaller(t *testing.T) {
	for _, crashes := range []bool{false, true} {
		t.Run(fmt.Sprint("crashes=", crashes), func(t *testing.T) {
			runWithFakeClock(t, func(t *testing.T) {
				db, blocker := newFakeDatabase(), newBlockingModel()
				one, two := startReplica(t, db, nil, blocker.asOption()), startReplica(t, db, nil, blocker.asOption())
				requireNoError(t, one.chat.Receive(bub.Envelope{Content: "hold first", Deadline: time.Now().Add(3 * time.Second)}))
				m := newTimedMessage("1", "hold", 10*time.Second)
				m.Channel = "im"
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				_, err := bub.StreamText(one.Run(ctx, m))
				assertEqual(t, errors.Is(err, context.DeadlineExceeded), true)
				survivor := one
				if crashes {
					one.disconnect(true)
					survivor = two
				}
				advanceClock(9*time.Second - time.Millisecond)
				assertList(t, blocker.prompts.getItems(), "hold first", "hold")
				assertEqual(t, survivor.Load().Running, 1)
				advanceClock(time.Millisecond)
				assertEqual(t, survivor.Load().Running, 0)
				assertFinalTimeout(t, survivor.Turn(m).Err)
			})
		})
	}
}

func TestDeadlineAppliesBehindARecoveredTurn(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		db, blocker := newFakeDatabase(), newBlockingModel()
		one, two := startReplica(t, db, nil, blocker.asOption()), startReplica(t, db, nil, blocker.asOption())
		receiveOperatorMessages(t, one.chat, "hold 1", "hold 2")
		one.disconnect(true)
		assertDuration(t, 3*time.Second, func() { assertFinalTimeout(t, two.Turn(newTimedMessage("1", "late", 3*time.Second)).Err) })
		receiveOperatorMessages(t, two.chat, "3")
		assertList(t, blocker.prompts.getItems(), "hold 1", "hold 2")
		close(blocker.unblock)
		advanceClock(time.Minute)
		assertList(t, blocker.prompts.getItems(), "hold 1", "hold 2", "3")
	})
}

func TestRepeatedIDWithOtherContentIsRejected(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		blocker := newBlockingModel()
		r := startReplica(t, newFakeDatabase(), nil, blocker.asOption())
		go r.Turn(&bub.Envelope{ID: "1", Content: "hold"})
		for _, endTurn := range []func(){func() {}, func() { close(blocker.unblock) }} {
			endTurn()
			synctest.Wait()
			for _, m := range []*bub.Envelope{{ID: "1", Content: "other"}, {ID: "1", Content: "hold", Media: []bub.Part{{MIME: "image/png", Data: []byte("x")}}}} {
				err := r.Turn(m).Err
				assertEqual(t, errors.Is(err, bub.ErrConflictingID) && !errors.Is(err, bub.ErrFinal), true)
			}
		}
		assertEqual(t, r.Turn(&bub.Envelope{ID: "1", Content: "hold"}).Output, "hold")
		assertList(t, blocker.prompts.getItems(), "hold")
	})
}

func TestTurnThatIgnoresCancellationIsAbandoned(t *testing.T) {
	for _, cause := range []string{"deadline", "quit"} {
		t.Run(cause, func(t *testing.T) {
			runWithFakeClock(t, func(t *testing.T) {
				release, lateWrite := make(chan struct{}), make(chan error)
				r := startReplica(t, newFakeDatabase(), nil, bubtest.Setting("max_turns", "1"), withModelFunc(func(ctx context.Context, in bub.ModelArgs) (string, error) {
					if in.Prompt.String() == "hang" {
						<-release
						lateWrite <- in.State.Tape.Append(context.WithoutCancel(ctx), tape.Anchor("late", nil))
					}
					return in.Prompt.String(), nil
				}))
				go r.Turn(newTimedMessage("1", "hang", time.Minute))
				if advanceClock(time.Second); cause == "quit" {
					receiveOperatorMessages(t, r.chat, ",quit")
				} else {
					advanceClock(59 * time.Second)
				}
				receiveOperatorMessages(t, r.chat, "next")
				advanceClock(5*time.Second - time.Millisecond)
				assertList(t, getContents(r.chat.Sent()))
				advanceClock(time.Millisecond)
				assertContains(t, strings.Join(getContents(r.chat.Sent()), " "), "next")
				close(release)
				assertErrorContains(t, <-lateWrite, "abandoned")
			})
		})
	}
}

func TestUnavailableStoreRejectsAMessageAfter20Seconds(t *testing.T) {
	for _, callDuration := range []time.Duration{0, 30 * time.Second} {
		t.Run(fmt.Sprint("each call fails after ", callDuration), func(t *testing.T) {
			runWithFakeClock(t, func(t *testing.T) {
				r := startReplica(t, newFakeDatabase(), nil, withEchoModel())
				r.disconnect(false)
				r.latency.Store(int64(callDuration))
				done := make(chan error)
				for _, send := range []func() error{
					func() error { return r.chat.Receive(bub.Envelope{Content: "stored"}) },
					func() error { return r.chat.Receive(bub.Envelope{Content: "stored, in the same session"}) },
					func() error { return r.Turn(&bub.Envelope{ChatID: "a", ID: "1", Content: "stored, with a caller"}).Err },
					func() error { return r.Turn(&bub.Envelope{ChatID: "b", Content: "not stored"}).Err },
				} {
					go assertDuration(t, 20*time.Second, func() { done <- send() })
				}
				for range 4 {
					assertEqual(t, bub.KindOf(<-done), bub.ErrorTemporary)
				}
				r.latency.Store(0)
				advanceClock(time.Minute)
				assertEqual(t, r.Load(), bub.Load{})
			})
		})
	}
}

func TestMessageStoredAfterItsTimeoutRunsOnce(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		blocker := newBlockingModel()
		r := startReplica(t, newFakeDatabase(), nil, blocker.asOption())
		r.latency.Store(int64(25 * time.Second))
		m := &bub.Envelope{ID: "1", Content: "slow"}
		assertEqual(t, bub.KindOf(r.Turn(m).Err), bub.ErrorTemporary)
		r.latency.Store(0)
		advanceClock(time.Minute)
		assertEqual(t, r.Turn(m).Output, "slow")
		assertList(t, blocker.prompts.getItems(), "slow")
	})
}
