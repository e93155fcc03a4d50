// Package agenttest builds agent binaries for tests that run them as processes.
//
// The binaries are cached in dist/_agents. The go command skips one that is up to date, so the test packages of
// one run link each binary only once.
package agenttest

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"

	"github.com/gofrs/flock"

	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/internal/testkit/scripttest"
)

// Build returns the binary of a shipped distribution, from its committed code.
func Build(t testing.TB, distribution string) string {
	t.Helper()
	return buildPackage(t, distribution, "./distros/"+distribution+"/cmd/"+distribution)
}

// BuildBubgen returns the binary of bubgen itself.
func BuildBubgen(t testing.TB) string {
	t.Helper()
	return buildPackage(t, "bubgen", "./cmd/bubgen")
}

// BuildManifest returns the binary that bubgen builds from the text manifest. It is built inside this module, so
// manifest can list any of the module's packages as a plugin, by import path.
// Each of pluginDirs is copied beside the manifest.
func BuildManifest(t testing.TB, manifest string, pluginDirs ...string) string {
	t.Helper()
	bubgen := BuildBubgen(t)
	sum := sha256.Sum256([]byte(manifest))
	return buildOnce(t, fmt.Sprintf("%x", sum[:6]), "agent", func(_, binary string) error {
		dir := filepath.Dir(binary)
		if err := os.WriteFile(filepath.Join(dir, "bub.toml"), []byte(manifest), 0o600); err != nil {
			return err
		}
		for _, pluginDir := range pluginDirs {
			target := filepath.Join(dir, filepath.Base(pluginDir))
			if err := errors.Join(os.RemoveAll(target), os.CopyFS(target, os.DirFS(pluginDir))); err != nil {
				return err
			}
		}
		return runCommand(exec.CommandContext(t.Context(), bubgen, "build", dir, "-o", binary))
	})
}

// runCommand runs cmd, and adds its output to the error if it fails.
func runCommand(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

func buildPackage(t testing.TB, name, pkg string) string {
	t.Helper()
	return buildOnce(t, name, name, func(checkout, binary string) error {
		// The flags are those of bubgen build, so that both share the build cache.
		cmd := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "-trimpath", "-buildvcs=false", "-ldflags=-s -w", pkg)
		cmd.Dir, cmd.Env = checkout, append(os.Environ(), "GOWORK=off", "CGO_ENABLED="+cmp.Or(os.Getenv("CGO_ENABLED"), "0"))
		return runCommand(cmd)
	})
}

// builtBinaries is the set of binary paths that this process has built.
var builtBinaries sync.Map

// buildOnce calls build for dist/_agents/dirName/name, at most once per process. It returns a copy of the binary
// that later builds do not modify, and that is removed when the test ends.
func buildOnce(t testing.TB, dirName, name string, build func(checkout, binary string) error) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("building %s: %v", name, err)
		}
	}
	checkout := scripttest.Checkout(t)
	dir := filepath.Join(checkout, "dist", "_agents", dirName)
	name = manifest.Target{OS: runtime.GOOS}.ExecutableName(name)
	binary := filepath.Join(dir, name)
	must(os.MkdirAll(dir, 0o750))

	lock := flock.New(dir + ".lock")
	must(lock.Lock())
	defer func() { must(lock.Unlock()) }()
	if _, done := builtBinaries.Load(binary); !done {
		must(build(checkout, binary))
		builtBinaries.Store(binary, true)
	}

	data, err := os.ReadFile(binary)
	must(err)
	privateCopy := filepath.Join(t.TempDir(), name)
	must(writeExecutable(privateCopy, data))
	return privateCopy
}

// writeExecutable writes an executable file while holding the fork lock. A child process forked while the file is
// open for writing would make executing it fail with ETXTBSY.
func writeExecutable(path string, data []byte) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, data, 0o755) //nolint:gosec // Tests run it as other users too.
}
