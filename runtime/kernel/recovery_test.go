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
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

func newAssistantEntry(text string, calls ...bub.ToolCall) tape.Entry {
	return transcript.NewMessageEntry(bub.Message{Role: bub.RoleAssistant, Content: bub.Text(text), Calls: calls})
}

// withStallingModel installs a model stage that emits output, makes one Append call for each of batches, and then
// blocks until its turn is cancelled. For the prompt "other", it only appends and returns an answer.
func withStallingModel(output string, batches ...[]tape.Entry) bubtest.Option {
	return bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.RunModelStream, "model.RunModelStream", func(ctx context.Context, in bub.ModelArgs) (bub.Stream, error) {
			if in.Prompt.String() == "other" {
				return bub.TextStream("other"), in.State.Tape.Append(ctx, newAssistantEntry("other"))
			}
			return func(yield func(bub.Event, error) bool) {
				yield(bub.Event{Kind: bub.EventText, Text: output}, nil)
				for _, batch := range batches {
					if err := in.State.Tape.Append(ctx, batch...); err != nil {
						panic(err)
					}
				}
				<-ctx.Done()
			}, nil
		})
		hooktest.PrependAll(&h.RenderOutbound, "render.RenderOutbound", func(_ context.Context, in bub.OutputArgs) ([]*bub.Envelope, error) {
			return []*bub.Envelope{in.Message.Reply("rendered " + string(in.Output))}, nil
		})
	})
}

func TestAnswerOnTheTapeIsDeliveredAfterACrash(t *testing.T) {
	answer, event := newAssistantEntry("answer"), tape.Entry{Kind: tape.KindEvent, Payload: []byte(`{"name":"run"}`)}
	userMessage := transcript.NewMessageEntry(bub.Message{Role: bub.RoleUser, Content: bub.Text("more")})
	for name, c := range map[string]struct {
		model    bubtest.Option
		expected string
	}{
		"complete":         {withStallingModel("answer", []tape.Entry{answer, event}, []tape.Entry{event}), "rendered answer"},
		"not on the tape":  {withStallingModel("answer"), interruptedText},
		"with a tool call": {withStallingModel("answer", []tape.Entry{newAssistantEntry("answer", bub.ToolCall{ID: "1", Name: "x", Arguments: []byte("{}")})}), interruptedText},
		"partial":          {withStallingModel("answer", []tape.Entry{answer, transcript.NewErrorEntry(bub.ErrorProvider, "cut")}), interruptedText},
		"continued":        {withStallingModel("answer", []tape.Entry{answer}, []tape.Entry{userMessage}), interruptedText},
		"changed":          {withStallingModel("[redacted]", []tape.Entry{answer}), interruptedText},
	} {
		t.Run(name, func(t *testing.T) {
			runWithFakeClock(t, func(t *testing.T) {
				db := newFakeDatabase()
				one, two := startReplica(t, db, nil, c.model), startReplica(t, db, nil, c.model)
				receiveOperatorMessages(t, one.chat, "question")
				direct := &bub.Envelope{Channel: "web", ID: "1", Content: "question"}
				go one.Turn(direct)
				synctest.Wait()
				one.disconnect(true)
				assertEqual(t, two.Turn(&bub.Envelope{Channel: "web", Content: "other"}).Output, "other")
				advanceClock(2 * time.Second)
				assertContains(t, strings.Join(getContents(two.chat.Sent()), "|"), c.expected)
				for range 2 {
					turn := two.Turn(direct)
					assertContains(t, fmt.Sprint(getContents(turn.Replies), turn.Err), c.expected)
				}
			})
		})
	}
}

func TestReplyOfADirectTurnToAChannelSurvivesACrash(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		db := newFakeDatabase()
		forward := bubtest.Hooks(func(h *bub.Hooks) {
			hooktest.PrependAll(&h.RenderOutbound, "forward.RenderOutbound", func(context.Context, bub.OutputArgs) ([]*bub.Envelope, error) {
				return []*bub.Envelope{{Channel: "im", Content: "forwarded"}}, nil
			})
		})
		one := startReplica(t, db, func(c *bubtest.Channel) {
			c.OnSend = func(ctx context.Context, _ *bub.Envelope) error { <-ctx.Done(); return ctx.Err() }
		}, withEchoModel(), forward)
		two := startReplica(t, db, nil, withEchoModel(), withStubs(&stubChannel{name: "other", run: func(context.Context, bub.MessageHandler) error { return nil }}))
		go one.Turn(&bub.Envelope{Channel: "other", ID: "1", Content: "x"})
		synctest.Wait()
		one.disconnect(true)
		advanceClock(2 * time.Second)
		assertList(t, getContents(two.chat.Sent()), "forwarded")
	})
}

func TestAnswerIsStoredOnce(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		db := newFakeDatabase()
		r := startReplica(t, db, func(c *bubtest.Channel) { c.Debounce = true }, withModelFunc(func(context.Context, bub.ModelArgs) (string, error) { return "the answer", nil }))
		for _, id := range []string{"1", "2", "3"} {
			requireNoError(t, r.chat.Receive(bub.Envelope{ID: id, Content: "x"}))
		}
		advanceClock(time.Minute)
		copyCount := 0
		for stored, err := range db.connect().List(t.Context(), "kernel.messages") {
			requireNoError(t, err)
			copyCount += strings.Count(string(stored.Value), "the answer")
		}
		assertEqual(t, copyCount, 1)
		assertEqual(t, r.Turn(&bub.Envelope{Channel: "im", ChatID: "chat", ID: "3", Content: "x"}).Output, "the answer")
	})
}

// Each store call in turn takes effect but fails, as after a failed sync. Its records must be written again before
// the message is acknowledged or its reply is sent.
func TestRecordsOfAFailedWriteAreWrittenAgain(t *testing.T) {
	for failingCall := range 3 {
		t.Run(fmt.Sprint("call ", failingCall), func(t *testing.T) {
			runWithFakeClock(t, func(t *testing.T) {
				db, blocker := newFakeDatabase(), newBlockingModel()
				r := startReplica(t, db, func(c *bubtest.Channel) {
					c.OnSend = func(context.Context, *bub.Envelope) error { assertEqual(t, db.countUnsyncedRecords(), 0); return nil }
				}, blocker.asOption())
				callCount := 0
				db.shouldFail = func(after bool) bool {
					if after {
						callCount++
					}
					return after && callCount == failingCall+1
				}
				requireNoError(t, r.chat.Receive(bub.Envelope{ID: "1", Content: "hold"}))
				if failingCall == 0 {
					assertEqual(t, db.countUnsyncedRecords(), 0)
				}
				advanceClock(time.Second)
				close(blocker.unblock)
				advanceClock(time.Minute)
				assertList(t, getContents(r.chat.Sent()), "hold")
			})
		})
	}
}

func TestDirectStartThatFailsAfterTakingEffectStillRuns(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		db, hasFailed := newFakeDatabase(), false
		r := startReplica(t, db, nil, withEchoModel())
		db.shouldFail = func(after bool) (fails bool) {
			fails, hasFailed = after && !hasFailed, hasFailed || after
			return fails
		}
		assertEqual(t, r.Turn(&bub.Envelope{ID: "1", Content: "x"}).Output, "x")
	})
}

func TestQuitReachesAnotherReplica(t *testing.T) {
	for _, fromChannel := range []bool{false, true} {
		t.Run(fmt.Sprint("fromChannel=", fromChannel), func(t *testing.T) {
			runWithFakeClock(t, func(t *testing.T) {
				db, blocker := newFakeDatabase(), newBlockingModel()
				one, two := startReplica(t, db, nil, blocker.asOption()), startReplica(t, db, nil, blocker.asOption())
				if fromChannel {
					receiveOperatorMessages(t, one.chat, "hold", "hold 2")
					receiveOperatorMessages(t, two.chat, ",quit")
				} else {
					go func() {
						assertErrorContains(t, one.Turn(newTimedMessage("1", "hold", time.Hour)).Err, "stopped by ,quit")
					}()
					synctest.Wait()
					go func() { assertEqual(t, two.Turn(newTimedMessage("", ",quit", time.Hour)).Output, "Stopped.") }()
					synctest.Wait()
				}
				receiveOperatorMessages(t, one.chat, "later")
				advanceClock(2 * time.Second)
				assertEqual(t, one.Load().Running, 0)
				advanceClock(time.Minute)
				assertList(t, blocker.prompts.getItems(), "hold", "later")
				assertList(t, getContents(one.chat.Sent()), "later")
				assertEqual(t, db.countRecords("kernel.lines"), 0)
			})
		})
	}
}

func TestSteeringReachesAnotherReplica(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		db, proceed := newFakeDatabase(), make(chan struct{})
		model := bubtest.NewModel(func(context.Context, *bub.LLMRequest) (bub.Message, error) {
			<-proceed
			return bub.Message{}, nil
		}, bubtest.Repeat(), bubtest.Repeat())
		steerIfRunning := withAdmitFunc(func(in bub.AdmitArgs) bub.Admission {
			return map[bool]bub.Admission{true: bub.AdmitSteer}[in.Turn.Running]
		})
		one, two := startReplica(t, db, nil, bubtest.WithModel(model), steerIfRunning), startReplica(t, db, nil, bubtest.WithModel(model), steerIfRunning)
		receiveOperatorMessages(t, one.chat, "start")
		receiveOperatorMessages(t, two.chat, "left")
		requireNoError(t, two.chat.Receive(bub.Envelope{Content: "guest"}))
		advanceClock(2 * time.Second)
		close(proceed)
		advanceClock(time.Minute)
		assertList(t, getContents(one.chat.Sent()), "left")
		assertList(t, getContents(two.chat.Sent()), "guest")
		assertEqual(t, db.countRecords("kernel.lines")+db.countRecords("kernel.messages"), 0)
	})
}

func TestMemorySettingBoundsMessages(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		blocker := newBlockingModel()
		a := bubtest.NewHost(t, blocker.asOption(), bubtest.Setting("max_message_memory_mb", "16"))
		countAccepted := func(messageCount, size int) int {
			before := a.Load()
			for i := range messageCount {
				go a.Turn(&bub.Envelope{ChatID: fmt.Sprint(size, i), Content: "hold" + strings.Repeat("x", size)})
			}
			synctest.Wait()
			return a.Load().Running - before.Running
		}
		assertEqual(t, countAccepted(10, 500<<10), 3) // Each counts as 4016 KiB, and they may use 12 MiB.
		assertEqual(t, countAccepted(300, 0), 270)    // Each counts as 16 KiB.
		assertEqual(t, errors.Is(a.Turn(bubtest.Message("hi")).Err, bub.ErrBusy), true)
		close(blocker.unblock)
		synctest.Wait()
		metrics := a.Host.(bub.MetricsSource).Metrics()
		assertEqual(t, metrics, bub.Metrics{MemoryLimitBytes: 16 << 20, TurnCount: 273, RejectedCount: 38})
	})
}

func TestTapeRetentionDeletesOnlyIdleTapes(t *testing.T) {
	for days, expected := range map[string][]string{
		"0": {"active", "active__sidecar__spill", "idle", "idle__sidecar__spill", "locked", "undated"},
		"2": {"active", "active__sidecar__spill", "locked", "undated"},
	} {
		t.Run(days, func(t *testing.T) {
			runWithFakeClock(t, func(t *testing.T) {
				db := newFakeDatabase()
				appendEntry := func(name, date string) {
					requireNoError(t, db.tapes.Append(t.Context(), name, tape.Entry{Kind: tape.KindSystem, Payload: []byte("{}"), Date: date}))
				}
				for _, name := range []string{"active", "active__sidecar__spill", "idle", "idle__sidecar__spill", "locked"} {
					appendEntry(name, time.Now().Add(-25*time.Hour).Format(tape.DateLayout))
				}
				appendEntry("active", time.Now().Format(tape.DateLayout))
				appendEntry("undated", "")
				_, err := db.connect().TryLease(t.Context(), "kernel.session/locked")
				requireNoError(t, err)
				startReplica(t, db, nil, bubtest.Setting("tape_retention_days", days))
				advanceClock(24*time.Hour - time.Second)
				names, _ := tape.Collect(db.tapes.List(t.Context()))
				assertEqual(t, len(names), 6)
				advanceClock(time.Second)
				names, _ = tape.Collect(db.tapes.List(t.Context()))
				assertList(t, names, expected...)
			})
		})
	}
}
