// Package gitskill fetches skills from git repositories, and maintains the project's copies
// of them, from which it builds without a network.
package gitskill

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/pack"
	"github.com/bubgen/bubgen/internal/filesystem"
)

// CopiesDir holds the copies, relative to the module root.
const CopiesDir = ".bub/skills"

// GetName returns the last element of source's path or else of its URL, which is the default name of a skill.
func GetName(source manifest.GitSource) string {
	if source.Path != "." {
		return path.Base(source.Path)
	}
	name := strings.TrimSuffix(strings.TrimRight(source.Git, `/\`), ".git")
	name = strings.TrimRight(name, `/\`)
	if name = strings.Trim(name[strings.LastIndexAny(name, `/\:`)+1:], "."); isPortable(name) {
		return name
	}
	return "skills"
}

// GetCopyDir returns the directory of source's copy in the module at root.
func GetCopyDir(root string, source manifest.GitSource) string {
	sum := sha256.Sum256([]byte(source.String()))
	return filepath.Join(root, CopiesDir, fmt.Sprintf("%x", sum[:4]), GetName(source))
}

// ListControlFiles returns the files that make git commit the copies in the module at root unchanged, despite the
// project's ignore and line-ending rules. If hasCopies is false, the set deletes them.
func ListControlFiles(root string, hasCopies bool) files.Set {
	set := files.Set{}
	for name, text := range map[string]string{".gitattributes": "* -text -filter -ident\n", ".gitignore": "!*\n.DS_Store\n__pycache__\n.env\n"} {
		path := filepath.Join(root, CopiesDir, name)
		if set[path] = nil; hasCopies {
			set[path] = []byte(text)
		}
	}
	return set
}

// A Tree maps slash-separated relative paths to contents.
type Tree map[string][]byte

// isIgnored reports whether a tree omits the path name: because it is never packed, or because it would override the control files.
func isIgnored(name string) bool {
	return slices.ContainsFunc(strings.Split(strings.ToLower(name), "/"), func(element string) bool {
		return pack.IsPrivate(element) || element == ".gitignore" || element == ".gitattributes"
	})
}

// isPortable reports whether the path name stays inside its directory on every system.
func isPortable(name string) bool {
	return fs.ValidPath(name) && filepath.IsLocal(name) && !strings.ContainsAny(name, `\:`) && !strings.ContainsFunc(name, unicode.IsControl)
}

// ReadTree returns the files below dir. The tree is empty if dir does not exist.
func ReadTree(dir string) (Tree, error) {
	tree, root := Tree{}, os.DirFS(dir)
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !isIgnored(name) {
			tree[name], err = fs.ReadFile(root, name)
		}
		return filesystem.IgnoreNotExist(err)
	})
	return tree, err
}

// ComputeDigest returns the hash of t's paths and contents, in the format of go.sum.
func (t Tree) ComputeDigest() (string, error) {
	return dirhash.Hash1(slices.Collect(maps.Keys(t)), func(name string) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(t[name])), nil })
}

// A FileChange is a file that differs between two trees.
type FileChange struct {
	// Kind is "added", "changed" or "removed".
	Kind, Path string
}

// ListChanges returns the files that differ from previous to t, sorted by path.
func (t Tree) ListChanges(previous Tree) (changes []FileChange) {
	for name, content := range t {
		if old, existed := previous[name]; !existed {
			changes = append(changes, FileChange{"added", name})
		} else if !bytes.Equal(old, content) {
			changes = append(changes, FileChange{"changed", name})
		}
	}
	for name := range previous {
		if _, exists := t[name]; !exists {
			changes = append(changes, FileChange{"removed", name})
		}
	}
	slices.SortFunc(changes, func(a, b FileChange) int { return strings.Compare(a.Path, b.Path) })
	return changes
}

// PlanWrites returns the writes that turn dir, which holds previous, into t.
func (t Tree) PlanWrites(dir string, previous Tree) files.Set {
	set := files.Set{}
	for _, change := range t.ListChanges(previous) {
		set[filepath.Join(dir, change.Path)] = t[change.Path]
	}
	return set
}
