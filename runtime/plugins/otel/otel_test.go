package otel_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/semconv/v1.41.0/genaiconv"
	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	traces "go.opentelemetry.io/proto/slim/otlp/trace/v1"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/plugins/otel"
)

// runFakeStage simulates a model stage with one request and one tool call. All their content contains PRIVATE.
func runFakeStage(ctx context.Context, host bub.Host, hooks *bub.Hooks, in bub.ModelArgs) bub.Stream {
	return func(yield func(bub.Event, error) bool) {
		call := bub.ToolCall{ID: "c1", Name: "fs_read", Arguments: []byte(`{"path":"PRIVATE"}`)}
		request := &bub.LLMRequest{Model: "gemini:flash", MaxTokens: 50, System: "PRIVATE system", Messages: []bub.Message{
			{Role: bub.RoleTool, CallID: "c0", Content: bub.Text("PRIVATE result")},
		}}
		result := &bub.LLMResult{
			Message: bub.Message{Calls: []bub.ToolCall{call}},
			Usage:   bub.Usage{InputTokens: 100, CachedTokens: 40, OutputTokens: 7},
			Elapsed: 3 * time.Second,
		}
		if in.Prompt.String() == "fail" {
			result = &bub.LLMResult{Err: bub.Errorf(bub.ErrorProvider, "PRIVATE error")}
		}
		_ = hooks.AfterLLMCall.Call(ctx, bub.LLMResultArgs{Request: request, Result: result, State: in.State})
		if yield(bub.Event{Kind: bub.EventUsage, Usage: &result.Usage}, result.Err) && result.Err == nil {
			host.CallTool(ctx, in.State, &call)
			yield(bub.Event{Kind: bub.EventText, Text: "PRIVATE answer"}, nil)
		}
	}
}

// startAgent starts an agent with the environment variables, in which URL is replaced with the collector's
// address.
func startAgent(t *testing.T, c *collector, variables ...string) (*bubtest.Agent, *otel.Plugin) {
	var p *otel.Plugin
	wire := func(w *kernel.Wiring) error {
		h := w.Hooks()
		p = otel.New(w.Logger("otel"), w.Host())
		hooktest.PrependFirst(&h.RunModelStream, "test.RunModelStream", func(ctx context.Context, in bub.ModelArgs) (bub.Stream, error) {
			return runFakeStage(ctx, w.Host(), h, in), nil
		})
		hooktest.PrependWrapper(&h.RunModelStream, "otel.RunModelStream", p.RunModelStream)
		hooktest.PrependEach(&h.AfterLLMCall, "otel.AfterLLMCall", func(ctx context.Context, in bub.LLMResultArgs) error { p.AfterLLMCall(ctx, in); return nil })
		hooktest.PrependEach(&h.AfterToolCall, "otel.AfterToolCall", func(ctx context.Context, in bub.ToolResultArgs) error { p.AfterToolCall(ctx, in); return nil })
		return nil
	}
	options := []bubtest.Option{bubtest.Tools(bub.Tool{Name: "fs.read", Run: func(context.Context, *bub.State, json.RawMessage) (string, error) {
		return "PRIVATE \xff" + strings.Repeat("行", 100_000), nil
	}})}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		options = append(options, bubtest.Env(name, strings.ReplaceAll(value, "URL", c.URL)))
	}
	a := bubtest.Start(t, kernel.Distribution{Brand: bub.Brand{Name: "acme", Version: "1.4.0"}, Wire: wire}, options...)
	return a, p
}

const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT=URL"

func flush(t *testing.T, p *otel.Plugin) {
	t.Helper()
	p.ExtendShutdownTimeout()
	if err := p.Close(); err != nil {
		t.Fatal(err)
	}
}

func toAttributeMap(list []*common.KeyValue) map[string]string {
	all := map[string]string{}
	for _, kv := range list {
		switch v := kv.GetValue(); v.GetValue().(type) {
		case *common.AnyValue_IntValue:
			all[kv.GetKey()] = fmt.Sprint(v.GetIntValue())
		case *common.AnyValue_ArrayValue:
			all[kv.GetKey()] = "[" + v.GetArrayValue().GetValues()[0].GetStringValue() + "]"
		default:
			all[kv.GetKey()] = v.GetStringValue()
		}
	}
	return all
}

func assertAttributes(t *testing.T, list []*common.KeyValue, pairs ...string) {
	t.Helper()
	got := toAttributeMap(list)
	for _, pair := range pairs {
		if key, expected, _ := strings.Cut(pair, "="); got[key] != expected {
			t.Errorf("%s is %q, expected %q", key, got[key], expected)
		}
	}
}

func assertSpans(t *testing.T, c *collector, names ...string) []*traces.Span {
	t.Helper()
	var got []string
	for _, s := range c.getSpans() {
		got = append(got, s.GetName())
	}
	if !slices.Equal(got, names) {
		t.Fatalf("got the spans %q, expected %q", got, names)
	}
	return c.getSpans()
}

func TestTurnExportsSpansAndMetrics(t *testing.T) {
	c := newCollector(t)
	a, p := startAgent(t, c, endpoint)
	if got := a.Say("PRIVATE question"); got != "PRIVATE answer" {
		t.Errorf("the answer became %q", got)
	}
	flush(t, p)

	spans := assertSpans(t, c, "chat flash", "execute_tool fs.read", "invoke_agent acme")
	chat, tool, turn := spans[0], spans[1], spans[2]
	for _, child := range spans[:2] {
		if !bytes.Equal(child.GetParentSpanId(), turn.GetSpanId()) || !bytes.Equal(child.GetTraceId(), turn.GetTraceId()) {
			t.Errorf("%s is no child of the turn", child.GetName())
		}
	}
	if duration := time.Duration(chat.GetEndTimeUnixNano() - chat.GetStartTimeUnixNano()); duration != 3*time.Second || chat.GetKind() != traces.Span_SPAN_KIND_CLIENT {
		t.Errorf("the request is a %v of %v", chat.GetKind(), duration)
	}
	assertAttributes(t, chat.GetAttributes(), "gen_ai.operation.name=chat", "gen_ai.provider.name=gcp.gemini", "gen_ai.request.model=flash",
		"gen_ai.request.max_tokens=50", "gen_ai.response.finish_reasons=[tool_call]", "gen_ai.usage.input_tokens=100",
		"gen_ai.usage.output_tokens=7", "gen_ai.usage.cache_read.input_tokens=40", "error.type=")
	assertAttributes(t, tool.GetAttributes(), "gen_ai.operation.name=execute_tool", "gen_ai.tool.name=fs.read", "gen_ai.tool.call.id=c1")
	assertAttributes(t, turn.GetAttributes(), "gen_ai.operation.name=invoke_agent", "gen_ai.agent.name=acme", "gen_ai.agent.version=1.4.0",
		"gen_ai.conversation.id=cli:local", "gen_ai.provider.name=gcp.gemini", "gen_ai.usage.input_tokens=100", "error.type=")
	service := c.traces.GetResourceSpans()[0].GetResource().GetAttributes()
	if assertAttributes(t, service, "service.name=acme", "service.version=1.4.0"); toAttributeMap(service)["service.instance.id"] == "" {
		t.Error("service.instance.id is missing")
	}

	usage, tokens := c.findMetric(genaiconv.ClientTokenUsage{}.Name()), map[string]float64{}
	for _, point := range usage.GetHistogram().GetDataPoints() {
		tokens[toAttributeMap(point.GetAttributes())["gen_ai.token.type"]] = point.GetSum()
	}
	if tokens["input"] != 100 || tokens["output"] != 7 || usage.GetUnit() != (genaiconv.ClientTokenUsage{}).Unit() {
		t.Errorf("got %v in %q", tokens, usage.GetUnit())
	}
	for _, name := range []string{genaiconv.ClientOperationDuration{}.Name(), "gen_ai.invoke_agent.duration", "gen_ai.execute_tool.duration"} {
		if points := c.findMetric(name).GetHistogram().GetDataPoints(); len(points) != 1 || points[0].GetCount() != 1 {
			t.Errorf("%s is %v, expected one measurement", name, points)
		}
	}
	for _, word := range []string{"PRIVATE", "bub"} {
		if strings.Contains(c.raw.String(), word) {
			t.Errorf("%q was sent", word)
		}
	}
}

type busyHost struct{ bub.Host }

func (busyHost) Load() bub.Load { return bub.Load{Running: 2, Waiting: 5} }

func TestQueueMetrics(t *testing.T) {
	c := newCollector(t)
	host := bubtest.NewHost(t, bubtest.Env("OTEL_EXPORTER_OTLP_ENDPOINT", c.URL))
	p := otel.New(slog.New(slog.DiscardHandler), busyHost{host})
	p.AfterToolCall(t.Context(), bub.ToolResultArgs{Call: new(bub.ToolCall), Result: new(bub.ToolResult), State: new(bub.State)})
	flush(t, p)
	for name, expected := range map[string]int64{"agent.queue.running": 2, "agent.queue.waiting": 5} {
		if points := c.findMetric(name).GetSum().GetDataPoints(); len(points) != 1 || points[0].GetAsInt() != expected {
			t.Errorf("%s is %v, expected %d", name, points, expected)
		}
	}
}

func TestFailedAndAbandonedTurns(t *testing.T) {
	c := newCollector(t)
	a, p := startAgent(t, c, endpoint)
	if a.Turn(bubtest.Message("fail")).Err == nil {
		t.Error("the failure was lost")
	}
	m := bubtest.Message("go")
	stream, err := a.Hooks.RunModelStream.Call(t.Context(), bub.ModelArgs{Prompt: bub.Text("go"), State: a.State(m)})
	if err != nil {
		t.Fatal(err)
	}
	for range stream { //nolint:errcheck // The test abandons the iterator.
		break
	}
	flush(t, p)

	spans := assertSpans(t, c, "chat flash", "invoke_agent acme", "chat flash", "invoke_agent acme")
	for i, expected := range []string{"provider", "provider", "", "cancelled"} {
		assertAttributes(t, spans[i].GetAttributes(), "error.type="+expected)
		if failed := spans[i].GetStatus().GetCode() == traces.Status_STATUS_CODE_ERROR; failed != (expected != "") {
			t.Errorf("span %d has the status %v", i, spans[i].GetStatus())
		}
	}
	if strings.Contains(c.raw.String(), "PRIVATE") {
		t.Error("an error's text was sent")
	}
}

func TestContentCaptureOptIn(t *testing.T) {
	c := newCollector(t)
	a, p := startAgent(t, c, endpoint, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true", "ACME_OPENAI_API_KEY=sk-marker-123")
	a.Say("my key is sk-marker-123")
	flush(t, p)

	spans := assertSpans(t, c, "chat flash", "execute_tool fs.read", "invoke_agent acme")
	assertAttributes(t, spans[0].GetAttributes(),
		`gen_ai.system_instructions=[{"type":"text","content":"PRIVATE system"}]`,
		`gen_ai.input.messages=[{"role":"tool","parts":[{"type":"tool_call_response","id":"c0","response":"PRIVATE result"}]}]`,
		`gen_ai.output.messages=[{"role":"assistant","parts":[{"type":"tool_call","id":"c1","name":"fs_read","arguments":"{\"path\":\"PRIVATE\"}"}],"finish_reason":"tool_call"}]`)
	if result := toAttributeMap(spans[1].GetAttributes())["gen_ai.tool.call.result"]; !strings.HasPrefix(result, "PRIVATE") || len(result) > 9000 {
		t.Errorf("the result has %d bytes: %.20q", len(result), result)
	}
	assertAttributes(t, spans[2].GetAttributes(),
		`gen_ai.input.messages=[{"role":"user","parts":[{"type":"text","content":"my key is [secret]"}]}]`,
		`gen_ai.output.messages=[{"role":"assistant","parts":[{"type":"text","content":"PRIVATE answer"}],"finish_reason":"stop"}]`)
}

func TestDestinations(t *testing.T) {
	for _, test := range []struct{ variables, expected []string }{
		{[]string{endpoint + "/base/", "OTEL_EXPORTER_OTLP_HEADERS=authorization=Bearer%20a+b="}, []string{"/base/v1/metrics Bearer a+b=", "/base/v1/traces Bearer a+b="}},
		{[]string{endpoint, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=URL"}, []string{"/", "/v1/metrics"}},
	} {
		c := newCollector(t)
		a, p := startAgent(t, c, test.variables...)
		a.Say("go")
		flush(t, p)
		if slices.Sort(c.requests); !slices.Equal(c.requests, test.expected) {
			t.Errorf("%q: got %q, expected %q", test.variables, c.requests, test.expected)
		}
		if environ := strings.Join(a.Settings().Environ(), " "); strings.Contains(environ, "Bearer") {
			t.Errorf("a child process would get %s", environ)
		}
	}
}

func TestUnavailableCollectorIsOnlyLogged(t *testing.T) {
	c := newCollector(t)
	c.status.Store(http.StatusServiceUnavailable)
	a, p := startAgent(t, c, endpoint)
	a.Say("go")
	if err := p.Close(); err != nil || !strings.Contains(a.Log(), "telemetry") {
		t.Errorf("closing gave %v, and the log has %q", err, a.Log())
	}
}
