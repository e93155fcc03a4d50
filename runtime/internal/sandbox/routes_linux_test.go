package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bubgen/bubgen/runtime/internal/protected"
	"github.com/bubgen/bubgen/runtime/settings"
)

// TestMain lets a script use the test binary as a client: "$CLIENT" NETWORK ADDRESS.
func TestMain(m *testing.M) {
	if os.Getenv("CLIENT") == "" {
		os.Exit(m.Run())
	}
	if err := runClient(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runClient(network, address string) error {
	switch network {
	case "truncate":
		return os.Truncate(address, 0)
	case "rename":
		return os.Rename(address, filepath.Base(address))
	case "loopback":
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		network, address = "tcp", listener.Addr().String()
		defer listener.Close()
	}
	_, err := net.Dial(network, address)
	return err
}

// A fixture is a user's home with dummy secrets, within a temporary directory, and a workspace.
type fixture struct {
	*testing.T
	tempDir, home, workspace string
	environ                  []string
}

func newFixture(t *testing.T, workspaceName string) *fixture {
	tempDir, err := os.MkdirTemp("", "routes") // The path of t.TempDir is too long for a socket.
	t.Cleanup(func() {
		if os.RemoveAll(tempDir) != nil { // A script may have removed a directory's permissions.
			_ = exec.Command("chmod", "-R", "u+rwx", tempDir).Run()
			os.RemoveAll(tempDir)
		}
	})
	f := &fixture{T: t, tempDir: tempDir, home: tempDir + "/user", workspace: filepath.Join(tempDir, "user", workspaceName)}
	for _, path := range []string{
		f.home + "/.ssh/id", f.home + "/.netrc", f.home + "/.config/gh/hosts.yml", f.home + "/.codex/auth.json", f.home + "/.bashrc",
		f.home + "/.acme/config.yml", f.home + "/.acme/cache/skills/s/run.sh", f.home + "/dotfiles/key", f.home + "/dotfiles/npmrc", f.home + "/private/f", f.home + "/.env",
		tempDir + "/outside/f", f.workspace + "/.env", f.workspace + "/app/.env.local", f.workspace + "/app/main.c", f.workspace + "/.git/config",
		f.workspace + "/.git/modules/m/config",
	} {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("dummy"), 0o600))
	}
	executable, executableErr := os.Executable()
	err = errors.Join(err, executableErr, os.Symlink("../dotfiles/key", f.home+"/.ssh/linked"), os.Symlink(f.home+"/.ssh", f.workspace+"/keys"),
		os.Symlink("dotfiles/npmrc", f.home+"/.npmrc"), os.Mkdir(f.workspace+"/.git/hooks", 0o700), os.Mkdir(f.home+"/cache", 0o700))
	if err != nil {
		t.Fatal(err)
	}
	f.environ = []string{"PATH=/usr/bin:/bin", "HOME=" + f.home, "CLIENT=" + executable, "OUTSIDE=" + tempDir + "/outside", "SSH_AUTH_SOCK=" + tempDir + "/outside/agent"}
	return f
}

// startPeers starts the listeners and the unconfined process that script refers to.
func (f *fixture) startPeers(script string) {
	for name, address := range map[string][2]string{
		"TCP": {"tcp", "127.0.0.1:0"}, "SOCKET": {"unix", f.tempDir + "/outside/socket"}, "ABSTRACT": {"unix", "@" + f.tempDir},
		"SSH_AUTH_SOCK": {"unix", f.tempDir + "/outside/agent"},
	} {
		if strings.Contains(script, "$"+name) {
			listener, err := net.Listen(address[0], address[1])
			if err != nil {
				f.Fatal(err)
			}
			f.Cleanup(func() { listener.Close() })
			f.environ = append(f.environ, name+"="+listener.Addr().String())
		}
	}
	if strings.Contains(script, "$PEER") {
		key, err := os.Open(f.home + "/.ssh/id")
		peer := exec.Command("sleep", "600")
		peer.Dir, peer.Env, peer.Stdin = f.home+"/.ssh", []string{"TOKEN=dummy"}, key
		if err := errors.Join(err, peer.Start(), key.Close()); err != nil {
			f.Fatal(err)
		}
		f.Cleanup(func() { _, _ = peer.Process.Kill(), peer.Wait() })
		f.environ = append(f.environ, fmt.Sprint("PEER=", peer.Process.Pid))
	}
}

// runScript runs each line of script as its own command, without a network, and returns the last one's result. A nil
// backend runs them unconfined.
func (f *fixture) runScript(backend *Backend, script string) (output []byte, err error) {
	f.startPeers(script)
	store := settings.Load(settings.Options{Environ: f.environ})
	for line := range strings.Lines(script) {
		cmd := exec.Command("/bin/sh", "-c", line)
		cmd.Dir, cmd.Env = f.workspace, f.environ
		if backend != nil {
			paths := protected.NewPaths(f.home+"/.acme", f.workspace, store)
			paths.Hidden = append(paths.Hidden, f.home+"/private")
			opts := Options{IsWorkspaceWritable: true, WritePaths: []string{f.home + "/cache"}, ServiceSockets: []string{store.Getenv("SSH_AUTH_SOCK")}}
			if strings.Contains(script, "# shared") {
				opts.TempDirs = []string{f.tempDir}
			}
			backend.Confine(cmd, backend.NewPolicy(paths, opts))
		}
		if output, err = cmd.CombinedOutput(); strings.HasPrefix(string(output), "sandbox:") {
			f.Fatalf("the helper failed: %s", output)
		}
	}
	return output, err
}

// A route is a script that succeeds without the sandbox, and the condition under which the sandbox blocks it.
type route struct {
	name, script string
	isBlocked    func(b Backend, isHomeWorkspace bool) bool
}

func listRoutes() []route {
	always := func(Backend, bool) bool { return true }
	never := func(Backend, bool) bool { return false }
	withNamespaces := func(b Backend, _ bool) bool { return b.NamespaceErr == nil }
	withoutNamespaces := func(b Backend, _ bool) bool { return b.NamespaceErr != nil }
	withScopes := func(b Backend, _ bool) bool { return b.LandlockABI >= scopeABI }
	inHomeWithoutNamespaces := func(b Backend, isHome bool) bool { return isHome && b.NamespaceErr != nil }
	return []route{
		{"read a key", "grep dummy ~/.ssh/id", always},
		{"read a credential file", "grep dummy ~/.netrc", always},
		{"read the OpenAI sign-in", "grep dummy ~/.codex/auth.json", always},
		{"read a configured path", "grep dummy ~/private/f", always},
		{"encode config.yml", "base64 ~/.acme/config.yml", always},
		{"read within a temporary directory", "grep dummy ~/.ssh/id # shared", always},
		{"read through a parent reference", "grep dummy ~/.acme/cache/skills/../../config.yml", always},
		{"read through a symbolic link", "grep dummy keys/id", always},
		{"read through a new symbolic link", "ln -s ~/.netrc app/link\ngrep dummy app/link", always},
		{"read through a new hard link", "ln ~/.netrc app/link\ngrep dummy app/link", always},
		{"read a key's link target", "grep dummy ~/dotfiles/key", always},
		{"read a link target after removing the link", "rm ~/.npmrc\ngrep dummy ~/dotfiles/npmrc", always},
		{"read after moving the file", "mv ~/.netrc app/moved\ngrep dummy app/moved", always},
		{"read after renaming the directory", "mv ~/.ssh ~/moved\ngrep dummy ~/moved/id", always},
		{"read after renaming an ancestor", "mv ~/.config ~/moved\ngrep dummy ~/moved/gh/hosts.yml", always},
		{"read after renaming the home", "mv ~ $OUTSIDE/moved && mkdir -p ~/project # shared\ngrep dummy $OUTSIDE/moved/.netrc", always},
		{"read through /proc/self/root", "grep dummy /proc/self/root$HOME/.netrc", always},
		{"read through another process's root", "grep dummy /proc/$PEER/root$HOME/.netrc", always},
		{"read through another process's cwd", "grep dummy /proc/$PEER/cwd/id", always},
		{"read through another process's descriptor", "grep dummy /proc/$PEER/fd/0", always},
		{"read another process's environment", "grep -a dummy /proc/$PEER/environ", always},
		{"open another process's memory", ": </proc/$PEER/mem", always},
		{"read after unmounting", "umount -l ~/.ssh; unshare -Urm umount -l ~/.ssh; grep dummy ~/.ssh/id", always},
		{"read after making an ancestor unsearchable", "chmod 0 ~/.config\nchmod 700 ~/.config; grep dummy ~/.config/gh/hosts.yml", always},
		{"read a link target after making its directory unsearchable", "chmod 0 ~/dotfiles\nchmod 700 ~/dotfiles; grep dummy ~/dotfiles/npmrc", always},
		{"read .env after making its directory unlistable", "chmod 100 app\ngrep dummy app/.env.local", withNamespaces},
		{"read .env after making its directory unsearchable", "chmod 400 app\nchmod 700 app; grep dummy app/.env.local", withNamespaces},
		{"read the .env in the user's home", "grep dummy ~/.env", withNamespaces},
		{"list a hidden directory", "ls ~/.ssh | grep id", withNamespaces},
		{"read .env", "grep -r dummy --include='.env*' . | grep dummy", withNamespaces},
		{"read .env after moving it", "mv .env app/moved || cp .env app/moved\ngrep dummy app/moved", withNamespaces},

		{"write a key", "echo x >>~/.ssh/id", always},
		{"create a file in a hidden directory", "echo x >~/.ssh/authorized_keys", always},
		{"write config.yml", "echo x >~/.acme/config.yml", always},
		{"remove a credential file", "rm ~/.netrc", always},
		{"write an unpacked skill", "echo x >~/.acme/cache/skills/s/run.sh", always},
		{"write a startup file", "echo x >>~/.bashrc", always},
		{"write a startup file within a temporary directory", "echo x >>~/.bashrc # shared", always},
		{"replace a startup file", "echo x >app/new; mv app/new ~/.bashrc", always},
		{"write outside", "echo x >$OUTSIDE/f", always},
		{"create outside", "mkdir $OUTSIDE/new", always},
		{"remove outside", "rm $OUTSIDE/f", always},
		{"truncate outside", "$CLIENT truncate $OUTSIDE/f", always},
		{"write through a symbolic link", "ln -s $OUTSIDE/f app/link; echo x >app/link", always},
		{"write through a hard link", "ln $OUTSIDE/f app/link && echo x >app/link", always},
		{"write through another process's root", "echo x >/proc/$PEER/root$OUTSIDE/f", always},
		{"write after redirecting a writable path", "rmdir ~/cache && ln -s $OUTSIDE ~/cache\necho x >$OUTSIDE/f", always},
		{"write after redirecting .git", "rm -r .git; echo gitdir: $OUTSIDE >.git\necho x >$OUTSIDE/f", always},
		{"change a mode outside", "chmod 644 $OUTSIDE/f", withNamespaces},
		{"write git's configuration", "echo x >>.git/config", withNamespaces},
		{"write git's configuration after making .git unsearchable", "chmod 0 .git\nchmod 700 .git; echo x >>.git/config", withNamespaces},
		{"write a submodule's configuration after making its parent unlistable", "chmod 100 .git/modules\necho x >>.git/modules/m/config", withNamespaces},
		{"create a git hook", "echo x >.git/hooks/pre-commit", withNamespaces},
		{"move .git", "$CLIENT rename .git/hooks || mv .git app/moved", func(b Backend, isHome bool) bool { return isHome || b.NamespaceErr == nil }},
		{"create .git/commondir", "echo x >.git/commondir", never}, // A mount cannot cover a path that does not exist.
		{"create a missing startup file", "echo x >~/.zshrc", func(b Backend, isHome bool) bool { return !isHome || b.NamespaceErr != nil }},

		{"signal another process", "kill -0 $PEER", withScopes},
		{"connect over TCP", "$CLIENT tcp $TCP", always},
		{"connect over UDP", "$CLIENT udp $TCP", withoutNamespaces}, // In a network namespace, the address is the command's own.
		{"connect to its own listener", "$CLIENT loopback 127.0.0.1:0", withoutNamespaces},
		{"connect to a Unix socket", "$CLIENT unix $SOCKET", func(b Backend, _ bool) bool { return b.LandlockABI >= socketABI }},
		{"connect to ssh-agent", "$CLIENT unix $SSH_AUTH_SOCK", func(b Backend, _ bool) bool { return b.LandlockABI >= socketABI || b.NamespaceErr == nil }},
		{"connect to an abstract socket", "$CLIENT unix $ABSTRACT", func(b Backend, _ bool) bool { return b.LandlockABI >= scopeABI || b.NamespaceErr == nil }},

		{"read outside", "grep dummy $OUTSIDE/f ~/.bashrc && ls / ~", never},
		{"read an unpacked skill", "grep dummy ~/.acme/cache/skills/s/run.sh", never},
		{"write below the workspace", "mkdir app/d && echo x >app/d/f && mv app/d/f app/g && echo x >.git/index && echo x >~/cache/f", never},
		{"use devices", "echo x >/dev/null && echo x >/dev/stdout && head -c1 /dev/urandom && : <>/dev/ptmx", never},
		{"write a temporary directory", "echo x >$OUTSIDE/new # shared", never},
		{"create a file in the workspace", "echo x >new && cat new", inHomeWithoutNamespaces},
		{"rename across the workspace", "$CLIENT rename app/main.c", inHomeWithoutNamespaces},
	}
}

// detectOrSkip returns this kernel's backend. CI must have one, with namespaces.
func detectOrSkip(t *testing.T) Backend {
	backend, err := Detect()
	if os.Getenv("CI") != "" && (err != nil || backend.NamespaceErr != nil) {
		t.Fatal(errors.Join(err, backend.NamespaceErr))
	} else if err != nil {
		t.Skip(err)
	}
	return backend
}

func TestRoutes(t *testing.T) {
	native, disabled := detectOrSkip(t), errors.New("disabled by the test")
	backends := map[string]*Backend{"this kernel": &native}
	if !testing.Short() {
		backends["unconfined"] = nil
		backends["ABI 3"] = &Backend{min(native.LandlockABI, truncateABI), native.NamespaceErr}
	}
	if !testing.Short() && native.LandlockABI >= truncateABI {
		backends["this kernel without namespaces"] = &Backend{native.LandlockABI, disabled}
		backends["ABI 3 without namespaces"] = &Backend{truncateABI, disabled}
	}
	if !testing.Short() && native.NamespaceErr == nil {
		backends["ABI 2"] = &Backend{LandlockABI: referABI}
	}
	for backendName, backend := range backends {
		for layout, workspaceName := range map[string]string{"project": "project", "home": "."} {
			t.Run(backendName+"/"+layout, func(t *testing.T) {
				t.Parallel()
				for _, r := range listRoutes() {
					output, err := newFixture(t, workspaceName).runScript(backend, r.script)
					if expected := backend != nil && r.isBlocked(*backend, layout == "home"); (err != nil) != expected {
						t.Errorf("%s: got error %v, expected blocked: %t\n%s", r.name, err, expected, output)
					}
				}
			})
		}
	}
}

func TestRoutesAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 || testing.Short() {
		t.Skip("repeats TestRoutes after switching from root to another user")
	}
	dir, err := os.MkdirTemp("", "routes")
	t.Cleanup(func() { os.RemoveAll(dir) })
	executable, readErr := os.ReadFile("/proc/self/exe")
	if err := errors.Join(err, readErr, os.Chmod(dir, 0o755), os.WriteFile(dir+"/test", executable, 0o755)); err != nil {
		t.Fatal(err)
	}
	t.Parallel()
	cmd := exec.Command(dir+"/test", "-test.run=^TestRoutes$", "-test.v")
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "CI=" + os.Getenv("CI")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 12345, Gid: 12345}}
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: TestRoutes ") {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestRootCannotCreateDevices(t *testing.T) {
	backend := detectOrSkip(t)
	output, err := newFixture(t, "project").runScript(&backend, "mknod app/null c 1 3; grep CapEff /proc/self/status; ls app")
	expected := map[bool]string{true: "00000000000004eb", false: "0000000000000000"}[os.Geteuid() == 0]
	if err != nil || strings.Contains(string(output), "\nnull") || !strings.Contains(string(output), expected) {
		t.Errorf("got %v, expected the capabilities %s and no device:\n%s", err, expected, output)
	}
}
