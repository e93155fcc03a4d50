package protected

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/settings"
)

// WeChatTokenFile is the name of the file in the agent's home that stores the WeChat sign-in.
const WeChatTokenFile = "wechat_token.json"

// userCredentialPaths lists the usual credential files and directories, relative to the user's home.
const userCredentialPaths = `
	.ssh .gnupg .password-store .local/share/keyrings Library/Keychains .netrc _netrc .pgpass .my.cnf .vault-token
	.aws .azure .oci .kube .docker .config/gcloud .config/doctl .config/rclone .terraform.d/credentials.tfrc.json
	.git-credentials .config/git/credentials .config/gh .config/hub .config/glab-cli
	.npmrc .pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials .cache/huggingface/token
	.codex/auth.json .claude/.credentials.json .bash_history .zsh_history
	.mozilla .config/google-chrome .config/chromium`

// credentialPathVariables lists the environment variables that relocate a credential file or directory.
const credentialPathVariables = `
	GNUPGHOME NETRC PGPASSFILE KUBECONFIG DOCKER_CONFIG GH_CONFIG_DIR NPM_CONFIG_USERCONFIG npm_config_userconfig
	AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE AZURE_CONFIG_DIR CLOUDSDK_CONFIG GOOGLE_APPLICATION_CREDENTIALS`

// userStartupPaths lists the paths, relative to the user's home, whose content a shell, git or the desktop runs.
const userStartupPaths = `
	.profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .zshenv .zprofile .zshrc .zlogin .config/fish
	.gitconfig .config/git .config/autostart .config/systemd .local/bin Library/LaunchAgents`

// Settings is the part of the agent's settings that determines the protected paths.
type Settings interface {
	Get(key string) (value string, ok bool)
	Locked(key string) bool
	Getenv(name string) string
}

// Paths describes the protected paths of one turn. Every path in it is absolute, and need not exist.
type Paths struct {
	// Home is the agent's home, and UserHome the user's, or "". Workspace has no symbolic links.
	Home, UserHome, Workspace string
	// Hidden lists the files and directories outside Home that hold credentials.
	Hidden []string

	settings Settings
}

// NewPaths returns the protected paths of a turn in workspace, for the agent with the given home and settings.
func NewPaths(home, workspace string, s Settings) Paths {
	p := Paths{Home: home, UserHome: settings.UserHome(s.Getenv), Workspace: workspace, settings: s}
	hidden := slices.Concat(p.expandUserPaths(userCredentialPaths), ReadListSetting(s, "shell.hidden_paths"), []string{"/run/secrets"})
	for name := range strings.FieldsSeq(credentialPathVariables) {
		hidden = append(hidden, filepath.SplitList(s.Getenv(name))...)
	}
	if dir := s.Getenv("CODEX_HOME"); dir != "" {
		hidden = append(hidden, filepath.Join(dir, "auth.json")) // The OpenAI sign-in.
	}
	if path, ok := s.Get("mcp.config_path"); ok {
		hidden = append(hidden, path)
	}
	p.Hidden = p.ToAbsolutePaths(hidden)
	return p
}

// ReadListSetting returns the elements of the list setting key, or nil if the agent has no such setting.
func ReadListSetting(s Settings, key string) (list []string) {
	if text, ok := s.Get(key); ok {
		_ = settings.Field{Key: key, Value: &list}.SetText(text) // Get returns the syntax that SetText parses.
	}
	return list
}

// ToAbsolutePath expands a leading ~ in path, and resolves a relative path against p.Workspace.
func (p Paths) ToAbsolutePath(path string) string {
	path, _ = settings.ExpandHome(path, p.settings.Getenv) // Without a home directory, "~" is an ordinary name.
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(p.Workspace, path)
}

// ToAbsolutePaths applies [Paths.ToAbsolutePath] to each element of paths that is not empty.
func (p Paths) ToAbsolutePaths(paths []string) (absolute []string) {
	for _, path := range paths {
		if path != "" {
			absolute = append(absolute, p.ToAbsolutePath(path))
		}
	}
	return absolute
}

// ListWritePaths returns the writable paths beside the workspace, for the plugin whose setting key has the value
// configured. The settings files.roots and shell.write_paths extend each other, unless key is locked.
func (p Paths) ListWritePaths(key string, configured []string) []string {
	if !p.settings.Locked(key) {
		configured = slices.Concat(configured, ReadListSetting(p.settings, "files.roots"), ReadListSetting(p.settings, "shell.write_paths"))
	}
	return p.ToAbsolutePaths(configured)
}

// ListHiddenPaths returns p.Home, p.Hidden, and the entries of those directories that are symbolic links to files,
// as a dotfile manager creates them.
func (p Paths) ListHiddenPaths() []string {
	paths := append([]string{p.Home}, p.Hidden...)
	for _, dir := range paths {
		entries, _ := os.ReadDir(dir) // A file, or a directory that the user cannot read, has no entries to hide.
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); entry.Type() == fs.ModeSymlink && mayBeRegularFile(path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// ListUserStartupPaths returns the paths in the user's home whose content other programs run.
func (p Paths) ListUserStartupPaths() []string { return p.expandUserPaths(userStartupPaths) }

// expandUserPaths returns the absolute form of each name in the space-separated list names. A name in .config is
// also returned relative to XDG_CONFIG_HOME.
func (p Paths) expandUserPaths(names string) (paths []string) {
	if p.UserHome == "" {
		return nil
	}
	configDir := cmp.Or(p.settings.Getenv("XDG_CONFIG_HOME"), filepath.Join(p.UserHome, ".config"))
	for name := range strings.FieldsSeq(names) {
		paths = append(paths, filepath.Join(p.UserHome, name))
		if rest, ok := strings.CutPrefix(name, ".config/"); ok {
			paths = append(paths, filepath.Join(configDir, rest))
		}
	}
	return slices.Compact(paths)
}

func isRegularFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// mayBeRegularFile reports whether path is a regular file, or is below a directory that cannot be searched.
func mayBeRegularFile(path string) bool {
	info, err := os.Stat(path)
	return errors.Is(err, fs.ErrPermission) || err == nil && info.Mode().IsRegular()
}
