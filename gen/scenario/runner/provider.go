package runner

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/gen/scenario/protocol"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/settings"
)

// A provider is a second instance of the agent, with the user's settings and sign-ins. It runs no turn: it only
// supplies model clients, so nothing else of the user's reaches a request.
type provider struct {
	agent *kernel.Agent
	hooks *bub.Hooks
	// userSettings has the same sources as the agent's settings, and no bound fields.
	userSettings *settings.Store
}

func startProvider(t *standaloneTB, d kernel.Distribution, user protocol.User) *provider {
	p, wire := new(provider), d.Wire
	d.Wire = func(w *kernel.Wiring) error {
		p.hooks = w.Hooks()
		return wire(w)
	}
	var err error
	p.agent, err = kernel.Start(d, kernel.Process{
		Environ: user.Environ, Dir: user.Dir, Stdin: strings.NewReader(""), Stdout: io.Discard, Stderr: os.Stderr, Now: time.Now,
	})
	if err != nil {
		t.Fatalf("starting %s with the user's settings: %v", d.Brand.Name, err)
	}
	t.Cleanup(func() {
		if err := p.agent.Close(t.Context()); err != nil {
			t.Errorf("closing %s with the user's settings: %v", d.Brand.Name, err)
		}
	})
	p.userSettings = settings.Load(settings.Options{
		Command: d.Brand.Name, Prefix: d.Brand.Var(""), Home: p.agent.Home(), Workspace: user.Dir, Environ: user.Environ, Locked: d.Locked,
	})
	return p
}

// readConnection returns the model that the user has set, or "", and options that set the user's API key, base URL
// and headers. It omits the locked settings and those in scenarioKeys.
func (p *provider) readConnection(t *standaloneTB, scenarioKeys []string) (model string, options []bubtest.Option) {
	var keys map[string]bub.Secret
	var bases map[string]string
	var clientArgs map[string]any
	fields := []settings.Field{
		{Key: "model", Value: &model}, {Key: "client_args", Value: &clientArgs},
		{Key: "api_key", Value: &keys, Lone: true}, {Key: "api_base", Value: &bases, Lone: true},
	}
	p.userSettings.Bind(slices.DeleteFunc(fields, func(f settings.Field) bool { return slices.Contains(scenarioKeys, f.Key) })...)
	if err := p.userSettings.Err(); err != nil {
		t.Fatalf("reading the user's settings: %v", err)
	}
	revealed := map[string]string{}
	for name, key := range keys {
		revealed[name] = key.Reveal()
	}
	brand := p.agent.Brand()
	options = []bubtest.Option{
		bubtest.Env(brand.Var("api_key"), formatMap(revealed)), bubtest.Env(brand.Var("api_base"), formatMap(bases)),
		bubtest.Env(brand.Var("client_args"), formatMap(clientArgs)),
	}
	effectiveModel, _ := p.agent.Settings().Get("model")
	if end := strings.IndexAny(effectiveModel, ":/"); end > 0 {
		for _, suffix := range []string{"_API_KEY", "_API_BASE"} {
			name := brand.Var(effectiveModel[:end] + suffix)
			options = append(options, bubtest.Env(name, p.userSettings.Getenv(name)))
		}
	}
	return model, options
}

// formatMap returns values in the syntax of an environment variable. A single value has the key "".
func formatMap[V any](values map[string]V) string {
	if single, isString := any(values[""]).(string); len(values) == 0 || isString && single != "" {
		return single
	}
	text, _ := json.Marshal(values) // The values were decoded from JSON or YAML.
	return string(text)
}

// A providerModel is the real model of spec.
type providerModel struct {
	provider *provider
	spec     bub.ModelSpec
}

// Generate implements [bub.Model].
func (m providerModel) Generate(ctx context.Context, request *bub.LLMRequest, emit func(bub.Event)) (*bub.LLMResult, error) {
	client, err := m.provider.hooks.ProvideModel.Call(ctx, bub.ProviderArgs{Spec: m.spec})
	if errors.Is(err, hook.Skip) {
		return nil, bub.Errorf(bub.ErrorConfig, "no plugin implements provider %q; choose another model", m.spec.Provider)
	} else if err != nil {
		return nil, err
	}
	return client.Generate(ctx, request, emit)
}
