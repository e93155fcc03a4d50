package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// CreateCacheDirs returns the cache paths of the installed toolchains, and creates the missing directories, which a
// confined command could not. The directories of installed programs, such as ~/go/bin, are not among them.
func CreateCacheDirs(userHome string, getenv func(name string) string) (paths []string) {
	inHome := func(name string) string { return filepath.Join(userHome, name) }
	xdgCache := cmp.Or(getenv("XDG_CACHE_HOME"), inHome(".cache"))
	systemCache := xdgCache
	if runtime.GOOS == "darwin" {
		systemCache = inHome("Library/Caches")
	}
	inCache := func(name string) string { return filepath.Join(systemCache, name) }
	goPath, _, _ := strings.Cut(cmp.Or(getenv("GOPATH"), inHome("go")), string(filepath.ListSeparator))
	cargoHome := cmp.Or(getenv("CARGO_HOME"), inHome(".cargo"))
	gradleHome := cmp.Or(getenv("GRADLE_USER_HOME"), inHome(".gradle"))

	for program, dirs := range map[string][]string{
		"go":            {cmp.Or(getenv("GOCACHE"), inCache("go-build")), filepath.Join(goPath, "pkg"), getenv("GOMODCACHE")},
		"golangci-lint": {inCache("golangci-lint")},
		"npm":           {cmp.Or(getenv("npm_config_cache"), getenv("NPM_CONFIG_CACHE"), inHome(".npm")), inCache("node-gyp")},
		"pnpm":          {inCache("pnpm"), filepath.Join(cmp.Or(getenv("PNPM_HOME"), inHome(".local/share/pnpm")), "store")},
		"yarn":          {inCache("yarn"), inHome(".yarn/berry")},
		"bun":           {inHome(".bun/install/cache")},
		"deno":          {cmp.Or(getenv("DENO_DIR"), inCache("deno"))},
		"python3":       {cmp.Or(getenv("PIP_CACHE_DIR"), inCache("pip"))},
		"uv":            {cmp.Or(getenv("UV_CACHE_DIR"), filepath.Join(xdgCache, "uv"))},
		"poetry":        {inCache("pypoetry")},
		"cargo":         {filepath.Join(cargoHome, "registry"), filepath.Join(cargoHome, "git")},
		"mvn":           {inHome(".m2/repository")},
		"gradle":        {filepath.Join(gradleHome, "caches"), filepath.Join(gradleHome, "daemon"), filepath.Join(gradleHome, "native")},
		"ccache":        {inCache("ccache")},
	} {
		_, err := exec.LookPath(program)
		for _, dir := range slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) }) { // As in GOCACHE=off.
			if err == nil {
				_ = os.MkdirAll(dir, 0o755) // The toolchain reports a cache that cannot be created.
			}
			paths = append(paths, filepath.Clean(dir))
		}
	}
	return paths
}

// ListTempDirs returns the system's temporary directories, starting with the one that programs use by default.
func ListTempDirs(getenv func(name string) string) []string {
	dirs := []string{"/tmp", "/var/tmp", "/dev/shm"}
	if dir := getenv("TMPDIR"); filepath.IsAbs(dir) {
		return append([]string{filepath.Clean(dir)}, dirs...)
	}
	return dirs
}

// ListServiceSockets returns the usual sockets of services that would run a command outside the sandbox, or sign
// with the user's keys.
func ListServiceSockets(getenv func(name string) string) []string {
	sockets := []string{
		"/run/docker.sock", "/run/containerd", "/run/podman", "/run/dbus", "/run/systemd/private", "/run/screen",
		"/tmp/.X11-unix", fmt.Sprint("/tmp/tmux-", os.Getuid()), getenv("SSH_AUTH_SOCK"),
	}
	runtimeDir := cmp.Or(getenv("XDG_RUNTIME_DIR"), fmt.Sprint("/run/user/", os.Getuid()))
	for _, name := range []string{"bus", "systemd", "docker.sock", "podman", "gnupg", "keyring"} {
		sockets = append(sockets, filepath.Join(runtimeDir, name))
	}
	return slices.DeleteFunc(sockets, func(path string) bool { return !filepath.IsAbs(path) })
}
