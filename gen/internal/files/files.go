// Package files applies changes to a set of files, and rolls them back on failure.
package files

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/bubgen/bubgen/internal/filesystem"
)

// A Set maps absolute paths to their expected content. Nil content means that the file must not exist.
type Set map[string][]byte

// Paths returns the keys of s, sorted.
func (s Set) Paths() []string { return slices.Sorted(maps.Keys(s)) }

// FilterChanged returns the entries of s that differ from the disk. It ignores line endings, which a checkout may
// have converted.
func (s Set) FilterChanged() Set {
	changed := Set{}
	for path, expected := range s {
		actual, err := os.ReadFile(path)
		if (err == nil) != (expected != nil) || !EqualText(actual, expected) {
			changed[path] = expected
		}
	}
	return changed
}

// EqualText reports whether a and b are equal after converting CRLF to LF.
func EqualText(a, b []byte) bool {
	normalize := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }
	return bytes.Equal(a, b) || bytes.Equal(normalize(a), normalize(b))
}

// IsBlank reports whether content has only whitespace and NUL bytes, as a file can after a crash.
func IsBlank(content []byte) bool { return len(bytes.Trim(content, "\x00 \t\r\n")) == 0 }

// Apply writes s to disk, and returns a function that reverts it. Each file is replaced atomically. On error,
// every file is restored.
func (s Set) Apply() (undo func() error, err error) {
	// Removals come first, since a new file may replace a directory, or a file whose name differs only in case.
	var removed, written []string
	for _, path := range s.Paths() {
		if s[path] == nil {
			removed = append(removed, path)
		} else {
			written = append(written, path)
		}
	}
	var journal Journal
	for _, path := range slices.Concat(removed, written) {
		existingDir := FindExistingAncestor(filepath.Dir(path))
		old, err := os.ReadFile(path)
		if filesystem.IgnoreNotExist(err) == nil {
			err = writeFile(path, s[path], "")
		}
		if err != nil {
			return nil, errors.Join(err, journal.Rollback())
		}
		journal.Record(func() error { return writeFile(path, old, existingDir) }, func() {})
	}
	return journal.Rollback, nil
}

// FindExistingAncestor returns path if it exists, and otherwise its closest existing parent directory.
func FindExistingAncestor(path string) string {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Stat(path); err == nil {
			break
		}
	}
	return path
}

// writeFile atomically replaces the file at path. If content is nil, it calls removeFile with keepDir instead.
func writeFile(path string, content []byte, keepDir string) error {
	if content == nil {
		return removeFile(path, keepDir)
	}
	mode := fs.FileMode(0o666)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	} else if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	temp := filepath.Join(filepath.Dir(path), ".bubgen-"+rand.Text())
	err := os.WriteFile(temp, content, mode)
	// Syncing every file would take longer than the build, and the others can be regenerated.
	if err == nil && mode&0o200 != 0 && (filepath.Ext(path) == ".toml" || filepath.Base(path) == "go.mod") && filesystem.Exists(path) {
		err = syncFile(temp)
	}
	if err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp)
	}
	return err
}

func syncFile(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// removeFile removes the file at path, and then each parent directory below keepDir that is left empty.
func removeFile(path, keepDir string) error {
	if err := os.Remove(path); filesystem.IgnoreNotExist(err) != nil {
		return err
	}
	for dir := filepath.Dir(path); dir != keepDir && isDirNoFollow(dir) && os.Remove(dir) == nil; {
		dir = filepath.Dir(dir)
	}
	return nil
}

func isDirNoFollow(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// RelWithin returns the slash-separated path of path relative to dir. ok is true if path is dir or is inside it.
func RelWithin(dir, path string) (rel string, ok bool) {
	rel, err := filepath.Rel(dir, path)
	return filepath.ToSlash(rel), err == nil && filepath.IsLocal(rel)
}
