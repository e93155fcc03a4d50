package codex

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/transcript"
)

// maxResultRunes limits the recorded length of a tool result. Codex's thread has the full text.
const maxResultRunes = 16 << 10

// An event is one line of "codex exec --json".
type event struct {
	Type     string
	ThreadID string `json:"thread_id"`
	Item     item
	Usage    usage
	Message  string
	Error    errorDetail
}

type errorDetail struct{ Message string }

// String returns the message, unwrapped from a provider's JSON error body if it has one.
func (p errorDetail) String() string {
	var body struct{ Error errorDetail }
	_ = json.Unmarshal([]byte(p.Message), &body) // Most are plain text.
	return cmp.Or(body.Error.Message, p.Message)
}

// An item is a message, reasoning summary or tool call of Codex.
type item struct {
	ID, Type, Text, Message, Status string
	arguments
	Output   string `json:"aggregated_output"`
	ExitCode int    `json:"exit_code"`
	Result   json.RawMessage
	Error    errorDetail
}

// arguments are the fields of an item that form a tool call's input.
type arguments struct {
	Command   string          `json:"command,omitempty"`
	Changes   json.RawMessage `json:"changes,omitempty"`
	Server    string          `json:"server,omitempty"`
	Tool      string          `json:"tool,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Query     string          `json:"query,omitempty"`
}

type usage struct {
	Input  int `json:"input_tokens"`
	Cached int `json:"cached_input_tokens"`
	Output int `json:"output_tokens"`
}

// handleEvent handles one line of Codex's output, and reports whether the turn has ended.
func (t *turn) handleEvent(ctx context.Context, line []byte) (done bool, err error) {
	var e event
	if err := json.Unmarshal([]byte(t.host.Settings().Redact(string(line))), &e); err != nil { // Codex can read the agent's files.
		t.log.Debug("skipping Codex output line: cannot decode event", "session", t.state.Session, "error", err)
		return false, nil
	}
	switch e.Type {
	case "thread.started":
		if t.started = true; e.ThreadID != t.thread.ID {
			t.thread = thread{ID: e.ThreadID, TotalUsage: new(usage)}
			return false, t.saveThread(ctx, t.state, t.thread)
		}
	case "item.started":
		t.trackCall(e.Item)
	case "item.completed":
		return false, t.handleCompletedItem(ctx, e.Item)
	case "error": // Codex may yet recover.
		t.lastError = errorDetail{e.Message}.String()
		t.log.Info("Codex reported an error", "session", t.state.Session, "error", t.lastError)
	case "turn.failed":
		t.lastError = cmp.Or(e.Error.String(), t.lastError)
		return true, nil
	case "turn.completed":
		if before := t.thread.TotalUsage; before != nil {
			t.emit(bub.Event{Kind: bub.EventUsage, Usage: &bub.Usage{
				InputTokens:  max(0, e.Usage.Input-before.Input),
				CachedTokens: max(0, e.Usage.Cached-before.Cached),
				OutputTokens: max(0, e.Usage.Output-before.Output),
			}})
		}
		t.thread.TotalUsage, t.completed = &e.Usage, true
		return true, nil
	}
	return false, nil
}

func (t *turn) handleCompletedItem(ctx context.Context, it item) error {
	switch {
	case it.Type == "error":
		t.log.Info("Codex reported a warning", "session", t.state.Session, "warning", it.Message)
	case it.Type == "reasoning":
		t.emit(bub.Event{Kind: bub.EventReasoning, Text: it.Text + "\n\n"})
	case it.Type == "agent_message" && strings.TrimSpace(it.Text) != "":
		if err := t.appendEntries(ctx, transcript.NewMessageEntry(bub.Message{Role: bub.RoleAssistant, Content: bub.Text(it.Text)})); err != nil {
			return err
		}
		if t.answered {
			it.Text = "\n\n" + it.Text
		}
		t.answered = true
		t.emit(bub.Event{Kind: bub.EventText, Text: it.Text})
	}

	call := t.trackCall(it)
	if call == nil {
		return nil
	}
	delete(t.runningCalls, it.ID)
	result := it.toToolResult()
	result.Text = fmt.Sprintf("%.*s", maxResultRunes, result.Text)
	// Calls overlap, so each is appended to the tape together with its result.
	callMessage := bub.Message{Role: bub.RoleAssistant, Calls: []bub.ToolCall{{ID: call.ID, Name: it.Type, Arguments: it.marshalArguments()}}}
	if err := t.appendEntries(ctx, transcript.NewMessageEntry(callMessage), transcript.NewResultsEntry(result.String())); err != nil {
		return err
	}
	t.emit(bub.Event{Kind: bub.EventToolResult, Call: call, Result: result})
	return nil
}

// trackCall returns it as a tool call, or nil if it is another kind of item. It emits EventToolCall the first time
// it sees an ID.
func (t *turn) trackCall(it item) *bub.ToolCall {
	switch it.Type {
	case "command_execution", "file_change", "mcp_tool_call", "web_search":
	default:
		return nil
	}
	if t.runningCalls[it.ID] == nil {
		t.runningCalls[it.ID] = &bub.ToolCall{ID: "call_" + rand.Text(), Name: it.Type, Arguments: it.marshalArguments()}
		t.emit(bub.Event{Kind: bub.EventToolCall, Call: t.runningCalls[it.ID]})
	}
	return t.runningCalls[it.ID]
}

func (it item) marshalArguments() json.RawMessage {
	data, _ := json.Marshal(it.arguments) // It was read from JSON.
	return data
}

func (it item) toToolResult() *bub.ToolResult {
	r := &bub.ToolResult{Text: it.Output}
	if len(it.Result) > 0 && string(it.Result) != "null" {
		r.Text = string(it.Result)
	}
	switch {
	case it.ExitCode != 0:
		r.Err = fmt.Errorf("exit status %d", it.ExitCode)
	case it.Status == "failed" || it.Status == "declined":
		r.Err = errors.New(cmp.Or(it.Error.Message, it.Status))
	}
	return r
}
