package filetape_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/plugins/filetape"
	"github.com/bubgen/bubgen/runtime/record"
	"github.com/bubgen/bubgen/runtime/tape"
)

type fakeHost struct {
	bub.Host
	home string
}

func (h fakeHost) Home() string { return h.home }

// A fixture is a store and the path of its tape "t".
type fixture struct {
	*testing.T
	tape.Store
	path string
	log  *bytes.Buffer
}

func newFixture(t *testing.T, home string) fixture {
	log := new(bytes.Buffer)
	store := filetape.New(fakeHost{home: home}, slog.New(slog.NewTextHandler(log, nil))).ProvideTapeStore()
	return fixture{t, store, filepath.Join(home, "tapes", "t.jsonl"), log}
}

func newFixtureWithContent(t *testing.T, content string) fixture {
	f := newFixture(t, t.TempDir())
	f.writeFile(content)
	return f
}

func (f fixture) assertNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) writeFile(content string) {
	f.Helper()
	f.assertNoError(os.MkdirAll(filepath.Dir(f.path), 0o700))
	f.assertNoError(os.WriteFile(f.path, []byte(content), 0o600))
}

func (f fixture) appendEntries(entries ...tape.Entry) {
	f.Helper()
	f.assertNoError(f.Append(f.Context(), "t", entries...))
}

func (f fixture) readEntries(q tape.Query) []tape.Entry {
	f.Helper()
	entries, err := tape.Collect(f.Read(f.Context(), "t", q))
	f.assertNoError(err)
	return entries
}

func (f fixture) assertIDs(q tape.Query, expected ...int64) {
	f.Helper()
	var got []int64
	for _, e := range f.readEntries(q) {
		got = append(got, e.ID)
	}
	if !slices.Equal(got, expected) {
		f.Errorf("%+v: got the ids %v, expected %v", q, got, expected)
	}
}

func assertErrorContains(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("got the error %v, expected one with %q", err, expected)
	}
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func readSample(t testing.TB) string { return readFile(t, "testdata/sample.jsonl") }

var turnQuery = tape.Query{FromLastAnchor: true, CarryOverEvents: []string{"model_switch", "reasoning_effort_switch"}}

const nextLine = `{"id": 6, "kind": "anchor", "payload": {"name":"next"}, "meta": {}, "date": ""}` + "\n"

func TestConformance(t *testing.T) {
	bubtest.TestStore(t, func(t *testing.T) tape.Store { return newFixture(t, filepath.Join(t.TempDir(), "home")).Store })
}

func TestCrashes(t *testing.T) {
	bubtest.TestStoreCrashes(t, t.TempDir, func(t *testing.T, home string) tape.Store { return newFixture(t, home).Store })
}

func TestFrozenSampleOpens(t *testing.T) {
	f := newFixtureWithContent(t, readSample(t))
	f.assertIDs(turnQuery, 2, 4, 5)
	expected := tape.Entry{ID: 3, Kind: "message", Payload: []byte(`{"role": "user", "content": "你好"}`), Meta: []byte("{}"), Date: "2026-03-01T09:00:02.500000+00:00"}
	if got := f.readEntries(tape.Query{})[2]; !reflect.DeepEqual(got, expected) {
		t.Errorf("got %v, expected %v", got, expected)
	}
	f.appendEntries(tape.Anchor("next", nil))
	if got := readFile(t, f.path); got != readSample(t)+nextLine {
		t.Errorf("the file is now:\n%s", got)
	}
}

func TestPythonTapesRoundTripExactly(t *testing.T) {
	paths, _ := filepath.Glob("../../../../shared/compat/tapes/*.jsonl")
	if len(paths) == 0 {
		t.Skip("no tapes that Python wrote")
	}
	for _, path := range paths {
		original, copied := readFile(t, path), newFixture(t, t.TempDir())
		copied.appendEntries(newFixtureWithContent(t, original).readEntries(tape.Query{})...)
		if readFile(t, copied.path) != original {
			t.Errorf("the copy of %s differs", path)
		}
	}
}

func TestLineEndingAndBOMVariants(t *testing.T) {
	clean := newFixtureWithContent(t, readSample(t)).readEntries(tape.Query{})
	for name, content := range map[string]string{
		"CRLF":            strings.ReplaceAll(readSample(t), "\n", "\r\n"),
		"byte-order mark": "\ufeff" + readSample(t),
		"no last newline": strings.TrimSpace(readSample(t)),
		"blank lines":     "\n" + strings.ReplaceAll(readSample(t), "\n", " \n\n\t"),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixtureWithContent(t, content)
			if got := f.readEntries(tape.Query{}); !reflect.DeepEqual(got, clean) {
				t.Errorf("got %v, expected %v", got, clean)
			}
			f.assertIDs(turnQuery, 2, 4, 5)
			f.appendEntries(tape.Anchor("next", nil))
			f.assertIDs(tape.Query{FromAnchor: tape.StartAnchor}, 1, 2, 3, 4, 5, 6)
			if f.log.Len() > 0 {
				t.Errorf("logged: %s", f.log)
			}
		})
	}
}

// The backward scan skips blocks, and a block boundary may fall on any byte of the anchor's line.
func TestAnchorIsFoundAcrossBlockBoundary(t *testing.T) {
	f := newFixtureWithContent(t, "")
	const later = `{"id": 7, "kind": "system", "payload": {}}` + "\n"
	for _, boundary := range []int{2 << 10, 6 << 10} {
		for after := boundary - len(nextLine) - 1; after <= boundary+1; after++ {
			f.writeFile(readSample(t) + nextLine + strings.Repeat(" ", after-len(later)) + later)
			f.assertIDs(turnQuery, 2, 6, 7)
		}
	}
}

func TestUnreadableFileIsRejectedAndUnmodified(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(readSample(t))
	for expected, content := range map[string]string{
		"save it as UTF-8":         utf16,
		"line of more than 64 MiB": readSample(t) + strings.Repeat("x", tape.MaxEntry+2000) + "\n",
	} {
		f := newFixtureWithContent(t, content)
		for _, q := range []tape.Query{{}, turnQuery, {FromAnchor: "greeted"}} {
			_, err := tape.Collect(f.Read(t.Context(), "t", q))
			assertErrorContains(t, err, expected)
		}
		assertErrorContains(t, f.Append(t.Context(), "t", tape.Anchor("next", nil)), expected)
		if readFile(t, f.path) != content {
			t.Error("the file was changed")
		}
	}
}

func TestTornLineIsMovedToTornFile(t *testing.T) {
	const line = `{"id": 6, "kind": "message", "payload": {"content": "行"}}`
	for _, torn := range []string{line[:1], line[:len(line)-4], line[:len(line)-1], line[:9] + strings.Repeat("\x00", 100_000)} {
		f := newFixtureWithContent(t, readSample(t)+torn)
		f.assertIDs(turnQuery, 2, 4, 5)
		f.appendEntries(tape.Anchor("next", nil))
		if readFile(t, f.path) != readSample(t)+nextLine || readFile(t, f.path+".torn") != torn+"\n" || !strings.Contains(f.log.String(), ".torn") {
			t.Errorf("after %.60q the tape is\n%s\nand the log says %s", torn, readFile(t, f.path), f.log)
		}
	}
}

func TestCorruptLinesAreSkippedWithOneWarning(t *testing.T) {
	f := newFixtureWithContent(t, readSample(t)+`{"id": 6, "ki{"id": 6, "kind": "anchor", "payload": {}}`+"\n[]\n"+`{"id": 9, "kind": "anchor", "payload": 1}`+"\n")
	f.appendEntries(tape.Entry{Kind: tape.KindSystem, Payload: []byte("{}")})
	f.assertIDs(turnQuery, 2, 4, 5, 6)
	if expected := fmt.Sprint("byte=", len(readSample(t))); strings.Count(f.log.String(), "\n") != 1 || !strings.Contains(f.log.String(), expected) {
		t.Errorf("expected one warning with %s, got: %s", expected, f.log)
	}
}

func TestArchiveContentAndFilePermissions(t *testing.T) {
	home := filepath.Join(t.TempDir(), "home")
	f := newFixture(t, home)
	f.appendEntries(makeLongTape(200)...)
	f.assertNoError(os.Chmod(f.path, 0o644)) // Python Bub's mode.
	f.appendEntries(tape.Anchor("next", nil))
	before := readFile(t, f.path)
	location, err := f.Reset(t.Context(), "t", true)
	f.assertNoError(err)
	if ok, _ := filepath.Match("t.jsonl.*T*Z.bak", filepath.Base(location)); !ok || readFile(t, location) != before {
		t.Errorf("%s is not the tape's archive", location)
	}
	f.appendEntries(makeLongTape(200)...)
	f.readEntries(turnQuery)
	f.assertNoError(filepath.Walk(home, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestInvalidWritesAreRejected(t *testing.T) {
	f := newFixtureWithContent(t, readSample(t))
	for _, name := range []string{"", "../t", `..\t`, "a/b"} {
		assertErrorContains(t, f.Append(t.Context(), name, tape.Anchor("a", nil)), "not a valid file name")
	}
	assertErrorContains(t, f.Append(t.Context(), "t", tape.Anchor("a", nil), tape.Entry{Payload: json.RawMessage("{")}), "JSON objects")

	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(record.ErrLost)
	_, err := f.Reset(ctx, "t", false)
	if !errors.Is(err, record.ErrLost) || !errors.Is(f.Append(ctx, "t", tape.Anchor("a", nil)), record.ErrLost) {
		t.Error("a write under a lost lease did not fail with ErrLost")
	}
	if readFile(t, f.path) != readSample(t) {
		t.Error("the file was changed")
	}
}

// FuzzTape uses arbitrary bytes as a tape. A backward scan must agree with a forward scan, and an append must lose
// no entry.
func FuzzTape(f *testing.F) {
	f.Add(readSample(f), uint16(0))
	f.Add("\ufeff"+strings.ReplaceAll(readSample(f), "\n", "\r\n")+`{"id": 6, "ki`, uint16(9000))
	f.Add(`{"id":1,"kind":"\u0065vent","payload":{"name":"model_switch"}}`+"\n"+`{"id":2,"kind":"anch\u006fr","payload":{}}`, uint16(2040))
	f.Fuzz(func(t *testing.T, content string, padding uint16) {
		f := newFixtureWithContent(t, strings.Replace(content, "\n", strings.Repeat(" ", int(padding))+"\n", 1))
		all, err := tape.Collect(f.Read(t.Context(), "t", tape.Query{}))
		if err != nil {
			assertErrorContains(t, err, "UTF-16")
			return
		}
		expected, _ := tape.Collect(turnQuery.Select(all))
		for range 2 {
			if got := f.readEntries(turnQuery); !reflect.DeepEqual(got, expected) {
				t.Fatalf("got %v, expected %v", got, expected)
			}
		}
		next := tape.Entry{ID: 1, Kind: tape.KindSystem, Payload: []byte("{}"), Meta: []byte("{}")}
		if len(all) > 0 {
			next.ID += all[len(all)-1].ID
		}
		if err := f.Append(t.Context(), "t", next); err != nil {
			assertErrorContains(t, err, "entry ID overflow")
		} else if got := f.readEntries(tape.Query{}); !reflect.DeepEqual(got, append(all, next)) {
			t.Fatalf("after an append: got %v, expected %v and then %v", got, all, next)
		}
	})
}
