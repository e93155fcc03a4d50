package acp

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bubgen/bubgen/runtime/bub"
)

// The protocol's error codes.
const (
	codeInvalidParams    = -32602
	codeInternalError    = -32603
	codeResourceNotFound = -32002
)

// A server answers the requests of one client. It implements [sdk.Agent].
type server struct {
	host      bub.ServerHost
	hooks     *bub.Hooks
	log       *slog.Logger
	getClient func() *sdk.AgentSideConnection
	// lifetimeCtx is done once the client has disconnected.
	lifetimeCtx context.Context

	mu sync.Mutex
	// sessions holds the open sessions.
	sessions map[sdk.SessionId]*session
}

func (s *server) Initialize(context.Context, sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	brand, acceptsServers := s.host.Brand(), s.acceptsMCPServers()
	return sdk.InitializeResponse{
		ProtocolVersion: sdk.ProtocolVersionNumber,
		AgentInfo:       &sdk.Implementation{Name: brand.Name, Version: cmp.Or(brand.Version, "0")},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession:        true,
			McpCapabilities:    sdk.McpCapabilities{Http: acceptsServers, Sse: acceptsServers},
			PromptCapabilities: sdk.PromptCapabilities{Audio: true, EmbeddedContext: true, Image: true},
			SessionCapabilities: sdk.SessionCapabilities{
				Close: &sdk.SessionCloseCapabilities{}, List: &sdk.SessionListCapabilities{}, Resume: &sdk.SessionResumeCapabilities{},
			},
		},
		Meta: sdk.Meta{"steering": []byte(`{"supported":true}`)},
	}, nil
}

// acceptsMCPServers reports whether the agent has the mcp plugin, and its servers are not locked.
func (s *server) acceptsMCPServers() bool {
	_, hasPlugin := s.host.Settings().Get("mcp.wait_seconds")
	return hasPlugin && !s.host.Settings().Locked("mcp.servers")
}

// toProtocolError returns err, which may be nil, as a JSON-RPC error with the agent's secrets masked.
func (s *server) toProtocolError(err error) error {
	if err == nil {
		return nil
	}
	code := codeInternalError
	if kind := bub.KindOf(err); kind == bub.ErrorInvalidInput {
		code = codeInvalidParams
	} else if kind == bub.ErrorNotFound {
		code = codeResourceNotFound
	}
	return sdk.NewRequestError(code, s.host.Settings().Redact(err.Error()), nil)
}

func (*server) Authenticate(context.Context, sdk.AuthenticateRequest) (sdk.AuthenticateResponse, error) {
	return sdk.AuthenticateResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodAuthenticate)
}

func (*server) Logout(context.Context, sdk.LogoutRequest) (sdk.LogoutResponse, error) {
	return sdk.LogoutResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodLogout)
}

func (*server) DeleteSession(context.Context, sdk.DeleteSessionRequest) (sdk.DeleteSessionResponse, error) {
	return sdk.DeleteSessionResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodSessionDelete)
}

func (*server) SetSessionMode(context.Context, sdk.SetSessionModeRequest) (sdk.SetSessionModeResponse, error) {
	return sdk.SetSessionModeResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodSessionSetMode)
}
