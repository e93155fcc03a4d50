package postgres_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bubgen/bubgen/internal/testkit/pgtest"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/plugins/postgres"
	"github.com/bubgen/bubgen/runtime/record"
	"github.com/bubgen/bubgen/runtime/settings"
	"github.com/bubgen/bubgen/runtime/tape"
)

type fakeHost struct{ bub.Host }

func (fakeHost) Brand() bub.Brand { return bub.Brand{Name: "acme-bot", Namespace: "acme-bot"} }

func (fakeHost) Settings() bub.Settings { return fakeSettings{} }

type fakeSettings struct{ bub.Settings }

func (fakeSettings) SecretVar(string) bub.Secret { return bub.Secret{} }

// newConfig returns settings with a unique schema, and timeouts too long to expire during a test.
func newConfig(url string) postgres.Config {
	return postgres.Config{
		URL: settings.NewSecret(url), Schema: `it's @ "` + rand.Text(), MaxConnections: 4,
		LeaseTimeout: time.Hour, Timeout: 2 * time.Minute,
	}
}

// A replica is one process's pair of stores.
type replica struct {
	tapes   tape.Store
	records record.Store
}

func startReplica(t *testing.T, cfg postgres.Config) replica {
	t.Helper()
	p := postgres.New(cfg, fakeHost{}, slog.New(slog.DiscardHandler))
	tapes, err := p.ProvideTapeStore()
	assertNoError(t, err)
	records, err := p.ProvideRecordStore()
	assertNoError(t, err)
	r := replica{tapes, records}
	t.Cleanup(func() { r.closeStores(t) })
	return r
}

func (r replica) closeStores(t *testing.T) {
	assertNoError(t, errors.Join(r.tapes.(io.Closer).Close(), r.records.(io.Closer).Close()))
}

func (r replica) assertTape(t *testing.T, q tape.Query, expected ...string) {
	t.Helper()
	var got []string
	for e, err := range r.tapes.Read(t.Context(), "t", q) {
		assertNoError(t, err)
		got = append(got, e.Text())
	}
	if !slices.Equal(got, expected) {
		t.Errorf("the tape holds %q, expected %q", got, expected)
	}
}

func (r replica) assertRecord(t *testing.T, value string, version int64) {
	t.Helper()
	if got, err := r.records.Get(t.Context(), key); err != nil || string(got.Value) != value || got.Version != version {
		t.Errorf("the record holds %q at version %d, %v; expected %q at %d", got.Value, got.Version, err, value, version)
	}
}

var (
	key       = record.Key{Bucket: "schedule", ID: "job/1"}
	turnQuery = tape.Query{FromLastAnchor: true, CarryOverEvents: []string{"model_switch", "never"}}
)

func assertNoError(t *testing.T, err error) {
	t.Helper()
	assertErrorIs(t, err, nil)
}

func assertErrorIs(t *testing.T, got, expected error) {
	t.Helper()
	if !errors.Is(got, expected) {
		t.Fatalf("got the error %v, expected %v", got, expected)
	}
}

func assertErrorContains(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got the error %v, expected one line with %q", err, expected)
	}
}

// executeSQL runs statements as the superuser, in cfg's schema.
func executeSQL(t *testing.T, server *pgtest.Server, cfg postgres.Config, statements string) {
	t.Helper()
	conn := server.Connect(t)
	_, err := conn.Exec(t.Context(), `SELECT set_config('search_path', quote_ident($1), false)`, cfg.Schema)
	assertNoError(t, err)
	assertNoError(t, conn.PgConn().Exec(t.Context(), statements).Close())
}

func waitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", description)
		}
	}
}

// TestWithSharedServer runs the tests that can share a server, which takes a second to start.
func TestWithSharedServer(t *testing.T) {
	server := pgtest.Start(t)
	for _, c := range []struct {
		name string
		run  func(*testing.T, *pgtest.Server)
	}{
		{"conformance", testConformance},
		{"concurrent migration", testConcurrentMigration},
		{"version 1 still opens", testVersion1},
		{"a newer schema is refused", testNewerSchema},
		{"a user who owns only a schema", testSchemaOwner},
		{"the URL stays secret", testSecretURL},
		{"invalid UTF-8 is preserved", testInvalidUTF8},
		{"round trips", testRoundTrips},
		{"cost does not grow with the tape", testBlocksRead},
		{"long reads", testLongReads},
		{"a retry after a lost reply is idempotent", testLostReplies},
		{"old receipts are removed", testPruning},
		{"leases are renewed together", testRenewal},
		{"a stalled holder is fenced", testFencing},
		{"a partitioned holder loses its lease", testNetworkPartition},
		{"Close releases leases", testClose},
		{"a failover is a transient error", testFailover},
		{"restarts", testRestarts},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(t, server) })
	}
}

func testConformance(t *testing.T, server *pgtest.Server) {
	bubtest.TestStore(t, func(t *testing.T) tape.Store { return startReplica(t, newConfig(server.URL())).tapes })
	bubtest.TestRecords(t, func(t *testing.T) record.Store { return startReplica(t, newConfig(server.URL())).records })
}

func TestTapeCrashes(t *testing.T) {
	bubtest.TestStoreCrashes(t, func() string { return pgtest.Start(t).URL() }, func(t *testing.T, url string) tape.Store {
		return startCrashWorker(t, url).tapes
	})
}

func TestRecordCrashes(t *testing.T) {
	bubtest.TestRecordsCrashes(t, func() string { return pgtest.Start(t).URL() }, func(t *testing.T, url string) record.Store {
		return startCrashWorker(t, url).records
	})
}

func startCrashWorker(t *testing.T, url string) replica {
	cfg := newConfig(url)
	cfg.Schema, cfg.LeaseTimeout = "", 3*time.Second
	return startReplica(t, cfg)
}

func testConcurrentMigration(t *testing.T, server *pgtest.Server) {
	cfg := newConfig(server.URL())
	var wg sync.WaitGroup
	for range 8 {
		r := startReplica(t, cfg)
		wg.Go(func() {
			if err := r.tapes.Append(t.Context(), "t", tape.Anchor("a", nil)); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	r := startReplica(t, cfg)
	r.assertTape(t, tape.Query{}, slices.Repeat([]string{"a"}, 8)...)
	if r.tapes.Scope("/one") != r.tapes.Scope("/another") {
		t.Error("replicas in different workspaces would not find each other's tapes")
	}
}

func testVersion1(t *testing.T, server *pgtest.Server) {
	cfg := newConfig(server.URL())
	cfg.Schema = "sample"
	dump, err := os.ReadFile("testdata/version1.sql")
	assertNoError(t, err)
	executeSQL(t, server, cfg, string(dump))

	r := startReplica(t, cfg)
	assertNoError(t, r.tapes.Append(t.Context(), "t", tape.Entry{Kind: tape.KindSystem, Payload: []byte(`{"content": "new"}`)}))
	assertNoError(t, r.tapes.Append(t.Context(), "another", tape.Anchor("a", nil)))
	r.assertTape(t, turnQuery, "model_switch", "greeted", "你好", "new")
	r.assertRecord(t, `{"cron":"0 9 * * 1"}`, 2)
}

func testNewerSchema(t *testing.T, server *pgtest.Server) {
	cfg := newConfig(server.URL())
	startReplica(t, cfg).assertTape(t, turnQuery)
	executeSQL(t, server, cfg, `UPDATE schema_version SET version = version + 1`)
	assertErrorContains(t, startReplica(t, cfg).tapes.Append(t.Context(), "t", tape.Anchor("a", nil)), "upgrade this program")
}

func testSchemaOwner(t *testing.T, server *pgtest.Server) {
	cfg := newConfig(server.URL() + "&user=limited&password=word")
	cfg.Schema = ""
	executeSQL(t, server, cfg, `CREATE USER limited PASSWORD 'word'`)
	r := startReplica(t, cfg)
	assertErrorContains(t, r.tapes.Append(t.Context(), "t", tape.Anchor("refused", nil)), "name one that it owns in postgres.schema")

	executeSQL(t, server, cfg, `CREATE SCHEMA "acme-bot" AUTHORIZATION limited`)
	assertNoError(t, r.tapes.Append(t.Context(), "t", tape.Anchor("a", nil)))
	r.assertTape(t, turnQuery, "a")
}

func testSecretURL(t *testing.T, server *pgtest.Server) {
	// Two failures to connect: a local listener that closes each connection, and a missing socket.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assertNoError(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	for url, expected := range map[string]string{
		"":                                  "set ACME_BOT_POSTGRES_URL to postgres://",
		"postgres://marker:marker@[marker/": "postgres.url cannot be used",
		server.URL() + "&sslmode=marker&connect_timeout=marker":               "postgres.url cannot be used",
		server.URL() + "&user=marker&password=marker":                         "refused the login",
		server.URL() + "&dbname=marker":                                       "no database of the name",
		server.URL() + "&marker=marker":                                       "refused the connection",
		fmt.Sprintf("postgres://marker:marker@%s/marker", listener.Addr()):    "cannot reach PostgreSQL",
		fmt.Sprintf("postgres://marker:marker@/?host=%s/marker", t.TempDir()): "cannot reach PostgreSQL",
	} {
		var log bytes.Buffer
		store, err := postgres.New(newConfig(url), fakeHost{}, slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))).ProvideRecordStore()
		if err == nil {
			_, err = store.Get(t.Context(), key)
			assertNoError(t, store.(io.Closer).Close())
		}
		assertErrorContains(t, err, expected)
		if output := fmt.Sprintf("%+v %s", err, &log); strings.Contains(output, "marker") {
			t.Errorf("a part of the URL is in: %s", output)
		}
	}
}

func testInvalidUTF8(t *testing.T, server *pgtest.Server) {
	r := startReplica(t, newConfig(server.URL()))
	invalid := []byte("{\r\n\"a\": \"\\u0000 \xff\xfe \\\\x00\", \"a\": 2}\n")
	assertNoError(t, r.tapes.Append(t.Context(), "t", tape.Entry{Kind: tape.KindSystem, Payload: invalid, Meta: invalid}))
	got, err := tape.Collect(r.tapes.Read(t.Context(), "t", tape.Query{}))
	if err != nil || len(got) != 1 || !bytes.Equal(got[0].Payload, invalid) || !bytes.Equal(got[0].Meta, invalid) {
		t.Errorf("got %v, %v", got, err)
	}
}
