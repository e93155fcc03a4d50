package bub

import "context"

// A ServerHost is a [Host] with the methods that a plugin needs to serve the agent to another program. The kernel's
// host implements it.
type ServerHost interface {
	Host
	// HasModel reports whether a plugin implements RunModel or RunModelStream.
	HasModel() bool
	// WithState calls f with the State that a turn of message would have, for [Host.Tools] and [Host.CallTool]. It
	// resolves and locks the session, and calls LoadState before f and SaveState after it. Like a turn, it fails if
	// the settings are invalid.
	WithState(ctx context.Context, message *Envelope, f func(context.Context, *State) error) error
	// Commands returns everything that an operator's comma command can name in the turn of state.
	Commands(ctx context.Context, state *State) ([]Tool, error)
}

// An MCPServer is a Model Context Protocol server that the caller of [Host.Run] supplies. Its strings are literal.
type MCPServer struct {
	Name string
	// Transport is "stdio", which uses Command, Args and Env, or "http" or "sse", which use URL and Headers.
	Transport    string
	Command, URL string
	Args         []string
	Env, Headers map[string]string
}

// An MCPServerSet holds servers that several turns share. It must not be modified after its first use.
type MCPServerSet struct {
	Servers []MCPServer
	// Done is closed when no later turn uses the set. Its servers are then stopped.
	Done <-chan struct{}
}

type mcpServersKey struct{}

// WithMCPServers returns a context for [Host.Run] whose turn also gets the tools of the servers in set, unless the
// agent lacks the mcp plugin or locks mcp.servers.
func WithMCPServers(ctx context.Context, set *MCPServerSet) context.Context {
	return context.WithValue(ctx, mcpServersKey{}, set)
}

// MCPServersFromContext returns the argument of [WithMCPServers], or nil.
func MCPServersFromContext(ctx context.Context) *MCPServerSet {
	set, _ := ctx.Value(mcpServersKey{}).(*MCPServerSet)
	return set
}
