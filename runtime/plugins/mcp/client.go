package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bubgen/bubgen/runtime/bub"
)

const (
	// The reconnect backoff doubles from minBackoff to maxBackoff. It is reset after a connection that lasted
	// longer than maxBackoff.
	minBackoff, maxBackoff = time.Second, time.Minute
	// shutdownTimeout limits the wait for a server to shut down gracefully.
	shutdownTimeout = 500 * time.Millisecond
)

// A client manages the connection to one server. It connects only on demand, in startConnecting, so an idle agent
// does not keep restarting a broken server.
type client struct {
	namer
	definition definition
	cfg        Config
	host       bub.Host
	log        *slog.Logger
	tokens     tokenSource

	lifetimeCtx    context.Context
	cancelLifetime context.CancelFunc
	// firstAttemptDone is closed once the first connection attempt has succeeded or failed.
	firstAttemptDone chan struct{}
	connections      sync.WaitGroup

	mu    sync.Mutex
	state status
	// attemptDone is closed when the current attempt succeeds or fails. It is nil between connections.
	attemptDone chan struct{}
	backoff     time.Duration
	retryAt     time.Time
	// lastWarning suppresses consecutive duplicate warnings.
	lastWarning string
}

// A status is a snapshot of a server's connection state.
type status struct {
	// session is nil unless the server is connected. err is then the cause, or nil while the server is starting.
	session *sdk.ClientSession
	err     error
	// disconnected is closed once the session has ended and the next call would reconnect.
	disconnected chan struct{}
	// tools is retained across connections, so that a restart does not change the model request.
	tools []bub.Tool
	// instructions is the server's guidance on using its tools.
	instructions string
}

func newClient(p *Plugin, log *slog.Logger, names namer, d definition) *client {
	c := &client{namer: names, definition: d, cfg: p.cfg, host: p.host, log: log, firstAttemptDone: make(chan struct{})}
	c.tokens = newTokenFile(p.host, d.URL)
	c.lifetimeCtx, c.cancelLifetime = context.WithCancel(context.Background())
	return c
}

func (c *client) getStatus() status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

// formatStatus returns the server's state and tool names, for the user or the model.
func (c *client) formatStatus() string {
	title := c.name
	if address := c.definition.getDisplayAddress(); address != "" {
		title += " (" + address + ")"
	}
	s := c.getStatus()
	switch {
	case s.err != nil:
		return fmt.Sprintf("%s: failed: %v\n", title, s.err)
	case s.session == nil:
		return title + ": starting\n"
	}
	lines := []string{title + ": ready"}
	for _, tool := range s.tools {
		lines = append(lines, "  "+tool.Name)
	}
	return strings.Join(lines, "\n") + "\n"
}

// startConnecting connects in the background, unless the client is connected, connecting, closed or backing off.
// It returns a channel that is closed once the current attempt has ended, or nil if there is none.
func (c *client) startConnecting() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.attemptDone == nil && c.lifetimeCtx.Err() == nil && !time.Now().Before(c.retryAt) {
		c.attemptDone = make(chan struct{})
		c.connections.Go(c.runConnection)
	}
	return c.attemptDone
}

// awaitSession connects if necessary, and returns a status with a non-nil session or an error.
func (c *client) awaitSession(ctx context.Context) (status, error) {
	if attemptDone := c.startConnecting(); attemptDone != nil {
		select {
		case <-attemptDone:
		case <-ctx.Done():
			return status{}, context.Cause(ctx)
		}
	}
	s := c.getStatus()
	if s.session == nil {
		return s, cmp.Or(s.err, errors.New("client is closed"))
	}
	return s, nil
}

// runConnection runs one connection until it fails or ends, then records the error and the backoff.
func (c *client) runConnection() {
	startTime, disconnected := time.Now(), make(chan struct{})
	defer close(disconnected)
	c.mu.Lock()
	c.state.disconnected = disconnected
	c.mu.Unlock()
	err := c.serveSession()

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.session != nil && time.Since(startTime) > maxBackoff {
		c.backoff = 0
	}
	c.retryAt, c.backoff = time.Now().Add(c.backoff), min(max(2*c.backoff, minBackoff), maxBackoff)
	c.state.session = nil
	if c.lifetimeCtx.Err() == nil {
		c.state.err = c.sanitizeError(err)
		c.warnOnce("MCP server unavailable", "error", c.state.err)
	}
	c.signalAttemptDone()
	c.attemptDone = nil
}

// serveSession connects, keeps the tool list current, and returns the error that ended the session.
func (c *client) serveSession() (err error) {
	if c.definition.err != nil {
		return c.definition.err
	}
	changed := make(chan struct{}, 1)
	conn, session, err := c.connectServer(c.definition.Server, changed)
	if err != nil {
		return err
	}
	defer func() { err = conn.close(err) }()
	ended := make(chan error, 1)
	go func() { ended <- session.Wait() }()
	defer closeSession(session, conn)

	for {
		if err := c.refreshTools(session); err != nil {
			return err
		}
		select {
		case <-changed:
		case err := <-ended:
			return cmp.Or(err, sdk.ErrConnectionClosed)
		case <-c.lifetimeCtx.Done():
			return c.lifetimeCtx.Err()
		}
	}
}

// connectServer opens a session with s. If s rejects streamable HTTP, it tries SSE, as the specification advises.
func (c *client) connectServer(s Server, changed chan<- struct{}) (connection, *sdk.ClientSession, error) {
	conn, err := c.openConnection(s)
	if err != nil {
		return nil, nil, err
	}
	session, err := c.openSession(conn, changed)
	if err == nil {
		return conn, session, nil
	}
	err = conn.close(err)
	if remote, ok := conn.(*httpConnection); !ok || s.resolveTransport() != transportHTTP || !remote.suggestsSSE() {
		return nil, nil, err
	}
	s.Transport = transportSSE
	conn, session, sseErr := c.connectServer(s, changed)
	if sseErr != nil {
		return nil, nil, fmt.Errorf("%w; over SSE: %w", err, sseErr)
	}
	return conn, session, nil
}

func (c *client) openSession(conn connection, changed chan<- struct{}) (*sdk.ClientSession, error) {
	signalChange := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	brand := c.host.Brand()
	mcpClient := sdk.NewClient(&sdk.Implementation{Name: brand.Name, Version: cmp.Or(brand.Version, "0")}, &sdk.ClientOptions{
		// By default the SDK advertises roots, which a server uses in place of its configured directories.
		Capabilities:           &sdk.ClientCapabilities{},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { signalChange() },
	})
	keepSubscribed(mcpClient, signalChange)
	// A transport may retain the context passed to Connect, so the timeout aborts the connection instead of
	// cancelling that context.
	ctx, cancel := c.newInitContext()
	defer cancel()
	stopAbort := context.AfterFunc(ctx, conn.abort)
	session, err := mcpClient.Connect(conn.getContext(), conn, nil)
	if !stopAbort() {
		if err == nil {
			closeSession(session, conn)
		}
		return nil, context.Cause(ctx)
	}
	return session, err
}

func (c *client) newInitContext() (context.Context, context.CancelFunc) {
	timeout := toDuration(c.cfg.InitTimeoutSeconds)
	return context.WithTimeoutCause(c.lifetimeCtx, timeout, timeoutError{timeout, "mcp.init_timeout_seconds"})
}

// A timeoutError reports an exceeded timeout and the setting that configures it.
type timeoutError struct {
	limit   time.Duration
	setting string
}

func (e timeoutError) Error() string {
	return fmt.Sprintf("timed out after %v; increase %s", e.limit, e.setting)
}

// closeSession closes session gracefully, and aborts conn after shutdownTimeout.
func closeSession(session *sdk.ClientSession, conn connection) {
	defer time.AfterFunc(shutdownTimeout, conn.abort).Stop()
	_ = session.Close() // conn.close reports a more precise error.
}

// refreshTools lists the server's tools, and publishes them with session.
func (c *client) refreshTools(session *sdk.ClientSession) error {
	ctx, cancel := c.newInitContext()
	defer cancel()
	tools, err := c.listTools(ctx, session)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.session, c.state.tools, c.state.err, c.lastWarning = session, tools, nil, ""
	c.state.instructions = truncateInstructions(session.InitializeResult().Instructions)
	c.signalAttemptDone()
	return nil
}

// signalAttemptDone unblocks the goroutines that wait for the current attempt. The caller must hold c.mu.
func (c *client) signalAttemptDone() {
	for _, signal := range []chan struct{}{c.attemptDone, c.firstAttemptDone} {
		select {
		case <-signal:
		default:
			close(signal)
		}
	}
}

// sanitizeError returns err as one line, with secrets and the URL's path and query removed.
func (c *client) sanitizeError(err error) error {
	text := err.Error()
	if address := c.definition.URL; address != "" {
		text = strings.ReplaceAll(text, address, c.definition.getDisplayAddress())
	}
	return errors.New(strings.Join(strings.Fields(c.host.Settings().Redact(text)), " "))
}

func (c *client) warnIfStarting() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.session == nil && c.state.err == nil {
		c.warnOnce("MCP server still starting; its tools will be added when it is ready", "setting", "mcp.wait_seconds")
	}
}

// warnOnce logs a warning unless it equals the previous one. The caller must hold c.mu.
func (c *client) warnOnce(message, key string, value any) {
	if warning := fmt.Sprint(message, value); warning != c.lastWarning {
		c.lastWarning = warning
		c.log.Warn(message, "server", c.name, key, value)
	}
}

func (c *client) close() {
	c.mu.Lock() // Prevents startConnecting from starting a goroutine after Wait has begun.
	c.cancelLifetime()
	c.mu.Unlock()
	c.connections.Wait()
}
