package manifest

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/internal/suggest"
)

// A FindResult is the set of manifests that a command-line argument names.
type FindResult struct {
	// Files are absolute.
	Files []string
	// Pattern is true if the argument was DIR/..., which may match base manifests that have no name.
	Pattern bool
	// Distro is set in place of Files for a shipped distribution.
	Distro string
}

// Find resolves arg relative to dir. arg is a file, a directory that contains bub.toml, DIR/... for all manifests
// below DIR, or the name of a shipped distribution.
func Find(dir, arg string) (FindResult, error) {
	root, pattern := strings.CutSuffix(arg, "...")
	path := root
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, root)
	}
	if pattern {
		files, err := FindRecursive(path)
		if err == nil && len(files) == 0 {
			err = fmt.Errorf("no %s matches %s; start one with: bubgen init", FileName, arg)
		}
		return FindResult{Files: files, Pattern: true}, err
	}

	file := filepath.Clean(path)
	if files.IsDir(path) {
		file = filepath.Join(path, FileName)
	}
	_, err := os.Stat(file)
	shipped := slices.Contains(Distros(), arg)
	switch {
	case err == nil && (!shipped || files.IsDir(path)): // A file that has a distribution's name is assumed to be its binary.
		return FindResult{Files: []string{file}}, nil
	case shipped:
		return FindResult{Distro: arg}, nil
	case arg == ".":
		return FindResult{}, fmt.Errorf("there is no %s here; start one with: bubgen init", FileName)
	case files.IsDir(path):
		return FindResult{}, fmt.Errorf("there is no %s in %s; start one with: bubgen init %[2]s", FileName, arg)
	}
	if near, ok := suggest.FindClosestMatch(arg, Distros()); ok {
		return FindResult{}, fmt.Errorf("there is no manifest %s; did you mean the distribution %s?", arg, near)
	}
	return FindResult{}, fmt.Errorf("there is no manifest %s; start one with: bubgen init", arg)
}

// FindRecursive returns the manifests in and below root. It skips node_modules and the directories that the go
// command ignores.
func FindRecursive(root string) ([]string, error) {
	var files []string
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch name := filepath.Base(path); {
		case path == ".":
			if err != nil {
				return fmt.Errorf("cannot read the directory %s", root)
			}
		case err != nil, entry.IsDir() && (name[0] == '.' || name[0] == '_' || slices.Contains([]string{"vendor", "testdata", "node_modules"}, name)):
			return fs.SkipDir
		case name == FileName:
			files = append(files, filepath.Join(root, path))
		}
		return nil
	})
	return files, err
}
