package pack

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
)

// A walker lists the files of one skill.
type walker struct {
	*Source
	pos diag.Pos
	// allowedDirs are the directories that a symbolic link may point into.
	allowedDirs []string
	paths       []string
	entryCount  int
}

// walkDir adds the files below dir to w.paths. prefix is dir's path within the skill, and ancestors are the
// enclosing directories, for cycle detection. Resolving links is slow, so ancestors are resolved only when a link
// is followed.
func (w *walker) walkDir(dir, prefix string, ancestors []string) {
	if slices.Contains(ancestors, dir) {
		return
	}
	entries, err := os.ReadDir(dir)
	w.Problems.AddError(w.pos, err)
	for _, entry := range entries {
		name, rel := filepath.Join(dir, entry.Name()), path.Join(prefix, entry.Name())
		if w.entryCount++; len(w.paths) > MaxFiles || w.entryCount > 10*MaxFiles {
			return
		}
		kind, childAncestors := entry.Type(), append(ancestors, dir) //nolint:gocritic // Each entry appends to the same ancestors.
		if kind&(fs.ModeSymlink|fs.ModeIrregular) != 0 {             // A Windows junction is irregular.
			info, err := os.Stat(name)
			if name = files.ResolveSymlinks(name); err != nil || !w.isAllowedTarget(name) {
				w.Problems.Warnf(diag.OmittedSkillFile, w.pos, "%s is not packed: its link target is missing, private or outside the listed directory", rel).Fixf("put a copy of the file there instead")
				continue
			}
			kind, childAncestors = info.Mode().Type(), resolveAllSymlinks(childAncestors)
		}
		switch {
		case IsPrivate(entry.Name()):
		case kind.IsDir():
			w.walkDir(name, rel, childAncestors)
		case kind.IsRegular():
			w.paths = append(w.paths, rel)
		}
	}
}

func (w *walker) isAllowedTarget(target string) bool {
	return slices.ContainsFunc(resolveAllSymlinks(w.allowedDirs), func(allowedDir string) bool {
		rel, ok := files.RelWithin(allowedDir, target)
		return ok && !slices.ContainsFunc(strings.Split(rel, "/"), IsPrivate)
	})
}

func resolveAllSymlinks(paths []string) []string {
	all := make([]string, len(paths))
	for i, path := range paths {
		all[i] = files.ResolveSymlinks(path)
	}
	return all
}

// IsPrivate reports whether the file or directory name is never packed, because it contains secrets or differs
// between checkouts.
func IsPrivate(name string) bool {
	name = strings.ToLower(name)
	if kind, ok := strings.CutPrefix(name, ".env."); ok {
		return !slices.Contains([]string{"example", "sample", "template", "dist"}, kind)
	}
	return slices.Contains([]string{".env", ".git", ".ds_store", "__pycache__"}, name)
}
