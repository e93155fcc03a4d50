// Package recordfile implements [record.Store] in a directory, for the processes of one machine.
//
// Each record is a file, and each lease is a file lock that the operating system releases when its holder exits. A
// write is durable once it has returned. A power failure before that may undo any of its changes, but corrupts no
// earlier version.
package recordfile

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/runtime/internal/disk"
	"github.com/bubgen/bubgen/runtime/record"
)

// A Store holds records and leases in one directory. Only leases keep a file open between calls, so it has no
// Close method.
type Store struct {
	dir string
	// writeMu serializes this process's writers, so that at most one blocks an OS thread on the lock file.
	writeMu sync.Mutex
	synced  syncCache
	// Tests replace these to simulate a power failure.
	syncFile, syncDir func(path string) error
}

// New returns the store in dir, which is created on the first write.
func New(dir string) *Store {
	return &Store{dir: dir, syncFile: disk.SyncFile, syncDir: disk.SyncDir}
}

// Get implements [record.Store].
func (s *Store) Get(_ context.Context, key record.Key) (record.Record, error) {
	r, err := s.loadRecord(s.getRecordPath(key))
	r.Key = key
	return r, err
}

// Write implements [record.Store].
func (s *Store) Write(ctx context.Context, changes ...record.Change) error {
	if len(changes) == 0 {
		return nil
	}
	if err := record.CheckLease(ctx); err != nil {
		return err
	}
	unlock, err := s.acquireWriteLock()
	if err != nil {
		return fmt.Errorf("cannot save a record: %w", err)
	}
	applied, err := s.applyChanges(changes)
	if openFileBlocksRemoval {
		defer unlock()
	} else {
		unlock() // Unlocking first lets concurrent writers sync in parallel.
	}
	if syncErr := s.syncChanges(applied); syncErr != nil {
		return fmt.Errorf("cannot save a record: %w", syncErr)
	}
	return err
}

// applyChanges applies changes up to the first error. It returns the files that it wrote or removed, also with an
// error.
func (s *Store) applyChanges(changes []record.Change) (applied []fileChange, err error) {
	for _, c := range changes {
		if err := record.CheckID(c.Key.ID); err != nil {
			return applied, err
		}
		path := s.getRecordPath(c.Key)
		change, err := applyChange(path, c, &s.synced)
		if err != nil {
			return applied, fmt.Errorf("cannot save the record %q in %s: %w", c.Key.ID, c.Key.Bucket, err)
		}
		applied = append(applied, change)
	}
	return applied, nil
}

func (s *Store) loadRecord(path string) (record.Record, error) {
	if openFileBlocksRemoval { // The open file would make a concurrent delete fail.
		unlock, err := s.acquireWriteLock()
		if err != nil {
			return record.Record{}, err
		}
		defer unlock()
	}
	f, err := openFile(path, os.O_RDONLY)
	if err != nil {
		return record.Record{}, filesystem.IgnoreNotExist(err)
	}
	defer f.Close()
	h, err := readHistory(f)
	return h.latest, err
}

// acquireWriteLock excludes all other writers, in every process. It takes no context: the lock is held for
// microseconds, and cancellation must not prevent a write.
func (s *Store) acquireWriteLock() (unlock func(), err error) {
	s.writeMu.Lock()
	lock := disk.NewFileLock(filepath.Join(s.dir, "write.lock"), fileMode)
	if err := disk.CreateWithParentDirs(lock.Path(), dirMode, lock.Lock); err != nil {
		s.writeMu.Unlock()
		return nil, err
	}
	return func() { _ = lock.Unlock(); s.writeMu.Unlock() }, nil
}

func (s *Store) getRecordPath(key record.Key) string {
	return filepath.Join(s.dir, hashFileName(key.Bucket), hashFileName(key.ID))
}

// hashFileName maps any text to a name that is valid and distinct on every file system, case-insensitive ones
// included.
func hashFileName(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
