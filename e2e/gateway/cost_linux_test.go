package gateway

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/bubgen/bubgen/internal/testkit/agenttest"
	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/internal/testkit/pgtest"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

// assertReplyDone posts message, and checks that the reply starts with "done".
func (r *replica) assertReplyDone(message webhookRequest) {
	if reply, err := r.postMessage(r.t.Context(), message); err != nil || !strings.HasPrefix(reply, "done") {
		r.t.Errorf("the answer to %+v is %q, %v", message, reply, err)
	}
}

func TestDatabaseRoundTripsPerTurn(t *testing.T) {
	t.Parallel()
	proxy := pgtest.Start(t).Proxy(t)
	model := startStrictModel(t, func(r modeltest.Request) modeltest.Reply {
		return buildToolLoopReply(r, len(findMarkers(r.Messages[0].Text)))
	})
	r := newReplica(t, agenttest.Build(t, "team"), "the-only-replica", proxy.URL(), model).startGateway()
	for _, c := range []struct {
		name, content string
		stored        bool
		maxRoundTrips int64
	}{
		{"a turn", "hello", false, 5},
		{"a turn whose message is persisted", "hello", true, 5},
		{"a turn with one step of tools, where a tool and the policy each read the tape once", "mark-1", false, 9},
	} {
		var counts []int64
		for i := range 21 {
			message, before := webhookRequest{Chat: c.name, Content: c.content}, proxy.RoundTrips()
			if c.stored {
				message.ID = fmt.Sprint(i)
			}
			r.assertReplyDone(message)
			counts = append(counts, proxy.RoundTrips()-before)
		}
		// The gateway's maintenance tasks add round trips to some turns.
		slices.Sort(counts)
		if lowerQuartile := counts[len(counts)/4]; lowerQuartile > c.maxRoundTrips {
			t.Errorf("%s takes %d round trips, expected at most %d", c.name, lowerQuartile, c.maxRoundTrips)
		}
		t.Log(c.name, counts)
	}
}

func TestTurnWaitingForModelHoldsNoConnection(t *testing.T) {
	t.Parallel()
	const turns = 100
	var waiting atomic.Int64
	database, release := pgtest.Start(t), make(chan struct{})
	model := startStrictModel(t, func(r modeltest.Request) modeltest.Reply {
		reply := buildToolLoopReply(r, 0)
		if markers, _ := parseLastUserMessage(r); markers != "" {
			reply.Hold = release
			waiting.Add(1)
		}
		return reply
	})
	r := newReplica(t, agenttest.Build(t, "team"), "the-only-replica", database.URL(), model)
	r.withSettings(map[string]string{"POSTGRES_MAX_CONNECTIONS": "1"})
	r.startGateway()
	var callers sync.WaitGroup
	defer callers.Wait()
	defer close(release)
	for i := range turns {
		callers.Go(func() { r.assertReplyDone(webhookRequest{ID: "1", Chat: fmt.Sprint(i), Content: "mark-1"}) })
	}
	bubtest.WaitUntil(t, "every turn to reach the model", func() bool { return waiting.Load() == turns })
	r.assertReplyDone(webhookRequest{Chat: "other", Content: "hello"})
	if n := queryInt(t, database.Connect(t), `SELECT count(*) FROM pg_stat_activity WHERE application_name = 'team'`); n != 1 {
		t.Errorf("%d waiting turns have %d connections", turns, n)
	}
}

// TestCapacity prints the figures of docs/deployment.md.
func TestCapacity(t *testing.T) {
	if !*full {
		t.Skip("it only measures; run it with -full")
	}
	const sessions, turns, callers = 500, 10, 32
	database := pgtest.Start(t)
	conn := database.Connect(t)
	model := startStrictModel(t, func(modeltest.Request) modeltest.Reply { return modeltest.TextReply("done " + makeRandomText(995)) })
	r := newReplica(t, agenttest.Build(t, "team"), "the-only-replica", database.URL(), model).startGateway()
	r.assertReplyDone(webhookRequest{Chat: "warm", Content: "hello"})

	collectMetrics := func() map[string]int64 {
		metrics := map[string]int64{
			"WAL bytes":   queryInt(t, conn, `SELECT (pg_current_wal_lsn() - '0/0')::bigint`),
			"replica µs":  getCPUTime(r.process.Pid).Microseconds(),
			"database µs": 0,
		}
		rows, _ := conn.Query(t.Context(), `SELECT pid FROM pg_stat_activity`) // CollectRows returns the error.
		pids, err := pgx.CollectRows(rows, pgx.RowTo[int])
		assertNoError(t, err)
		for _, pid := range pids {
			metrics["database µs"] += getCPUTime(pid).Microseconds()
		}
		for _, table := range []string{"tapes", "entries", "records", "receipts", "leases"} {
			metrics[table+" bytes"] = queryInt(t, conn, `SELECT pg_total_relation_size('team.`+table+`')`)
		}
		return metrics
	}
	for _, phase := range []struct {
		name            string
		sessions, turns int
		stored          bool
	}{{"first turns", sessions * 4, 1, false}, {"plain turns", sessions, turns, false}, {"stored turns", sessions, turns, true}} {
		before := collectMetrics()
		var load sync.WaitGroup
		for caller := range callers {
			load.Go(func() {
				for turn := range phase.turns {
					for session := caller; session < phase.sessions; session += callers {
						message := webhookRequest{Chat: fmt.Sprint(phase.name, session), Content: makeRandomText(200)}
						if phase.stored {
							message.ID = fmt.Sprint(turn)
						}
						r.assertReplyDone(message)
					}
				}
			})
		}
		load.Wait()
		perTurn := collectMetrics()
		for name := range perTurn {
			perTurn[name] = (perTurn[name] - before[name]) / int64(phase.sessions*phase.turns)
		}
		t.Logf("%s, each: %v", phase.name, perTurn)
	}
	t.Log("connections:", queryInt(t, conn, `SELECT count(*) FROM pg_stat_activity WHERE application_name = 'team'`))
}

// makeRandomText returns at least byteCount bytes of random words, which do not compress.
func makeRandomText(byteCount int) string {
	var text strings.Builder
	for text.Len() < byteCount {
		text.WriteString(rand.Text()[:4] + " ")
	}
	return text.String()
}

func queryInt(t *testing.T, conn *pgx.Conn, query string) (n int64) {
	t.Helper()
	assertNoError(t, conn.QueryRow(t.Context(), query).Scan(&n))
	return n
}

// getCPUTime returns the user and system time of the process pid, or 0 if it has exited.
func getCPUTime(pid int) time.Duration {
	const userField, systemField, tick = 11, 12, 10 * time.Millisecond
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0
	}
	_, rest, _ := strings.Cut(string(stat), ") ")
	fields := strings.Fields(rest)
	user, _ := strconv.Atoi(fields[userField])
	system, _ := strconv.Atoi(fields[systemField])
	return time.Duration(user+system) * tick
}
