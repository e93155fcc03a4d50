package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A command is a program to run.
type command struct {
	args  []string
	dir   string
	env   []string // The complete environment.
	stdin string
}

// withArgs returns a copy of c with args appended.
func (c command) withArgs(args ...string) command {
	c.args = slices.Concat(c.args, args)
	return c
}

// withEnv returns a copy of c with the variables env added.
func (c command) withEnv(env ...string) command {
	c.env = slices.Concat(c.env, env)
	return c
}

func (c command) withStdin(stdin string) command {
	c.stdin = stdin
	return c
}

// toExecCmd returns c as an exec.Cmd. Canceling ctx terminates its process group.
func (c command) toExecCmd(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.args[0], c.args[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = c.dir, c.env, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	if c.stdin != "" {
		cmd.Stdin = strings.NewReader(c.stdin)
	}
	return cmd
}

// newToolCommand returns a command that runs in dir, with the go command's environment as
// bubgen sets it.
func newToolCommand(dir string, args ...string) command {
	return command{args: args, dir: dir, env: append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-buildvcs=false")}
}

// newGoBuildCommand returns a plain go build command with bubgen's flags.
func newGoBuildCommand(dir, output string, args ...string) command {
	return newToolCommand(dir, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", output).withArgs(args...)
}

// newIsolatedCommand returns a command with an empty home and workspace, and none of the
// caller's settings or keys.
func (h *harness) newIsolatedCommand(args ...string) command {
	return command{args: args, dir: h.createDir("workspace"), env: []string{"HOME=" + h.createDir("home"), "PATH=" + os.Getenv("PATH")}}
}

// captureOutput runs c, which must succeed, and returns its combined output and its cost.
func (h *harness) captureOutput(c command) (string, sample) {
	report := filepath.Join(h.createDir("meter"), "cost")
	defer os.RemoveAll(filepath.Dir(report))
	metered := c
	metered.args = slices.Concat([]string{h.buildProgram(".", "./meter"), report}, c.args)
	output, err := metered.toExecCmd(h.ctx).CombinedOutput()
	if err != nil {
		h.Fatalf("%.200s: %w\n%s", strings.Join(c.args, " "), err, output[max(0, len(output)-2000):])
	}
	cost, err := os.ReadFile(report)
	h.assertNoError(err)
	var s sample
	_, err = fmt.Sscan(string(cost), &s.seconds, &s.bytes)
	h.assertNoError(err)
	return string(output), s
}

// runCommand runs c, which must succeed and print expected, and returns its cost.
func (h *harness) runCommand(c command, expected string) sample {
	output, cost := h.captureOutput(c)
	h.assertContains(output, expected)
	return cost
}

// newCommandTrial returns a trial that calls runCommand.
func (h *harness) newCommandTrial(c command, expected string) trial {
	return func() sample { return h.runCommand(c, expected) }
}

// startProcess runs c in the background until the suite ends, and returns its process ID.
func (h *harness) startProcess(c command, stdout *os.File) int {
	ctx, cancel := context.WithCancel(h.ctx)
	cmd := c.toExecCmd(ctx)
	var stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	h.Cleanup(cancel)
	h.assertNoError(cmd.Start())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := cmd.Wait(); ctx.Err() == nil {
			fmt.Fprintf(os.Stderr, "bench: %s ended early: %v\n%s", c.args[0], err, &stderr)
		}
	}()
	h.Cleanup(func() {
		cancel()
		<-done
	})
	return cmd.Process.Pid
}

// readMemory returns a field of process pid's status: VmRSS for the resident size, or VmHWM
// for its peak.
func (h *harness) readMemory(pid int, field string) measurement {
	var kib float64
	_, err := fmt.Sscan(readProcField(fmt.Sprintf("/proc/%d/status", pid), field), &kib)
	h.assertNoError(err)
	return measurement{kib * 1024, mebibytes}
}

// readProcField returns the first value of name in a file of "name: value" lines, or "".
func readProcField(path, name string) string {
	content, _ := os.ReadFile(path)
	for line := range strings.Lines(string(content)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// waitUntil polls condition, and reports whether it became true within timeout.
func (h *harness) waitUntil(timeout time.Duration, condition func() bool) bool {
	for deadline := time.Now().Add(timeout); !condition(); time.Sleep(10 * time.Millisecond) {
		h.assertNoError(h.ctx.Err())
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
