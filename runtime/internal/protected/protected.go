// Package protected is the one description of the paths that the model may not read or may not change: the agent's
// home, the user's credentials, .env files, and files that other programs run. Every tool that takes a path from
// the model classifies it here, and the sandbox derives its rules from the same lists.
package protected

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/internal/filesystem"
)

// ErrDanglingLink reports a symbolic link whose target does not exist, and so cannot be classified.
var ErrDanglingLink = errors.New("symbolic link target does not exist")

// A Class is the reason why a path is protected.
type Class int

// The classes of a path, from most to least restricted. A tool rejects all but Unprotected unless it documents an
// exception.
const (
	Outside        Class = iota // outside every allowed directory
	AgentFile                   // in the agent's home, or a link target of one of its files
	CredentialFile              // in [Paths.Hidden], or a link target of a file there
	EnvFile                     // named .env or .env.*, or a link target of the workspace's .env
	EnvTemplate                 // a .env.* file whose extension, such as .example, marks it as a template
	Unprotected
)

// A Location is a classified path.
type Location struct {
	Class Class
	// Dir is the innermost allowed directory that contains the path, and Name is the path relative to Dir, with
	// symbolic links resolved. Open Name with [OpenFile] or [OpenParentDir], so that a link that is created after
	// the classification has no effect. Both are empty if Class is Outside, AgentFile or CredentialFile.
	Dir, Name string
}

// Classify returns the location of the absolute path, which need not exist. The allowed directories are
// p.Workspace and allowedDirs. If they and the hidden paths are nested, the innermost one that contains path applies.
func (p Paths) Classify(path string, allowedDirs ...string) (Location, error) {
	target, err := ResolveLinks(path)
	if err != nil {
		return Location{}, err
	}
	dir := FindEnclosingDir(target, append([]string{p.Workspace}, allowedDirs...))
	for _, hidden := range p.listUnreadablePaths() {
		if match := findEnclosingPath(target, hidden); match == "" || len(match) < len(dir) {
			continue
		}
		if IsWithin(hidden, p.Home) {
			return Location{Class: AgentFile}, nil
		}
		return Location{Class: CredentialFile}, nil
	}
	if dir == "" {
		return Location{Class: Outside}, nil
	}
	class := min(classifyName(path), classifyName(target))
	if filesystem.IsSameFile(target, filepath.Join(p.Workspace, ".env")) {
		class = EnvFile
	}
	name, err := filepath.Rel(dir, target)
	return Location{class, dir, name}, err
}

func (p Paths) listUnreadablePaths() []string {
	return append(p.ListHiddenPaths(), filepath.Join(p.Home, "config.yml"), filepath.Join(p.Home, WeChatTokenFile))
}

// NewEntryFilter returns a function that reports whether an entry of an unprotected directory is an [AgentFile], a
// [CredentialFile] or an [EnvFile]. It is for directory walks, in which [Paths.Classify] would be too slow.
func (p Paths) NewEntryFilter() func(entry fs.FileInfo) bool {
	var hidden []fs.FileInfo
	for _, path := range append(p.listUnreadablePaths(), filepath.Join(p.Workspace, ".env")) {
		if info, err := os.Stat(path); err == nil {
			hidden = append(hidden, info)
		}
	}
	return func(entry fs.FileInfo) bool {
		return !entry.IsDir() && classifyName(entry.Name()) == EnvFile ||
			slices.ContainsFunc(hidden, func(info fs.FileInfo) bool { return os.SameFile(info, entry) })
	}
}

// IsStartupFile reports whether git, a shell, an editor or another agent may run the content of target, a path
// without symbolic links, without being asked to.
func (p Paths) IsStartupFile(target string) bool {
	names := strings.Split(strings.ToLower(target), string(filepath.Separator))
	if relative, err := filepath.Rel(p.Workspace, target); err == nil { // The workspace's own ancestors do not count.
		names = strings.Split(strings.ToLower(relative), string(filepath.Separator))
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return slices.Contains([]string{".git", ".githooks", ".husky", ".vscode", ".envrc", ".mcp.json"}, name)
	}) || slices.ContainsFunc(append(p.ListUserStartupPaths(), p.FindRepository().ListStartupPaths()...), func(path string) bool {
		return findEnclosingPath(target, path) != ""
	})
}

// findEnclosingPath returns target or its ancestor that is path, or "" if there is none. If path does not exist,
// a write could create it, so the names are compared, ignoring case.
func findEnclosingPath(target, path string) string {
	if _, err := os.Stat(path); err == nil {
		return FindEnclosingDir(target, []string{path})
	}
	if path, err := ResolveLinks(path); err == nil && IsWithin(strings.ToLower(target), strings.ToLower(path)) {
		return path
	}
	return ""
}

// FindEnclosingDir returns path or its nearest ancestor that is one of dirs, or "" if there is none. It compares
// directories by identity, because links and case-insensitive file systems give one directory several names.
func FindEnclosingDir(path string, dirs []string) string {
	for !slices.ContainsFunc(dirs, func(dir string) bool { return filesystem.IsSameFile(path, dir) }) {
		parent := filepath.Dir(path)
		if parent == path {
			return ""
		}
		path = parent
	}
	return path
}

// ResolveLinks is [filepath.EvalSymlinks] for a path whose trailing elements need not exist.
func ResolveLinks(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	parent := filepath.Dir(path)
	if !errors.Is(err, fs.ErrNotExist) || parent == path {
		return resolved, err
	}
	if _, err := os.Readlink(path); err == nil {
		return "", fmt.Errorf("%s: %w", path, ErrDanglingLink)
	}
	resolved, err = ResolveLinks(parent)
	return filepath.Join(resolved, filepath.Base(path)), err
}

// IsWithin reports whether the clean path is dir or is below it, comparing only their names.
func IsWithin(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || os.IsPathSeparator(rest[0]) || os.IsPathSeparator(dir[len(dir)-1]))
}
