package watch

import (
	"hash/maphash"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/internal/files"
)

// Inputs maps the absolute paths that a binary is built from to their scope. They need not exist.
type Inputs map[string]Scope

// A Scope selects the files at a path that are inputs.
type Scope int

// Each scope includes the previous one.
const (
	// File is the file itself.
	File Scope = iota
	// Package is the Go files directly in a directory.
	Package
	// Tree is every file under a directory, except in hidden directories.
	Tree
)

// Add adds path, or widens its scope.
func (in Inputs) Add(path string, scope Scope) { in[path] = max(in[path], scope) }

// isAffectedBy reports whether an event at the path changed may have modified an input.
func (in Inputs) isAffectedBy(changed string) bool {
	for path, scope := range in {
		_, isAncestor := files.RelWithin(changed, path)
		_, isDescendant := files.RelWithin(path, changed)
		if isAncestor || isDescendant && (scope == Tree || filepath.Ext(changed) == ".go") {
			return true
		}
	}
	return false
}

// A scanner computes the checksums of the inputs once.
type scanner struct {
	seed maphash.Seed
	// watchDir is called before dir is read, so that no later change is missed.
	watchDir func(dir string)
	// sums maps each file to its checksum. An unreadable file is omitted, like a deleted one.
	sums        map[string]uint64
	visitedDirs map[string]bool
}

func (s *scanner) scanPath(path string, scope Scope) {
	// Editors save by renaming, which raises an event only on the parent directory.
	s.watchDir(files.FindExistingAncestor(filepath.Dir(path)))
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return
	}
	if target != path {
		s.watchDir(filepath.Dir(target))
	}
	if scope == File {
		s.scanFile(path)
	} else {
		s.scanDir(target, scope)
	}
}

func (s *scanner) scanDir(dir string, scope Scope) {
	if scope == Tree {
		if s.visitedDirs[dir] { // Symbolic links may form a cycle.
			return
		}
		s.visitedDirs[dir] = true
	}
	s.watchDir(dir)
	entries, err := os.ReadDir(dir)
	if err != nil {
		s.scanFile(dir)
	}
	for _, entry := range entries {
		switch name, path := entry.Name(), filepath.Join(dir, entry.Name()); {
		case isIgnoredFile(name), scope == Package && filepath.Ext(name) != ".go":
		case entry.Type()&fs.ModeSymlink != 0:
			s.scanPath(path, scope)
		case !entry.IsDir():
			s.scanFile(path)
		case name[0] != '.':
			s.scanDir(path, scope)
		}
	}
}

func (s *scanner) scanFile(path string) {
	if sum, err := computeChecksum(s.seed, path); err == nil {
		s.sums[path] = sum
	}
}

// isIgnoredFile reports whether name is a Go test file or an editor's temporary file.
func isIgnoredFile(name string) bool {
	return strings.HasPrefix(name, ".#") ||
		slices.ContainsFunc([]string{"_test.go", "~", "#", ".swp", ".swx"}, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

func computeChecksum(seed maphash.Seed, path string) (uint64, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // Reading a FIFO would block.
		return 0, fs.ErrInvalid
	}
	data, err := os.ReadFile(path)
	return maphash.Bytes(seed, data), err
}
