// Package anthropic implements the provider "anthropic" through the Messages API,
// with thinking and prompt caching.
package anthropic

import (
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/provider"
)

const (
	apiVersion = "2023-06-01"
	// tokenVar holds a bearer token, which some gateways require instead of an API key.
	tokenVar = "ANTHROPIC_AUTH_TOKEN"
)

// Config is the anthropic section of the settings.
type Config struct {
	// StallTimeout is the longest wait for data from the provider before a request fails.
	StallTimeout time.Duration `default:"5m"`
}

// Validate checks the settings.
func (c Config) Validate() error {
	if c.StallTimeout <= 0 {
		return errors.New("stall_timeout must be positive, such as 5m")
	}
	return nil
}

// Plugin provides Anthropic's models.
type Plugin struct{ client *provider.Client }

func newService() provider.Service {
	return provider.Service{
		KeyVars:  []string{"ANTHROPIC_API_KEY", tokenVar},
		BaseVars: []string{"ANTHROPIC_BASE_URL"},
		Base:     "https://api.anthropic.com",
	}
}

// New returns the plugin.
func New(cfg Config, log *slog.Logger, host bub.Host) *Plugin {
	newService().HideKeys(host.Settings())
	return &Plugin{provider.NewClient(host, log, cfg.StallTimeout)}
}

// ProvideModel returns a model of the provider "anthropic".
//
//bub:provides anthropic
func (p *Plugin) ProvideModel(spec bub.ModelSpec) (bub.Model, error) {
	if spec.Provider != "anthropic" {
		return nil, hook.Skip
	}
	e, err := p.client.Endpoint(newService(), spec)
	if err != nil {
		return nil, err
	}
	// Anthropic's SDKs expect a base URL without /v1, while other providers' SDKs expect it with /v1.
	if !strings.HasSuffix(strings.TrimRight(e.Base.Path, "/"), "/v1") {
		e.Base = e.Base.JoinPath("v1")
	}
	if e.KeyVar != tokenVar {
		e.KeyHeader = "X-Api-Key"
	}
	if e.Header.Get("Anthropic-Version") == "" {
		e.Header.Set("Anthropic-Version", apiVersion)
	}
	return p.client.Model(e, messagesProtocol{}), nil
}

// Close closes the idle connections.
func (p *Plugin) Close() error { return p.client.Close() }
