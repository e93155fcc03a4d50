package protected

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bubgen/bubgen/internal/filesystem"
)

// A Repository locates the git repository that contains a workspace. The zero value means that there is none.
type Repository struct {
	// Entry is the .git directory or file at the top of the working tree.
	Entry string
	// GitDir holds the working tree's index, and CommonDir the objects and configuration. They differ only for a
	// linked worktree. Both are empty if Entry is a link, or a file whose target does not refer back to it.
	GitDir, CommonDir string
}

// FindRepository returns the repository that contains p.Workspace. It does not run git, which would execute the
// repository's configuration.
func (p Paths) FindRepository() Repository {
	for dir := p.Workspace; ; dir = filepath.Dir(dir) {
		entry := filepath.Join(dir, ".git")
		switch info, err := os.Lstat(entry); {
		case err == nil && info.IsDir():
			return Repository{entry, entry, entry}
		case err == nil && info.Mode().IsRegular():
			return resolveGitFile(entry)
		case err == nil:
			return Repository{Entry: entry}
		case dir == filepath.Dir(dir):
			return Repository{}
		}
	}
}

// resolveGitFile follows the .git file entry of a linked worktree or a submodule. The file is untrusted, and its
// target becomes writable, so the target must be a git directory that belongs to this working tree.
func resolveGitFile(entry string) Repository {
	gitDir := readPathFile(entry, "gitdir: ")
	worktreesDir := filepath.Dir(gitDir)
	commonDir := filepath.Dir(worktreesDir)
	superproject, _, isSubmodule := strings.Cut(gitDir, filepath.FromSlash("/.git/modules/"))
	switch {
	case filepath.Base(worktreesDir) == "worktrees" && isRegularFile(filepath.Join(commonDir, "HEAD")) &&
		filesystem.IsSameFile(readPathFile(filepath.Join(gitDir, "gitdir"), ""), entry):
		return Repository{entry, gitDir, commonDir}
	case isSubmodule && IsWithin(entry, superproject):
		return Repository{entry, gitDir, gitDir}
	default:
		return Repository{Entry: entry}
	}
}

// readPathFile returns the resolved path that follows prefix in file, or "" if there is none.
func readPathFile(file, prefix string) string {
	const maxFileBytes = 4096
	path, ok := strings.CutPrefix(strings.TrimSpace(string(ReadRegularFile(file, maxFileBytes))), prefix)
	if !ok || path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	path, _ = filepath.EvalSymlinks(path)
	return path
}

// ListStartupPaths returns the paths of r that determine which programs git runs: the hooks and configuration of
// the repository, its worktrees and its submodules, and the files that locate them.
func (r Repository) ListStartupPaths() (paths []string) {
	if r.Entry != r.GitDir {
		paths = append(paths, r.Entry)
	}
	if r.CommonDir == "" {
		return paths
	}
	dirs := []string{r.CommonDir}
	for i := 0; i < len(dirs); i++ {
		for _, name := range []string{"config", "config.worktree", "commondir", "hooks"} {
			paths = append(paths, filepath.Join(dirs[i], name))
		}
		parents := []string{filepath.Join(dirs[i], "worktrees"), filepath.Join(dirs[i], "modules")}
		if i > 0 && !filesystem.Exists(filepath.Join(dirs[i], "HEAD")) { // A submodule's name can contain slashes.
			parents = []string{dirs[i]}
		}
		for _, parent := range parents {
			entries, err := os.ReadDir(parent) // Most repositories have neither directory.
			if errors.Is(err, fs.ErrPermission) {
				paths = append(paths, parent)
			}
			for _, entry := range entries {
				if entry.IsDir() && len(dirs) < maxScannedDirs {
					dirs = append(dirs, filepath.Join(parent, entry.Name()))
				}
			}
		}
	}
	return paths
}
