package mcp

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/bubgen/bubgen/runtime/bub"
)

// callerServers holds the clients of the servers that callers supply with [bub.WithMCPServers].
type callerServers struct {
	mu    sync.Mutex
	bySet map[*bub.MCPServerSet]*clientGroup
	// closers counts the goroutines that close a group.
	closers sync.WaitGroup
}

// A clientGroup holds the clients of one [bub.MCPServerSet].
type clientGroup struct {
	clients []*client
	// startupCtx is done when turns stop waiting for servers that are still starting.
	startupCtx context.Context
	// stop closes the clients in the background.
	stop context.CancelFunc
}

// listCallerTools returns the tools of the servers in ctx. The first call for a set starts them in state's workspace.
func (p *Plugin) listCallerTools(ctx context.Context, state *bub.State) (tools []bub.Tool) {
	set := bub.MCPServersFromContext(ctx)
	if set == nil || p.isLocked() || allowsNoTools(state) {
		return nil
	}
	group := p.getClientGroup(set, state.Workspace)
	for _, c := range group.clients {
		c.startConnecting()
	}
	for _, c := range group.clients {
		c.awaitStartup(ctx, group.startupCtx)
		tools = append(tools, c.getStatus().tools...)
	}
	return tools
}

func (p *Plugin) getClientGroup(set *bub.MCPServerSet, workspace string) *clientGroup {
	callers := &p.callerServers
	callers.mu.Lock()
	defer callers.mu.Unlock()
	if group := callers.bySet[set]; group != nil {
		return group
	}
	lifetimeCtx, stop := context.WithCancel(context.Background())
	startupCtx, cancelStartup := context.WithTimeout(lifetimeCtx, toDuration(p.cfg.WaitSeconds))
	group := &clientGroup{p.newCallerClients(set.Servers, workspace), startupCtx, stop}
	if callers.bySet == nil {
		callers.bySet = map[*bub.MCPServerSet]*clientGroup{}
	}
	callers.bySet[set] = group
	callers.closers.Go(func() {
		select {
		case <-set.Done:
		case <-lifetimeCtx.Done():
		}
		cancelStartup()
		closeAll(group.clients)
		callers.mu.Lock()
		defer callers.mu.Unlock()
		delete(callers.bySet, set)
	})
	return group
}

// newCallerClients returns a client for each of servers whose name no configured server has.
func (p *Plugin) newCallerClients(servers []bub.MCPServer, workspace string) (clients []*client) {
	configured, _ := p.getDefinitions() // initClients logs the error.
	names := slices.Collect(maps.Keys(configured))
	definitions := map[string]definition{}
	for _, s := range servers {
		if slices.Contains(names, s.Name) {
			p.log.Warn("skipping the caller's MCP server because its name is in use", "server", s.Name)
			continue
		}
		server := Server{Transport: s.Transport, Command: s.Command, Args: s.Args, Env: s.Env, Cwd: workspace, URL: s.URL, Headers: s.Headers}
		for _, secret := range server.findCredentials() {
			p.host.Settings().Hide(secret)
		}
		names, definitions[s.Name] = append(names, s.Name), definition{Server: server, err: server.validateTransport()}
	}
	for name, d := range definitions {
		clients = append(clients, newClient(p, p.log, namer{name, names}, d))
	}
	return clients
}

// stopAll returns when the servers of every group have exited.
func (s *callerServers) stopAll() {
	s.mu.Lock()
	for _, group := range s.bySet {
		group.stop()
	}
	s.mu.Unlock()
	s.closers.Wait()
}
