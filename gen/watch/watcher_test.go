package watch_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/watch"
)

// startWatcher returns a watcher with a snapshot of a small project, and a function that writes a file in that
// project.
func startWatcher(t *testing.T) (w *watch.Watcher, saveFile func(name string, text []byte)) {
	t.Helper()
	root := t.TempDir()
	saveFile = func(name string, text []byte) {
		if _, err := (files.Set{filepath.Join(root, name): text}).Apply(); err != nil {
			t.Error(err)
		}
	}
	for _, name := range []string{"bub.toml", "lib/lib.go", "skills/a/SKILL.md", "elsewhere/b/SKILL.md"} {
		saveFile(name, []byte("old"))
	}
	if err := errors.Join(os.Symlink("../elsewhere/b", filepath.Join(root, "skills/b")), os.Symlink("..", filepath.Join(root, "skills/a/up"))); err != nil {
		t.Skip(err)
	}
	w, err := watch.New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { w.Close() })
	for name, scope := range map[string]watch.Scope{"bub.toml": watch.File, "lib": watch.Package, "skills": watch.Tree, "not/yet": watch.Tree} {
		w.Add(watch.Inputs{filepath.Join(root, name): scope})
	}
	if err := w.TakeSnapshot(); err != nil {
		t.Fatal(err)
	}
	return w, saveFile
}

func TestWaitDetectsChangedInput(t *testing.T) {
	for name, text := range map[string][]byte{
		"bub.toml": []byte("new"), "lib/more.go": {}, "lib/lib.go": nil, "skills/c/deep/script.py": {},
		"elsewhere/b/SKILL.md": []byte("new"), "elsewhere/b/more.md": {}, "not/yet/there.go": {},
	} {
		t.Run(name, func(t *testing.T) {
			w, saveFile := startWatcher(t)
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			saved := make(chan struct{})
			time.AfterFunc(50*time.Millisecond, func() { saveFile(name, text); close(saved) }) // The delay makes it likely that Wait has finished its first scan.
			if err := w.Wait(ctx); err != nil {
				t.Error(err)
			}
			<-saved
		})
	}
}

func TestWaitIgnoresUnchangedAndUnrelatedFiles(t *testing.T) {
	w, saveFile := startWatcher(t)
	for _, name := range []string{"bub.toml", "notes.txt", "lib/lib_test.go", "lib/data.txt", "lib/sub/sub.go", "skills/a/.SKILL.md.swp", "skills/a/.git/HEAD"} {
		saveFile(name, []byte("old"))
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := w.Wait(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("Wait returned %v, expected context.Canceled", err)
	}
}
