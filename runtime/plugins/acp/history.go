package acp

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

// newReadOnlyState returns a State for reading the session's tape and listing its commands. It does not wait for a
// running turn, and its empty AllowedTools keeps MCP servers from starting.
func (s *server) newReadOnlyState(ctx context.Context, opened *session) (*bub.State, error) {
	m := opened.newMessage("")
	id, err := s.hooks.ResolveSession.Call(ctx, bub.MessageArgs{Message: m})
	if err != nil && !errors.Is(err, hook.Skip) {
		return nil, err
	}
	m.SessionID = cmp.Or(id, bub.SessionID(m.Channel+":"+m.ChatID))
	store, err := s.host.Tapes(ctx)
	if err != nil {
		return nil, err
	}
	sessionTape := tape.Open(store, tape.Name(store, m.Workspace, string(m.SessionID)), time.Now)
	return &bub.State{Message: m, Session: m.SessionID, Workspace: m.Workspace, Tape: sessionTape, AllowedTools: []string{}}, nil
}

// replayHistory sends the whole conversation to the client, including the parts that were compacted.
func (s *server) replayHistory(ctx context.Context, opened *session) error {
	state, err := s.newReadOnlyState(ctx, opened)
	if err != nil {
		return err
	}
	kinds := []tape.Kind{tape.KindMessage, tape.KindToolCall, tape.KindToolResult}
	entries, err := tape.Collect(state.Tape.Read(ctx, tape.Query{Kinds: kinds}))
	if err != nil {
		return err
	}
	messages, err := transcript.DecodeMessages(slices.DeleteFunc(entries, transcript.IsCopy))
	if err != nil {
		return err
	}
	// The agent plugin adds these two lines to each user message.
	header := regexp.MustCompile(`^.*\n---Date: .*---\n`)
	calls := newCallReporter(opened)
	for _, m := range messages {
		switch m.Role {
		case bub.RoleUser:
			for _, part := range m.Content {
				part.Text = header.ReplaceAllString(part.Text, "")
				opened.sendUpdate(sdk.UpdateUserMessage(encodePart(part)))
			}
		case bub.RoleAssistant:
			if text := m.Content.String(); text != "" {
				opened.sendUpdate(sdk.UpdateAgentMessageText(text))
			}
			for _, call := range m.Calls {
				calls.reportStart(call)
			}
		case bub.RoleTool:
			result := &bub.ToolResult{Text: m.Content[0].Text, Media: m.Content[1:]}
			if message, hasFailed := strings.CutPrefix(result.Text, "error: "); hasFailed {
				result.Text, result.Err = "", errors.New(message)
			}
			calls.reportResult(bub.ToolCall{ID: m.CallID, Name: m.ToolName}, result)
		default:
		}
	}
	return nil
}
