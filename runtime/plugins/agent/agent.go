// Package agent implements the agent loop: it calls a model, runs the tool calls in the response, and repeats
// until a response has no calls. Each step is written to the session's tape before the next begins.
package agent

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/transcript"
)

// Plugin is the agent.
type Plugin struct {
	cfg    Config
	log    *slog.Logger
	host   bub.Host
	hooks  *bub.Hooks
	models *modelResolver
	// instructions is the constant part of the system prompt.
	instructions string
	lastTools    atomic.Pointer[toolSet]
	warnOnce     sync.Once
	limits       limitCache
	budgetKey    bub.Key[*turnBudget]
}

// New returns the agent.
func New(cfg Config, log *slog.Logger, host bub.Host, hooks *bub.Hooks) *Plugin {
	return &Plugin{
		cfg: cfg, log: log, host: host, hooks: hooks,
		models:       newModelResolver(cfg, host, hooks),
		instructions: buildInstructions(host.Brand(), cfg.SystemPrompt),
		limits:       limitCache{byModel: map[string]modelLimits{}},
		budgetKey:    bub.NewKey[*turnBudget]("agent.budget"),
	}
}

// RunModelStream runs the agent loop for one turn.
//
//bub:order last
func (p *Plugin) RunModelStream(ctx context.Context, in bub.ModelArgs) bub.Stream {
	p.warnOnce.Do(func() { p.cfg.warnUnsupportedClientArgs(ctx, p.log) })
	return func(yield func(bub.Event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		l := p.newLoop(in.State)
		l.overrides.model, l.out = p.getMessageModel(in.State.Message), eventEmitter{yield: yield, cancel: cancel}
		if err := l.runPrompt(ctx, in.Prompt); err != nil && !l.out.stopped {
			yield(bub.Event{}, err)
		}
	}
}

// BuildTapeContext returns [transcript.DecodeMessages].
//
//bub:order last
func (p *Plugin) BuildTapeContext() bub.TapeContext { return transcript.DecodeMessages }
