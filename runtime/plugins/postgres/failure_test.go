package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bubgen/bubgen/internal/testkit/pgtest"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/record"
	"github.com/bubgen/bubgen/runtime/tape"
)

func testLostReplies(t *testing.T, server *pgtest.Server) {
	proxy := server.Proxy(t)
	r := startReplica(t, newConfig(proxy.URL()))
	r.assertTape(t, turnQuery)
	withLostReply := func(call func() error) error {
		before := proxy.RoundTrips()
		proxy.LoseReply()
		err := call()
		if trips := proxy.RoundTrips() - before; trips != 3 {
			t.Errorf("%d round trips, expected the call, a new connection, and the call again", trips)
		}
		return err
	}
	changeAtVersion := func(version int64) record.Change { return record.Change{Key: key, Value: []byte("v"), If: version} }

	assertNoError(t, withLostReply(func() error { return r.tapes.Append(t.Context(), "t", tape.Anchor("once", nil)) }))
	r.assertTape(t, tape.Query{}, "once")
	assertNoError(t, withLostReply(func() error { return r.records.Write(t.Context(), changeAtVersion(0)) }))
	assertErrorIs(t, withLostReply(func() error {
		return r.records.Write(t.Context(), changeAtVersion(record.AnyVersion), changeAtVersion(7))
	}), record.ErrConflict)
	var lease record.Lease
	assertNoError(t, withLostReply(func() (err error) {
		lease, err = r.records.TryLease(t.Context(), "l", changeAtVersion(2))
		return err
	}))
	assertNoError(t, withLostReply(func() error { return lease.Release(t.Context(), changeAtVersion(3)) }))
	r.assertRecord(t, "v", 4)
	assertNoError(t, withLostReply(func() error {
		location, err := r.tapes.Reset(t.Context(), "t", true)
		if location == "" {
			t.Error("the archive's name was lost")
		}
		return err
	}))
}

func testRenewal(t *testing.T, server *pgtest.Server) {
	proxy := server.Proxy(t)
	cfg := newConfig(proxy.URL())
	cfg.LeaseTimeout, cfg.MaxConnections = 6*time.Second, 1
	r := startReplica(t, cfg)
	var first record.Lease
	for i := range 50 {
		lease, err := r.records.TryLease(t.Context(), strconv.Itoa(i))
		assertNoError(t, err)
		if i == 0 {
			first = lease
		}
	}

	// Rows that one statement renewed were written by one transaction.
	conn := server.Connect(t)
	_, err := conn.Exec(t.Context(), `SELECT set_config('search_path', quote_ident($1), false)`, cfg.Schema)
	assertNoError(t, err)
	var initialExpiry time.Time
	assertNoError(t, conn.QueryRow(t.Context(), `SELECT max(expires) FROM leases`).Scan(&initialExpiry))
	waitUntil(t, "one statement had renewed all leases, past their initial expiry", func() (done bool) {
		assertNoError(t, conn.QueryRow(t.Context(), `SELECT count(DISTINCT xmin::text) = 1 AND now() > $1 AND min(expires) > now() FROM leases`, initialExpiry).Scan(&done))
		return done
	})
	assertNoError(t, first.Context().Err())

	executeSQL(t, server, cfg, `DELETE FROM leases`)
	waitUntil(t, "a renewal had found the lease gone", func() bool { return first.Context().Err() != nil })
	assertErrorIs(t, context.Cause(first.Context()), record.ErrLost)
}

// The lease expires in the database before the holder's timer fires, as after a suspend of its machine.
func testFencing(t *testing.T, server *pgtest.Server) {
	cfg := newConfig(server.URL())
	stalled, successor := startReplica(t, cfg), startReplica(t, cfg)
	assertNoError(t, successor.tapes.Append(t.Context(), "t", tape.Anchor("kept", nil)))
	put := record.Put(key, []byte("late"))
	for name, write := range map[string]func(ctx context.Context, outer, inner record.Lease) error{
		"Append": func(ctx context.Context, _, _ record.Lease) error {
			return stalled.tapes.Append(ctx, "t", tape.Anchor("late", nil))
		},
		"Reset": func(ctx context.Context, _, _ record.Lease) error {
			_, err := stalled.tapes.Reset(ctx, "t", false)
			return err
		},
		"TryLease": func(ctx context.Context, _, _ record.Lease) error {
			_, err := stalled.records.TryLease(ctx, "third", put)
			return err
		},
		"Write":             func(ctx context.Context, _, _ record.Lease) error { return stalled.records.Write(ctx, put) },
		"Release the inner": func(ctx context.Context, _, inner record.Lease) error { return inner.Release(ctx, put) },
		"Release the outer": func(_ context.Context, outer, _ record.Lease) error { return outer.Release(t.Context(), put) },
	} {
		t.Run(name, func(t *testing.T) {
			outer, err := stalled.records.TryLease(t.Context(), name)
			assertNoError(t, err)
			inner, err := stalled.records.TryLease(outer.Context(), name+" inner")
			assertNoError(t, err)
			executeSQL(t, server, cfg, `UPDATE leases SET expires = now() WHERE name = '`+name+`'`)
			taken, err := successor.records.TryLease(t.Context(), name)
			assertNoError(t, err)

			ctx := context.WithoutCancel(inner.Context())
			assertErrorIs(t, write(ctx, outer, inner), record.ErrLost)
			assertErrorIs(t, context.Cause(outer.Context()), record.ErrLost)
			assertErrorIs(t, stalled.records.Write(ctx, put), record.ErrLost)
			_ = outer.Release(t.Context())
			assertNoError(t, taken.Release(t.Context()))
			successor.assertTape(t, tape.Query{}, "kept")
			successor.assertRecord(t, "", 0)
		})
	}
}

func testNetworkPartition(t *testing.T, server *pgtest.Server) {
	proxy := server.Proxy(t)
	cfg := newConfig(proxy.URL())
	cfg.LeaseTimeout = 2 * time.Second
	partitioned := startReplica(t, cfg)
	lease, err := partitioned.records.TryLease(t.Context(), "l")
	assertNoError(t, err)
	resume := proxy.Pause()
	defer resume()
	late := make(chan error)
	go func() {
		late <- partitioned.tapes.Append(context.WithoutCancel(lease.Context()), "t", tape.Anchor("late", nil))
	}()

	cfg.URL = newConfig(server.URL()).URL
	successor := startReplica(t, cfg)
	waitUntil(t, "the lease had expired", func() bool {
		_, err := successor.records.TryLease(t.Context(), "l")
		return !errors.Is(err, record.ErrHeld)
	})
	waitUntil(t, "the holder's context was cancelled", func() bool { return lease.Context().Err() != nil })
	assertErrorIs(t, context.Cause(lease.Context()), record.ErrLost)

	resume()
	assertErrorIs(t, <-late, record.ErrLost)
	successor.assertTape(t, tape.Query{})
}

func testClose(t *testing.T, server *pgtest.Server) {
	cfg := newConfig(server.URL())
	first := startReplica(t, cfg)
	lease, err := first.records.TryLease(t.Context(), "l")
	assertNoError(t, err)
	first.closeStores(t)
	assertErrorIs(t, context.Cause(lease.Context()), record.ErrLost)
	_, err = startReplica(t, cfg).records.TryLease(t.Context(), "l")
	assertNoError(t, err)
}

func testFailover(t *testing.T, server *pgtest.Server) {
	cfg := newConfig(server.URL())
	longTimeoutReplica := startReplica(t, cfg)
	assertNoError(t, longTimeoutReplica.records.Write(t.Context(), record.Delete(key)))
	cfg.Timeout = time.Second
	shortTimeoutReplica := startReplica(t, cfg)
	waitUntil(t, "a write succeeded within the 1s timeout", func() bool { return shortTimeoutReplica.records.Write(t.Context(), record.Delete(key)) == nil })

	// Connections to a demoted server stay read-only; new ones reach whichever is the primary.
	admin := server.Connect(t)
	setReadOnly := func(value string) {
		assertNoError(t, admin.PgConn().Exec(context.WithoutCancel(t.Context()), `ALTER ROLE tester SET default_transaction_read_only = `+value).Close())
	}
	setReadOnly("on")
	defer setReadOnly("off")
	assertNoError(t, admin.PgConn().Exec(t.Context(), `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'acme-bot'`).Close())

	written := make(chan error, 1)
	go func() { written <- longTimeoutReplica.records.Write(t.Context(), record.Put(key, []byte("v"))) }()
	if err := shortTimeoutReplica.records.Write(t.Context(), record.Delete(key)); bub.KindOf(err) != bub.ErrorTemporary {
		t.Errorf("a replica that had written before got %v, of the kind %s", err, bub.KindOf(err))
	}
	cfg.Timeout = time.Minute
	if err := startReplica(t, cfg).records.Write(t.Context(), record.Delete(key)); bub.KindOf(err) != bub.ErrorConfig {
		t.Errorf("a new replica got %v, of the kind %s", err, bub.KindOf(err))
	}
	setReadOnly("off")
	assertNoError(t, <-written)
}

func testRestarts(t *testing.T, server *pgtest.Server) {
	cfg := newConfig(server.URL())
	r := startReplica(t, cfg)
	lease, err := r.records.TryLease(t.Context(), "l")
	assertNoError(t, err)
	cfg.Timeout = time.Second
	shortTimeoutReplica := startReplica(t, cfg)
	waitUntil(t, "a write succeeded within the 1s timeout", func() bool { return shortTimeoutReplica.records.Write(t.Context(), record.Delete(key)) == nil })

	var appended [4]atomic.Int64
	var stop atomic.Bool
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop.Store(true)
	for w := range appended {
		wg.Go(func() {
			for ; !stop.Load(); appended[w].Add(1) {
				if err := r.tapes.Append(lease.Context(), fmt.Sprint(w), tape.Anchor(fmt.Sprint(appended[w].Load()), nil)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	waitForProgress := func() {
		from := appended[0].Load()
		waitUntil(t, "more appends succeeded", func() bool { return appended[0].Load() > from+10 || t.Failed() })
	}
	for _, stopServer := range []func(){server.Stop, server.Crash} {
		waitForProgress()
		stopServer()
		assertErrorContains(t, shortTimeoutReplica.records.Write(t.Context(), record.Delete(key)), "cannot reach PostgreSQL")
		server.Restart()
	}
	waitForProgress()
	stop.Store(true)
	wg.Wait()

	for w := range appended {
		var stored int64
		for e, err := range r.tapes.Read(t.Context(), fmt.Sprint(w), tape.Query{}) {
			if err != nil || e.Name() != fmt.Sprint(stored) {
				t.Fatalf("entry %d of writer %d is %q, %v", stored, w, e.Name(), err)
			}
			stored++
		}
		if stored != appended[w].Load() {
			t.Errorf("writer %d appended %d entries, and %d are stored", w, appended[w].Load(), stored)
		}
	}
	assertNoError(t, lease.Release(t.Context()))
}
