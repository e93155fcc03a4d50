package otel

import (
	"context"
	"errors"
	"log/slog"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/metric"
	nometric "go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	notrace "go.opentelemetry.io/otel/trace/noop"

	"github.com/bubgen/bubgen/runtime/bub"
)

// newRecorder sets up the SDK for the signals that have a destination.
func newRecorder(ctx context.Context, env environment, host bub.Host, log *slog.Logger) (*recorder, error) {
	global.SetErrorHandler(global.ErrorHandlerFunc(func(err error) { log.Warn("telemetry SDK error", "error", err) }))
	brand := host.Brand()
	service, err := newResource(ctx, brand, env.service)
	if err != nil {
		return nil, err
	}
	r := &recorder{brand: brand, captureContent: env.captureContent, redact: host.Settings().Redact, tracer: notrace.Tracer{}}

	var meter metric.Meter = nometric.Meter{}
	if target := env.metrics; target.url != "" {
		exporter, err := otlpmetrichttp.New(ctx, otlpmetrichttp.WithEndpointURL(target.url), otlpmetrichttp.WithHeaders(target.buildHeaders(brand)))
		if err != nil {
			return nil, err
		}
		provider := sdkmetric.NewMeterProvider(sdkmetric.WithResource(service), sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
		meter, r.shutdowns = provider.Meter(brand.Name), append(r.shutdowns, provider.Shutdown)
	}
	if target := env.traces; target.url != "" {
		exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(target.url), otlptracehttp.WithHeaders(target.buildHeaders(brand)))
		if err != nil {
			return nil, err
		}
		provider := sdktrace.NewTracerProvider(sdktrace.WithResource(service), sdktrace.WithBatcher(exporter))
		r.tracer, r.shutdowns = provider.Tracer(brand.Name), append(r.shutdowns, provider.Shutdown)
	}
	if r.instruments, err = newInstruments(meter, host); err != nil {
		return nil, err
	}
	return r, nil
}

// newResource returns the service's resource. service.name is the brand's, unless name or the OTEL_* variables
// override it.
func newResource(ctx context.Context, brand bub.Brand, name string) (*resource.Resource, error) {
	options := []resource.Option{
		resource.WithService(), // For its instance id, without which replicas' metrics would overwrite each other.
		resource.WithAttributes(attribute.String("service.name", brand.Name)),
	}
	if brand.Version != "" {
		options = append(options, resource.WithAttributes(attribute.String("service.version", brand.Version)))
	}
	options = append(options, resource.WithTelemetrySDK(), resource.WithFromEnv())
	if name != "" {
		options = append(options, resource.WithAttributes(attribute.String("service.name", name)))
	}
	service, err := resource.New(ctx, options...)
	if errors.Is(err, resource.ErrPartialResource) {
		global.Handle(err)
		return service, nil
	}
	return service, err
}
