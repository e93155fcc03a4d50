package watch

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"maps"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

// debounceDelay is how long to wait after an event for the other events of the same save.
const debounceDelay = 25 * time.Millisecond

// A Watcher waits for inputs to change. File system events only trigger a scan, which compares content, so
// touching a file or reverting an edit is not a change.
type Watcher struct {
	events   *fsnotify.Watcher
	seed     maphash.Seed
	inputs   Inputs
	snapshot map[string]uint64
}

// New returns a watcher without inputs. The caller must call Close.
func New() (*Watcher, error) {
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("watching files: %w", err)
	}
	return &Watcher{events: events, seed: maphash.MakeSeed(), inputs: Inputs{}}, nil
}

// Close stops watching.
func (w *Watcher) Close() error { return w.events.Close() }

// Add adds inputs. Their files count as changed until the next TakeSnapshot.
func (w *Watcher) Add(inputs Inputs) {
	for path, scope := range inputs {
		w.inputs.Add(path, scope)
	}
}

// TakeSnapshot records the current content of the inputs.
func (w *Watcher) TakeSnapshot() (err error) {
	w.snapshot, err = w.scanInputs()
	return err
}

// Wait blocks until the inputs differ from the last snapshot.
func (w *Watcher) Wait(ctx context.Context) error {
	for {
		if sums, err := w.scanInputs(); err != nil || !maps.Equal(sums, w.snapshot) {
			return err
		}
		if err := w.waitForEvents(ctx); err != nil {
			return err
		}
	}
}

// waitForEvents blocks until debounceDelay after the first relevant event.
func (w *Watcher) waitForEvents(ctx context.Context) error {
	var debounced <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-debounced:
			return nil
		case <-w.events.Errors: //nolint:errcheck // Any error means that events were lost.
			return nil
		case event := <-w.events.Events:
			if debounced == nil && w.isRelevant(event.Name) {
				debounced = time.After(debounceDelay)
			}
		}
	}
}

// isRelevant reports whether an event at the path changed requires a scan. It filters out unrelated files in
// watched directories, such as those that the agent writes.
func (w *Watcher) isRelevant(changed string) bool {
	if _, known := w.snapshot[changed]; known || w.inputs.isAffectedBy(changed) {
		return true
	}
	// A watched directory that is neither an ancestor of an input nor inside one is the target of a symbolic link.
	return !w.inputs.isAffectedBy(filepath.Dir(changed))
}

func (w *Watcher) scanInputs() (map[string]uint64, error) {
	var watchErr error
	s := scanner{seed: w.seed, sums: map[string]uint64{}, visitedDirs: map[string]bool{}, watchDir: func(dir string) {
		if err := w.events.Add(dir); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			watchErr = fmt.Errorf("watching %s: %w; the system's limit on watches or open files may be too low", dir, err)
		}
	}}
	for path, scope := range w.inputs {
		s.scanPath(path, scope)
	}
	return s.sums, watchErr
}
