// Package openai supports every provider of OpenAI's chat completions or Responses API, and signs in to a ChatGPT
// subscription.
package openai

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/provider"
)

// Config is the openai section of the settings.
type Config struct {
	// Responses lists the providers that use the Responses API. The others use chat completions, unless that API
	// rejects the model.
	Responses []string
	// StallTimeout is the longest wait for data from a provider before a request fails.
	StallTimeout time.Duration `default:"5m"`
	// LoginBase is the base URL of the OAuth server for "login openai".
	LoginBase string `default:"https://auth.openai.com"`
	// SubscriptionBase is the base URL of a ChatGPT subscription's models.
	SubscriptionBase string `default:"https://chatgpt.com/backend-api/codex" lockedwith:"model"`
}

// Validate checks the settings.
func (c Config) Validate() error {
	if c.StallTimeout <= 0 {
		return errors.New("stall_timeout must be positive, such as 5m")
	}
	return nil
}

// Plugin provides the models of OpenAI and of compatible providers.
type Plugin struct {
	cfg      Config
	host     bub.Host
	client   *provider.Client
	services map[string]provider.Service
	// responsesOnlyModels is the set of "provider:name" keys that chat completions has rejected.
	responsesOnlyModels sync.Map
}

// New returns the plugin.
func New(cfg Config, log *slog.Logger, host bub.Host) *Plugin {
	p := &Plugin{cfg: cfg, host: host, client: provider.NewClient(host, log, cfg.StallTimeout), services: listServices()}
	for _, s := range p.services {
		s.HideKeys(host.Settings())
	}
	host.Settings().HideLater(p.hideTokens)
	return p
}

// ProvideModel returns a model of a known provider, or of any other provider whose spec has a base URL.
//
//bub:order last
//bub:provides openai openrouter gemini azure bedrock ollama groq mistral deepseek
func (p *Plugin) ProvideModel(spec bub.ModelSpec) (bub.Model, error) {
	service, known := p.services[spec.Provider]
	if !known && spec.Base == "" {
		return nil, p.newUnknownProviderError(spec.Provider)
	}
	if model, err := p.findSubscriptionModel(spec); model != nil || err != nil {
		return model, err
	}
	service.KeyOptional = service.KeyOptional || !known
	service.Base = cmp.Or(service.Base, getLocalBaseURL(spec.Provider, p.host.Settings()))
	e, err := p.client.Endpoint(service, spec)
	if err != nil {
		return nil, err
	}
	if spec.Provider == "azure" {
		e.KeyHeader = "Api-Key"
	}
	if slices.Contains(p.cfg.Responses, spec.Provider) {
		return p.client.Model(e, responsesProtocol{}), nil
	}
	return &fallbackModel{p.client.Model(e, chatProtocol{spec.Provider}), p.client.Model(e, responsesProtocol{}), spec.Provider + ":" + spec.Name, &p.responsesOnlyModels}, nil
}

func (p *Plugin) newUnknownProviderError(name string) error {
	brand := p.host.Brand()
	return bub.Errorf(bub.ErrorConfig, "unknown provider %q: use a known provider in %s (such as %s), or set %s to its OpenAI-compatible base URL",
		name, brand.Var("MODEL"), strings.Join(slices.Sorted(maps.Keys(p.services)), ", "), brand.Var(name+"_API_BASE"))
}

// Close closes the idle connections.
func (p *Plugin) Close() error { return p.client.Close() }

// fallbackModel uses chat completions until an error refers it to the Responses API. Some models always require
// that API, and others require it to combine reasoning with tool calls.
type fallbackModel struct {
	chat, responses     bub.Model
	name                string
	responsesOnlyModels *sync.Map
}

func (m *fallbackModel) Generate(ctx context.Context, request *bub.LLMRequest, emit func(bub.Event)) (*bub.LLMResult, error) {
	if _, responsesOnly := m.responsesOnlyModels.Load(m.name); !responsesOnly {
		result, err := m.chat.Generate(ctx, request, emit)
		f, _ := errors.AsType[*provider.Failure](err)
		if f == nil || f.Status < http.StatusBadRequest || !strings.Contains(f.Message, "v1/responses") {
			return result, err
		}
		m.responsesOnlyModels.Store(m.name, true)
	}
	return m.responses.Generate(ctx, request, emit)
}
