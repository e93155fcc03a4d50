// Package webhook exposes the agent over HTTP. Each request runs one turn, and the response is JSON or a stream of
// server-sent events. It also serves OpenAI's Chat Completions API.
package webhook

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/singleflight"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
	"github.com/bubgen/bubgen/runtime/internal/disk"
)

const name = "webhook"

// The HTTP server's timeouts.
const (
	headerTimeout = 10 * time.Second
	bodyTimeout   = 30 * time.Second
	writeTimeout  = 30 * time.Second
	idleTimeout   = 2 * time.Minute
)

// Config holds the webhook's settings.
type Config struct {
	// Addr is the host and port to listen on.
	Addr string `default:"127.0.0.1:8787"`
	// Token is the Bearer token that clients must send. The webhook is disabled without it.
	Token bub.Secret
	// Operator allows clients to run commands and privileged tools.
	Operator bool
	// TimeoutSeconds is the maximum duration of a request, including its time in the queue.
	TimeoutSeconds float64 `default:"600"`
}

// Validate returns an error if Addr or TimeoutSeconds is invalid.
func (c Config) Validate() error {
	if _, _, err := net.SplitHostPort(c.Addr); err != nil {
		return bub.Errorf(bub.ErrorConfig, "invalid webhook.addr %q: expected HOST:PORT, such as 127.0.0.1:8787", c.Addr)
	}
	if c.TimeoutSeconds <= 0 {
		return bub.Errorf(bub.ErrorConfig, "invalid webhook.timeout_seconds %v: must be greater than 0", c.TimeoutSeconds)
	}
	return nil
}

// Plugin provides the webhook channel.
type Plugin struct{ server *server }

// New returns the plugin.
func New(cfg Config, log *slog.Logger, host bub.Host) *Plugin {
	return &Plugin{&server{cfg: cfg, log: log, host: host}}
}

// ProvideChannels returns the webhook channel.
//
//bub:provides webhook
func (p *Plugin) ProvideChannels() []bub.Channel { return []bub.Channel{p.server} }

// A server implements [bub.Channel].
type server struct {
	cfg  Config
	log  *slog.Logger
	host bub.Host
	// limiter is set by serveListener.
	limiter *limiter
	probes  singleflight.Group
}

func (s *server) Name() string { return name }

func (s *server) Configured() error { return channel.NeedToken(s.host.Brand(), name, s.cfg.Token) }

func (s *server) Synchronous() bool { return true }

// Send does nothing, because a reply is returned in the response to its request.
func (s *server) Send(context.Context, *bub.Envelope) error { return nil }

// Run serves requests until ctx is done, and then waits for in-flight requests.
func (s *server) Run(ctx context.Context) error {
	if err := s.Configured(); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", s.cfg.Addr)
	if err != nil {
		return fmt.Errorf("%w: free the address or change webhook.addr", err)
	}
	s.log.Info("listening", "addr", listener.Addr().String())

	return s.serveListener(ctx, listener, disk.GetDescriptorLimit())
}

func (s *server) serveListener(ctx context.Context, listener net.Listener, descriptorLimit int) (err error) {
	s.limiter = newLimiter(descriptorLimit)
	listener = netutil.LimitListener(listener, int(s.limiter.maxConnectionCount))
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", s.serveMessage)
	mux.HandleFunc("POST /v1/chat/completions", s.serveCompletion)
	mux.HandleFunc("GET /v1/models", s.serveModels)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.serveReadiness)
	mux.HandleFunc("GET /metrics", s.serveMetrics)
	httpServer := &http.Server{
		Handler:           s.limiter.limitKeepAlive(mux),
		ConnState:         s.limiter.trackConnection,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       bodyTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	serveErr := make(chan error, 1)
	go func() { serveErr <- httpServer.Serve(listener) }()
	select {
	case err = <-serveErr:
	case <-ctx.Done():
	}
	// The gateway's shutdown timeout limits running turns, and therefore this call.
	return errors.Join(err, httpServer.Shutdown(context.WithoutCancel(ctx)))
}
