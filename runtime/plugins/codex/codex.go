// Package codex delegates the model stage to the Codex CLI, with one Codex thread for each session.
package codex

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/bubgen/bubgen/runtime/bub"
)

const (
	readOnly       = "read-only"
	workspaceWrite = "workspace-write"
	// apiKeyVar names the variable with the API key that "codex exec" uses without a sign-in.
	apiKeyVar = "CODEX_API_KEY"
)

// Config is the codex section of the settings.
type Config struct {
	// Program is the name or path of the Codex CLI.
	Program string `default:"codex"`
	// Model is the model that Codex uses, in place of the one in its own settings.
	Model string
	// Sandbox is what Codex's commands may change: read-only or workspace-write.
	Sandbox string `default:"read-only"`
	// YoloMode runs an operator's turns with no sandbox and no approvals.
	YoloMode bool
	// AllowGuests runs turns that no operator began, in the read-only sandbox.
	// Even there, Codex can read every file that this user can.
	AllowGuests bool
	// PassEnv names secret variables that Codex needs, such as the key of a provider in its settings.
	PassEnv []string
}

// Validate checks the settings.
func (c Config) Validate() error {
	if c.Sandbox != readOnly && c.Sandbox != workspaceWrite {
		return fmt.Errorf("sandbox is %q: it must be %s or %s", c.Sandbox, readOnly, workspaceWrite)
	}
	return nil
}

// Plugin runs turns with Codex.
type Plugin struct {
	cfg  Config
	log  *slog.Logger
	host bub.Host
	// secrets are the environment variables passed to Codex and to no other child process.
	secrets map[string]bub.Secret
}

// New returns the plugin.
func New(cfg Config, log *slog.Logger, host bub.Host) *Plugin {
	p := &Plugin{cfg: cfg, log: log, host: host, secrets: map[string]bub.Secret{}}
	for _, name := range slices.Concat([]string{apiKeyVar}, cfg.PassEnv) {
		if secret := host.Settings().SecretVar(name); secret.IsSet() {
			p.secrets[name] = secret
		}
	}
	return p
}

// RunModelStream answers a prompt in the session's thread.
func (p *Plugin) RunModelStream(ctx context.Context, prompt bub.Prompt, state *bub.State) (bub.Stream, error) {
	// Codex's tool calls bypass the hooks, so AllowedTools cannot be enforced; a restricted turn counts as a
	// guest's.
	guest := state.Message == nil || !state.Message.Operator || state.AllowedTools != nil
	if guest && !p.cfg.AllowGuests {
		return nil, bub.Errorf(bub.ErrorConfig,
			"only operators may use Codex here, since it can read every file: make the sender an operator, or set codex.allow_guests")
	}
	return func(yield func(bub.Event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		consuming := true
		t := &turn{Plugin: p, state: state, guest: guest, runningCalls: map[string]*bub.ToolCall{}, emit: func(e bub.Event) {
			if consuming = consuming && yield(e, nil); !consuming {
				cancel()
			}
		}}
		if err := t.run(ctx, prompt); err != nil && consuming {
			yield(bub.Event{}, err)
		}
	}, nil
}

// Reset makes the session's next turn start a new Codex thread.
//
//bub:command codex.reset
func (p *Plugin) Reset(ctx context.Context, state *bub.State) (string, error) {
	if err := p.saveThread(ctx, state, thread{}); err != nil {
		return "", err
	}
	return "The next turn starts a new Codex thread.", nil
}

// AfterToolCall resets the session's thread after a successful tape.reset.
func (p *Plugin) AfterToolCall(ctx context.Context, call *bub.ToolCall, result *bub.ToolResult, state *bub.State) error {
	if call.Name != "tape.reset" || result.Err != nil {
		return nil
	}
	return p.saveThread(ctx, state, thread{})
}
