package codex

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/child"
)

const (
	maxEventBytes  = 16 << 20
	maxStderrBytes = 16 << 10
	// exitTimeout limits the wait for Codex to save its thread and exit after its turn.
	exitTimeout = 10 * time.Second
)

var errThreadNotFound = errors.New("no such Codex thread")

// buildArguments returns the CLI's arguments. They always specify the sandbox, because a resumed thread would
// otherwise reuse its previous one.
func (t *turn) buildArguments(in input) []string {
	// Without the last option, Codex retries an unreachable server indefinitely.
	args := []string{"exec", "--json", "--skip-git-repo-check", "--config=features.unbounded_connection_retries=false"}
	switch {
	case t.guest: // Approvals and rules can both bypass the sandbox.
		args = append(args, "--sandbox="+readOnly, `--config=approval_policy="never"`, "--ignore-rules")
	case t.cfg.YoloMode:
		args = append(args, "--dangerously-bypass-approvals-and-sandbox")
	default:
		args = append(args, "--sandbox="+t.cfg.Sandbox)
	}
	for name := range t.secrets { // They are for Codex, not for the commands that it runs.
		args = append(args, "--config=shell_environment_policy.set."+name+`=""`)
	}
	if t.cfg.Model != "" {
		args = append(args, "--model="+t.cfg.Model)
	}
	if t.state.Session.Temporary() {
		args = append(args, "--ephemeral")
	}
	operands := []string{"--", "-"}
	if t.thread.ID != "" {
		args, operands = append(args, "resume"), []string{"--", t.thread.ID, "-"}
	}
	for _, path := range in.images {
		args = append(args, "--image="+path)
	}
	return append(args, operands...)
}

// runCLI runs the CLI once, and returns when it and all its descendants have exited.
func (t *turn) runCLI(ctx context.Context, in input) error {
	path, err := child.FindProgram(t.cfg.Program, `install it with "npm install -g @openai/codex", or set codex.program`)
	if err != nil {
		return err
	}
	stdout, toStdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdout.Close()
	var stderr tailBuffer
	cmd := exec.Command(path, t.buildArguments(in)...)
	cmd.Dir = t.state.Workspace
	cmd.Env, _ = child.WithholdCredentials(t.host.Settings().Environ(), nil)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(in.text), toStdout, &stderr
	for name, secret := range t.secrets {
		cmd.Env = append(cmd.Env, name+"="+secret.Reveal())
	}

	processCtx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(processCtx, func() { stdout.Close() })
	exited := make(chan error, 1)
	go func() {
		defer toStdout.Close()
		exited <- child.Run(processCtx, cmd)
	}()
	if err = t.readEvents(ctx, stdout); err != nil {
		stop()
	}
	defer time.AfterFunc(exitTimeout, stop).Stop()
	exit := <-exited

	switch {
	case t.completed:
		return nil
	case err != nil:
		return err
	case !t.started && t.thread.ID != "" && (strings.Contains(string(stderr), "no rollout found") || strings.Contains(string(stderr), "is archived")):
		return errThreadNotFound
	case exit == nil:
		exit = errors.New("process exited before completing the turn")
	}
	return t.newError(cmp.Or(t.lastError, fmt.Sprintf("%v%s", exit, stderr.formatCause())))
}

// readEvents handles the events on stdout until the turn ends or EOF.
func (t *turn) readEvents(ctx context.Context, stdout io.Reader) error {
	lines := textfile.NewScanner(stdout, maxEventBytes)
	for lines.Scan() {
		if done, err := t.handleEvent(ctx, lines.Bytes()); done || err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return t.newError(fmt.Sprintf("output event is larger than %d MiB", maxEventBytes>>20))
	}
	return lines.Err()
}

func (t *turn) newError(cause string) error {
	cause = strings.Join(strings.Fields(t.host.Settings().Redact(cause)), " ")
	if strings.Contains(cause, "401 Unauthorized") { // The message may contain part of the key.
		return bub.Errorf(bub.ErrorConfig, `Codex is not signed in, or its API key was rejected (HTTP 401): run "codex login", or set %s`, apiKeyVar)
	}
	return bub.Errorf(bub.ErrorProvider, "Codex failed: %.500s", cause)
}

// A tailBuffer retains the last maxStderrBytes written to it.
type tailBuffer []byte

func (t *tailBuffer) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-maxStderrBytes):]
	return len(p), nil
}

// formatCause returns ": " and the CLI's error message, without warnings or a backtrace, or "" if there is none.
func (t tailBuffer) formatCause() string {
	text, _, _ := strings.Cut(string(t), "Stack backtrace:")
	lines := strings.Split(strings.TrimSpace(text), "\n")
	errorIndex := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(strings.ToLower(line), "error") })
	if errorIndex < 0 {
		errorIndex = len(lines) - 1
	}
	return strings.TrimSuffix(": "+strings.Join(lines[errorIndex:], " "), ": ")
}
