// Package repository finds the git repository that contains a workspace, and keeps the repository's symbolic links
// from exposing other files.
package repository

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// ListDirs returns workspace and its ancestors up to the root of its git repository, innermost first. Outside a
// repository it returns only workspace. The search stops below a shared directory such as /tmp, in which another
// user could create a repository.
func ListDirs(workspace string) []string {
	var dirs []string
	for dir := workspace; ; {
		dirs = append(dirs, dir)
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil { // It is a file in a worktree or a submodule.
			return dirs
		}
		parent := filepath.Dir(dir)
		if info, err := os.Stat(parent); parent == dir || err != nil || info.Mode()&fs.ModeSticky != 0 {
			return dirs[:1]
		}
		dir = parent
	}
}

// CheckLinkTarget returns an error if the symbolic links in path lead outside root, to a .env file or into .git.
// root must have no symbolic links.
func CheckLinkTarget(root, path string) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	relative, err := filepath.Rel(root, target)
	if err != nil || !filepath.IsLocal(relative) {
		return fmt.Errorf("%s links to %s, which is outside %s; replace the link with a copy", path, target, root)
	}
	relative = strings.ToLower(filepath.ToSlash(relative))
	if strings.HasPrefix(filepath.Base(relative), ".env") || strings.Contains("/"+relative, "/.git/") {
		return fmt.Errorf("%s links to %s, which may contain credentials; remove the link", path, target)
	}
	return nil
}
