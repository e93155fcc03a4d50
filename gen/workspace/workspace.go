// Package workspace makes a command's changes to Go modules transactional: it
// locks the modules, stages edits to go.mod, and rolls back uncommitted writes.
package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/resolve"
)

// A Workspace is a set of locked modules, with the uncommitted writes to them.
type Workspace struct {
	options Options
	locks   []*flock.Flock
	modules []*Module
	journal files.Journal
}

// Lock blocks until no other bubgen process uses the modules at roots. The caller must call Close.
func Lock(ctx context.Context, options Options, roots ...string) (*Workspace, error) {
	defer options.StartStep("waiting for the module lock held by another bubgen process")()
	w := &Workspace{options: options}
	for _, root := range slices.Compact(slices.Sorted(slices.Values(roots))) { // A global lock order prevents deadlock.
		// The lock file is outside the module, which bubgen check must not modify.
		sum := sha256.Sum256([]byte(files.ResolveSymlinks(root)))
		lock := flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("bubgen-%x.lock", sum[:12])), flock.SetPermissions(0o644))
		if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
			return nil, errors.Join(fmt.Errorf("locking %s: %w", root, err), w.Close())
		}
		w.locks = append(w.locks, lock)
	}
	return w, nil
}

// OpenModule calls [resolve.Open]. The module is valid until w is closed.
func (w *Workspace) OpenModule(root string, options resolve.Options) (*Module, error) {
	resolved, err := resolve.Open(root, options)
	if err != nil {
		return nil, err
	}
	module := &Module{Module: resolved, options: w.options}
	w.modules = append(w.modules, module)
	return module, nil
}

// WriteFiles applies set. Close reverts it unless Commit is called first.
func (w *Workspace) WriteFiles(set files.Set) error { return w.journal.Apply(set) }

// WriteModule calls WriteFiles with changes to module. It then regenerates an existing
// vendor directory if go.mod changed or isVendorStale is true.
func (w *Workspace) WriteModule(ctx context.Context, module *Module, changes files.Set, isVendorStale bool) error {
	if changes[module.ModFile()] != nil {
		module.resetToolchain() // The new go.mod may select another toolchain.
		isVendorStale = true
	}
	if err := w.WriteFiles(changes); err != nil || !isVendorStale || !module.IsVendored() {
		return err
	}
	defer w.options.StartStep("refreshing vendor/")()
	return module.RefreshVendor(ctx, w.options.Env, &w.journal)
}

// Commit makes all previous writes permanent.
func (w *Workspace) Commit() { w.journal.Commit() }

// Close rolls back uncommitted writes, removes the stages and releases the locks.
func (w *Workspace) Close() error {
	err := w.journal.Rollback()
	for _, module := range w.modules {
		err = errors.Join(err, module.close())
	}
	for _, lock := range w.locks {
		err = errors.Join(err, lock.Unlock())
	}
	return err
}
