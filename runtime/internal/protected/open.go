package protected

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

var errPathChanged = errors.New("the path changed while it was being opened; try again")

// OpenFile opens the [Location] name in root for reading. Unlike [os.Root.Open] it follows no symbolic link, since
// a background command can create one after the classification, to a protected file within root.
func OpenFile(root *os.Root, name string) (*os.File, error) {
	parent, err := OpenParentDir(root, name, false)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	name = filepath.Base(name)
	f, err := parent.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // Opening a pipe must not block.
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !isEntry(parent, name, info) {
		f.Close()
		return nil, errPathChanged
	}
	return f, nil
}

// OpenParentDir opens the directory that contains name in root, and like [OpenFile] follows no symbolic link. If
// create is true, it creates the missing directories. The caller must close the result.
func OpenParentDir(root *os.Root, name string, create bool) (*os.Root, error) {
	dir, err := root.OpenRoot(".")
	for element := range strings.SplitSeq(filepath.Dir(name), string(filepath.Separator)) {
		if err != nil {
			break
		}
		parent := dir
		dir, err = OpenSubdir(parent, element, create)
		parent.Close()
	}
	return dir, err
}

// OpenEntry opens the entry of dir that entry describes for reading. It fails if the name now denotes another file.
func OpenEntry(dir *os.Root, entry fs.FileInfo) (*os.File, error) {
	f, err := dir.OpenFile(entry.Name(), os.O_RDONLY|syscall.O_NONBLOCK, 0) // Opening a pipe must not block.
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !os.SameFile(entry, info) {
		f.Close()
		return nil, errPathChanged
	}
	return f, nil
}

// OpenSubdir opens the directory name in parent, unless it is a symbolic link. If create is true, it creates a
// missing directory. The caller must close the result.
func OpenSubdir(parent *os.Root, name string, create bool) (*os.Root, error) {
	dir, err := parent.OpenRoot(name)
	if create && errors.Is(err, fs.ErrNotExist) {
		if err = parent.Mkdir(name, 0o777); err == nil || errors.Is(err, fs.ErrExist) {
			dir, err = parent.OpenRoot(name)
		}
	}
	if err != nil {
		return nil, err
	}
	if info, err := dir.Stat("."); err != nil || !isEntry(parent, name, info) {
		dir.Close()
		return nil, errPathChanged
	}
	return dir, nil
}

// isEntry reports whether info describes the entry name of dir itself, and not the target of a link.
func isEntry(dir *os.Root, name string, info fs.FileInfo) bool {
	entry, err := dir.Lstat(name)
	return err == nil && os.SameFile(entry, info)
}
