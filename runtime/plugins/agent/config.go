package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/bubgen/bubgen/runtime/bub"
)

// Config holds the agent's settings.
//
//bub:section .
type Config struct {
	// Model is the default model, as "provider:name".
	Model string `default:"openrouter:openrouter/free"`
	// FallbackModels are tried in order when the model fails.
	FallbackModels []string `lockedwith:"model"`
	// APIKey is the key for the model's provider, or a map of keys by provider.
	APIKey map[string]bub.Secret `setting:"api_key,lone"`
	// APIBase is the base URL of the model's provider, or a map of base URLs by provider.
	APIBase map[string]string `setting:"api_base,lone"`
	// SystemPrompt is added to the system prompt, to define the agent's role and behaviour.
	SystemPrompt string
	// MaxSteps is the maximum number of model steps in one turn.
	MaxSteps int `default:"100"`
	// MaxTokens is the maximum number of output tokens in one response.
	MaxTokens int `default:"16384"`
	// ContextWindow is the model's context window in tokens. 0 uses the built-in catalog and the provider's responses.
	ContextWindow int
	// MaxTurnTokens stops a turn that has used this many tokens, including its subagents'. 0 means no limit.
	MaxTurnTokens int
	// MaxCostUSD stops a turn that has cost this many US dollars, including its subagents. 0 means no limit.
	MaxCostUSD float64
	// ModelTimeoutSeconds is the timeout of one model request. 0 means no timeout.
	ModelTimeoutSeconds float64
	// MaxSubagentDepth is the maximum nesting depth of subagents. At 1, a subagent cannot start another.
	MaxSubagentDepth int `default:"1"`
	// ClientArgs holds headers for the model's provider, under default_headers or extra_headers.
	ClientArgs map[string]any `lockedwith:"model"`
	// CompletionArgs are extra fields of every model request.
	CompletionArgs map[string]any `lockedwith:"model"`
	Spill          SpillConfig
}

// SpillConfig determines which tool results are too long for the context.
type SpillConfig struct {
	// Threshold is the length, in tokens of 4 characters, from which a tool result is spilled and the model gets a
	// preview. 0 disables spilling.
	Threshold int `default:"4096"`
}

// Validate reports every invalid setting.
func (c Config) Validate() error {
	var errs []error
	if _, _, err := splitModel(c.Model); err != nil {
		errs = append(errs, fmt.Errorf("model: %w", err))
	}
	for _, model := range c.FallbackModels {
		if _, _, err := splitModel(model); err != nil {
			errs = append(errs, fmt.Errorf("fallback_models: %w", err))
		}
	}
	checkMinimum := func(name string, value, minimum float64) {
		if value < minimum {
			errs = append(errs, fmt.Errorf("%s is %v; set it to %v or more", name, value, minimum))
		}
	}
	checkMinimum("max_steps", float64(c.MaxSteps), 1)
	checkMinimum("max_tokens", float64(c.MaxTokens), 1)
	if c.ContextWindow != 0 {
		checkMinimum("context_window", float64(c.ContextWindow), minContextWindow)
	}
	checkMinimum("max_turn_tokens", float64(c.MaxTurnTokens), 0)
	checkMinimum("max_cost_usd", c.MaxCostUSD, 0)
	checkMinimum("model_timeout_seconds", c.ModelTimeoutSeconds, 0)
	checkMinimum("max_subagent_depth", float64(c.MaxSubagentDepth), 1)
	checkMinimum("spill.threshold", float64(c.Spill.Threshold), 0)
	_, err := c.parseHeaders()
	return errors.Join(append(errs, err)...)
}

// isHeadersKey reports whether key is one of the supported keys of client_args, which hold headers.
func isHeadersKey(key string) bool { return key == "default_headers" || key == "extra_headers" }

func (c Config) parseHeaders() (map[string]string, error) {
	headers := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(c.ClientArgs)) {
		if !isHeadersKey(key) || c.ClientArgs[key] == nil {
			continue
		}
		configured, ok := c.ClientArgs[key].(map[string]any)
		if !ok {
			return nil, fmt.Errorf("client_args.%s must map header names to values", key)
		}
		for name, value := range configured {
			text := strings.TrimSpace(fmt.Sprint(value))
			if name == "" || strings.ContainsAny(name, " :") || strings.ContainsFunc(name+text, unicode.IsControl) {
				return nil, fmt.Errorf("client_args.%s: invalid header %q; the name must not contain spaces or colons, and the value must be one line", key, name)
			}
			if value != nil {
				headers[name] = text
			}
		}
	}
	return headers, nil
}

// warnUnsupportedClientArgs logs each key of client_args that only the Python SDKs support, with its replacement.
func (c Config) warnUnsupportedClientArgs(ctx context.Context, log *slog.Logger) {
	for _, key := range slices.Sorted(maps.Keys(c.ClientArgs)) {
		if isHeadersKey(key) || c.ClientArgs[key] == nil {
			continue
		}
		fix := map[string]string{
			"timeout":       "set model_timeout_seconds",
			"api_key":       "set api_key",
			"base_url":      "set api_base",
			"default_query": "add the query to api_base",
			"organization":  "put OpenAI-Organization under client_args.default_headers",
			"project":       "put OpenAI-Project under client_args.default_headers",
		}[key]
		log.WarnContext(ctx, "ignoring unsupported setting", "setting", "client_args."+key, "fix", cmp.Or(fix, "remove it"))
	}
}
