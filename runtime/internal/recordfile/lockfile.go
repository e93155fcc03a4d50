package recordfile

import (
	"errors"
	"os"

	"github.com/gofrs/flock"

	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/runtime/internal/disk"
	"github.com/bubgen/bubgen/runtime/record"
)

// tryLockFile locks the file at path, which exists only while it is locked.
func tryLockFile(path string) (unlock func() error, err error) {
	for {
		lock := disk.NewFileLock(path, fileMode)
		err := disk.CreateWithParentDirs(path, dirMode, func() error {
			locked, err := lock.TryLock()
			if err == nil && !locked {
				return record.ErrHeld
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		// The previous holder may have removed the file between the open and the lock.
		linked, err := isLinkedAtPath(lock)
		if linked {
			return func() error { return removeAndUnlock(lock) }, nil
		}
		if err := errors.Join(err, lock.Unlock()); err != nil {
			return nil, err
		}
	}
}

// isLinkedAtPath reports whether lock's path still refers to the locked file.
func isLinkedAtPath(lock *flock.Flock) (bool, error) {
	locked, err := lock.Stat()
	if err != nil {
		return false, err
	}
	atPath, err := os.Stat(lock.Path())
	return err == nil && os.SameFile(locked, atPath), filesystem.IgnoreNotExist(err)
}

// removeAndUnlock removes a lease's file and unlocks it. A failed removal is harmless, and is ignored.
func removeAndUnlock(lock *flock.Flock) error {
	if openFileBlocksRemoval {
		defer os.Remove(lock.Path()) // This fails, as it should, if the next holder has the file open.
	} else {
		_ = os.Remove(lock.Path())
	}
	return lock.Unlock()
}
