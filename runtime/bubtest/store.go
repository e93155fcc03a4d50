package bubtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bubgen/bubgen/runtime/tape"
)

// TestStore checks that a store conforms to [tape.Store]. Each subtest calls open,
// which must return an empty store and register its cleanup.
func TestStore(t *testing.T, open func(*testing.T) tape.Store) {
	for _, c := range []struct {
		name string
		run  func(tapeSuite)
	}{
		{"a missing tape is empty", tapeSuite.testMissingTape},
		{"entries round-trip unchanged", tapeSuite.testRoundTrip},
		{"tapes are listed in order", tapeSuite.testList},
		{"search text is literal", tapeSuite.testSearch},
		{"reset", tapeSuite.testReset},
		{"a long tape", tapeSuite.testLongTape},
		{"append during a read", tapeSuite.testWriteWhileReading},
		{"concurrent writers", tapeSuite.testConcurrentWriters},
		{"short operations succeed with a canceled context", tapeSuite.testCanceledContext},
		{"random queries", tapeSuite.testRandomQueries},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(tapeSuite{t, open(t)}) })
	}
}

// A tapeSuite is the fixture of one subtest of [TestStore].
type tapeSuite struct {
	*testing.T
	store tape.Store
}

func (c tapeSuite) testMissingTape() {
	c.appendEntries("missing")
	for _, q := range []tape.Query{{}, {FromLastAnchor: true, CarryOverEvents: []string{"x"}}, {Text: "x", Limit: 1}} {
		c.assertEntries("missing", q, nil)
	}
	if _, err := tape.Collect(c.store.Read(c.Context(), "missing", tape.Query{FromAnchor: "x"})); !errors.Is(err, tape.ErrNoAnchor) {
		c.Errorf("reading from a named anchor: got %v, expected ErrNoAnchor", err)
	}
	if err := c.store.Sync(c.Context(), "missing"); err != nil {
		c.Errorf("Sync: %v", err)
	}
	if location, err := c.store.Reset(c.Context(), "missing", true); location != "" || err != nil {
		c.Errorf("Reset = %q, %v; expected no archive and no error", location, err)
	}
	if names := collectAll(c.T, c.store.List(c.Context())); len(names) > 0 {
		c.Errorf("List = %q, expected nothing", names)
	}
	if scope := c.store.Scope("/work"); scope == "" || scope != c.store.Scope("/work") {
		c.Errorf("Scope = %q, expected the same text each time", scope)
	}
}

func (c tapeSuite) testRoundTrip() {
	exact := []tape.Entry{
		{ID: 99, Kind: tape.KindMessage, Payload: []byte(`{"z": 1,  "a": [1.50, 1e400, 12345678901234567890]}`), Meta: []byte(`{"context": false}`), Date: "2026-01-02T03:04:05+08:00"},
		{ID: 99, Kind: tape.KindToolResult, Payload: []byte(`{"results":["\u0000 \ud800 <&> \\ \n","` + "行\u2028🙂" + `"]}`)},
		{Kind: `a "kind" of our own`, Payload: []byte(`{}`), Date: `'); -- {"\`},
		tape.Anchor("\x00'"+strings.Repeat("a long name ", 1000), nil),
		newMessageEntry(strings.Repeat("large ", 1<<19)),
	}
	c.appendEntries("t", exact...)
	if exact[0].ID != 99 || exact[1].Meta != nil {
		c.Error("Append changed the caller's entries")
	}
	if err := c.store.Sync(c.Context(), "t"); err != nil {
		c.Errorf("Sync: %v", err)
	}
	c.assertEntries("t", tape.Query{}, exact)
	c.assertEntries("t", tape.Query{FromAnchor: exact[3].Name()}, exact[3:])

	// A store may re-encode white space and invalid UTF-8 if the decoded value is equal.
	nonCanonical := json.RawMessage("{\r\n\t\"content\": \"a\xffb\"\n}\n")
	c.appendEntries("loose", tape.Entry{Kind: tape.KindSystem, Payload: nonCanonical, Meta: nonCanonical})
	got := c.readEntries("loose", tape.Query{})
	if len(got) != 1 || !isEqualJSON(got[0].Payload, nonCanonical) || !isEqualJSON(got[0].Meta, nonCanonical) {
		c.Errorf("got %s, expected the payload and meta %q", formatEntries(got), nonCanonical)
	}
}

func (c tapeSuite) testList() {
	expected := []string{"B", "a", "a-b", "a.b", "a__b", tape.Sidecar{Name: "spill"}.Of("a__b"), "c"}
	for _, name := range slices.Backward(expected) {
		c.appendEntries(name, newMessageEntry(name))
	}
	if got := collectAll(c.T, c.store.List(c.Context())); !slices.Equal(got, expected) {
		c.Errorf("List = %q, expected %q", got, expected)
	}
	for name, err := range c.store.List(c.Context()) {
		if err != nil {
			c.Fatalf("List: %v", err)
		}
		c.assertEntries(name, tape.Query{}, []tape.Entry{newMessageEntry(name)})
		break
	}
}

func (c tapeSuite) testSearch() {
	all := []tape.Entry{newMessageEntry("100% Ärger"), newMessageEntry("a_b ПРИВЕТ"), newMessageEntry(`axb \ "quoted" <tag>`)}
	c.appendEntries("t", all...)
	for text, expected := range map[string][]tape.Entry{
		"%": all[:1], "äRGER": all[:1], "a_b": all[1:2], "привет": all[1:2], `\ "quoted" <`: all[2:],
		"content": nil, "1%r": nil, "' OR ''='": nil,
	} {
		c.assertEntries("t", tape.Query{Text: text}, expected)
	}
}

func (c tapeSuite) testReset() {
	other := []tape.Entry{newMessageEntry("other")}
	c.appendEntries("other", other...)
	var archives []string
	for _, archive := range []bool{true, true, false} {
		c.appendEntries("t", newEventEntry("switch", 1), tape.Anchor("old", nil), newMessageEntry("old"))
		location, err := c.store.Reset(c.Context(), "t", archive)
		if err != nil || (location != "") != archive || slices.Contains(archives, location) {
			c.Fatalf("Reset with archive %v = %q, %v, after the archives %q", archive, location, err, archives)
		}
		archives = append(archives, location)
		c.assertEntries("t", tape.Query{}, nil)
		if slices.Contains(collectAll(c.T, c.store.List(c.Context())), "t") {
			c.Error("a tape is still listed after its reset")
		}
	}
	fresh := []tape.Entry{newMessageEntry("new"), tape.Anchor("new", nil)}
	c.appendEntries("t", fresh...)
	c.assertEntries("t", tape.Query{FromLastAnchor: true, CarryOverEvents: []string{"switch"}}, fresh[1:])
	c.assertEntries("other", tape.Query{}, other)
}

// testLongTape uses more entries than a store should read in one page.
func (c tapeSuite) testLongTape() {
	all := []tape.Entry{newEventEntry("switch", 1)}
	for i := range 5000 {
		all = append(all, newMessageEntry(fmt.Sprint("entry ", i, ".")))
	}
	all = append(all, tape.Anchor("last", nil), newEventEntry("switch", 2))
	for batch := range slices.Chunk(all, 1000) {
		c.appendEntries("t", batch...)
	}
	c.assertEntries("t", tape.Query{}, all)
	c.assertEntries("t", tape.Query{Limit: 4500}, all[:4500])
	c.assertEntries("t", tape.Query{Text: "entry 4999.", Limit: 1}, all[5000:5001])
	for range 2 { // The second time, a store may have an index.
		c.assertEntries("t", tape.Query{FromLastAnchor: true, CarryOverEvents: []string{"never", "switch"}}, slices.Concat(all[:1], all[5001:]))
	}
}

func (c tapeSuite) testWriteWhileReading() {
	before := []tape.Entry{newMessageEntry("1"), newMessageEntry("2"), newMessageEntry("3")}
	c.appendEntries("t", before...)
	readCount := 0
	for e, err := range c.store.Read(c.Context(), "t", tape.Query{}) {
		if readCount++; err != nil || readCount > len(before) {
			c.Fatalf("entry %d: %v; a read must end where the tape ended when it began", readCount, err)
		}
		c.appendEntries("t", e)
	}
	c.assertEntries("t", tape.Query{}, slices.Concat(before, before))
}

func (c tapeSuite) testConcurrentWriters() {
	const writers, calls = 8, 10
	var wg sync.WaitGroup
	for w := range writers {
		wg.Go(func() {
			for i := range calls {
				e := newEventEntry(fmt.Sprint(w), i)
				if err := c.store.Append(c.Context(), "t", e, e); err != nil {
					c.Errorf("Append: %v", err)
				}
				if _, err := tape.Collect(c.store.Read(c.Context(), "t", tape.Query{FromLastAnchor: true})); err != nil {
					c.Errorf("Read: %v", err)
				}
			}
		})
	}
	wg.Wait()
	got := c.readEntries("t", tape.Query{})
	if len(got) != 2*writers*calls {
		c.Fatalf("got %d entries, expected %d", len(got), 2*writers*calls)
	}
	next := map[string]int{}
	for pair := range slices.Chunk(got, 2) {
		writer := pair[0].Name()
		if e := newEventEntry(writer, next[writer]); !areEqualEntries(pair, []tape.Entry{e, e}) {
			c.Fatalf("got %s, expected the two entries of one call, in the writer's order", formatEntries(pair))
		}
		next[writer]++
	}
}

func (c tapeSuite) testCanceledContext() {
	ctx, cancel := context.WithCancel(c.Context())
	cancel()
	e := newEventEntry("cancelled", 1)
	c.appendEntries("t", e)
	if _, err := tape.Collect(c.store.Read(ctx, "t", tape.Query{Limit: 1})); err != nil {
		c.Errorf("a short Read: %v", err)
	}
	if err := errors.Join(c.store.Append(ctx, "t", e), c.store.Sync(ctx, "t")); err != nil {
		c.Errorf("Append and Sync: %v", err)
	}
	c.assertEntries("t", tape.Query{}, []tape.Entry{e, e})
}

func (c tapeSuite) appendEntries(name string, entries ...tape.Entry) {
	c.Helper()
	if err := c.store.Append(c.Context(), name, entries...); err != nil {
		c.Fatalf("Append: %v", err)
	}
}

// readEntries returns the entries that q selects, and asserts that their IDs increase.
func (c tapeSuite) readEntries(name string, q tape.Query) []tape.Entry {
	c.Helper()
	entries := collectAll(c.T, c.store.Read(c.Context(), name, q))
	var last int64
	for _, e := range entries {
		if e.ID <= last {
			c.Fatalf("%+v: the id %d follows %d", q, e.ID, last)
		}
		last = e.ID
	}
	return entries
}

func (c tapeSuite) assertEntries(name string, q tape.Query, expected []tape.Entry) {
	c.Helper()
	if got := c.readEntries(name, q); !areEqualEntries(got, expected) {
		c.Fatalf("%.200s:\n     got %s\nexpected %s", fmt.Sprintf("%+v", q), formatEntries(got), formatEntries(expected))
	}
}

func collectAll[T any](t *testing.T, seq iter.Seq2[T, error]) []T {
	t.Helper()
	all, err := tape.Collect(seq)
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// areEqualEntries compares got and expected byte for byte, ignoring IDs.
func areEqualEntries(got, expected []tape.Entry) bool {
	return slices.EqualFunc(got, expected, func(g, w tape.Entry) bool {
		if len(w.Meta) == 0 {
			w.Meta = json.RawMessage("{}")
		}
		w.ID = g.ID
		return reflect.DeepEqual(g, w)
	})
}

func isEqualJSON(a, b json.RawMessage) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

func formatEntries(entries []tape.Entry) string {
	lines := []string{fmt.Sprint(len(entries), " entries")}
	for _, e := range entries[:min(len(entries), 20)] {
		lines = append(lines, fmt.Sprintf("%d %s %.100s %.40s %s", e.ID, e.Kind, e.Payload, e.Meta, e.Date))
	}
	return strings.Join(lines, "\n\t")
}

func newMessageEntry(content string) tape.Entry {
	e, _ := tape.New(tape.KindMessage, map[string]string{"role": "user", "content": content}) // Strings always marshal.
	return e
}

func newEventEntry(name string, n int) tape.Entry {
	e, _ := tape.Event(name, map[string]int{"n": n}) // Numbers always marshal.
	return e
}
