package shell

import (
	"fmt"
	"path"
	"slices"
)

// The values of Config.Sandbox.
const (
	workspaceMode = "workspace"
	readOnlyMode  = "read-only"
	offMode       = "off"
)

// Config chooses the shell and its sandbox.
type Config struct {
	// Program runs each command, as PROGRAM -c COMMAND. The default is the first of bash, sh, pwsh and powershell
	// on the PATH.
	Program string
	// Sandbox is what the model's commands may change: workspace, read-only, or off for no sandbox.
	Sandbox string `default:"workspace"`
	// Network lets sandboxed commands make connections.
	Network bool `default:"true"`
	// WritePaths are writable beside the workspace, the temporary directories and the toolchains' caches.
	WritePaths []string
	// HiddenPaths are unreadable beside the agent's home and the usual credential files, also for the file tools.
	HiddenPaths []string
	// PassEnv names the credential-like variables that the model's commands receive. A name may contain *.
	PassEnv []string
}

// Validate checks the settings.
func (c Config) Validate() error {
	if !slices.Contains([]string{workspaceMode, readOnlyMode, offMode}, c.Sandbox) {
		return fmt.Errorf("sandbox is %q: it must be %s, %s or %s", c.Sandbox, workspaceMode, readOnlyMode, offMode)
	}
	if c.Sandbox == offMode && !c.Network {
		return fmt.Errorf("network is false, which only a sandbox can enforce: set sandbox to %s or %s", workspaceMode, readOnlyMode)
	}
	for _, pattern := range c.PassEnv {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("pass_env has the invalid pattern %q: %w", pattern, err)
		}
	}
	return nil
}
