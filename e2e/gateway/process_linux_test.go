package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"maps"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/runtime/tape"
)

var full = flag.Bool("full", false, "run the full counts, which takes minutes")

func selectCount(short, long int) int {
	if *full {
		return long
	}
	return short
}

// An agent is a binary with its own home, workspace and settings.
type agent struct {
	t                       *testing.T
	binary, home, workspace string
	// envPrefix is the prefix of its environment variables, and settings maps the rest of each name to a value.
	envPrefix string
	settings  map[string]string
	// user, if not nil, is the credential that it runs with.
	user *syscall.Credential
	// ulimit, if not empty, holds the arguments of the shell command that limits its resources.
	ulimit string
}

func newAgent(t *testing.T, binary, envPrefix string, model *modeltest.Server) *agent {
	return &agent{
		t: t, binary: binary, home: t.TempDir(), workspace: t.TempDir(), envPrefix: envPrefix,
		settings: map[string]string{"MODEL": "openai:scripted", "API_BASE": model.URL, "API_KEY": "key-of-the-test"},
	}
}

func (a *agent) withSettings(settings map[string]string) *agent {
	maps.Copy(a.settings, settings)
	return a
}

// newCommand returns a command whose process cannot outlive the test.
func (a *agent) newCommand(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(a.t.Context(), a.binary, args...)
	if a.ulimit != "" {
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", "ulimit " + a.ulimit + ` && exec "$@"`, "sh"}, cmd.Args...)
	}
	cmd.Dir, cmd.SysProcAttr = a.workspace, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Credential: a.user}
	cmd.Env = []string{"HOME=" + a.home, a.envPrefix + "_HOME=" + a.home}
	for name, value := range a.settings {
		cmd.Env = append(cmd.Env, a.envPrefix+"_"+name+"="+value)
	}
	return cmd
}

// A processResult is the exit code and output of a process. code is -1 if it was killed.
type processResult struct {
	code           int
	stdout, stderr string
}

// startProcess starts a process, and returns the function that waits for it.
func startProcess(t *testing.T, cmd *exec.Cmd) (wait func() processResult) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		t.Error(err)
	}
	return func() processResult {
		_ = cmd.Wait() // The exit code is read from ProcessState.
		return processResult{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	}
}

// runCommand returns the stdout of a command, which must succeed.
func (a *agent) runCommand(args ...string) string {
	a.t.Helper()
	e := startProcess(a.t, a.newCommand(args...))()
	if e.code != 0 {
		a.t.Errorf("%q exited with %d: %s", args, e.code, e.stderr)
	}
	return e.stdout
}

// exportTapes returns every tape by name, and checks that the IDs of each are increasing.
func (a *agent) exportTapes() map[string][]tape.Entry {
	a.t.Helper()
	tapes, name := map[string][]tape.Entry{}, ""
	for in := json.NewDecoder(strings.NewReader(a.runCommand("tape", "export"))); ; {
		var line json.RawMessage
		if err := in.Decode(&line); errors.Is(err, io.EOF) {
			return tapes
		}
		var header struct{ Tape, Kind string }
		assertNoError(a.t, json.Unmarshal(line, &header))
		if header.Kind == "" {
			name = header.Tape
			continue
		}
		var e tape.Entry
		assertNoError(a.t, json.Unmarshal(line, &e))
		if before := tapes[name]; len(before) > 0 && before[len(before)-1].ID >= e.ID {
			a.t.Errorf("on %s, the id %d follows %d", name, e.ID, before[len(before)-1].ID)
		}
		tapes[name] = append(tapes[name], e)
	}
}
