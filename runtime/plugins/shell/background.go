package shell

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
)

// getOwnerSession returns the session that owns the shells of state's turn. A subagent's temporary session ends
// before its shells do, so they belong to the parent session.
func getOwnerSession(state *bub.State) bub.SessionID {
	if state.Session.Temporary() && state.Message != nil {
		return cmp.Or(state.Message.SessionID, state.Session)
	}
	return state.Session
}

// AfterToolCall stops a session's background shells when an operator sends ,quit.
func (p *Plugin) AfterToolCall(call *bub.ToolCall, result *bub.ToolResult, state *bub.State) {
	if call.Name == "quit" && result.Err == nil {
		stopAll(p.jobs.removeSessionJobs(getOwnerSession(state)))
	}
}

// SaveState stops the background shells of a temporary session, which ends with its turn.
func (p *Plugin) SaveState(session bub.SessionID) {
	if session.Temporary() {
		stopAll(p.jobs.removeSessionJobs(session))
	}
}

// OutputArgs are the arguments of bash.output.
type OutputArgs struct {
	// ShellID is the ID that bash returned.
	ShellID string `json:"shell_id"`
	// Offset is the number of bytes to skip: the previous next_offset.
	Offset int `json:"offset,omitempty"`
	// Limit is the maximum number of bytes to return.
	Limit *int `json:"limit"`
}

// Output returns the status and output of a background shell.
//
//bub:tool bash.output privileged
func (p *Plugin) Output(state *bub.State, in OutputArgs) (string, error) {
	j, err := p.jobs.findJob(getOwnerSession(state), in.ShellID)
	if err != nil {
		return "", err
	}
	limit := -1
	if in.Limit != nil {
		limit = max(*in.Limit, 0)
	}
	status := j.formatStatus() // Read the status first, so that "exited" implies complete output.
	text, next := j.output.readRange(in.Offset, limit)
	text = j.filter.filterOutput(strings.TrimRight(text, "\r\n"), !j.isRunning() && j.waitForExitCode() != 0)
	return fmt.Sprintf("%s\nnext_offset: %d\noutput:\n%s", status, next, cmp.Or(text, "(no output)")), nil
}

// KillArgs are the arguments of bash.kill.
type KillArgs struct {
	// ShellID is the ID that bash returned.
	ShellID string `json:"shell_id"`
}

// Kill stops a background shell and its child processes.
//
//bub:tool bash.kill privileged
func (p *Plugin) Kill(state *bub.State, in KillArgs) (string, error) {
	j, err := p.jobs.findJob(getOwnerSession(state), in.ShellID)
	if err != nil {
		return "", err
	}
	j.stopProcesses()
	return j.formatStatus(), nil
}
