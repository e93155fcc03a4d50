package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/internal/testkit/pgtest"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

// TestReplicasLoseNothing sends messages to three gateways, through the webhook and Telegram. Each round injects
// one fault while a turn waits for the model, and while the controls run.
func TestReplicasLoseNothing(t *testing.T) {
	c := startCluster(t, selectCount(40, 500))
	faults := []func(*replica, *turnBlocker){c.killReplica, c.suspendReplica, c.killReplica, c.restartDatabase}
	rounds, perRound := selectCount(4, 20), selectCount(100, 500)
	stopControls := c.startControls()
	for round := range rounds {
		c.addJobs()
		target, first := c.waitForPoller(), round*perRound
		blocker := &turnBlocker{key: target.name, blocked: make(chan string, 1), release: make(chan struct{})}
		var load sync.WaitGroup
		load.Go(func() { c.sendMessages(first, first+perRound/3) })
		load.Go(func() { c.sendMessages(first+perRound/3, first+perRound) })
		bubtest.WaitUntil(t, "the load to build up", func() bool { return c.sent.Load() > int64(first+perRound/2) })
		c.blocker.Store(blocker)
		faults[round%len(faults)](target, blocker)
		load.Wait()
	}
	stopControls()
	bubtest.WaitUntil(t, "every message and job to be acknowledged", func() bool {
		_, unacknowledged := c.telegram.getState()
		return unacknowledged == 0 && len(c.queryRecords("schedule.jobs")) == 0 && len(c.queryRecords("kernel.lines")) == 0
	})
	for _, r := range c.replicas {
		r.sendSignal(syscall.SIGTERM)
		if code := <-r.exited; code != 0 {
			t.Errorf("%s exited with %d", r.name, code)
		}
	}
	c.verifyOutcomes()
}

// A cluster is three replicas, their database and fake services, and a record of the messages sent.
type cluster struct {
	t        *testing.T
	database *pgtest.Server
	conn     *pgx.Conn
	telegram *fakeTelegram
	replicas []*replica
	sessions int
	blocker  atomic.Pointer[turnBlocker]
	sent     atomic.Int64

	mu sync.Mutex
	// markers maps a message's channel and ID to its marker, and jobs maps a job's ID to its marker.
	markers, jobs map[string]string
	// callerOutcomes holds the outcomes that the webhook returned, and turnCounts the number of turns that reached
	// the model. Both are keyed by marker.
	callerOutcomes map[string]string
	turnCounts     map[string]int
}

// newCluster returns a cluster without a database or replicas.
func newCluster(t *testing.T) *cluster {
	return &cluster{
		t: t, telegram: startFakeTelegram(t),
		markers: map[string]string{}, jobs: map[string]string{}, callerOutcomes: map[string]string{}, turnCounts: map[string]int{},
	}
}

func startCluster(t *testing.T, sessions int) *cluster {
	c := newCluster(t)
	c.database, c.sessions = pgtest.Start(t), sessions
	c.conn = c.database.Connect(t)
	binary, model := buildWithFixture(t, "postgres"), startStrictModel(t, c.handleModelRequest)
	for i := range 3 {
		r := newReplica(t, binary, fmt.Sprint("replica-number-", i), c.database.URL(), model)
		r.settings["POSTGRES_LEASE_TIMEOUT"] = "4s"
		c.addReplica(r)
	}
	return c
}

func (c *cluster) addReplica(r *replica) {
	r.withSettings(map[string]string{
		"DEBOUNCE_SECONDS": "0", "TOOLS_CONFIRM": "schedule.list",
		"TELEGRAM_TOKEN": "99:token", "TELEGRAM_API_BASE": c.telegram.URL + "/" + r.name, "TELEGRAM_ALLOW_USERS": fmt.Sprint(telegramUser),
	})
	c.replicas = append(c.replicas, r.startGateway())
}

// A turnBlocker blocks the next model request of the replica with the API key key, until release is closed.
type turnBlocker struct {
	key     string
	blocked chan string
	release chan struct{}
}

func (c *cluster) handleModelRequest(r modeltest.Request) modeltest.Reply {
	if reply, ok := c.replyToControl(r); ok {
		return reply
	}
	markers, steps := parseLastUserMessage(r)
	if steps == 0 {
		c.mu.Lock()
		for _, marker := range findMarkers(markers) {
			c.turnCounts[marker]++
		}
		c.mu.Unlock()
	}
	reply := buildToolLoopReply(r, 0)
	if strings.HasSuffix(markers, "7") {
		reply = buildToolLoopReply(r, 1)
	}
	if blocker := c.blocker.Load(); blocker != nil && blocker.key == r.APIKey() && c.blocker.CompareAndSwap(blocker, nil) {
		reply.Hold = blocker.release
		blocker.blocked <- findMarkers(markers)[0]
	}
	return reply
}

// waitForBlockedTurn returns the marker of the turn that blocker has blocked. It sends extra messages in case the
// load does not reach target.
func (c *cluster) waitForBlockedTurn(target *replica, blocker *turnBlocker) string {
	for {
		select {
		case marker := <-blocker.blocked:
			return marker
		case <-time.After(3 * time.Second):
			go c.postUntilOutcome(target, "spare", c.newMarker(), "")
		}
	}
}

func (c *cluster) killReplica(target *replica, blocker *turnBlocker) {
	marker := c.waitForBlockedTurn(target, blocker)
	target.sendSignal(syscall.SIGKILL)
	c.waitForTakeover(target, marker)
	target.startGateway()
}

// suspendReplica suspends target until its leases are taken over, so that it resumes with the model's reply
// pending and no lease.
func (c *cluster) suspendReplica(target *replica, blocker *turnBlocker) {
	marker := c.waitForBlockedTurn(target, blocker)
	target.suspendProcess()
	close(blocker.release)
	c.waitForTakeover(target, marker)
	target.sendSignal(syscall.SIGCONT)
}

func (c *cluster) restartDatabase(target *replica, blocker *turnBlocker) {
	c.waitForBlockedTurn(target, blocker)
	c.database.Crash()
	close(blocker.release)
	c.database.Restart()
	c.conn = c.database.Connect(c.t)
}

// waitForTakeover waits until another replica polls Telegram, and target's turn is marked as interrupted.
func (c *cluster) waitForTakeover(target *replica, marker string) {
	bubtest.WaitUntil(c.t, "Telegram to move from "+target.name, func() bool { return c.waitForPoller() != target })
	bubtest.WaitUntil(c.t, marker+" to have an outcome", func() bool {
		time.Sleep(200 * time.Millisecond)
		return slices.ContainsFunc(c.queryMessageRecords(), func(r messageRecord) bool {
			isDone := r.marker == marker && r.Progress == "done"
			if isDone && !r.isInterrupted() {
				c.t.Errorf("the turn of %s was not interrupted: %+v", target.name, r)
			}
			return isDone
		})
	})
}

func (c *cluster) waitForPoller() *replica {
	i := -1
	bubtest.WaitUntil(c.t, "a replica to poll Telegram", func() bool {
		name, _ := c.telegram.getState()
		i = slices.IndexFunc(c.replicas, func(r *replica) bool { return r.name == name })
		return i >= 0
	})
	return c.replicas[i]
}

// newMarker returns a marker outside the range that sendMessages uses.
func (c *cluster) newMarker() string { return fmt.Sprint("mark-", 1_000_000+rand.Int64N(1<<50)) }

// sendMessages sends the messages numbered [first, end), four consecutive ones per session. Every tenth session is
// on Telegram.
func (c *cluster) sendMessages(from, to int) {
	var callers sync.WaitGroup
	callerSlots := make(chan struct{}, 16)
	for n := from; n < to; n++ {
		callerSlots <- struct{}{}
		c.sent.Add(1)
		callers.Go(func() {
			defer func() { <-callerSlots }()
			marker, session := fmt.Sprint("mark-", n), n/4%c.sessions
			if session%10 != 0 {
				c.postUntilOutcome(c.replicas[n%len(c.replicas)], fmt.Sprint(session), marker, "")
				return
			}
			c.mu.Lock()
			defer c.mu.Unlock()
			c.markers["telegram "+c.telegram.addUserMessage(session+1, marker)] = marker
		})
	}
	callers.Wait()
}

// postUntilOutcome posts a message to target, and retries on random replicas until it gets the outcome. The
// content is command or, if that is empty, marker.
func (c *cluster) postUntilOutcome(to *replica, chat, marker, command string) string {
	message := webhookRequest{ID: marker, Chat: chat, Content: command}
	c.mu.Lock()
	if command == "" {
		message.Content, c.markers["webhook "+marker] = marker, marker
	}
	c.mu.Unlock()
	var err error
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline) && c.t.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(c.t.Context(), 3*time.Second)
		var outcome string
		outcome, err = to.postMessage(ctx, message)
		if cancel(); err == nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.callerOutcomes[marker] = outcome
			return outcome
		}
		to = c.replicas[rand.N(len(c.replicas))]
	}
	if c.t.Context().Err() == nil {
		c.t.Errorf("%s has no outcome: %v", marker, err)
	}
	return ""
}

// addJobs schedules messages that come due during a round's failure.
func (c *cluster) addJobs() {
	for i, r := range c.replicas {
		marker := c.newMarker()
		outcome := c.postUntilOutcome(r, "jobs", c.newMarker(), fmt.Sprintf(",schedule.add %s after_seconds=%d", marker, 1+2*i))
		if id, ok := strings.CutPrefix(outcome, "scheduled: "); ok {
			c.mu.Lock()
			c.jobs[strings.Fields(id)[0]] = marker
			c.mu.Unlock()
		}
	}
}

func (c *cluster) queryRecords(bucket string) [][]byte {
	rows, _ := c.conn.Query(c.t.Context(), `SELECT value FROM team.records WHERE bucket = $1`, []byte(bucket)) // CollectRows returns the error.
	values, err := pgx.CollectRows(rows, pgx.RowTo[[]byte])
	assertNoError(c.t, err)
	return values
}

// A messageRecord is the journal's record of a message, with its marker.
type messageRecord struct {
	Progress, Output, Error string
	OutputInReply           bool `json:"output_in_reply"`
	Joined                  bool
	Message                 bub.Envelope
	Replies                 []bub.Envelope
	marker                  string
}

func (r messageRecord) isInterrupted() bool { return strings.Contains(r.Error, "interrupted") }

// queryMessageRecords returns the records of the messages and job runs that have a marker.
func (c *cluster) queryMessageRecords() (records []messageRecord) {
	values := c.queryRecords("kernel.messages")
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, value := range values {
		var r messageRecord
		assertNoError(c.t, json.Unmarshal(value, &r))
		if r.OutputInReply {
			r.Output = r.Replies[0].Content
		}
		r.marker = c.markers[r.Message.Channel+" "+r.Message.ID]
		if run, ok := strings.CutPrefix(r.Message.ID, "schedule-"); ok {
			r.marker = c.jobs[strings.Split(run, "-")[0]]
		}
		if r.marker != "" {
			records = append(records, r)
		}
	}
	return records
}

// verifyOutcomes compares the stored outcomes with the messages sent, the model requests, the tapes and the
// deliveries.
func (c *cluster) verifyOutcomes() {
	t, answered, records := c.t, verifyTurns(c.t, c.replicas[0].exportTapes()), c.queryMessageRecords()
	c.mu.Lock()
	defer c.mu.Unlock()
	outcomes, expectedDeliveries, interrupted := map[string]int{}, map[delivery]int{}, 0
	for _, r := range records {
		outcomes[r.marker]++
		switch callerOutcomes, called := c.callerOutcomes[r.marker]; {
		case r.Progress != "done", c.turnCounts[r.marker] > 1:
			t.Errorf("%s is %s, after %d turns at the model", r.marker, r.Progress, c.turnCounts[r.marker])
		case called && callerOutcomes != r.Output+r.Error:
			t.Errorf("the caller of %s received %q, but its outcome is %+v", r.marker, callerOutcomes, r)
		case r.isInterrupted():
			interrupted++
		case !answered[r.marker] || !r.Joined && !slices.Contains(findMarkers(r.Output), r.marker):
			t.Errorf("%s was neither answered nor interrupted: %+v", r.marker, r)
		}
		for _, reply := range r.Replies {
			if reply.Channel == "telegram" {
				expectedDeliveries[delivery{reply.ChatID, reply.Content}]++
			}
		}
	}
	for _, sent := range []map[string]string{c.markers, c.jobs} {
		for id, marker := range sent {
			if outcomes[marker] != 1 {
				t.Errorf("%s (%s) has %d outcomes", id, marker, outcomes[marker])
			}
		}
	}
	c.telegram.mu.Lock()
	defer c.telegram.mu.Unlock()
	replies, repeats := 0, 0
	for d, n := range expectedDeliveries {
		if replies, repeats = replies+n, repeats+c.telegram.delivered[d]-n; c.telegram.delivered[d] < n {
			t.Errorf("%+v was delivered %d times, not %d", d, c.telegram.delivered[d], n)
		}
	}
	for d := range c.telegram.delivered {
		if chat, _ := strconv.Atoi(d.chat); expectedDeliveries[d] == 0 && chat < firstControlChat {
			t.Errorf("%+v was delivered, and is no message's outcome", d)
		}
	}
	if len(c.jobs) == 0 || replies == 0 {
		t.Error("no job was added, or nothing was answered on Telegram")
	}
	t.Logf("%d messages and %d jobs, %d interrupted; %d replies on Telegram, %d repeated", len(c.markers), len(c.jobs), interrupted, replies, repeats)
}
