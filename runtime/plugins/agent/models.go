package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/bubgen/bubgen/internal/suggest"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
)

// maxClients limits the client cache, because a subagent may name any model.
const maxClients = 64

// A modelResolver creates and caches the client of each model, with the key and base URL that apply to it.
type modelResolver struct {
	cfg   Config
	host  bub.Host
	hooks *bub.Hooks
	// configured is the default model followed by its fallbacks.
	configured []string

	mu      sync.Mutex
	clients map[string]bub.Model
}

func newModelResolver(cfg Config, host bub.Host, hooks *bub.Hooks) *modelResolver {
	return &modelResolver{
		cfg: cfg, host: host, hooks: hooks,
		configured: append([]string{cfg.Model}, cfg.FallbackModels...),
		clients:    map[string]bub.Model{},
	}
}

// splitModel parses "provider:name". Like Python Bub, it also accepts "provider/name".
func splitModel(model string) (provider, name string, err error) {
	separator := strings.IndexAny(model, ":/")
	name = strings.TrimSpace(model[separator+1:])
	if separator <= 0 || name == "" || strings.ContainsAny(model[:separator], " \t") {
		return "", "", fmt.Errorf("invalid model %q; expected provider:name, such as openai:gpt-5", model)
	}
	return strings.ToLower(model[:separator]), name, nil
}

// checkProviderName returns an error if the provider of model looks like a misspelling of a well-known one. Any
// name is otherwise accepted with a scalar api_base, and the misspelling would only show in the server's response.
func (m *modelResolver) checkProviderName(ctx context.Context, model string) error {
	provider, name, err := splitModel(model)
	if err != nil {
		return &bub.Error{Kind: bub.ErrorInvalidInput, Err: err}
	}
	match, isClose := suggest.FindClosestMatch(provider,
		[]string{"anthropic", "azure", "bedrock", "deepseek", "gemini", "groq", "mistral", "ollama", "openai", "openrouter"})
	if !isClose || match == provider || m.getProviderBase(provider) != "" {
		return nil
	}
	probe := bub.ModelSpec{Provider: provider, Name: name, Key: bub.NewSecret("unused")}
	if _, err := m.hooks.ProvideModel.Call(ctx, bub.ProviderArgs{Spec: probe}); err == nil {
		return nil // A plugin implements this provider.
	}
	return bub.Errorf(bub.ErrorConfig, "unknown provider %q; did you mean %q? If it is your own server, set %s",
		provider, match, m.host.Brand().Var(provider+"_API_BASE"))
}

// listCandidates returns the models to try in order. An override that differs from the configured model has no
// fallbacks.
func (m *modelResolver) listCandidates(override string) []string {
	if override == "" || override == m.cfg.Model {
		return m.configured
	}
	return []string{override}
}

func (m *modelResolver) getClient(ctx context.Context, model string) (bub.Model, error) {
	m.mu.Lock()
	client := m.clients[model]
	m.mu.Unlock()
	if client != nil {
		return client, nil
	}

	spec, err := m.resolveSpec(model)
	if err != nil {
		return nil, &bub.Error{Kind: bub.ErrorConfig, Err: err}
	}
	client, err = m.hooks.ProvideModel.Call(ctx, bub.ProviderArgs{Spec: spec})
	if errors.Is(err, hook.Skip) {
		return nil, bub.Errorf(bub.ErrorConfig, "no plugin of %s implements provider %q; choose another model",
			m.host.Brand().Name, spec.Provider)
	}
	if err != nil {
		return nil, err
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.clients) == maxClients {
		clear(m.clients)
	}
	m.clients[model] = client
	return client, nil
}

// resolveSpec determines the base URL, key and headers for model.
//
// A scalar api_key, a scalar api_base and the headers apply to the configured model's provider. Another provider
// gets them only if they describe a gateway (key and base URL are both scalar) and it has no key or base URL of
// its own. A scalar key is therefore sent to one host, and a scalar base URL never receives another provider's
// key.
func (m *modelResolver) resolveSpec(model string) (bub.ModelSpec, error) {
	provider, name, err := splitModel(model)
	if err != nil {
		return bub.ModelSpec{}, err
	}
	spec := bub.ModelSpec{Provider: provider, Name: name, Key: m.getProviderKey(provider), Base: m.getProviderBase(provider)}
	scalarKey, scalarBase := m.cfg.APIKey[""], m.cfg.APIBase[""]

	configured, _, _ := splitModel(m.cfg.Model) // Config.Validate reports an invalid model.
	viaGateway := scalarKey.IsSet() && scalarBase != "" && !spec.Key.IsSet() && spec.Base == ""
	if provider != configured && !viaGateway {
		return spec, nil
	}
	spec.Base = cmp.Or(spec.Base, scalarBase)
	if scalarBase == "" || scalarBase == spec.Base {
		spec.Key = cmp.Or(spec.Key, scalarKey)
	}
	spec.Headers, err = m.cfg.parseHeaders()
	return spec, err
}

func (m *modelResolver) getProviderKey(provider string) bub.Secret {
	settings := m.host.Settings()
	if settings.Locked("api_key." + provider) {
		return m.cfg.APIKey[provider]
	}
	return cmp.Or(settings.SecretVar(m.host.Brand().Var(provider+"_API_KEY")), m.cfg.APIKey[provider])
}

func (m *modelResolver) getProviderBase(provider string) string {
	settings := m.host.Settings()
	if settings.Locked("api_base." + provider) {
		return m.cfg.APIBase[provider]
	}
	return cmp.Or(settings.Getenv(m.host.Brand().Var(provider+"_API_BASE")), m.cfg.APIBase[provider])
}
