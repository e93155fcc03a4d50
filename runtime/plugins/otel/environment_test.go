package otel

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

// ExtendShutdownTimeout gives Close enough time to flush on a busy machine.
func (p *Plugin) ExtendShutdownTimeout() { p.shutdownTimeout = 2 * time.Minute }

// TestDisabledSignals starts no exporter, so it makes no request even if it fails.
func TestDisabledSignals(t *testing.T) {
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT=https://collector.invalid "
	for _, c := range []struct {
		variables       string
		traces, metrics bool
		expectedErr     string
	}{
		{variables: ""},
		{variables: "OTEL_TRACES_EXPORTER=otlp"},
		{variables: endpoint, traces: true, metrics: true},
		{variables: endpoint + "OTEL_SDK_DISABLED=TRUE"},
		{variables: endpoint + "OTEL_TRACES_EXPORTER=none", metrics: true},
		{variables: "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=https://collector.invalid", traces: true},
		{variables: "OTEL_EXPORTER_OTLP_ENDPOINT=collector.invalid:4318", expectedErr: "invalid OTEL_EXPORTER_OTLP_ENDPOINT"},
		{variables: endpoint + "OTEL_EXPORTER_OTLP_METRICS_PROTOCOL=grpc", traces: true, expectedErr: "use http/protobuf"},
		{variables: endpoint + "OTEL_EXPORTER_OTLP_HEADERS=token", expectedErr: "name=value"},
	} {
		var options []bubtest.Option
		for variable := range strings.FieldsSeq(c.variables) {
			name, value, _ := strings.Cut(variable, "=")
			options = append(options, bubtest.Env(name, value))
		}
		env := readEnvironment(bubtest.NewHost(t, options...).Settings())
		if (env.traces.url != "") != c.traces || (env.metrics.url != "") != c.metrics ||
			(env.configErr != nil) != (c.expectedErr != "") || !strings.Contains(fmt.Sprint(env.configErr), c.expectedErr) {
			t.Errorf("%q gave %+v", c.variables, env)
		}
	}
}

func TestDisabledPluginDoesNotAllocate(t *testing.T) {
	p := New(slog.New(slog.DiscardHandler), bubtest.NewHost(t))
	if p.getRecorder(t.Context()) != nil {
		t.Fatal("it started without an endpoint")
	}
	stream := bub.TextStream("ok")
	next := func(context.Context, bub.ModelArgs) (bub.Stream, error) { return stream, nil }
	allocations := testing.AllocsPerRun(100, func() {
		_, _ = p.RunModelStream(t.Context(), bub.ModelArgs{}, next)
		p.AfterLLMCall(t.Context(), bub.LLMResultArgs{})
		p.AfterToolCall(t.Context(), bub.ToolResultArgs{})
	})
	if allocations != 0 {
		t.Errorf("a turn's hooks allocate %v times", allocations)
	}
}

func TestHeadersAreRedactedWithoutEndpoint(t *testing.T) {
	host := bubtest.NewHost(t, bubtest.Env("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "x-team=marker-a-0123456789,authorization=Bearer%20marker-b"))
	New(slog.New(slog.DiscardHandler), host)
	if got := fmt.Sprint(host.Settings().Redact("marker-a-0123456789 marker-b"), host.Settings().Environ()); strings.Contains(got, "marker") {
		t.Errorf("a child or a log would get %s", got)
	}
}
