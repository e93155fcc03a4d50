package filetape_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/tape"
)

// makeLongTape returns a carry-over event, n messages, and an anchor.
func makeLongTape(n int) []tape.Entry {
	switched, _ := tape.Event("model_switch", nil)
	message, _ := tape.New(tape.KindMessage, map[string]string{"role": "user", "content": "hello"})
	return slices.Concat([]tape.Entry{switched}, slices.Repeat([]tape.Entry{message}, n), []tape.Entry{tape.Anchor("last", nil)})
}

// Another program appends to, truncates, edits and replaces the tape, and the index may be corrupt. Each result
// must equal that of a full scan.
func TestIndexMatchesFullScanAfterExternalWrites(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 0))
	f := newFixture(t, t.TempDir())
	indexPath := filepath.Join(filepath.Dir(f.path), ".index", "t.json")
	var lines []string
	timestamp, indexedStepCount := 0, 0
	newLine := func() string {
		timestamp++
		kind, name := "message", []string{"model_switch", "reasoning_effort_switch", "other"}[r.IntN(3)]
		if roll := r.IntN(40); roll < 2 {
			kind = []string{"event", "anchor"}[roll]
		}
		// All lines have the same length, so the file size does not reveal a change.
		return fmt.Sprintf("%-150s\n", fmt.Sprintf(`{"id": 1, "kind": %q, "payload": {"name": %q}, "date": "%d"}`, kind, name, timestamp))
	}
	for step := range 200 {
		switch position := r.IntN(len(lines) + 1); r.IntN(9) {
		case 0:
			lines = lines[:position]
		case 1:
			lines = slices.Insert(lines, position, newLine())
		case 2:
			for i := range lines {
				lines[i] = newLine()
			}
		case 3:
			_ = os.Truncate(indexPath, int64(r.IntN(100))) // The index may not exist.
		default:
			for range r.IntN(60) {
				lines = append(lines, newLine())
			}
		}
		f.writeFile(strings.Join(lines, ""))
		expected, _ := tape.Collect(turnQuery.Select(f.readEntries(tape.Query{})))
		if got := f.readEntries(turnQuery); !reflect.DeepEqual(got, expected) {
			t.Fatalf("step %d: got %v, expected %v", step, got, expected)
		}
		if _, err := os.Stat(indexPath); err == nil {
			indexedStepCount++
		}
	}
	if indexedStepCount < 100 {
		t.Errorf("only %d steps had an index", indexedStepCount)
	}
}

func TestEventEditedInPlaceIsNotCarriedOver(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.appendEntries(slices.Concat(makeLongTape(200), makeLongTape(200))...)
	f.assertIDs(turnQuery, 203, 404)
	f.writeFile(strings.Replace(readFile(t, f.path), `203, "kind": "event"`, `203, "kind": "error"`, 1))
	f.assertIDs(turnQuery, 1, 404)
}
