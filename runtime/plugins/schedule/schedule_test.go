package schedule

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/internal/recordfile"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/record"
	"github.com/bubgen/bubgen/runtime/transcript"
)

// A testFixture holds the state that a test's replicas share. It also implements their record store.
type testFixture struct {
	record.Store
	t         *testing.T
	chat      *bubtest.Channel
	workspace string
	cfg       Config
	// onTurn is called by the model before it replies.
	onTurn    func(*bub.Envelope) error
	turnCount atomic.Int32
	// notice, unless empty, is added to each turn.
	notice string

	jobReads atomic.Int32
	// failJobWrites simulates a crash between a job's turn and the following write.
	failJobWrites atomic.Bool
}

// runWithFixture runs test with a fake clock that starts at midnight UTC on Saturday, 1 January 2000.
func runWithFixture(t *testing.T, test func(*testing.T, *testFixture)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		test(t, &testFixture{
			Store: recordfile.New(t.TempDir()), t: t, chat: bubtest.NewChannel(t, "chat"), workspace: t.TempDir(),
			cfg:    Config{Timezone: "UTC", MaxJobs: 3, MaxSessionJobs: 2, MaxRunsPerHour: 120},
			onTurn: func(*bub.Envelope) error { return nil },
		})
	})
}

func (w *testFixture) Get(ctx context.Context, key record.Key) (record.Record, error) {
	if strings.HasPrefix(key.Bucket, "schedule.") {
		w.jobReads.Add(1)
	}
	return w.Store.Get(ctx, key)
}

func (w *testFixture) Write(ctx context.Context, changes ...record.Change) error {
	if w.failJobWrites.Load() && len(changes) > 0 && changes[0].Key.Bucket == jobBucket {
		return errors.New("the disk is full")
	}
	return w.Store.Write(ctx, changes...)
}

type replica struct {
	*Plugin
	*bubtest.Agent
	t *testing.T
}

func (w *testFixture) startReplica() *replica {
	r := &replica{t: w.t}
	r.Agent = bubtest.NewHost(w.t, bubtest.Workspace(w.workspace), bubtest.WithChannel(w.chat), bubtest.Wire(func(k *kernel.Wiring) error {
		r.Plugin = New(w.cfg, k.Logger("schedule"), k.Host())
		h := k.Hooks()
		hooktest.PrependAll(&h.ProvideChannels, "schedule", func(context.Context, bub.ChannelArgs) ([]bub.Channel, error) { return r.ProvideChannels(), nil })
		hooktest.PrependFirst(&h.ProvideRecordStore, "test", func(context.Context, bub.NoArgs) (record.Store, error) { return w, nil })
		hooktest.PrependFirst(&h.RunModelStream, "test", func(_ context.Context, in bub.ModelArgs) (bub.Stream, error) {
			w.turnCount.Add(1)
			if w.notice != "" {
				in.State.AddNotice(w.notice)
			}
			return bub.TextStream(in.State.Message.Content), w.onTurn(in.State.Message)
		})
		return nil
	}))
	return r
}

func (w *testFixture) newState(session bub.SessionID, operator bool) *bub.State {
	return &bub.State{Workspace: w.workspace, Session: session, Message: &bub.Envelope{Channel: "chat", ChatID: "7", Operator: operator}}
}

// addJob adds a job and returns its ID.
func (r *replica) addJob(state *bub.State, args AddArgs) string {
	r.t.Helper()
	result, err := r.Add(r.t.Context(), state, args)
	if err != nil {
		r.t.Fatal(err)
	}
	return strings.Fields(result)[1]
}

func (r *replica) assertJobList(session bub.SessionID, expected string) {
	r.t.Helper()
	if got, err := r.List(r.t.Context(), &bub.State{Session: session}); got != expected || err != nil {
		r.t.Errorf("the list is %q, %v; expected %q", got, err, expected)
	}
}

// assertTurnsAfter advances the clock by d, and checks that the total number of turns is turnCount.
func (w *testFixture) assertTurnsAfter(d time.Duration, turnCount int32) {
	w.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	if got := w.turnCount.Load(); got != turnCount {
		w.t.Fatalf("%d turns by %s, expected %d", got, time.Now().UTC().Format(time.TimeOnly), turnCount)
	}
}

func TestJobRunsInItsSessionWithItsPrivileges(t *testing.T) {
	runWithFixture(t, func(t *testing.T, w *testFixture) {
		w.onTurn = func(m *bub.Envelope) error {
			if m.Operator != (m.SessionID == "ops") {
				t.Errorf("got %+v", m)
			}
			return nil
		}
		r := w.startReplica()
		r.Gateway()
		id := r.addJob(w.newState("ops", true), AddArgs{Message: ",help", AfterSeconds: 5})
		r.addJob(w.newState("lobby", false), AddArgs{Message: "later", Cron: "1 8 * * *", Timezone: "Asia/Shanghai"})
		r.assertJobList("ops", id+" next=2000-01-01T00:00:05Z msg=,help")
		r.assertJobList("elsewhere", "(no scheduled jobs)")
		w.assertTurnsAfter(4*time.Second, 0)
		w.assertTurnsAfter(time.Second, 1)
		if got := w.chat.Next(); got.Content != ",help" || got.ChatID != "7" || got.SessionID != "ops" {
			t.Errorf("got %+v", got)
		}
		r.assertJobList("ops", "(no scheduled jobs)")
		w.assertTurnsAfter(55*time.Second, 2)
	})
}

func TestJobSendsNoticeBeforeReply(t *testing.T) {
	runWithFixture(t, func(t *testing.T, w *testFixture) {
		w.notice = "compacted"
		r := w.startReplica()
		r.Gateway()
		r.addJob(w.newState("ops", true), AddArgs{Message: "report", AfterSeconds: 5})
		w.assertTurnsAfter(5*time.Second, 1)
		if got := w.chat.Next(); got.Kind != bub.ReplyNotice || got.Content != "compacted" || got.ChatID != "7" {
			t.Errorf("got %+v, expected the notice", got)
		}
		if got := w.chat.Next(); got.Content != "report" {
			t.Errorf("got %+v, expected the reply", got)
		}
	})
}

func TestAddNeedsApprovalAfterGuestText(t *testing.T) {
	add := bub.Tool{Name: "schedule.add", Run: func(ctx context.Context, state *bub.State, _ json.RawMessage) (string, error) {
		// Without the agent plugin, nothing else writes the turn's message to the tape.
		return "scheduled", state.Tape.Append(ctx, transcript.NewMessageEntry(bub.Message{Role: bub.RoleUser, Content: bub.Text("go")}))
	}}
	add.Review = func(context.Context, *bub.State, json.RawMessage) (bub.ToolReview, error) { return ReviewAdd(), nil }
	var steps []bubtest.Step
	for range 3 {
		steps = append(steps, bubtest.Call("schedule.add", "{}"), bubtest.Repeat())
	}
	a := bubtest.NewHost(t, bubtest.Tools(add), bubtest.WithModel(bubtest.NewModel(steps...)))
	for i, c := range []struct {
		isOperator bool
		expected   string
	}{{true, "scheduled"}, {false, "scheduled"}, {true, "a guest's text"}} {
		m := bubtest.Message("go")
		m.Operator = c.isOperator
		if got := a.Turn(m).Output; !strings.Contains(got, c.expected) {
			t.Errorf("turn %d: got %q, expected %q", i, got, c.expected)
		}
	}
}

func TestJobFormatV1RunsOnceForAllMissedRuns(t *testing.T) {
	runWithFixture(t, func(t *testing.T, w *testFixture) {
		fixture, err := os.ReadFile("testdata/job-v1.json")
		if err == nil {
			err = w.Write(t.Context(), record.Put(getJobKey("3fa85f64"), fixture), record.Put(getJobKey("later"), []byte(`{"format":2}`)))
		}
		if err != nil {
			t.Fatal(err)
		}
		r := w.startReplica()
		r.Gateway()
		w.assertTurnsAfter(time.Minute, 1)
		r.assertJobList("ops", "3fa85f64 next=2000-01-03T09:00:00+01:00 msg=,report")
	})
}

func TestReplicasExecuteEachRunOnce(t *testing.T) {
	runWithFixture(t, func(t *testing.T, w *testFixture) {
		stop := w.startReplica().Gateway()
		synctest.Wait()
		second := w.startReplica()
		second.Gateway()
		second.addJob(w.newState("ops", true), AddArgs{Message: "tick", IntervalSeconds: 10})
		w.assertTurnsAfter(35*time.Second, 3)
		if err := stop(); err != nil {
			t.Fatal(err)
		}
		w.assertTurnsAfter(30*time.Second, 6)
	})
}

func TestUnrecordedRunIsNotRepeated(t *testing.T) {
	runWithFixture(t, func(t *testing.T, w *testFixture) {
		r := w.startReplica()
		r.addJob(w.newState("ops", true), AddArgs{Message: "once", AfterSeconds: 1})
		w.failJobWrites.Store(true)
		stop := r.Gateway()
		w.assertTurnsAfter(10*time.Second, 1)
		if err := stop(); err != nil {
			t.Fatal(err)
		}
		w.failJobWrites.Store(false)
		r = w.startReplica()
		r.Gateway()
		w.assertTurnsAfter(10*time.Second, 1)
		r.assertJobList("ops", "(no scheduled jobs)")
	})
}

func TestSlowJobDoesNotOverlapAndFailedJobStaysScheduled(t *testing.T) {
	runWithFixture(t, func(t *testing.T, w *testFixture) {
		w.onTurn = func(*bub.Envelope) error {
			time.Sleep(25 * time.Second)
			return bub.Errorf(bub.ErrorTemporary, "overloaded")
		}
		r := w.startReplica()
		r.Gateway()
		r.addJob(w.newState("ops", true), AddArgs{Message: "tick", IntervalSeconds: 10})
		w.assertTurnsAfter(39*time.Second, 1)
		w.assertTurnsAfter(29*time.Second, 2)
		if sent := w.chat.Sent(); len(sent) != 2 || sent[0].Kind != bub.ReplyError {
			t.Errorf("got %+v", sent)
		}
	})
}

func TestTriggerAndRemoveRequireOwner(t *testing.T) {
	runWithFixture(t, func(t *testing.T, w *testFixture) {
		r, owner := w.startReplica(), w.newState("ops", true)
		job := JobArgs{r.addJob(owner, AddArgs{Message: "tick", IntervalSeconds: 60})}
		w.onTurn = func(*bub.Envelope) (err error) {
			if w.turnCount.Load() == 2 { // The job removes itself.
				_, err = r.Remove(t.Context(), owner, job)
			}
			return err
		}
		r.Gateway()
		for _, other := range []*bub.State{w.newState("lobby", true), w.newState("ops", false)} {
			_, triggerErr := r.Trigger(t.Context(), other, job)
			if _, removeErr := r.Remove(t.Context(), other, job); triggerErr == nil || removeErr == nil {
				t.Errorf("%s: got %v and %v", other.Session, triggerErr, removeErr)
			}
		}
		if got, err := r.Trigger(t.Context(), owner, job); got != "triggered: "+job.JobID+" (next scheduled run: 2000-01-01T00:01:00Z)" {
			t.Errorf("got %q, %v", got, err)
		}
		w.assertTurnsAfter(time.Second, 1)
		w.assertTurnsAfter(3*time.Minute, 2)
		r.assertJobList("ops", "(no scheduled jobs)")
	})
}

func TestAddFailsOutsideTheProcessWorkspace(t *testing.T) {
	t.Parallel()
	host := bubtest.NewHost(t)
	state := host.State(&bub.Envelope{Workspace: t.TempDir()})
	_, err := New(Config{}, nil, host).Add(t.Context(), state, AddArgs{Message: "hi", AfterSeconds: 1})
	if err == nil || !strings.Contains(err.Error(), "jobs run in the process's workspace") {
		t.Errorf("got %v, expected a workspace error", err)
	}
}

func TestLimits(t *testing.T) {
	runWithFixture(t, func(t *testing.T, w *testFixture) {
		w.cfg.MaxRunsPerHour = 4
		r := w.startReplica()
		r.Gateway()
		hourly := AddArgs{Message: "x", IntervalSeconds: 3600}
		assertRejected := func(session bub.SessionID, args AddArgs, expected string) {
			t.Helper()
			if _, err := r.Add(t.Context(), w.newState(session, true), args); bub.KindOf(err) != bub.ErrorInvalidInput || !strings.Contains(err.Error(), expected) {
				t.Errorf("got %v, expected %q", err, expected)
			}
		}
		assertRejected("a", AddArgs{Message: "x"}, "no schedule")
		assertRejected("a", AddArgs{AfterSeconds: 1}, "message must be")
		assertRejected("a", AddArgs{Message: strings.Repeat("x", maxMessageBytes+1), AfterSeconds: 1}, "16384 bytes")
		assertRejected("a", AddArgs{Message: "x", AfterSeconds: 1 << 62}, "10 years")
		assertRejected("a", AddArgs{Message: "x", Cron: "0 9 * * *", Timezone: "Paris"}, "unknown time zone")
		assertRejected("temp/a", hourly, "temporary")
		r.addJob(w.newState("a", false), AddArgs{Message: "x", IntervalSeconds: 1})
		r.addJob(w.newState("a", true), AddArgs{Message: "operator's", AfterSeconds: 60})
		assertRejected("a", hourly, "max_session_jobs")
		r.addJob(w.newState("b", true), hourly)
		assertRejected("c", hourly, "max_jobs")
		w.assertTurnsAfter(time.Minute, 5)
		if !slices.ContainsFunc(w.chat.Sent(), func(m *bub.Envelope) bool { return m.Content == "operator's" }) {
			t.Error("a guest's job used up an operator's runs")
		}
		w.assertTurnsAfter(15*time.Minute, 6)
	})
}

func TestIdleSchedulerPollsOnlyRevision(t *testing.T) {
	runWithFixture(t, func(t *testing.T, w *testFixture) {
		w.startReplica().Gateway()
		if w.assertTurnsAfter(time.Minute, 0); w.jobReads.Load() > 31 {
			t.Errorf("%d reads in a minute", w.jobReads.Load())
		}
	})
}
