// Package otel sends spans and metrics of turns, model calls and tool calls to an
// OpenTelemetry collector, under the GenAI semantic conventions. It does nothing
// unless the standard OTEL_* variables name an endpoint.
package otel

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
)

// Plugin is the instrumentation.
type Plugin struct {
	log  *slog.Logger
	host bub.Host
	env  environment
	// shutdownTimeout limits how long an unavailable collector can delay exit.
	shutdownTimeout time.Duration

	once     sync.Once
	recorder *recorder
}

// New returns the plugin. The exporters start on the first recorded operation.
func New(log *slog.Logger, host bub.Host) *Plugin {
	return &Plugin{log: log, host: host, env: readEnvironment(host.Settings()), shutdownTimeout: 2 * time.Second}
}

// getRecorder returns the recorder, creating it on the first call. It returns nil if no endpoint is configured or
// initialization failed.
func (p *Plugin) getRecorder(ctx context.Context) *recorder {
	p.once.Do(func() {
		if p.env.configErr != nil {
			p.log.WarnContext(ctx, "telemetry signal disabled: invalid configuration", "error", p.env.configErr)
		}
		if p.env.traces.url == "" && p.env.metrics.url == "" {
			return
		}
		var err error
		if p.recorder, err = newRecorder(context.WithoutCancel(ctx), p.env, p.host, p.log); err != nil {
			p.log.WarnContext(ctx, "failed to initialize telemetry", "error", err)
		}
	})
	return p.recorder
}

// RunModelStream wraps a turn's model stage in a span.
func (p *Plugin) RunModelStream(ctx context.Context, in bub.ModelArgs, next bub.NextModel) (bub.Stream, error) {
	r := p.getRecorder(ctx)
	if r == nil {
		return next.Call(ctx, in)
	}
	ctx, turn := r.startTurn(ctx, in)
	stream, err := next.Call(ctx, in)
	if err != nil {
		turn.endSpan(ctx, err)
		return nil, err
	}
	return func(yield func(bub.Event, error) bool) {
		outcome := context.Canceled // Unless the stream reaches its end.
		defer func() { turn.endSpan(ctx, outcome) }()
		for e, err := range stream {
			if err != nil {
				outcome = err
				yield(e, err)
				return
			}
			if turn.observeEvent(e); !yield(e, nil) {
				return
			}
		}
		outcome = nil
	}, nil
}

// AfterLLMCall records a request to a model.
//
//bub:order last
func (p *Plugin) AfterLLMCall(ctx context.Context, in bub.LLMResultArgs) {
	if r := p.getRecorder(ctx); r != nil {
		r.recordModelCall(ctx, in)
	}
}

// AfterToolCall records a tool call, after other plugins have modified its result.
//
//bub:order last
func (p *Plugin) AfterToolCall(ctx context.Context, in bub.ToolResultArgs) {
	if r := p.getRecorder(ctx); r != nil {
		r.recordToolCall(ctx, in)
	}
}

// Close flushes pending telemetry. An export error is logged and not returned, so an unavailable collector does
// not fail the agent.
func (p *Plugin) Close() error {
	p.once.Do(func() {})
	if p.recorder == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), p.shutdownTimeout)
	defer cancel()
	errs := make([]error, len(p.recorder.shutdowns))
	var flushes sync.WaitGroup
	for i, shutdown := range p.recorder.shutdowns {
		flushes.Go(func() { errs[i] = shutdown(ctx) })
	}
	flushes.Wait()
	if err := errors.Join(errs...); err != nil {
		p.log.Warn("failed to flush telemetry on shutdown", "error", err)
	}
	return nil
}
