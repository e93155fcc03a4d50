package mcp

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/settings"
)

// readWorkspaceFile returns the workspace's .mcp.json and the approval that it needs. The file is nil if there is
// none, if mcp.servers is locked, or if it is the file of mcp.config_path.
func (p *Plugin) readWorkspaceFile() (*file, settings.FileApproval, error) {
	approval := settings.FileApproval{Home: p.host.Home(), Path: filepath.Join(p.host.Workspace(), ".mcp.json")}
	if info, err := os.Stat(approval.Path); err != nil || !info.Mode().IsRegular() || p.isLocked() || filesystem.IsSameFile(approval.Path, p.getConfigPath()) {
		return nil, approval, nil
	}
	f, err := readFile(approval.Path)
	if err == nil {
		approval.Text = f.root.String()
	}
	return f, approval, err
}

// loadWorkspaceServers returns the servers of the workspace's .mcp.json. A cloned repository can name any program
// there, so it returns an error unless the user has approved the file's content.
func (p *Plugin) loadWorkspaceServers() (map[string]definition, error) {
	f, approval, err := p.readWorkspaceFile()
	if f == nil {
		return nil, err
	}
	if isApproved, reason := approval.Check(); !isApproved {
		return nil, bub.Errorf(bub.ErrorConfig, "%s %s; review it, then run `%s mcp trust`", f.path, reason, p.host.Brand().Name)
	}
	servers := f.decodeServers()
	for name, d := range servers {
		d.Cwd = cmp.Or(d.Cwd, ".") // The file's relative paths refer to the repository.
		servers[name] = d
	}
	return servers, nil
}

func (p *Plugin) trustWorkspaceFile(cmd *cobra.Command, _ []string) error {
	if err := p.checkUnlocked(); err != nil {
		return err
	}
	f, approval, err := p.readWorkspaceFile()
	if f == nil {
		return cmp.Or(err, bub.Errorf(bub.ErrorNotFound, "nothing to approve: %s is missing, or is the file of mcp.config_path", approval.Path))
	}
	if err := approval.Save(); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Approved %s, which defines:\n", f.path)
	servers := f.decodeServers()
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		fmt.Fprintf(cmd.OutOrStdout(), "  %q: %q\n", name, servers[name].getDisplayAddress())
	}
	return nil
}
