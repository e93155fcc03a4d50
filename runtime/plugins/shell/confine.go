package shell

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/child"
	"github.com/bubgen/bubgen/runtime/internal/protected"
	"github.com/bubgen/bubgen/runtime/internal/sandbox"
	"github.com/bubgen/bubgen/runtime/settings"
)

// A confiner applies the sandbox settings to commands. It does no work until the first command.
type confiner struct {
	cfg           Config
	host          bub.Host
	detectBackend func() (sandbox.Backend, error)
	getCacheDirs  func() []string

	mu         sync.Mutex
	scratchDir string // a private temporary directory, created on first use
}

func newConfiner(cfg Config, host bub.Host) *confiner {
	return &confiner{cfg: cfg, host: host, detectBackend: sync.OnceValues(sandbox.Detect), getCacheDirs: sync.OnceValue(func() []string {
		getenv := host.Settings().Getenv
		return sandbox.CreateCacheDirs(settings.UserHome(getenv), getenv)
	})}
}

// confineCommand makes cmd run in the sandbox of workspace, and returns its policy.
func (c *confiner) confineCommand(cmd *exec.Cmd, backend sandbox.Backend, workspace string) (*sandbox.Policy, error) {
	scratchDir, err := c.getScratchDir()
	if err != nil {
		return nil, bub.Errorf(bub.ErrorTool, "cannot create the sandbox's temporary directory; set TMPDIR to a writable directory: %w", err)
	}
	getenv := c.host.Settings().Getenv
	paths, tempDirs := protected.NewPaths(c.host.Home(), workspace, c.host.Settings()), sandbox.ListTempDirs(getenv)
	paths.Hidden = append(paths.Hidden, paths.ToAbsolutePaths(c.cfg.HiddenPaths)...)
	opts := sandbox.Options{AllowsNetwork: c.cfg.Network, WritePaths: []string{scratchDir}, ServiceSockets: sandbox.ListServiceSockets(getenv)}
	if c.cfg.Sandbox != readOnlyMode {
		opts.IsWorkspaceWritable, opts.TempDirs = true, tempDirs
		opts.WritePaths = slices.Concat(opts.WritePaths, c.getCacheDirs(), paths.ListWritePaths("shell.write_paths", c.cfg.WritePaths))
	}
	policy := backend.NewPolicy(paths, opts)
	if dir, err := filepath.EvalSymlinks(tempDirs[0]); err != nil || !backend.CanCreateFiles(policy, dir) {
		cmd.Env = append(cmd.Env, "TMPDIR="+scratchDir)
	}
	if path := filepath.Join(scratchDir, npmConfigName); filesystem.Exists(path) {
		cmd.Env = append(cmd.Env, "NPM_CONFIG_USERCONFIG="+path, "npm_config_userconfig="+path)
	}
	backend.Confine(cmd, policy)
	return &policy, nil
}

// npmConfigName is the name of the scratch directory's copy of the user's .npmrc.
const npmConfigName = "npmrc"

// getScratchDir returns the scratch directory, and creates it if it is missing.
func (c *confiner) getScratchDir() (dir string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if filesystem.Exists(c.scratchDir) {
		return c.scratchDir, nil
	}
	if dir, err = os.MkdirTemp("", c.host.Brand().Name+"-sandbox-"); err != nil {
		return "", err
	}
	if c.scratchDir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	if config := readPublicNPMConfig(c.host.Settings().Getenv); config != "" {
		err = os.WriteFile(filepath.Join(dir, npmConfigName), []byte(config), 0o600)
	}
	return c.scratchDir, err
}

func (c *confiner) removeScratchDir() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return os.RemoveAll(c.scratchDir)
}

// readPublicNPMConfig returns the settings of the user's .npmrc that hold no credential. The file itself is hidden,
// but it also selects the registry.
func readPublicNPMConfig(getenv func(name string) string) string {
	path := cmp.Or(getenv("npm_config_userconfig"), getenv("NPM_CONFIG_USERCONFIG"), filepath.Join(settings.UserHome(getenv), ".npmrc"))
	var public strings.Builder
	for line := range strings.Lines(string(protected.ReadRegularFile(path, protected.MaxEnvFileBytes))) {
		name, value, isSetting := strings.Cut(line, "=")
		name, value = strings.TrimSpace(name), strings.Trim(value, " \t\r\n\"'")
		// A name that starts with // holds a registry's credentials, and one that starts with # or ; is a comment.
		if isSetting && strings.IndexAny(name, "/_#;") != 0 && !child.IsCredentialVariable(name, value) {
			public.WriteString(line)
		}
	}
	return public.String()
}
