package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/runtime/internal/protected"
	"github.com/bubgen/bubgen/runtime/skill"
)

// Options specifies what a policy allows beyond reading. Every path is absolute.
type Options struct {
	// IsWorkspaceWritable also applies to the workspace's git directory.
	IsWorkspaceWritable, AllowsNetwork bool
	// WritePaths get Writable access, and TempDirs Shared access.
	WritePaths, TempDirs []string
	// ServiceSockets are hidden unless WritePaths lists them.
	ServiceSockets []string
}

// A policyBuilder accumulates the rules of a Policy.
type policyBuilder struct {
	Policy
	// restrictedPaths holds the paths of the restricting rules, before and after their links are resolved.
	restrictedPaths []string
}

// NewPolicy returns the strictest policy for paths and opts that b can enforce without breaking ordinary work. It
// creates the directories that a rule needs to exist.
func (b Backend) NewPolicy(paths protected.Paths, opts Options) Policy {
	builder := policyBuilder{AllowsNetwork: opts.AllowsNetwork}
	repository := paths.FindRepository()
	builder.allowWrites(paths, repository, opts)

	skillsDir := skill.GetUnpackDir(paths.Home)
	_ = os.MkdirAll(skillsDir, 0o700) // If the agent cannot create its home, a command cannot either.
	builder.restrictPaths(Hidden, paths.ListHiddenPaths()...)
	if dir, err := filepath.EvalSymlinks(skillsDir); err == nil && isWithinResolved(dir, paths.Home) {
		builder.setRule(dir, ReadOnly)
	}
	builder.restrictPaths(ReadOnly, paths.ListUserStartupPaths()...)

	envFiles := paths.FindEnvFiles()
	if !b.CanRestrictNestedPaths() {
		builder.ReadableEnvFiles = envFiles
		return builder.Policy
	}
	committedFiles, privateFiles := partitionByGitIndex(envFiles, repository)
	builder.ReadableEnvFiles = committedFiles
	builder.restrictPaths(Hidden, privateFiles...)
	if repository.CommonDir != "" && opts.IsWorkspaceWritable {
		_ = os.Mkdir(filepath.Join(repository.CommonDir, "hooks"), 0o777) // It usually exists.
	}
	builder.restrictPaths(ReadOnly, repository.ListStartupPaths()...)
	builder.restrictPaths(Hidden, slices.DeleteFunc(slices.Clone(opts.ServiceSockets), func(path string) bool {
		return slices.ContainsFunc(opts.WritePaths, func(allowed string) bool { return filesystem.IsSameFile(path, allowed) })
	})...)
	builder.collectFixedPaths()
	return builder.Policy
}

func (b *policyBuilder) allowWrites(paths protected.Paths, repository protected.Repository, opts Options) {
	writePaths := opts.WritePaths
	if opts.IsWorkspaceWritable {
		writePaths = append([]string{paths.Workspace}, writePaths...)
		if repository.CommonDir != "" && !protected.IsWithin(repository.CommonDir, paths.Workspace) {
			writePaths = append(writePaths, repository.CommonDir)
		}
	} else {
		b.setRule(paths.Workspace, ReadOnly)
	}
	all := slices.Concat(opts.TempDirs, writePaths)
	for i, path := range all {
		resolved, err := filepath.EvalSymlinks(path)
		// An earlier command may have replaced a path within a writable directory with a link to any other.
		if err != nil || slices.ContainsFunc(all, func(dir string) bool { return protected.IsWithin(path, dir) && !isWithinResolved(resolved, dir) }) {
			continue
		}
		if i < len(opts.TempDirs) {
			b.setRule(resolved, Shared)
		} else {
			b.setRule(resolved, Writable)
		}
	}
	home, err := filepath.EvalSymlinks(paths.UserHome)
	if err == nil && b.GetAccess(home) == Shared && b.GetAccess(filepath.Dir(home)) == Shared {
		b.setRule(home, ReadOnly) // The user's home is not temporary, even within a temporary directory.
	}
}

func isWithinResolved(path, dir string) bool {
	dir, err := filepath.EvalSymlinks(dir)
	return err == nil && protected.IsWithin(path, dir)
}

// setRule adds or replaces the rule for path.
func (p *Policy) setRule(path string, access Access) {
	i, exists := slices.BinarySearchFunc(p.Rules, path, func(r Rule, path string) int { return strings.Compare(r.Path, path) })
	if exists {
		p.Rules[i].Access = access
	} else {
		p.Rules = slices.Insert(p.Rules, i, Rule{path, access})
	}
}

// restrictPaths lowers the access to each of paths to at most access. If a path is below an unsearchable directory,
// it restricts that directory, because a command can remove the permission and the next command can restore it.
func (b *policyBuilder) restrictPaths(access Access, paths ...string) {
	for _, path := range paths {
		resolved, err := protected.ResolveLinks(path)
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrPermission) {
			resolved, err = filepath.Dir(pathErr.Path), nil // pathErr.Path is the first element that cannot be examined.
		}
		if err != nil {
			continue
		}
		info, err := os.Stat(resolved)
		switch current := b.GetAccess(resolved); {
		case err != nil && current < Shared: // The path does not exist, and a command cannot create it.
			continue
		case err == nil && info.Mode()&os.ModeDevice != 0: // As in KUBECONFIG=/dev/null.
			continue
		case current > access:
			b.setRule(resolved, access)
		}
		if err == nil {
			b.restrictedPaths = append(b.restrictedPaths, path, resolved)
		}
	}
}

// collectFixedPaths sets FixedPaths to the directories and links that lead to a restricted path and that a command
// could otherwise rename.
func (b *policyBuilder) collectFixedPaths() {
	visited := map[string]bool{}
	for _, path := range b.restrictedPaths {
		for ; !visited[path]; path = filepath.Dir(path) {
			visited[path] = true
			parent, err := filepath.EvalSymlinks(filepath.Dir(path))
			if err == nil && b.GetAccess(parent) >= Shared && path != filepath.Dir(path) {
				b.FixedPaths = append(b.FixedPaths, filepath.Join(parent, filepath.Base(path)))
			}
		}
	}
	slices.Sort(b.FixedPaths)
	b.FixedPaths = slices.Compact(b.FixedPaths)
}
