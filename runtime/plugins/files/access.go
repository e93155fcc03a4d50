package files

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/bubgen/bubgen/internal/toolpolicy"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/protected"
	"github.com/bubgen/bubgen/runtime/skill"
)

// An accessMode is the kind of access that a tool requests.
type accessMode int

const (
	readAccess accessMode = iota
	writeAccess
)

// A rootedPath is an authorized path. It is opened through root, so that a symbolic link that is created after the
// authorization cannot escape the allowed directory.
type rootedPath struct {
	root *os.Root
	name string
}

// authorizePath checks that the turn in state may access path in mode. The caller must close the result's root.
func (p *Plugin) authorizePath(state *bub.State, path string, mode accessMode) (rootedPath, error) {
	if strings.TrimSpace(path) == "" {
		return rootedPath{}, newInputError("path is empty; pass a file path relative to the workspace")
	}
	paths := p.newPaths(state)
	location, isReadOnly, err := p.classifyPath(paths, path)
	target := filepath.Join(location.Dir, location.Name)
	switch {
	case errors.Is(err, protected.ErrDanglingLink):
		err = newInputError("%w; use the target's path", err)
	case err != nil:
	case location.Class == protected.Outside:
		err = newInputError("%s is outside the workspace; an operator can add its directory to the setting files.roots", path)
	case location.Class == protected.AgentFile:
		err = newInputError("%s is one of the agent's own files, which the file tools cannot access", path)
	case location.Class == protected.CredentialFile:
		err = newInputError("%s holds credentials or is in shell.hidden_paths, so the file tools cannot access it", path)
	case location.Class == protected.EnvFile: // Templates such as .env.example are accessible.
		err = newInputError("%s may contain secrets, so the file tools cannot access it; ask the user instead", path)
	case isReadOnly && mode == writeAccess:
		err = newInputError("%s belongs to a skill outside the workspace, and is read only; to change the skill, copy it to .agents/skills", path)
	case mode == writeAccess && target != paths.ToAbsolutePath(path) && paths.IsStartupFile(target):
		// A link can change between the review and the write, so an approval covers only a path without links.
		err = newInputError("%s is a link to %s, which needs approval to change; pass that path", path, target)
	case state.Message == nil || !state.Message.Operator:
		err = p.authorizeGuest(state, path, location, mode)
	}
	if err != nil {
		return rootedPath{}, err
	}
	root, err := os.OpenRoot(location.Dir)
	return rootedPath{root, location.Name}, err
}

func (p *Plugin) newPaths(state *bub.State) protected.Paths {
	return protected.NewPaths(p.host.Home(), state.Workspace, p.host.Settings())
}

// classifyPath locates path in the workspace or another writable directory or else, read-only, in a skill's directory.
func (p *Plugin) classifyPath(paths protected.Paths, path string) (location protected.Location, isReadOnly bool, err error) {
	roots, path := paths.ListWritePaths("files.roots", p.cfg.Roots), paths.ToAbsolutePath(path)
	if location, err = paths.Classify(path, roots...); err != nil || location.Dir != "" {
		return location, false, err
	}
	location, err = paths.Classify(path, append(roots, p.listSkillDirs(paths.Workspace)...)...)
	return location, true, err
}

// authorizeGuest lets a guest's turn read skills. Other reads require that guest_tools names fs.read. No setting
// opens other dotfiles, which may contain keys or code that runs automatically.
func (p *Plugin) authorizeGuest(state *bub.State, path string, location protected.Location, mode accessMode) error {
	switch target := filepath.Join(location.Dir, location.Name); {
	case mode == readAccess && protected.FindEnclosingDir(target, p.listSkillDirs(state.Workspace)) != "":
		return nil
	case location.Name != "." && strings.Contains("/"+filepath.ToSlash(location.Name), "/."):
		return newInputError("%s is hidden, or in a hidden directory, so only an operator's turn may access it", path)
	case mode == readAccess && !toolpolicy.MatchesAny(protected.ReadListSetting(p.host.Settings(), "guest_tools"), "fs.read"):
		return newInputError("%s is not a skill's file, so only an operator's turn may read it, unless the setting guest_tools names fs.read", path)
	}
	return nil
}

func (p *Plugin) listSkillDirs(workspace string) []string {
	dirs := []string{skill.GetUnpackDir(p.host.Home())}
	for _, s := range p.host.Skills(workspace) {
		if s.Dir != "" {
			dirs = append(dirs, s.Dir)
		}
	}
	return dirs
}
