// Package shell lets the model run commands in a sandbox, and keep them running in the background.
package shell

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/child"
	"github.com/bubgen/bubgen/runtime/internal/protected"
)

// maxTimeoutSeconds is the largest timeout_seconds: one day.
const maxTimeoutSeconds = 24 * 60 * 60

// Plugin provides the tools bash, bash.output and bash.kill.
type Plugin struct {
	cfg      Config
	host     bub.Host
	jobs     jobTable
	confiner *confiner
}

// New returns the plugin.
func New(cfg Config, host bub.Host) *Plugin {
	return &Plugin{cfg: cfg, host: host, confiner: newConfiner(cfg, host)}
}

// Close stops all running commands.
func (p *Plugin) Close() error {
	stopAll(p.jobs.close())
	return p.confiner.removeScratchDir()
}

// BashArgs are the arguments of bash.
type BashArgs struct {
	// Cmd is the command line.
	Cmd string `json:"cmd"`
	// Cwd is the working directory; by default the workspace.
	Cwd string `json:"cwd,omitempty"`
	// TimeoutSeconds limits a foreground command.
	TimeoutSeconds int `json:"timeout_seconds" default:"300"`
	// Background returns a shell ID immediately and leaves the command running.
	Background bool `json:"background,omitempty"`
	// Unsandboxed asks the user to allow a command that the sandbox blocked.
	Unsandboxed bool `json:"unsandboxed,omitempty"`
}

// Bash runs a command in a new shell, with no stdin or terminal, and returns its output. Run servers and long jobs
// in the background, and poll them with bash_output.
//
//bub:tool bash privileged fallback
func (p *Plugin) Bash(ctx context.Context, state *bub.State, in BashArgs) (string, error) {
	if !in.Background && (in.TimeoutSeconds < 1 || in.TimeoutSeconds > maxTimeoutSeconds) {
		return "", bub.Errorf(bub.ErrorInvalidInput, "timeout_seconds must be from 1 to %d; for no limit, set background", maxTimeoutSeconds)
	}
	cmd, err := p.buildCommand(state.Workspace, in)
	if err != nil {
		return "", err
	}
	filter, err := p.restrictCommand(ctx, cmd, state.Workspace, in)
	if err != nil {
		return "", err
	}
	j, err := p.jobs.startJob(getOwnerSession(state), cmd, filter)
	if err != nil {
		return "", err
	}
	if in.Background {
		return "started: " + j.id, nil
	}

	defer j.startReportingOutput(ctx)()
	select {
	case <-j.process.Exited():
		if code := j.waitForExitCode(); code != 0 {
			err = bub.Errorf(bub.ErrorTool, "the command exited with code %d", code)
		}
		j.waitForOutput()
	case <-time.After(time.Duration(in.TimeoutSeconds) * time.Second):
		err = bub.Errorf(bub.ErrorTool, "the command timed out after %d s; raise timeout_seconds, or set background", in.TimeoutSeconds)
		j.stopProcesses()
	case <-ctx.Done():
		err = bub.Errorf(bub.ErrorTemporary, "the command was cancelled with its turn: %w", context.Cause(ctx))
		j.stopProcesses()
	}

	running := j.isRunning()
	text, next := j.output.readRange(0, -1)
	if text = filter.filterOutput(strings.TrimRight(text, "\r\n"), err != nil); text == "" && err == nil {
		text = "(no output)"
	}
	if running {
		return fmt.Sprintf("%s\n[child processes are still running as shell %s; next_offset: %d]", text, j.id, next), err
	}
	p.jobs.removeJob(j)
	return text, err
}

func (p *Plugin) buildCommand(workspace string, in BashArgs) (*exec.Cmd, error) {
	if strings.TrimSpace(in.Cmd) == "" {
		return nil, bub.Errorf(bub.ErrorInvalidInput, "cmd is empty; give a command line")
	}
	dir := in.Cwd
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(workspace, dir)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, bub.Errorf(bub.ErrorInvalidInput, "cwd %s is not a directory; give an existing directory, or omit cwd", dir)
	}
	program, err := p.findShell()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, "-c", in.Cmd)
	cmd.Dir, cmd.Env = dir, p.host.Settings().Environ()
	return cmd, nil
}

// restrictCommand withholds credentials from cmd and confines it, unless an operator typed it. It returns the filter
// for the command's output.
func (p *Plugin) restrictCommand(ctx context.Context, cmd *exec.Cmd, workspace string, in BashArgs) (*outputFilter, error) {
	filter := &outputFilter{isLocked: p.isSandboxLocked(), isReadOnly: p.cfg.Sandbox == readOnlyMode}
	filter.masker.AddVariables(cmd.Env...)
	filter.masker.AddGitConfig(workspace)
	err := p.applyRestrictions(ctx, cmd, workspace, in, filter)
	var envFiles []string
	if filter.policy != nil {
		envFiles = filter.policy.ReadableEnvFiles
	} else {
		envFiles = protected.NewPaths(p.host.Home(), workspace, p.host.Settings()).FindEnvFiles()
	}
	for _, path := range envFiles {
		filter.masker.AddEnvFile(path)
	}
	return filter, err
}

// applyRestrictions restricts cmd, and records the withheld variables and the sandbox's policy in filter.
func (p *Plugin) applyRestrictions(ctx context.Context, cmd *exec.Cmd, workspace string, in BashArgs, filter *outputFilter) error {
	if bub.IsOperatorCommand(ctx) {
		return nil
	}
	cmd.Env, filter.withheldNames = child.WithholdCredentials(cmd.Env, p.cfg.PassEnv)
	if err := p.checkUnsandboxed(in); err != nil || in.Unsandboxed || p.cfg.Sandbox == offMode {
		return err
	}
	if backend, err := p.confiner.detectBackend(); err == nil { // Otherwise ReviewBash has required approval.
		if filter.policy, err = p.confiner.confineCommand(cmd, backend, workspace); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plugin) findShell() (string, error) {
	if p.cfg.Program != "" {
		return child.FindProgram(p.cfg.Program, "install it, or change the setting shell.program")
	}
	for _, name := range []string{"bash", "sh", "pwsh", "powershell"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return child.FindProgram("bash", "install it, or name another shell in the setting shell.program")
}
