//go:build unix

package agent_test

import (
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bubgen/bubgen/internal/testkit/agenttest"
	"github.com/bubgen/bubgen/internal/testkit/modeltest"
)

// A testUser has its own home directory, workspace, agent binary and loopback model.
type testUser struct {
	*testing.T
	binary string
	// account is $HOME, and home is the agent's directory in it.
	account, home, workspace string
	env                      []string
	model                    *modeltest.Server
}

func newUser(t *testing.T, binary, namespace string) *testUser {
	u := &testUser{T: t, binary: binary, account: t.TempDir(), model: modeltest.Start(t)}
	u.home = filepath.Join(u.account, "."+namespace)
	var err error
	u.workspace, err = filepath.EvalSymlinks(t.TempDir())
	u.requireNoError(err)
	u.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + u.account}
	return u
}

// newBubUser returns a testUser with the bub distribution, configured for the loopback model.
func newBubUser(t *testing.T) *testUser {
	t.Parallel()
	u := newUser(t, agenttest.Build(t, "bub"), "bub")
	u.writeFile(u.getConfigPath(), "model: openai:mock-1\napi_key: sk-from-the-file\napi_base: "+u.model.URL+"\n")
	return u
}

func (u *testUser) getConfigPath() string { return filepath.Join(u.home, "config.yml") }

// getTapePath returns the path of session's tape file, named as Python Bub names it.
func (u *testUser) getTapePath(session string) string {
	return filepath.Join(u.home, "tapes", fmt.Sprintf("%.8x__%.8x.jsonl", md5.Sum([]byte(u.workspace)), md5.Sum([]byte(session))))
}

func (u *testUser) addEnv(variables ...string) { u.env = append(u.env, variables...) }

func (u *testUser) requireNoError(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

// writeFile creates a file. A relative path is resolved against the workspace.
func (u *testUser) writeFile(path, text string) {
	u.Helper()
	path = u.resolvePath(path)
	u.requireNoError(os.MkdirAll(filepath.Dir(path), 0o700))
	syscall.ForkLock.RLock() // A script cannot be run while a forked child has it open for writing.
	defer syscall.ForkLock.RUnlock()
	u.requireNoError(os.WriteFile(path, []byte(text), 0o700))
}

// readFile returns a file's text, or "" if there is none.
func (u *testUser) readFile(path string) string {
	data, _ := os.ReadFile(u.resolvePath(path))
	return string(data)
}

func (u *testUser) resolvePath(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(u.workspace, name)
}

func (u *testUser) newCommand(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(u.Context(), 3*time.Minute)
	u.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, u.binary, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = u.workspace, u.env, 10*time.Second
	return cmd
}

// A commandResult is the exit code and output of a command.
type commandResult struct {
	code           int
	stdout, stderr string
}

func (u *testUser) run(args ...string) commandResult {
	u.Helper()
	return u.runWithStdin("", args...)
}

func (u *testUser) runWithStdin(stdin string, args ...string) commandResult {
	u.Helper()
	cmd := u.newCommand(args...)
	var stdout, stderr strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		u.requireNoError(err)
	}
	return commandResult{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// runTurn runs the agent on message, requires success, and returns its stdout.
func (u *testUser) runTurn(message string, flags ...string) string {
	u.Helper()
	e := u.run(append([]string{"run", message}, flags...)...)
	if e.code != 0 {
		u.Fatalf("run %q: %+v", message, e)
	}
	return e.stdout
}

func (u *testUser) assertContains(text string, parts ...string) {
	u.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			u.Errorf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

// assertOneLineError checks that e has exit code 1 and one line on stderr that contains each of parts.
func (u *testUser) assertOneLineError(e commandResult, parts ...string) {
	u.Helper()
	if e.code != 1 || e.stdout != "" || strings.Count(e.stderr, "\n") != 1 {
		u.Errorf("expected exit 1 and one line on stderr, got %.1000v", fmt.Sprintf("%+v", e))
	}
	u.assertContains(e.stderr, parts...)
}
