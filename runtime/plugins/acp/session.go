package acp

import (
	"context"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bubgen/bubgen/runtime/bub"
)

// A session is a conversation that the client has opened.
type session struct {
	id        sdk.SessionId
	client    *sdk.AgentSideConnection
	workspace string
	// commands holds what a comma command can name. It omits the tools of MCP servers.
	commands   []bub.Tool
	mcpServers *bub.MCPServerSet
	// lifetimeCtx is done once the session is closed.
	lifetimeCtx    context.Context
	cancelLifetime context.CancelFunc

	mu sync.Mutex
	// turnsCtx is canceled and replaced by cancelTurns.
	turnsCtx       context.Context
	cancelTurnsCtx context.CancelFunc
}

// newMessage returns a message from the client's user, who started this process and is therefore an operator.
func (s *session) newMessage(content string) *bub.Envelope {
	return &bub.Envelope{Channel: channelName, ChatID: string(s.id), SenderID: "human", Workspace: s.workspace, Content: content, Operator: true}
}

// sendUpdate ignores a write error, because that ends the connection and cancels the session's turns.
func (s *session) sendUpdate(update sdk.SessionUpdate) {
	_ = s.client.SessionUpdate(context.Background(), sdk.SessionNotification{SessionId: s.id, Update: update})
}

// newTurnContext returns a child of ctx that is also canceled by cancelTurns, and when the session is closed.
func (s *session) newTurnContext(ctx context.Context) (context.Context, context.CancelFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turnsCtx == nil {
		s.turnsCtx, s.cancelTurnsCtx = context.WithCancel(s.lifetimeCtx)
	}
	ctx, cancel := context.WithCancel(bub.WithMCPServers(ctx, s.mcpServers))
	stop := context.AfterFunc(s.turnsCtx, cancel)
	return ctx, func() { stop(); cancel() }
}

// cancelTurns cancels the session's running and queued turns.
func (s *session) cancelTurns() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turnsCtx != nil {
		s.cancelTurnsCtx()
		s.turnsCtx = nil
	}
}

// convertMCPServers omits the servers whose transport the agent does not advertise.
func convertMCPServers(servers []sdk.McpServer) (converted []bub.MCPServer) {
	convertHeaders := func(headers []sdk.HttpHeader) map[string]string {
		values := map[string]string{}
		for _, header := range headers {
			values[header.Name] = header.Value
		}
		return values
	}
	for _, s := range servers {
		switch {
		case s.Http != nil:
			converted = append(converted, bub.MCPServer{Name: s.Http.Name, Transport: "http", URL: s.Http.Url, Headers: convertHeaders(s.Http.Headers)})
		case s.Sse != nil:
			converted = append(converted, bub.MCPServer{Name: s.Sse.Name, Transport: "sse", URL: s.Sse.Url, Headers: convertHeaders(s.Sse.Headers)})
		case s.Stdio != nil:
			env := map[string]string{}
			for _, variable := range s.Stdio.Env {
				env[variable.Name] = variable.Value
			}
			converted = append(converted, bub.MCPServer{Name: s.Stdio.Name, Transport: "stdio", Command: s.Stdio.Command, Args: s.Stdio.Args, Env: env})
		}
	}
	return converted
}
