// Package inbox adds a webhook channel and a background service.
package inbox

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
)

// Config holds the plugin's settings.
type Config struct {
	// Addr is the webhook's listen address.
	Addr string `default:"127.0.0.1:8080"`
	// Token is the Bearer token that callers must send.
	Token bub.Secret
	// Every is the interval between heartbeats.
	Every time.Duration `default:"1h"`
}

// Plugin provides the channels.
type Plugin struct{ cfg Config }

// New returns the plugin.
func New(cfg Config) *Plugin { return &Plugin{cfg} }

// ProvideChannels returns both channels, which pass their inbound messages to handle.
func (p *Plugin) ProvideChannels(handle bub.MessageHandler) []bub.Channel {
	return []bub.Channel{&webhook{cfg: p.cfg, handle: handle}, &heartbeat{cfg: p.cfg, handle: handle}}
}

// A printer sends replies to standard output.
type printer struct{}

func (printer) Send(_ context.Context, m *bub.Envelope) error {
	_, err := fmt.Fprintf(os.Stdout, "%s/%s: %s\n", m.Channel, m.ChatID, m.Content)
	return err
}

// A webhook receives one message per POST /CHAT.
type webhook struct {
	printer
	cfg    Config
	handle bub.MessageHandler
}

func (*webhook) Name() string { return "inbox" }

// Configured disables the channel until its token is set.
func (c *webhook) Configured() error {
	if !c.cfg.Token.IsSet() {
		return errors.New("set inbox.token")
	}
	return nil
}

func (c *webhook) Run(ctx context.Context) error {
	listener, err := net.Listen("tcp", c.cfg.Addr)
	if err != nil {
		return err
	}
	fmt.Println("listening on", listener.Addr())
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{chat}", c.handleRequest)
	server := &http.Server{Handler: mux, ReadTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

func (c *webhook) handleRequest(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+c.cfg.Token.Reveal())) != 1 {
		http.Error(w, "wrong token", http.StatusUnauthorized)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	// Once handle returns nil, the message is stored and will be processed.
	if err := c.handle(r.Context(), &bub.Envelope{Channel: c.Name(), ChatID: r.PathValue("chat"), Content: string(body)}); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}

// A heartbeat sends the agent a message at a fixed interval.
type heartbeat struct {
	printer
	cfg    Config
	handle bub.MessageHandler
}

func (*heartbeat) Name() string { return "heartbeat" }

// AlwaysOn makes it a background service, which runs regardless of which channels are enabled.
func (*heartbeat) AlwaysOn() bool { return true }

func (c *heartbeat) Run(ctx context.Context) error {
	for {
		if err := c.handle(ctx, &bub.Envelope{Channel: c.Name(), ChatID: "clock", Content: "anything to do?"}); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(c.cfg.Every):
		}
	}
}
