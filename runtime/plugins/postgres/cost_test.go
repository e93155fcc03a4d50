package postgres_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bubgen/bubgen/internal/testkit/pgtest"
	"github.com/bubgen/bubgen/runtime/record"
	"github.com/bubgen/bubgen/runtime/tape"
)

func testRoundTrips(t *testing.T, server *pgtest.Server) {
	cfg := newConfig(server.URL())
	assertNoError(t, startReplica(t, cfg).tapes.Append(t.Context(), "t", tape.Anchor("a", nil)))
	proxy := server.Proxy(t)
	cfg.URL = newConfig(proxy.URL()).URL
	var previousCount int64
	assertRoundTrips := func(call string, expected int64, err error) {
		t.Helper()
		assertNoError(t, err)
		if got := proxy.RoundTrips() - previousCount; got != expected {
			t.Errorf("%s took %d round trips, expected %d", call, got, expected)
		}
		previousCount = proxy.RoundTrips()
	}

	r := startReplica(t, cfg)
	assertRoundTrips("providing the stores", 0, nil)
	_, err := r.records.Get(t.Context(), key)
	assertRoundTrips("connecting, checking the schema and Get", 3, err)

	time.Sleep(1100 * time.Millisecond) // By default, pgx pings a connection that was idle for a second.
	put := record.Put(key, []byte("v"))
	lease, err := r.records.TryLease(t.Context(), "session", put, put)
	assertRoundTrips("TryLease", 1, err)
	ctx := lease.Context()
	_, err = tape.Collect(r.tapes.Read(ctx, "t", turnQuery))
	assertRoundTrips("Read", 1, err)
	assertRoundTrips("Append", 1, r.tapes.Append(ctx, "t", tape.Anchor("b", nil), tape.Anchor("c", nil)))
	assertRoundTrips("Sync", 0, r.tapes.Sync(ctx, "t"))
	assertRoundTrips("Write", 1, r.records.Write(ctx, put, put))
	_, err = tape.Collect(r.records.List(ctx, key.Bucket))
	assertRoundTrips("listing records", 1, err)
	_, err = tape.Collect(r.tapes.List(ctx))
	assertRoundTrips("listing tapes", 1, err)
	_, err = r.tapes.Reset(ctx, "t", true)
	assertRoundTrips("Reset", 1, err)
	assertRoundTrips("Release", 1, lease.Release(ctx, put, put))
}

// testBlocksRead counts the buffer blocks that a turn's read accesses, with and without planner statistics.
func testBlocksRead(t *testing.T, server *pgtest.Server) {
	cfg := newConfig(server.URL())
	cfg.Schema = "cost"
	r := startReplica(t, cfg)
	switched, _ := tape.Event("model_switch", nil)
	step, _ := tape.Event("step", nil)
	assertNoError(t, r.tapes.Append(t.Context(), "t", slices.Concat([]tape.Entry{switched}, slices.Repeat([]tape.Entry{step}, 30_000), []tape.Entry{tape.Anchor("last", nil)})...))
	r.assertTape(t, turnQuery, "model_switch", "last")

	for _, statistics := range []string{"SELECT", "ANALYZE entries"} {
		executeSQL(t, server, cfg, statistics)
		conn := server.Connect(t)
		for _, args := range []string{`true, NULL, ARRAY[sha256('model_switch'), sha256('never')], NULL, 4096`, `false, NULL, NULL, NULL, 1`} {
			for call := range 8 { // After five calls, PostgreSQL may switch to a generic plan.
				var plans []struct{ Plan map[string]any }
				assertNoError(t, conn.QueryRow(t.Context(), `EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT * FROM cost.read_tape('t', `+args+`, 1000000)`).Scan(&plans))
				// The first call also reads the catalogue.
				if blocks := plans[0].Plan["Shared Hit Blocks"].(float64) + plans[0].Plan["Shared Read Blocks"].(float64); call > 0 && blocks > 100 {
					t.Errorf("after %s, call %d with %s touched %v blocks", statistics, call, args, blocks)
				}
			}
		}
	}
}

func testLongReads(t *testing.T, server *pgtest.Server) {
	cfg := newConfig(server.URL())
	cfg.MaxConnections = 1 // This deadlocks if a read holds its connection between pages.
	r := startReplica(t, cfg)
	large, _ := tape.New(tape.KindSystem, map[string]string{"content": strings.Repeat("x", 1<<20)})
	for i := range 20 {
		assertNoError(t, r.tapes.Append(t.Context(), "t", large))
		assertNoError(t, r.records.Write(t.Context(), record.Put(record.Key{Bucket: "large", ID: fmt.Sprintf("%02d", i)}, large.Payload[:1<<19])))
	}

	listedCount := 0
	for got, err := range r.records.List(t.Context(), "large") {
		assertNoError(t, err)
		if got.Key.ID != fmt.Sprintf("%02d", listedCount) {
			t.Fatalf("record %d is %q", listedCount, got.Key.ID)
		}
		assertNoError(t, r.records.Write(t.Context(), record.Delete(got.Key)))
		listedCount++
	}
	if listedCount != 20 {
		t.Errorf("%d records were listed, expected 20", listedCount)
	}

	measureHeap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := measureHeap()
	var e tape.Entry
	var err error
	for e, err = range r.tapes.Read(t.Context(), "t", tape.Query{}) {
		if e.ID == 10 {
			if retained := measureHeap() - before; retained > 12<<20 {
				t.Errorf("halfway through a tape of 20 MiB, a read holds %d bytes", retained)
			}
			_, err := r.tapes.Reset(t.Context(), "t", false)
			assertNoError(t, err)
		}
	}
	assertErrorIs(t, err, tape.ErrReset)

	executeSQL(t, server, cfg, `INSERT INTO tapes (name, last_entry, last_anchor) SELECT i, 0, 0 FROM generate_series(1, 5000) AS i`)
	if names, err := tape.Collect(r.tapes.List(t.Context())); err != nil || len(slices.Compact(names)) != 5000 || !slices.IsSorted(names) {
		t.Errorf("got %d names, %v; expected 5000 in order", len(names), err)
	}
}

func testPruning(t *testing.T, server *pgtest.Server) {
	cfg := newConfig(server.URL())
	cfg.Schema = "pruning"
	r := startReplica(t, cfg)
	assertNoError(t, r.records.Write(t.Context(), record.Delete(key)))
	executeSQL(t, server, cfg, `
		UPDATE receipts SET made = now() - interval '1 hour';
		INSERT INTO leases VALUES ('dead', gen_random_uuid(), now() - interval '1 hour')`)
	conn := server.Connect(t)
	waitUntil(t, "writes had removed the old rows", func() (removed bool) {
		for range 20 {
			assertNoError(t, r.records.Write(t.Context(), record.Delete(key)))
		}
		assertNoError(t, conn.QueryRow(t.Context(), `
			SELECT NOT EXISTS (SELECT FROM pruning.leases) AND min(made) > now() - interval '10 minutes' FROM pruning.receipts`).Scan(&removed))
		return removed
	})
}
