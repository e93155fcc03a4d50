// Package acp serves the agent to editors with the Agent Client Protocol, on standard input and output.
package acp

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/stdiorpc"
)

// channelName is the channel of a client's messages, and the prefix of their sessions.
const channelName = "acp"

// Plugin adds the acp command.
type Plugin struct {
	host  bub.Host
	hooks *bub.Hooks
	log   *slog.Logger
}

// New returns the plugin.
func New(host bub.Host, hooks *bub.Hooks, log *slog.Logger) *Plugin { return &Plugin{host, hooks, log} }

// RegisterCLICommands adds acp.
func (p *Plugin) RegisterCLICommands(root *cobra.Command) {
	root.AddCommand(&cobra.Command{
		Use: "acp", Short: "Serve this agent to an editor with the Agent Client Protocol", Args: cobra.NoArgs, RunE: p.serveClient,
	})
}

// serveClient returns when the client disconnects or the command is canceled. Either cancels the running turns.
func (p *Plugin) serveClient(cmd *cobra.Command, _ []string) error {
	host, ok := p.host.(bub.ServerHost)
	if !ok {
		return errors.New("the host does not implement bub.ServerHost")
	}
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	conn := stdiorpc.Open(ctx, cmd.InOrStdin(), cmd.OutOrStdout(), nil)
	defer conn.Close()
	s := &server{host: host, hooks: p.hooks, log: p.log, lifetimeCtx: ctx, sessions: map[sdk.SessionId]*session{}}
	// The SDK dispatches requests before its constructor returns. OnceValue makes their handlers wait for it.
	s.getClient = sync.OnceValue(func() *sdk.AgentSideConnection {
		client := sdk.NewAgentSideConnection(s, conn, conn)
		client.SetLogger(p.log)
		return client
	})
	<-s.getClient().Done()
	return nil
}
