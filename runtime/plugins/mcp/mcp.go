// Package mcp provides the tools of Model Context Protocol servers to the model, and serves the agent to MCP clients.
package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/settings"
)

// Plugin connects to the servers when their tools are first requested.
type Plugin struct {
	cfg  Config
	host bub.Host
	log  *slog.Logger

	// getDefinitions caches the result of loadDefinitions, because the file may be a pipe, which can be read only
	// once.
	getDefinitions func() (map[string]definition, error)

	initOnce sync.Once
	// clients holds the enabled servers, sorted by name.
	clients []*client
	// startupCtx is done when turns stop waiting for servers that are still starting.
	startupCtx    context.Context
	cancelStartup context.CancelFunc

	callerServers callerServers
}

// New returns the plugin.
func New(cfg Config, host bub.Host, log *slog.Logger) *Plugin {
	p := &Plugin{cfg: cfg, host: host, log: log}
	p.getDefinitions = sync.OnceValues(p.loadDefinitions)
	// Loading the definitions registers their secrets for redaction. Errors are reported on first use.
	host.Settings().HideLater(func() { _, _ = p.getDefinitions() })
	return p
}

// A definition is a server with its configuration error, if any.
type definition struct {
	Server
	err error
}

func (p *Plugin) getConfigPath() string {
	path := p.cfg.ConfigPath
	if path == "" {
		return filepath.Join(p.host.Home(), "mcp.json")
	}
	path, _ = settings.ExpandHome(path, p.host.Settings().Getenv) // Without a home directory, ~ is literal.
	return path
}

// isLocked reports whether the manifest locks mcp.servers, which disables the server file.
func (p *Plugin) isLocked() bool { return p.host.Settings().Locked("mcp.servers") }

// loadDefinitions returns the servers of the workspace, overridden by those of the settings and then by those of
// the user's file. It returns the others even if that file cannot be read. All variables are expanded here, before
// any server could inherit another's secret.
func (p *Plugin) loadDefinitions() (all map[string]definition, err error) {
	all = map[string]definition{}
	workspaceServers, _ := p.loadWorkspaceServers() // Callers report that error separately, as a warning.
	maps.Copy(all, workspaceServers)
	for name, server := range p.cfg.Servers {
		all[name] = definition{server, server.validateTransport()}
	}
	if !p.isLocked() {
		var f *file
		if f, err = readFile(p.getConfigPath()); err == nil {
			maps.Copy(all, f.decodeServers())
		}
	}
	for name, d := range all {
		server, expandErr := d.expandVariables(p.host.Settings(), p.host.Workspace()) // A disabled server's secrets must be redacted too.
		all[name] = definition{server, cmp.Or(d.err, expandErr)}
	}
	return all, err
}

// newClients returns a client for each server that is not disabled.
func (p *Plugin) newClients(definitions map[string]definition, log *slog.Logger) []*client {
	var clients []*client
	names := slices.Sorted(maps.Keys(definitions))
	for _, name := range names {
		if d := definitions[name]; !d.Disabled {
			clients = append(clients, newClient(p, log, namer{name, names}, d))
		}
	}
	return clients
}

func (p *Plugin) initClients() {
	definitions, err := p.getDefinitions()
	if err != nil {
		p.log.Warn("failed to read MCP server file; skipping its servers", "error", err)
	}
	if _, err := p.loadWorkspaceServers(); err != nil {
		p.log.Warn("skipping the workspace's MCP servers", "error", err)
	}
	if len(definitions) > 0 {
		p.clients = p.newClients(definitions, p.log)
		p.startupCtx, p.cancelStartup = context.WithTimeout(context.Background(), toDuration(p.cfg.WaitSeconds))
	}
}

func allowsNoTools(state *bub.State) bool {
	return state.AllowedTools != nil && len(state.AllowedTools) == 0
}

// awaitServers starts the servers that are not connected, and waits for those that are starting until wait_seconds
// after its first call. It reports whether the turn may use any server.
func (p *Plugin) awaitServers(ctx context.Context, state *bub.State) bool {
	if allowsNoTools(state) {
		return false
	}
	p.initOnce.Do(p.initClients)
	for _, c := range p.clients {
		c.startConnecting()
	}
	for _, c := range p.clients {
		c.awaitStartup(ctx, p.startupCtx)
	}
	return len(p.clients) > 0
}

// ProvideTools returns the tools of the servers that are ready. The first call starts all servers.
func (p *Plugin) ProvideTools(ctx context.Context, state *bub.State) []bub.Tool {
	callerTools := p.listCallerTools(ctx, state)
	if !p.awaitServers(ctx, state) {
		return callerTools
	}
	tools := []bub.Tool{{
		Name:        "mcp",
		Description: "List the MCP servers, each with its state and its tools.",
		Schema:      json.RawMessage(emptySchema),
		Privileged:  true,
		Run: func(context.Context, *bub.State, json.RawMessage) (string, error) {
			var text strings.Builder
			for _, c := range p.clients {
				text.WriteString(c.formatStatus())
			}
			return text.String(), nil
		},
	}}
	for _, c := range p.clients {
		tools = append(tools, c.getStatus().tools...)
	}
	return append(tools, callerTools...)
}

// awaitStartup returns once the server's first connection attempt has ended, or either context is done.
func (c *client) awaitStartup(ctx, startupCtx context.Context) {
	select {
	case <-c.firstAttemptDone:
	case <-startupCtx.Done():
		c.warnIfStarting()
	case <-ctx.Done():
	}
}

// Close disconnects, and returns when every started server has exited.
func (p *Plugin) Close() error {
	p.initOnce.Do(func() {})
	if p.cancelStartup != nil {
		p.cancelStartup()
	}
	closeAll(p.clients)
	p.callerServers.stopAll()
	return nil
}

func closeAll(clients []*client) {
	var wg sync.WaitGroup
	for _, c := range clients {
		wg.Go(c.close)
	}
	wg.Wait()
}
