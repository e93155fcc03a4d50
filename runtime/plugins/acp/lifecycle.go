package acp

import (
	"context"
	"os"
	"path/filepath"
	"uuid"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bubgen/bubgen/runtime/bub"
)

// The limits of one connection, and of one session's MCP servers.
const (
	maxOpenSessions = 1000
	maxMCPServers   = 100
)

func (s *server) NewSession(ctx context.Context, request sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	id := sdk.SessionId(uuid.New().String())
	workspace, err := resolveWorkspace(request.Cwd)
	if err == nil {
		err = s.writeRecord(ctx, id, sessionRecord{Cwd: request.Cwd, Workspace: workspace})
	}
	if err != nil {
		return sdk.NewSessionResponse{}, s.toProtocolError(err)
	}
	_, options, err := s.openSession(ctx, id, request.Cwd, request.McpServers)
	return sdk.NewSessionResponse{SessionId: id, ConfigOptions: options}, s.toProtocolError(err)
}

func (s *server) LoadSession(ctx context.Context, request sdk.LoadSessionRequest) (sdk.LoadSessionResponse, error) {
	opened, options, err := s.openSession(ctx, request.SessionId, request.Cwd, request.McpServers)
	if err == nil {
		err = s.replayHistory(ctx, opened)
	}
	return sdk.LoadSessionResponse{ConfigOptions: options}, s.toProtocolError(err)
}

func (s *server) ResumeSession(ctx context.Context, request sdk.ResumeSessionRequest) (sdk.ResumeSessionResponse, error) {
	_, options, err := s.openSession(ctx, request.SessionId, request.Cwd, request.McpServers)
	return sdk.ResumeSessionResponse{ConfigOptions: options}, s.toProtocolError(err)
}

func (s *server) CloseSession(_ context.Context, request sdk.CloseSessionRequest) (sdk.CloseSessionResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if opened := s.sessions[request.SessionId]; opened != nil {
		opened.cancelLifetime()
		delete(s.sessions, opened.id)
	}
	return sdk.CloseSessionResponse{}, nil
}

// resolveWorkspace returns the directory cwd with its symbolic links resolved.
func resolveWorkspace(cwd string) (string, error) {
	if info, err := os.Stat(cwd); err != nil || !info.IsDir() || !filepath.IsAbs(cwd) {
		return "", bub.Errorf(bub.ErrorInvalidInput, "cwd %.200q is not the absolute path of a directory", cwd)
	}
	return filepath.EvalSymlinks(cwd)
}

// openSession opens the stored session id, and returns it with its config options. If the session is already open,
// its turns and MCP servers are stopped.
func (s *server) openSession(ctx context.Context, id sdk.SessionId, cwd string, servers []sdk.McpServer) (*session, []sdk.SessionConfigOption, error) {
	stored, err := s.readRecord(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	switch workspace, err := resolveWorkspace(cwd); {
	case err != nil:
		return nil, nil, err
	case workspace != stored.Workspace:
		return nil, nil, bub.Errorf(bub.ErrorInvalidInput, "session %s belongs to %s, not to cwd %s", id, stored.Cwd, cwd)
	case len(servers) > maxMCPServers:
		return nil, nil, bub.Errorf(bub.ErrorInvalidInput, "mcpServers has %d entries, limit is %d", len(servers), maxMCPServers)
	case len(servers) > 0 && !s.acceptsMCPServers():
		s.log.Warn("ignoring the client's MCP servers, because mcp.servers is locked or the mcp plugin is not listed", "session", id)
	}
	opened := &session{id: id, client: s.getClient(), workspace: stored.Workspace}
	state, err := s.newReadOnlyState(ctx, opened)
	if err != nil {
		return nil, nil, err
	}
	if opened.commands, err = s.host.Commands(ctx, state); err != nil {
		return nil, nil, err
	}
	options, err := s.listConfigOptions(ctx, opened)
	if err != nil {
		return nil, nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if previous := s.sessions[id]; previous != nil {
		previous.cancelLifetime()
	} else if len(s.sessions) >= maxOpenSessions {
		return nil, nil, bub.Errorf(bub.ErrorInvalidInput, "%d sessions are open, which is the limit; close one first", maxOpenSessions)
	}
	opened.lifetimeCtx, opened.cancelLifetime = context.WithCancel(s.lifetimeCtx)
	opened.mcpServers = &bub.MCPServerSet{Servers: convertMCPServers(servers), Done: opened.lifetimeCtx.Done()}
	s.sessions[id] = opened
	// The SDK cancels ctx after it has sent the response, before which a client does not know a new session's ID.
	context.AfterFunc(ctx, opened.announceCommands)
	return opened, options, nil
}

func (s *server) getSession(id sdk.SessionId) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if opened := s.sessions[id]; opened != nil {
		return opened, nil
	}
	return nil, bub.Errorf(bub.ErrorNotFound, "session %.100q is not open; create, load or resume it first", id)
}
