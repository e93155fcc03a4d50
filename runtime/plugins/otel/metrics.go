package otel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/metric"

	"github.com/bubgen/bubgen/runtime/bub"
)

type instruments struct {
	turns, modelCalls, toolCalls metric.Float64Histogram
	tokens                       metric.Int64Histogram
}

func newInstruments(meter metric.Meter, host bub.Host) (instruments, error) {
	var errs []error
	duration := func(name, description string, bounds metric.HistogramOption) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description), bounds)
		errs = append(errs, err)
		return h
	}
	tokens, err := meter.Int64Histogram("gen_ai.client.token.usage",
		metric.WithUnit("{token}"), metric.WithDescription("Tokens of one request to a model."), newExponentialBuckets(1, 4, 14))
	all := instruments{
		turns:      duration("gen_ai.invoke_agent.duration", "Duration of a turn's model stage.", newExponentialBuckets(0.1, 2, 13)),
		modelCalls: duration("gen_ai.client.operation.duration", "Duration of a request to a model.", newExponentialBuckets(0.01, 2, 14)),
		toolCalls:  duration("gen_ai.execute_tool.duration", "Duration of a tool call.", newExponentialBuckets(0.01, 2, 14)),
		tokens:     tokens,
	}
	return all, errors.Join(append(errs, err, observeLoad(meter, host))...)
}

// newExponentialBuckets returns count bucket boundaries that grow from start by factor, as the conventions
// recommend for durations and tokens.
func newExponentialBuckets(start, factor float64, count int) metric.HistogramOption {
	bounds := make([]float64, count)
	for i := range bounds {
		bounds[i], start = start, start*factor
	}
	return metric.WithExplicitBucketBoundaries(bounds...)
}

func observeLoad(meter metric.Meter, host bub.Host) error {
	observe := func(name, unit, description string, value func() int) error {
		_, err := meter.Int64ObservableUpDownCounter(name, metric.WithUnit(unit), metric.WithDescription(description),
			metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
				o.Observe(int64(value()))
				return nil
			}))
		return err
	}
	return errors.Join(
		observe("agent.queue.running", "{turn}", "Turns that are running.", func() int { return host.Load().Running }),
		observe("agent.queue.waiting", "{message}", "Messages that wait for a turn.", func() int { return host.Load().Waiting }),
	)
}
