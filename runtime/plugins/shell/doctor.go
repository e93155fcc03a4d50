package shell

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/child"
	"github.com/bubgen/bubgen/runtime/internal/protected"
	"github.com/bubgen/bubgen/runtime/internal/sandbox"
	"github.com/bubgen/bubgen/runtime/settings"
)

// DiagnoseSetup reports the shell, the withheld variables, and what the sandbox enforces on this system.
func (p *Plugin) DiagnoseSetup() []bub.Finding {
	_, withheldNames := child.WithholdCredentials(p.host.Settings().Environ(), p.cfg.PassEnv)
	path, err := p.findShell()
	findings := []bub.Finding{{Subject: "shell", Detail: path + "; withheld variables: " + cmp.Or(strings.Join(withheldNames, ", "), "none")}}
	if err != nil {
		findings[0].Severity, findings[0].Detail = bub.SeverityError, err.Error()
	}
	if p.cfg.Sandbox == offMode {
		return append(findings, newSandboxWarning("off: the model's commands can read and change every file that you can", "set shell.sandbox to workspace"))
	}
	backend, err := p.confiner.detectBackend()
	if err != nil {
		return append(findings, newSandboxWarning("unavailable, so every command needs approval: "+err.Error(),
			"use Linux 6.2 or later (WSL 2 on Windows) or macOS; in a disposable container, set shell.sandbox to off"))
	}
	findings = append(findings, describeBackend(backend, p.cfg)...)
	userHome := settings.UserHome(p.host.Settings().Getenv)
	if p.cfg.Sandbox != readOnlyMode && protected.FindEnclosingDir(userHome, []string{p.host.Workspace()}) != "" {
		findings = append(findings, newSandboxWarning(
			"the workspace contains your home directory, so a command can change your programs and their configuration there",
			"start the agent in a project's directory"))
	}
	return findings
}

func newSandboxWarning(detail, fix string) bub.Finding {
	return bub.Finding{Subject: "sandbox", Severity: bub.SeverityWarning, Detail: detail, Fix: fix}
}

func describeBackend(backend sandbox.Backend, cfg Config) []bub.Finding {
	mechanism := "Seatbelt"
	if backend.LandlockABI > 0 {
		mechanism = fmt.Sprint("Landlock ABI ", backend.LandlockABI)
	}
	writes, network := "the workspace, temporary directories, caches and shell.write_paths", "allowed"
	if cfg.Sandbox == readOnlyMode {
		writes = "a private temporary directory"
	}
	if !cfg.Network {
		network = "denied"
	}
	findings := []bub.Finding{
		{Subject: "sandbox", Detail: mechanism + ": credential files and the agent's home are hidden, and the network is " + network},
		{Subject: "sandbox", Detail: "writes are limited to " + writes},
		{Subject: "sandbox", Detail: ".env files are hidden, and git's configuration and hooks are read-only"},
	}
	if !backend.CanRestrictNestedPaths() {
		findings[2] = newSandboxWarning(
			"without a mount namespace, a command can read .env files, change git's configuration and hooks, and change file modes: "+backend.NamespaceErr.Error(),
			"keep secrets out of the workspace, or let this program create namespaces (as root, with CAP_SYS_ADMIN)")
	}
	if !backend.CanRestrictSockets() {
		detail := "a command can use Unix sockets, such as Docker's or ssh-agent's"
		if backend.CanRestrictNestedPaths() {
			detail = "a command can use Unix sockets, except the usual ones of Docker, systemd, D-Bus, tmux and ssh-agent"
		}
		findings = append(findings, newSandboxWarning(detail, "use a kernel with Landlock ABI 9, or an account without access to such sockets"))
	}
	if !backend.CanRestrictSignals() {
		findings = append(findings, newSandboxWarning("a command can signal your other processes", "use Linux 6.12 or later"))
	}
	return findings
}
