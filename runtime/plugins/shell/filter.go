package shell

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/internal/credential"
	"github.com/bubgen/bubgen/runtime/internal/sandbox"
)

// An outputFilter masks credentials in a command's output, and explains the failures that its confinement caused.
type outputFilter struct {
	masker        credential.Masker
	withheldNames []string
	policy        *sandbox.Policy // nil for a command outside the sandbox
	isLocked      bool
	isReadOnly    bool
}

func (f *outputFilter) maskCredentials(text string) string {
	return credential.MaskPrivateKeys(f.masker.MaskText(text))
}

// filterOutput returns text with credentials masked, followed by a note for each restriction that it seems to report.
func (f *outputFilter) filterOutput(text string, hasFailed bool) string {
	text = f.maskCredentials(text)
	var notes string
	if i := slices.IndexFunc(f.withheldNames, func(name string) bool { return hasFailed && strings.Contains(text, name) }); i >= 0 {
		notes = fmt.Sprintf("\n[%s is set, but withheld from your commands; the user can add it to the setting shell.pass_env]", f.withheldNames[i])
	}
	if cause := f.findSandboxCause(text, hasFailed); cause != "" {
		remedy := "If the task needs this, retry with unsandboxed=true, which asks the user"
		if f.isLocked {
			remedy = "If the task needs this, tell the user"
		}
		notes += fmt.Sprintf("\n[The sandbox may have caused this: %s. %s.]", cause, remedy)
	}
	return text + notes
}

// findSandboxCause returns the restriction that output seems to report, or "".
func (f *outputFilter) findSandboxCause(output string, hasFailed bool) string {
	if f.policy == nil {
		return ""
	}
	lowerOutput := strings.ToLower(output) + "\n"
	// The output of a successful command counts only where a phrase ends a diagnostic line, as in "cat: f: PHRASE".
	containsAny := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool {
			return hasFailed && strings.Contains(lowerOutput, phrase) || strings.Contains(lowerOutput, ": "+phrase+"\n")
		})
	}
	// For root, a hidden directory is empty.
	namesHiddenPath := slices.ContainsFunc(f.policy.Rules, func(rule sandbox.Rule) bool {
		return rule.Access == sandbox.Hidden && strings.Contains(output, filepath.Base(rule.Path)+"/")
	})
	switch {
	case !f.policy.AllowsNetwork && containsAny("network is unreachable", "resolve host", "name resolution", "connection refused", "connect to", "enetunreach", "eai_again", "dial ", "socket"):
		return "it denies network connections (shell.network)"
	case strings.Contains(lowerOutput, "kill") && containsAny("operation not permitted"):
		return "a command can signal only its own processes, so stop a background shell with bash_kill"
	case containsAny("can only add regular files", "unsupported file type"):
		return "it hides .env files from git too, so add them to .gitignore or name the files to stage"
	case containsAny("permission denied", "operation not permitted", "read-only file system", "device or resource busy", "invalid cross-device link", "eacces", "erofs", "no new privileges", "could not write config file"),
		namesHiddenPath && containsAny("no such file or directory"):
		if !f.isReadOnly {
			return "it hides credentials, .env files and service sockets, and allows writes only to the workspace (not git's config or hooks), $TMPDIR, caches and shell.write_paths"
		}
		return "it hides credentials, .env files and service sockets, and allows writes only to $TMPDIR"
	}
	return ""
}
