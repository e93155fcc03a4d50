// Package filesystem has the file predicates that the generator and the runtime share.
package filesystem

import (
	"errors"
	"io/fs"
	"os"
)

// Exists reports whether path names a directory entry. A dangling symbolic link exists.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsSameFile reports whether paths a and b both exist and resolve to the same file.
func IsSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// IgnoreNotExist returns nil if err is [fs.ErrNotExist], and err otherwise.
func IgnoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
