//go:build unix

package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/bubgen/bubgen/internal/testkit/scripttest"
)

// SIGINT at any time during a first build leaves either only the manifest or a complete project.
func TestInterruptLeavesNoBrokenFile(t *testing.T) {
	t.Parallel()
	// An interrupted go command does not remove its temporary directory.
	env := slices.Concat(os.Environ(), scripttest.GoEnv(t), []string{"HOME=" + t.TempDir(), "GOTMPDIR=" + t.TempDir()})
	startBubgen := func(dir string, args ...string) *exec.Cmd {
		cmd := exec.Command("bubgen", args...)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, env, &syscall.SysProcAttr{Setpgid: true}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		return cmd
	}
	createProject := func() string {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "bub.toml"), []byte("name = \"acme\"\nplugins = [\"echo\"]\n"), 0o666); err != nil {
			t.Fatal(err)
		}
		return dir
	}

	// The interrupts are spread evenly over the duration of a build with warm caches.
	var buildDuration time.Duration
	for range 2 {
		startTime := time.Now()
		if err := startBubgen(createProject(), "build").Wait(); err != nil {
			t.Fatal(err)
		}
		buildDuration = time.Since(startTime)
	}
	const interruptCount = 12
	for i := range interruptCount {
		dir := createProject()
		cmd := startBubgen(dir, "build")
		time.Sleep(buildDuration * time.Duration(i) / interruptCount)
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) // Signal the process group, as a terminal does. It may have exited.
		if cmd.Wait() == nil {
			if err := startBubgen(dir, "check", "--locked").Wait(); err != nil {
				t.Errorf("interrupt %d: the build succeeded, but check does not: %v", i, err)
			}
			continue
		}
		err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
			// The go command may have finished writing the binary when the signal arrived.
			if err == nil && !entry.IsDir() && path != "bub.toml" && exec.Command(filepath.Join(dir, path), "version").Run() != nil {
				t.Errorf("interrupt %d left %s", i, path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}
