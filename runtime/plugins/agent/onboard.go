package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/protected"
)

// OnboardConfig prompts for the model, its API key and its base URL, unless they are locked.
func (p *Plugin) OnboardConfig(ctx context.Context, settings bub.Settings, asker bub.Asker) error {
	model, _ := settings.Get("model")
	model = cmp.Or(model, p.cfg.Model)
	if !settings.Locked("model") {
		check := func(answer string) error { return p.checkModelAnswer(ctx, strings.TrimSpace(answer)) }
		answer, err := asker.Ask(ctx, bub.Question{Title: "Model, as provider:name", Default: model, Check: check})
		if err != nil {
			return err
		}
		model = strings.TrimSpace(answer)
	}
	provider, _, err := splitModel(model)
	if err != nil {
		return &bub.Error{Kind: bub.ErrorInvalidInput, Err: err}
	}
	if !settings.Locked("model") {
		if err := settings.Set("model", model); err != nil {
			return err
		}
	}

	keys := map[string]string{}
	for provider, key := range p.cfg.APIKey {
		keys[provider] = key.Reveal()
	}
	key := bub.Question{Title: "API key for " + provider + " (optional)", Secret: true}
	if err := p.promptForProviderValue(ctx, settings, asker, "api_key", keys, provider, key); err != nil {
		return err
	}
	base := bub.Question{Title: "API base URL for " + provider + " (optional)", Check: checkBaseURL}
	return p.promptForProviderValue(ctx, settings, asker, "api_base", p.cfg.APIBase, provider, base)
}

// ValidateOnboarding rejects a new model or fallback model that is malformed, or whose provider is misspelt.
func (p *Plugin) ValidateOnboarding(ctx context.Context) error {
	settings := p.host.Settings()
	models := protected.ReadListSetting(settings, "fallback_models")
	if model, ok := settings.Get("model"); ok {
		models = append(models, model)
	}
	for _, model := range models {
		provider, _, _ := splitModel(model) // checkProviderName reports a malformed model.
		if _, hasBase := settings.Get("api_base." + provider); hasBase && provider != "" || slices.Contains(p.models.configured, model) {
			continue
		}
		if err := p.models.checkProviderName(ctx, model); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plugin) checkModelAnswer(ctx context.Context, answer string) error {
	if _, _, err := splitModel(answer); err != nil {
		return errors.New("invalid model: expected provider:name, such as openai:gpt-5")
	}
	return p.models.checkProviderName(ctx, answer)
}

func checkBaseURL(answer string) error {
	if answer != "" && !strings.HasPrefix(answer, "http://") && !strings.HasPrefix(answer, "https://") {
		return errors.New("invalid api_base: expected a URL with scheme http or https")
	}
	return nil
}

// promptForProviderValue prompts for the entry of provider in setting. An empty answer keeps the current value.
func (p *Plugin) promptForProviderValue(ctx context.Context, settings bub.Settings, asker bub.Asker,
	setting string, values map[string]string, provider string, q bub.Question,
) error {
	if settings.Locked(setting) {
		return nil
	}
	key, current := setting+"."+provider, values[provider]
	if scalar := values[""]; scalar != "" && settings.Getenv(p.host.Brand().Var(setting)) == "" {
		switch previousProvider, _, _ := splitModel(p.cfg.Model); {
		case previousProvider != provider && previousProvider != "":
			// A scalar applies to the configured model's provider, so pin it to the previous provider.
			if err := settings.Set(setting, assignScalarToProvider(values, previousProvider)); err != nil {
				return err
			}
		case len(values) == 1:
			key, current = setting, scalar
		}
	}

	if !q.Secret {
		q.Default = settings.Redact(current) // Set ignores a value that contains a redaction mask.
	}
	answer, err := asker.Ask(ctx, q)
	if answer = strings.TrimSpace(answer); err != nil || answer == "" || answer == current {
		return err
	}
	return settings.Set(key, answer)
}

// assignScalarToProvider returns values as JSON, with the scalar value (key "") moved to the key provider.
func assignScalarToProvider(values map[string]string, provider string) string {
	assigned := map[string]string{provider: values[""]}
	maps.Copy(assigned, values)
	delete(assigned, "")
	text, _ := json.Marshal(assigned) // Strings always marshal.
	return string(text)
}
