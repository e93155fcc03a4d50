package protected

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bubgen/bubgen/runtime/internal/repository"
)

// maxScannedDirs bounds the directories that one search lists, because a search precedes each sandboxed command.
const maxScannedDirs = 1000

// MaxEnvFileBytes is the size above which the content of a .env file is not examined.
const MaxEnvFileBytes = 1 << 20

// ReadRegularFile returns the content of path, or nil unless it is a readable regular file of at most maxBytes. It
// is for files that a command can replace, with a pipe for example.
func ReadRegularFile(path string, maxBytes int64) []byte {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxBytes {
		return nil
	}
	content := make([]byte, info.Size())
	if _, err := io.ReadFull(f, content); err != nil {
		return nil
	}
	return content
}

// FindEnvFiles returns the files of class [EnvFile] in the user's home, in the ancestors of p.Workspace within its
// repository, and in the first maxScannedDirs directories of p.Workspace, in breadth-first order. It skips dependency
// directories and those whose names start with a dot. It also returns each directory of p.Workspace that it has no
// permission to list, since that may contain such a file.
func (p Paths) FindEnvFiles() (paths []string) {
	for _, dir := range append(repository.ListDirs(p.Workspace)[1:], p.UserHome) {
		entries, _ := os.ReadDir(dir) // Outside the workspace, an unreadable directory is skipped.
		paths = append(paths, selectEnvFiles(dir, entries)...)
	}
	dirs := []string{p.Workspace}
	for i := 0; i < len(dirs); i++ {
		entries, err := os.ReadDir(dirs[i])
		if errors.Is(err, fs.ErrPermission) {
			paths = append(paths, dirs[i])
		}
		paths = append(paths, selectEnvFiles(dirs[i], entries)...)
		for _, entry := range entries {
			if name := entry.Name(); entry.IsDir() && len(dirs) < maxScannedDirs && !strings.HasPrefix(name, ".") &&
				!slices.Contains([]string{"node_modules", "vendor", "venv", "target"}, name) {
				dirs = append(dirs, filepath.Join(dirs[i], name))
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// selectEnvFiles returns the paths of the entries of dir that are files of class [EnvFile].
func selectEnvFiles(dir string, entries []fs.DirEntry) (paths []string) {
	for _, entry := range entries {
		if classifyName(entry.Name()) != EnvFile {
			continue
		}
		if path := filepath.Join(dir, entry.Name()); mayBeRegularFile(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// classifyName returns EnvFile, EnvTemplate or Unprotected for the last element of path, ignoring case.
func classifyName(path string) Class {
	switch name := strings.ToLower(filepath.Base(path)); {
	case name != ".env" && !strings.HasPrefix(name, ".env."):
		return Unprotected
	case slices.Contains([]string{".example", ".sample", ".template", ".dist"}, filepath.Ext(name)):
		return EnvTemplate
	default:
		return EnvFile
	}
}
