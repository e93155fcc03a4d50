package acp

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"path/filepath"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bubgen/bubgen/runtime/bub"
)

// maxDisplayBytes limits the result and each version of a file that the client displays for a call.
const maxDisplayBytes = 1 << 20

// A callReporter reports the tool calls of one turn to the client. It is safe for concurrent use.
type callReporter struct {
	session *session

	mu      sync.Mutex
	running map[callKey]*runningCall
}

type callKey struct{ id, tool string }

func newCallKey(call bub.ToolCall) callKey { return callKey{call.ID, bub.ModelToolName(call.Name)} }

type runningCall struct {
	// id is unique in the session, which a model's call IDs need not be.
	id        sdk.ToolCallId
	arguments json.RawMessage
	diffs     []sdk.ToolCallContent
}

func newCallReporter(s *session) *callReporter {
	return &callReporter{session: s, running: map[callKey]*runningCall{}}
}

func (r *callReporter) reportStart(call bub.ToolCall) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running[newCallKey(call)] = &runningCall{id: r.announceCall(call), arguments: call.Arguments}
}

// announceCall sends call with a title, a kind and a location that derive from its name and arguments, and returns its ID.
func (r *callReporter) announceCall(call bub.ToolCall) sdk.ToolCallId {
	var arguments struct{ Cmd, Path, URL, Query, Name string }
	_ = json.Unmarshal(call.Arguments, &arguments) // The tool reports invalid arguments.
	subject := cmp.Or(arguments.Cmd, arguments.Path, arguments.URL, arguments.Query, arguments.Name)
	update := &sdk.SessionUpdateToolCall{
		ToolCallId: sdk.ToolCallId(rand.Text()), Title: formatTitle(call.Name + " " + subject),
		Kind: getToolKind(call.Name), Status: sdk.ToolCallStatusInProgress,
	}
	if json.Valid(call.Arguments) {
		update.RawInput = call.Arguments
	}
	if path := arguments.Path; path != "" && (update.Kind == sdk.ToolKindRead || update.Kind == sdk.ToolKindEdit) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(r.session.workspace, path)
		}
		update.Locations = []sdk.ToolCallLocation{{Path: path}}
	}
	r.session.sendUpdate(sdk.SessionUpdate{ToolCall: update})
	return update.ToolCallId
}

func getToolKind(name string) sdk.ToolKind {
	switch bub.ModelToolName(name) {
	case "fs_read", "spill_read", "skill":
		return sdk.ToolKindRead
	case "fs_write", "fs_edit":
		return sdk.ToolKindEdit
	case "bash", "bash_output", "bash_kill":
		return sdk.ToolKindExecute
	case "web_fetch":
		return sdk.ToolKindFetch
	case "web_search", "tape_search":
		return sdk.ToolKindSearch
	case "subagent", "tape_handoff", planTool:
		return sdk.ToolKindThink
	}
	return sdk.ToolKindOther
}

// reportProgress shows a running call's output and file changes. A subagent's belong to the call that started it.
func (r *callReporter) reportProgress(progress bub.ToolProgress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	running := r.running[newCallKey(progress.Calls[0])]
	switch change := progress.Change; {
	case running == nil:
	case change != nil && max(len(change.Old), len(change.New)) <= maxDisplayBytes:
		diff := sdk.ToolDiffContent(change.Path, change.New, change.Old)
		if change.Created {
			diff = sdk.ToolDiffContent(change.Path, change.New)
		}
		running.diffs = append(running.diffs, diff)
	case progress.Output != "":
		r.updateCall(running.id, sdk.ToolCallStatusInProgress, newTextContent(progress.Output))
	}
}

func (r *callReporter) reportResult(call bub.ToolCall, result *bub.ToolResult) {
	r.mu.Lock()
	defer r.mu.Unlock()
	running := r.running[newCallKey(call)]
	if running == nil {
		return
	}
	delete(r.running, newCallKey(call))
	text := result.String()
	if len(text) > maxDisplayBytes {
		text = strings.ToValidUTF8(text[:maxDisplayBytes], "") + "\n[truncated]"
	}
	content := append(running.diffs, newTextContent(text)) //nolint:gocritic // running is not used again.
	for _, part := range result.Media {
		content = append(content, sdk.ToolContent(encodePart(part)))
	}
	r.updateCall(running.id, getFinalStatus(result.Err == nil), content...)
	if call.Name == planTool && result.Err == nil {
		r.session.sendPlan(running.arguments)
	}
}

// failUnfinishedCalls ends the calls for which the turn emitted no result.
func (r *callReporter) failUnfinishedCalls() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, running := range r.running {
		r.updateCall(running.id, sdk.ToolCallStatusFailed, running.diffs...)
	}
	clear(r.running)
}

// updateCall sets the status of the call id, and replaces its content.
func (r *callReporter) updateCall(id sdk.ToolCallId, status sdk.ToolCallStatus, content ...sdk.ToolCallContent) {
	r.session.sendUpdate(sdk.UpdateToolCall(id, sdk.WithUpdateStatus(status), sdk.WithUpdateContent(append([]sdk.ToolCallContent{}, content...))))
}

func getFinalStatus(hasSucceeded bool) sdk.ToolCallStatus {
	if hasSucceeded {
		return sdk.ToolCallStatusCompleted
	}
	return sdk.ToolCallStatusFailed
}

func newTextContent(text string) sdk.ToolCallContent {
	return sdk.ToolContent(sdk.TextBlock(formatCodeBlock(text)))
}
