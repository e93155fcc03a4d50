package sqlite_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/plugins/sqlite"
	"github.com/bubgen/bubgen/runtime/record"
	"github.com/bubgen/bubgen/runtime/tape"
)

type fakeHost struct {
	bub.Host
	home string
}

func (h fakeHost) Home() string         { return h.home }
func (fakeHost) Settings() bub.Settings { return fakeSettings{} }

type fakeSettings struct{ bub.Settings }

func (fakeSettings) Getenv(name string) string { return os.Getenv(name) }

// newConfig returns settings with a long busy timeout, for loaded machines.
func newConfig() sqlite.Config {
	return sqlite.Config{BusyTimeoutMs: 60_000, JournalMode: "WAL", Synchronous: "NORMAL"}
}

func provideStore(t *testing.T, cfg sqlite.Config, home string) (tape.Store, error) {
	store, err := sqlite.New(cfg, fakeHost{home: home}).ProvideTapeStore(t.Context())
	if err == nil {
		t.Cleanup(func() { assertNoError(t, store.(io.Closer).Close()) })
	}
	return store, err
}

func openStore(t *testing.T, home string) tape.Store {
	t.Helper()
	store, err := provideStore(t, newConfig(), home)
	assertNoError(t, err)
	return store
}

// connectDirectly opens the database in home without the plugin, as another program would.
func connectDirectly(t *testing.T, home string) *sql.DB {
	db, err := sql.Open("sqlite", filepath.Join(home, "tapes.sqlite3"))
	assertNoError(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { assertNoError(t, db.Close()) })
	return db
}

func assertNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func executeSQL(t *testing.T, db *sql.DB, statements string) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), statements)
	assertNoError(t, err)
}

func assertQueryResult(t *testing.T, db *sql.DB, query, expected string) {
	t.Helper()
	var got string
	assertNoError(t, db.QueryRowContext(t.Context(), query).Scan(&got))
	if got != expected {
		t.Errorf("%s: got %q, expected %q", query, got, expected)
	}
}

func assertErrorContains(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("got the error %v, expected one with %q", err, expected)
	}
}

func assertPrivateMode(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	assertNoError(t, err)
	if info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
		t.Errorf("%s has the mode %v", path, info.Mode())
	}
}

func assertTurnEntries(t *testing.T, store tape.Store, expected ...string) {
	t.Helper()
	var got []string
	for e, err := range store.Read(t.Context(), "t", tape.Query{FromLastAnchor: true, CarryOverEvents: []string{"model_switch", "never"}}) {
		assertNoError(t, err)
		got = append(got, fmt.Sprintf("%d %s %s %s", e.ID, e.Kind, e.Text(), e.Meta))
	}
	if !slices.Equal(got, expected) {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestConformance(t *testing.T) {
	bubtest.TestStore(t, func(t *testing.T) tape.Store { return openStore(t, filepath.Join(t.TempDir(), "my #1 100% home")) })
}

func TestCrashes(t *testing.T) { bubtest.TestStoreCrashes(t, t.TempDir, openStore) }

func TestPythonDatabaseInteroperates(t *testing.T) {
	home := t.TempDir()
	python := connectDirectly(t, home)
	script, err := os.ReadFile("testdata/python.sql")
	assertNoError(t, err)
	executeSQL(t, python, string(script))

	store := openStore(t, home)
	assertPrivateMode(t, filepath.Join(home, "tapes.sqlite3"))
	assertTurnEntries(t, store, "1 event model_switch {}", "4 anchor greeted {}", "5 message 你好 {}")

	assertNoError(t, store.Append(t.Context(), "t", tape.Anchor("next", map[string]string{"summary": " done "}), tape.Entry{Kind: "system", Payload: []byte(`{"name": ""}`)}))
	assertQueryResult(t, python, `SELECT group_concat(quote(text) || ' ' || quote(anchor_name) || ' ' || typeof(payload_json), ', ') FROM tape_entries WHERE id > 5`,
		"'next\ndone' 'next' text, NULL NULL text")

	executeSQL(t, python, `INSERT INTO tape_entries (tape_id, kind, anchor_name, payload_json, meta_json, entry_date) VALUES
		(1, 'event', NULL, '{"name": "model_switch"}', '{}', ''), (1, 'event', NULL, '{"n": NaN}', '{}', ''), (1, 'anchor', 'again', '{"name": "again"}', '{}', '')`)
	assertTurnEntries(t, store, "8 event model_switch {}", "10 anchor again {}")

	for _, name := range []string{"t", "embedded"} {
		_, err := store.Reset(t.Context(), name, false)
		assertNoError(t, err)
	}
	if names, err := tape.Collect(store.List(t.Context())); len(names) > 0 || err != nil {
		t.Errorf("List = %q, %v", names, err)
	}
	assertQueryResult(t, python, `SELECT count(*) FROM tape_entries`, "0")
	assertQueryResult(t, python, `SELECT group_concat(name) FROM tapes JOIN tape_entry_vector_index ON tape_id = tapes.id`, "embedded")
}

func TestFormat1StillOpens(t *testing.T) {
	home := t.TempDir()
	assertNoError(t, os.CopyFS(home, os.DirFS("testdata/format1")))
	store := openStore(t, home)
	assertNoError(t, store.Append(t.Context(), "t", tape.Entry{Kind: "system", Payload: []byte(`{"content": "new"}`)}))
	assertTurnEntries(t, store, "1 event model_switch {}", "2 anchor greeted {}", `3 message 你好 {"run_id":"1"}`, "4 system new {}")
}

func TestConcurrentFirstOpen(t *testing.T) {
	home := t.TempDir()
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			store, err := provideStore(t, newConfig(), home)
			if err == nil {
				err = store.Append(t.Context(), "t", tape.Anchor("a", nil))
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	assertQueryResult(t, connectDirectly(t, home), `SELECT count(*) FROM tape_entries`, "8")
}

func TestPathSettingAndFilePermissions(t *testing.T) {
	userHome := t.TempDir()
	t.Setenv("HOME", userHome)
	t.Setenv("USERPROFILE", userHome)
	cfg := newConfig()
	cfg.Path, cfg.JournalMode = "~/data/history.db", "wal"
	store, err := provideStore(t, cfg, t.TempDir())
	assertNoError(t, err)
	assertNoError(t, store.Append(t.Context(), "t", tape.Anchor("a", nil)))
	for _, name := range []string{"", "history.db", "history.db-wal", "history.db-shm"} {
		assertPrivateMode(t, filepath.Join(userHome, "data", name))
	}
}

func TestErrorsIncludeFixHints(t *testing.T) {
	home := t.TempDir()
	cfg := newConfig()
	cfg.JournalMode = "WAL); DROP TABLE tapes; --"
	_, err := provideStore(t, cfg, home)
	assertErrorContains(t, err, "use one of WAL, DELETE")

	cfg = newConfig()
	cfg.Path = filepath.Join(home, "notes.txt")
	assertNoError(t, os.WriteFile(cfg.Path, []byte(strings.Repeat("my notes\n", 100)), 0o600))
	_, err = provideStore(t, cfg, home)
	assertErrorContains(t, err, "check tapestore-sqlite.path")

	cfg = newConfig()
	cfg.BusyTimeoutMs = 1
	store, err := provideStore(t, cfg, home)
	assertNoError(t, err)
	other := connectDirectly(t, home)
	executeSQL(t, other, `BEGIN IMMEDIATE`)
	assertErrorContains(t, store.Append(t.Context(), "t", tape.Anchor("a", nil)), "another process is writing")

	executeSQL(t, other, `PRAGMA user_version = 2; COMMIT`)
	_, err = provideStore(t, newConfig(), home)
	assertErrorContains(t, err, "a newer release wrote it")

	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(record.ErrLost)
	if err := store.Append(ctx, "t", tape.Anchor("a", nil)); !errors.Is(err, record.ErrLost) {
		t.Errorf("under a lost lease: got %v", err)
	}
}

// Without WAL, a reader that held its lock between pages would block the reset.
func TestResetDuringReadReturnsErrReset(t *testing.T) {
	cfg := newConfig()
	cfg.JournalMode = "DELETE"
	store, err := provideStore(t, cfg, t.TempDir())
	assertNoError(t, err)
	assertNoError(t, store.Append(t.Context(), "t", slices.Repeat([]tape.Entry{tape.Anchor("a", nil)}, 1000)...))
	var e tape.Entry
	for e, err = range store.Read(t.Context(), "t", tape.Query{}) {
		if e.ID == 1 {
			_, err := store.Reset(t.Context(), "t", false)
			assertNoError(t, err)
		}
	}
	if !errors.Is(err, tape.ErrReset) {
		t.Errorf("got %v, expected ErrReset", err)
	}
}

func TestListPaginates(t *testing.T) {
	store := openStore(t, t.TempDir())
	var expected []string
	for i := range 600 {
		expected = append(expected, fmt.Sprintf("%03d", i))
		assertNoError(t, store.Append(t.Context(), expected[i], tape.Anchor("a", nil)))
	}
	if got, err := tape.Collect(store.List(t.Context())); err != nil || !slices.Equal(got, expected) {
		t.Errorf("got %d names, %v", len(got), err)
	}
}

func TestBytesReadAreIndependentOfTapeLength(t *testing.T) {
	getBytesRead := func() (n int) {
		counts, err := os.ReadFile("/proc/self/io")
		if err != nil {
			t.Skip("this system does not count what a process reads")
		}
		_, err = fmt.Sscanf(string(counts), "rchar: %d", &n)
		assertNoError(t, err)
		return n
	}
	home := t.TempDir()
	switched, _ := tape.Event("model_switch", nil)
	assertNoError(t, openStore(t, home).Append(t.Context(), "t", switched))
	executeSQL(t, connectDirectly(t, home), `
		WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30000)
		INSERT INTO tape_entries (tape_id, kind, payload_json, meta_json, entry_date) SELECT 1, 'event', '{"name": "step"}', '{}', '' FROM n;
		PRAGMA wal_checkpoint(TRUNCATE)`)

	before := getBytesRead()
	store := openStore(t, home)
	assertNoError(t, store.Append(t.Context(), "t", tape.Anchor("last", nil)))
	assertTurnEntries(t, store, "1 event model_switch {}", "30002 anchor last {}")
	if n := getBytesRead() - before; n > 150_000 {
		t.Errorf("opening, an append and a read read %d bytes", n)
	}
}
