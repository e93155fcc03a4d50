package kernel_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/kernel"
)

// The tests in this file assert the durations in docs/gateway.md that no test of another behavior fixes.

// assertHappensAfter checks that condition becomes true exactly delay from now.
func assertHappensAfter(t *testing.T, delay time.Duration, condition func() bool) {
	t.Helper()
	if advanceClock(delay - time.Millisecond); condition() {
		t.Errorf("the condition is true before %v", delay)
	}
	if advanceClock(time.Millisecond); !condition() {
		t.Errorf("the condition is false after %v", delay)
	}
}

func TestBatchWaitsAtMost10Seconds(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		chat := startDebouncingGateway(t)
		for range 19 {
			receiveOperatorMessages(t, chat, "x")
			advanceClock(500 * time.Millisecond)
		}
		receiveOperatorMessages(t, chat, "x")
		assertHappensAfter(t, 500*time.Millisecond, func() bool { return len(chat.Sent()) == 1 })
		requireNoError(t, chat.Receive(bub.Envelope{Content: "ambient", Ambient: true}))
		assertHappensAfter(t, 10*time.Second, func() bool { return len(chat.Sent()) == 2 })
	})
}

func TestActiveWindowLasts60Seconds(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		_, chat := startGateway(t, withEchoModel())
		receiveOperatorMessages(t, chat, "hey")
		assertHappensAfter(t, time.Minute, func() bool {
			sentCount := len(chat.Sent())
			requireNoError(t, chat.Receive(bub.Envelope{Content: "ambient", Ambient: true}))
			synctest.Wait()
			return len(chat.Sent()) == sentCount
		})
	})
}

func TestRestartDelayDoublesUpToAMinute(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		startTimes := make(chan time.Time, 16)
		startGateway(t, withStubs(&stubChannel{name: "flaky", run: func(context.Context, bub.MessageHandler) error {
			startTimes <- time.Now()
			return errors.New("down")
		}}))
		previous := <-startTimes
		for _, seconds := range []float64{1, 2, 4, 8, 16, 32, 60, 60} {
			next := <-startTimes
			if ratio := next.Sub(previous).Seconds() / seconds; ratio < 0.8 || ratio > 1.2 {
				t.Errorf("the delay is %v, expected %v s with 20%% jitter", next.Sub(previous), seconds)
			}
			previous = next
		}
	})
}

func TestUnclassifiedSendErrorGets8Attempts(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		var attempts syncList
		startedReplica := startReplica(t, newFakeDatabase(), func(c *bubtest.Channel) {
			c.OnSend = func(context.Context, *bub.Envelope) error { attempts.addItem("send"); return errors.New("odd") }
		}, withEchoModel())
		receiveOperatorMessages(t, startedReplica.chat, "x")
		advanceClock(10 * time.Minute)
		assertEqual(t, len(attempts.getItems()), 8)
	})
}

func TestAdmissionHookFailsAfter10Seconds(t *testing.T) {
	for _, name := range []string{"ResolveSession", "AdmitMessage"} {
		t.Run(name, func(t *testing.T) {
			runWithFakeClock(t, func(t *testing.T) {
				release := make(chan struct{})
				defer close(release)
				_, chat := startGateway(t, withFaultyHook(name, func() { <-release }))
				synctest.Wait()
				assertDuration(t, 10*time.Second, func() { requireNoError(t, chat.Receive(bub.Envelope{ChatID: "bad", Content: "x"})) })
				assertEqual(t, chat.Next().Kind, bub.ReplyError)
			})
		})
	}
}

func TestOutcomeIsRetainedFor24Hours(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		db := newFakeDatabase()
		r := startReplica(t, db, nil, withEchoModel())
		requireNoError(t, r.Turn(&bub.Envelope{ID: "1", Content: "x"}).Err)
		// The record is exactly 24 hours old at one hourly scan, so the next one deletes it.
		assertHappensAfter(t, 25*time.Hour, func() bool { return db.countRecords("kernel.messages") == 0 })
	})
}

func TestOrphanIsRecoveredWithin2Seconds(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		db, blocker := newFakeDatabase(), newBlockingModel()
		one, two := startReplica(t, db, nil, blocker.asOption()), startReplica(t, db, nil, blocker.asOption())
		receiveOperatorMessages(t, one.chat, "hold")
		one.disconnect(true)
		assertHappensAfter(t, 2*time.Second, func() bool { return len(two.chat.Sent()) == 1 })
	})
}

func TestShutdownAbandonsATurn2SecondsAfterCancellingIt(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		release, chat := make(chan struct{}), bubtest.NewChannel(t, "im")
		stop := bubtest.NewHost(t, bubtest.WithChannel(chat), withFaultyHook("LoadState", func() { <-release })).Gateway()
		requireNoError(t, chat.Receive(bub.Envelope{ChatID: "bad", Content: "x"}))
		synctest.Wait()
		assertDuration(t, (25+2)*time.Second, func() { requireNoError(t, stop()) })
		close(release)
		synctest.Wait()
	})
}

func TestCloseIsAbandonedAfter10Seconds(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		a := bubtest.NewHost(t, bubtest.Wire(func(w *kernel.Wiring) error {
			w.CloseAtExit("hangs", closerFunc(func() error { <-release; return nil }))
			return nil
		}))
		assertDuration(t, 10*time.Second, func() { assertErrorContains(t, a.Close(t.Context()), "did not return") })
	})
}
