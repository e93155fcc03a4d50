package skill

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxSearchedDirs limits a search, because a symbolic link can point to an arbitrarily large tree.
const maxSearchedDirs = 50_000

// A MisnamedError reports a file whose name differs from [FileName] only in case.
type MisnamedError struct{ Path string }

func (e *MisnamedError) Error() string {
	return fmt.Sprintf("%s is not read as a skill; rename it to %s, which is case-sensitive", e.Path, FileName)
}

// Find returns the skill directories at or below root, sorted. It follows symbolic links, visits each directory
// once, and does not descend into a skill or a .git directory. If it returns an error, it also returns the skills
// that it found. The error joins one error for each problem, such as a [MisnamedError].
func Find(root string) ([]string, error) { return findWithLimit(root, maxSearchedDirs) }

func isSkill(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, FileName))
	return err == nil && info.Mode().IsRegular()
}

func findWithLimit(root string, limit int) ([]string, error) {
	// Skip link resolution for the common cases: root does not exist, or is itself a skill.
	dir := filepath.Clean(root)
	if _, err := os.Stat(dir); err != nil {
		return nil, err
	}
	if isSkill(dir) {
		return []string{dir}, nil
	}
	f := finder{seen: map[string]bool{}, limit: limit}
	f.visitDir(dir, "")
	if len(f.seen) > limit {
		f.errs = append(f.errs, fmt.Errorf("%s contains more than %d directories; list only those that contain skills", root, limit))
	}
	slices.Sort(f.found)
	return f.found, errors.Join(f.errs...)
}

type finder struct {
	seen  map[string]bool // by path with links resolved
	limit int
	found []string
	errs  []error
}

// visitDir searches dir. resolved is dir with symbolic links resolved, or "" if that is not yet known.
func (f *finder) visitDir(dir, resolved string) {
	if resolved == "" {
		var err error
		if resolved, err = resolvePath(dir); err != nil {
			f.errs = append(f.errs, err)
			return
		}
	}
	if f.seen[resolved] || len(f.seen) > f.limit {
		return
	}
	f.seen[resolved] = true

	if isSkill(dir) {
		f.found = append(f.found, dir)
		return
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		f.errs = append(f.errs, err)
	}
	var links []string
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case entry.Name() == ".git":
		case entry.IsDir():
			f.visitDir(path, filepath.Join(resolved, entry.Name()))
		case strings.EqualFold(entry.Name(), FileName) && entry.Name() != FileName:
			f.errs = append(f.errs, &MisnamedError{path})
		case entry.Type()&(fs.ModeSymlink|fs.ModeIrregular) != 0: // A Windows junction is irregular.
			links = append(links, path)
		}
	}
	for _, link := range links { // Links are visited last, so that a skill with two paths is reported under its real one.
		if info, err := os.Stat(link); err == nil && info.IsDir() {
			f.visitDir(link, "")
		}
	}
}

func resolvePath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
