package files_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bubgen/bubgen/gen/internal/files"
)

func TestRollbackRestoresLastCommit(t *testing.T) {
	dir := t.TempDir()
	a, b := filepath.Join(dir, "a"), filepath.Join(dir, "new", "b")
	var j files.Journal
	mustApply := func(set files.Set) {
		t.Helper()
		if err := j.Apply(set); err != nil {
			t.Fatal(err)
		}
	}
	mustApply(files.Set{a: []byte("committed")})
	j.Commit()
	mustApply(files.Set{a: []byte("second"), b: []byte("second")})
	mustApply(files.Set{a: nil})
	if j.Apply(files.Set{a: []byte("third"), filepath.Join(b, "child"): {}}) == nil {
		t.Error("Apply succeeded for a path whose parent is a regular file")
	}
	if err := j.Rollback(); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(a)
	if entries, _ := os.ReadDir(dir); string(text) != "committed" || len(entries) != 1 {
		t.Errorf("after rollback: content = %q, directory entries = %v", text, entries)
	}
}

func TestApplyReplacesDirectoryWithFileAndBack(t *testing.T) {
	entry := filepath.Join(t.TempDir(), "entry")
	child := filepath.Join(entry, "child")
	if _, err := (files.Set{entry + "-sibling": {}, child: []byte("old")}).Apply(); err != nil {
		t.Fatal(err)
	}
	undo, err := files.Set{child: nil, entry: []byte("new")}.Apply()
	if text, _ := os.ReadFile(entry); err != nil || string(text) != "new" {
		t.Fatalf("content = %q, %v; expected new", text, err)
	}
	err = undo()
	if text, _ := os.ReadFile(child); err != nil || string(text) != "old" {
		t.Errorf("after undo: content = %q, %v; expected old", text, err)
	}
}
