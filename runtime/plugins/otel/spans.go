package otel

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/bubgen/bubgen/runtime/bub"
)

// A recorder converts hook calls into spans and metrics.
type recorder struct {
	instruments
	tracer    trace.Tracer
	shutdowns []func(context.Context) error

	brand          bub.Brand
	captureContent bool
	redact         func(string) string
}

// An operation is a span, and the attributes that it shares with its metrics.
type operation struct {
	trace.Span
	start  time.Time
	shared []attribute.KeyValue
}

// startOperation starts a span named after the value of shared[0] and subject.
func (r *recorder) startOperation(ctx context.Context, subject string, kind trace.SpanKind, start time.Time,
	session bub.SessionID, shared ...attribute.KeyValue,
) (context.Context, operation) {
	ctx, span := r.tracer.Start(ctx, shared[0].Value.AsString()+" "+subject, //nolint:spancheck // endOperation ends it.
		trace.WithSpanKind(kind), trace.WithTimestamp(start),
		trace.WithAttributes(shared...), trace.WithAttributes(semconv.GenAIConversationID(string(session))))
	return ctx, operation{span, start, slices.Clip(shared)} //nolint:spancheck // See above.
}

func (r *recorder) endOperation(ctx context.Context, op operation, elapsed time.Duration, err error, durations metric.Float64Histogram) {
	if err != nil {
		kind := semconv.ErrorTypeKey.String(classifyError(err))
		op.shared = append(op.shared, kind)
		op.SetAttributes(kind)
		var description string
		if r.captureContent { // An error's text may quote a message or a file.
			description = r.sanitizeText(err.Error())
		}
		op.SetStatus(codes.Error, description)
	}
	op.End(trace.WithTimestamp(op.start.Add(elapsed)))
	durations.Record(ctx, elapsed.Seconds(), metric.WithAttributes(op.shared...))
}

func classifyError(err error) string {
	switch kind := bub.KindOf(err); {
	case errors.Is(err, context.Canceled):
		return "cancelled"
	case errors.Is(err, bub.ErrContextLength):
		return "context_length"
	case kind == bub.ErrorUnknown:
		return semconv.ErrorTypeOther.Value.AsString()
	default:
		return string(kind)
	}
}

func (r *recorder) shouldCapture(op operation) bool { return r.captureContent && op.IsRecording() }

// A turn is the span around the model stage.
type turn struct {
	r      *recorder
	op     operation
	usage  bub.Usage
	answer strings.Builder
}

func (r *recorder) startTurn(ctx context.Context, in bub.ModelArgs) (context.Context, *turn) {
	ctx, op := r.startOperation(ctx, r.brand.Name, trace.SpanKindInternal, time.Now(), in.Session,
		semconv.GenAIOperationNameInvokeAgent, semconv.GenAIAgentName(r.brand.Name))
	if r.brand.Version != "" {
		op.SetAttributes(semconv.GenAIAgentVersion(r.brand.Version))
	}
	if r.shouldCapture(op) {
		op.SetAttributes(r.encodeInput([]bub.Message{{Role: bub.RoleUser, Content: in.Prompt}}))
	}
	return ctx, &turn{r: r, op: op}
}

func (t *turn) observeEvent(e bub.Event) {
	switch {
	case e.Kind == bub.EventUsage && e.Usage != nil:
		t.usage.InputTokens += e.Usage.InputTokens
		t.usage.CachedTokens += e.Usage.CachedTokens
		t.usage.OutputTokens += e.Usage.OutputTokens
	case e.Kind == bub.EventText && t.r.captureContent:
		t.answer.WriteString(e.Text)
	}
}

func (t *turn) endSpan(ctx context.Context, err error) {
	setUsage(t.op, t.usage)
	if t.r.shouldCapture(t.op) && err == nil {
		t.op.SetAttributes(t.r.encodeOutput(bub.Message{Content: bub.Text(t.answer.String())}, "stop"))
	}
	t.r.endOperation(ctx, t.op, time.Since(t.op.start), err, t.r.turns)
}

func (r *recorder) recordModelCall(ctx context.Context, in bub.LLMResultArgs) {
	request, result := in.Request, in.Result
	provider, model := "", request.Model
	if separatorIndex := strings.IndexAny(model, ":/"); separatorIndex >= 0 {
		provider, model = model[:separatorIndex], model[separatorIndex+1:]
	}
	name := getProviderAttribute(provider)
	trace.SpanFromContext(ctx).SetAttributes(name) // The provider is unknown when the turn's span starts.
	ctx, op := r.startOperation(ctx, model, trace.SpanKindClient, time.Now().Add(-result.Elapsed), in.State.Session,
		semconv.GenAIOperationNameChat, name, semconv.GenAIRequestModel(model))
	op.SetAttributes(semconv.GenAIRequestMaxTokens(request.MaxTokens))
	if r.shouldCapture(op) {
		op.SetAttributes(r.encodeInstructions(request.System), r.encodeInput(request.Messages))
	}
	if result.Err == nil {
		reason := getFinishReason(result)
		op.SetAttributes(semconv.GenAIResponseFinishReasons(reason))
		if r.shouldCapture(op) {
			op.SetAttributes(r.encodeOutput(result.Message, reason))
		}
	}
	if u := result.Usage; u != (bub.Usage{}) {
		setUsage(op, u)
		r.tokens.Record(ctx, int64(u.InputTokens), metric.WithAttributes(append(op.shared, semconv.GenAITokenTypeInput)...))
		r.tokens.Record(ctx, int64(u.OutputTokens), metric.WithAttributes(append(op.shared, semconv.GenAITokenTypeOutput)...))
	}
	r.endOperation(ctx, op, result.Elapsed, result.Err, r.modelCalls)
}

func (r *recorder) recordToolCall(ctx context.Context, in bub.ToolResultArgs) {
	call, result := in.Call, in.Result
	ctx, op := r.startOperation(ctx, call.Name, trace.SpanKindInternal, time.Now().Add(-result.Elapsed), in.State.Session,
		semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(call.Name), semconv.GenAIToolType("function"))
	if call.ID != "" {
		op.SetAttributes(semconv.GenAIToolCallID(call.ID))
	}
	if r.shouldCapture(op) {
		op.SetAttributes(
			semconv.GenAIToolCallArgumentsKey.String(r.sanitizeText(string(call.Arguments))),
			semconv.GenAIToolCallResultKey.String(r.sanitizeText(result.Text)))
	}
	r.endOperation(ctx, op, result.Elapsed, result.Err, r.toolCalls)
}

func setUsage(op operation, u bub.Usage) {
	if u != (bub.Usage{}) {
		op.SetAttributes(semconv.GenAIUsageInputTokens(u.InputTokens), semconv.GenAIUsageOutputTokens(u.OutputTokens),
			semconv.GenAIUsageCacheReadInputTokens(u.CachedTokens))
	}
}

func getFinishReason(result *bub.LLMResult) string {
	switch {
	case result.Truncated:
		return "length"
	case len(result.Message.Calls) > 0:
		return "tool_call"
	default:
		return "stop"
	}
}

// getProviderAttribute returns the gen_ai.provider.name attribute for provider, in the conventions' spelling.
func getProviderAttribute(provider string) attribute.KeyValue {
	switch provider = strings.ToLower(provider); provider {
	case "gemini":
		return semconv.GenAIProviderNameGCPGemini
	case "azure":
		return semconv.GenAIProviderNameAzureAIOpenAI
	case "bedrock":
		return semconv.GenAIProviderNameAWSBedrock
	case "mistral":
		return semconv.GenAIProviderNameMistralAI
	case "xai":
		return semconv.GenAIProviderNameXAI
	default:
		return semconv.GenAIProviderNameKey.String(provider)
	}
}
