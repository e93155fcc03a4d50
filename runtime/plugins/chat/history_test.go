package chat

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func loadHistory(t *testing.T, path string) *history {
	t.Helper()
	h := &history{path: path}
	if err := h.loadEntries(); err != nil {
		t.Fatal(err)
	}
	return h
}

func TestHistoryOpensFrozenFile(t *testing.T) {
	if got, expected := loadHistory(t, "testdata/frozen.history").entries, []string{"first", "two\n\n# lines 你好"}; !slices.Equal(got, expected) {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestHistoryReadsOnlyWholeRecentEntries(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	h := &history{path: path}
	for _, entry := range []string{strings.Repeat("old\n", maxHistoryBytes/4), "+new", "+new"} {
		if err := h.appendEntry(entry, time.Now()); err != nil {
			t.Fatal(err)
		}
	}
	if got := loadHistory(t, path).entries; !slices.Equal(got, []string{"+new"}) {
		t.Errorf("got %.20q", got)
	}
	if info, _ := os.Stat(path); info.Size() < maxHistoryBytes {
		t.Error("the old entry is no longer in the file")
	}
}

func TestHistoryNavigationPreservesDraft(t *testing.T) {
	h := &history{entries: []string{"Go test", "ls", "go vet"}}
	var got []string
	text := "go"
	for _, move := range []func(string) string{
		h.searchBackward, h.searchBackward, h.searchBackward,
		func(s string) string { return h.moveBy(-1, s) },
		func(s string) string { return h.moveBy(-2, s) },
	} {
		text = move(text)
		got = append(got, text)
	}
	if expected := []string{"go vet", "Go test", "Go test", "ls", "go"}; !slices.Equal(got, expected) {
		t.Errorf("got %q, expected %q", got, expected)
	}
}
