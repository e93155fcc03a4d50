package filetape

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/disk"
	"github.com/bubgen/bubgen/runtime/record"
	"github.com/bubgen/bubgen/runtime/tape"
)

const (
	extension = ".jsonl"
	fileMode  = 0o600
	dirMode   = 0o700

	// lockCount is the number of lock files, to which tapes are assigned by hash. A lock per tape would double the
	// number of files.
	lockCount = 16
)

// A store is a directory of tapes. Writers take a lock; readers need none, because files are append-only.
type store struct {
	dir string
	log *slog.Logger

	// writeMu serializes this process's writers, so that at most one per lock file blocks an OS thread.
	writeMu [lockCount]sync.Mutex
	// The directory needs a sync while dirChangeCount differs from dirSyncedCount.
	dirChangeCount, dirSyncedCount atomic.Int64
}

func (s *store) Scope(workspace string) string { return tape.Hash(workspace) }

func (s *store) List(context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		files, err := os.ReadDir(s.dir)
		if filesystem.IgnoreNotExist(err) != nil {
			yield("", wrapError("list the tapes", err))
			return
		}
		var names []string
		for _, f := range files {
			if name, ok := strings.CutSuffix(f.Name(), extension); ok && !f.IsDir() {
				names = append(names, name)
			}
		}
		slices.Sort(names) // File names sort differently because of the extension.
		for _, name := range names {
			if !yield(name, nil) {
				return
			}
		}
	}
}

func (s *store) Append(ctx context.Context, name string, entries ...tape.Entry) error {
	entries, err := tape.Prepare(entries)
	if err != nil || len(entries) == 0 {
		return err
	}
	return wrapError("save the tape", s.withTapeLock(ctx, name, func(path string) error { return s.appendToPath(path, entries) }))
}

func (s *store) Read(ctx context.Context, name string, q tape.Query) iter.Seq2[tape.Entry, error] {
	return q.Filter(func(yield func(tape.Entry, error) bool) {
		if err := s.readEntries(ctx, name, q, func(e tape.Entry) bool { return yield(e, nil) }); err != nil {
			yield(tape.Entry{}, wrapError("read the tape", err))
		}
	})
}

func (s *store) Sync(_ context.Context, name string) error {
	path, err := s.getTapePath(name)
	if err == nil {
		err = disk.SyncFile(path)
	}
	if err == nil {
		err = s.syncDir()
	}
	return wrapError("save the tape", err)
}

func (s *store) Reset(ctx context.Context, name string, archive bool) (location string, err error) {
	err = s.withTapeLock(ctx, name, func(path string) error {
		info, err := os.Stat(path)
		if err != nil {
			return filesystem.IgnoreNotExist(err)
		}
		defer s.dirChangeCount.Add(1)
		_ = os.Remove(s.getIndexPath(name)) // If this fails, the stale index fails its fingerprint check.
		if !archive || info.Size() == 0 {
			return os.Remove(path)
		}
		location = findArchivePath(path, time.Now())
		return os.Rename(path, location)
	})
	if err != nil {
		return "", wrapError("reset the tape", err)
	}
	return location, nil
}

// findArchivePath returns an unused path for an archive of the tape at path.
func findArchivePath(path string, now time.Time) string {
	stamped := path + "." + now.UTC().Format("20060102T150405Z")
	for n, location := 2, stamped+".bak"; ; n++ {
		if _, err := os.Lstat(location); err != nil {
			return location
		}
		location = fmt.Sprintf("%s-%d.bak", stamped, n)
	}
}

func (s *store) getTapePath(name string) (string, error) {
	if name == "" || strings.ContainsAny(name, `/\:`) || !filepath.IsLocal(name+extension) {
		return "", bub.Errorf(bub.ErrorInvalidInput, "invalid tape name %q: not a valid file name", name)
	}
	return filepath.Join(s.dir, name+extension), nil
}

// withTapeLock calls f with the named tape's path, while it excludes all other writers of that tape in every
// process.
func (s *store) withTapeLock(ctx context.Context, name string, f func(path string) error) error {
	path, err := s.getTapePath(name)
	if err != nil {
		return err
	}
	hash := fnv.New32a()
	hash.Write([]byte(name))
	lockIndex := int(hash.Sum32() % lockCount)
	s.writeMu[lockIndex].Lock()
	defer s.writeMu[lockIndex].Unlock()

	lock := disk.NewFileLock(filepath.Join(s.dir, ".locks", strconv.Itoa(lockIndex)), fileMode)
	if err := disk.CreateWithParentDirs(lock.Path(), dirMode, lock.Lock); err != nil {
		return err
	}
	defer lock.Close()
	if err := record.CheckLease(ctx); err != nil {
		return err
	}
	return f(path)
}

// syncDir makes created, renamed and removed tapes durable.
func (s *store) syncDir() error {
	changes := s.dirChangeCount.Load()
	if changes == s.dirSyncedCount.Load() {
		return nil
	}
	if err := disk.SyncDir(s.dir); err != nil {
		return err
	}
	s.dirSyncedCount.Store(changes)
	return nil
}

// wrapError adds action, an error kind and a fix hint to err. It returns nil if err is nil.
func wrapError(action string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return bub.Errorf(bub.ErrorTemporary, "cannot %s: %w: free disk space and try again", action, err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return bub.Errorf(bub.ErrorConfig, "cannot %s: %w: the home directory must be writable by this user", action, err)
	}
	return bub.Errorf(bub.KindOf(err), "cannot %s: %w", action, err)
}
