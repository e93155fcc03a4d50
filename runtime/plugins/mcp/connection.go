package mcp

import (
	"context"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A connection is the transport of one session with a server.
type connection interface {
	sdk.Transport
	// getContext returns a context that abort cancels.
	getContext() context.Context
	// abort makes all pending operations on the connection fail immediately.
	abort()
	// close releases the connection. It returns failure, the session's error, with any transport-level cause.
	close(failure error) error
}

// openConnection returns a connection to s, which is c's server with the transport to try.
func (c *client) openConnection(s Server) (connection, error) {
	if s.resolveTransport() == transportStdio {
		return startProcess(s, c.host, toDuration(c.cfg.InitTimeoutSeconds))
	}
	return newHTTPConnection(c.name, s, c.host.Brand(), c.tokens)
}

// A lifetime implements the getContext and abort methods of a connection.
type lifetime struct {
	ctx    context.Context
	cancel context.CancelFunc
}

func newLifetime() lifetime {
	ctx, cancel := context.WithCancel(context.Background())
	return lifetime{ctx, cancel}
}

func (l lifetime) getContext() context.Context { return l.ctx }
func (l lifetime) abort()                      { l.cancel() }
