// Package disk has the file operations that the stores share: syncing, locking and creating directories.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/bubgen/bubgen/internal/filesystem"
)

// NoPoll is an open flag for regular files. It has no effect on them, but saves the four system calls with which
// package os would otherwise set and clear O_NONBLOCK.
const NoPoll = syscall.O_NONBLOCK

// maxDescriptorLimit is the result of [GetDescriptorLimit] if the process has no lower limit.
const maxDescriptorLimit = 1 << 24

// NewFileLock returns an unlocked lock on the file at path, which locking creates with mode if needed.
func NewFileLock(path string, mode fs.FileMode) *flock.Flock {
	return flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR|NoPoll), flock.SetPermissions(mode))
}

// SyncFile flushes the content of the file at path to disk. A missing file is not an error.
func SyncFile(path string) error { return syncPath(path, os.O_WRONLY) }

// SyncDir flushes the entries of the directory at path to disk. A missing directory is not an error.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" { // Windows cannot sync a directory.
		return nil
	}
	// Some file systems cannot either, and return EINVAL.
	if err := syncPath(path, os.O_RDONLY); !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}

// MkdirAllSync is like [os.MkdirAll], and syncs the parent of each directory that it creates.
func MkdirAllSync(path string, mode fs.FileMode) error {
	parent := filepath.Dir(path)
	if info, err := os.Stat(path); err == nil && info.IsDir() || parent == path {
		return err
	}
	if err := MkdirAllSync(parent, mode); err != nil {
		return err
	}
	if err := os.MkdirAll(path, mode); err != nil { // Unlike Mkdir, this succeeds if another process has just created it.
		return err
	}
	return SyncDir(parent)
}

// CreateWithParentDirs calls create, which creates the file at path. If that fails with [fs.ErrNotExist], it
// creates the parent directories with dirMode and calls create again.
func CreateWithParentDirs(path string, dirMode fs.FileMode, create func() error) error {
	if err := create(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := MkdirAllSync(filepath.Dir(path), dirMode); err != nil {
		return err
	}
	return create()
}

func syncPath(path string, flag int) error {
	f, err := os.OpenFile(path, flag|NoPoll, 0)
	if err != nil {
		return filesystem.IgnoreNotExist(err)
	}
	return errors.Join(f.Sync(), f.Close())
}
