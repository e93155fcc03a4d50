package provider_test

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/provider"
)

// errorEventProtocol treats every event as an error.
type errorEventProtocol struct{ wordProtocol }

func (errorEventProtocol) Decoder(*provider.Answer) func([]byte) error {
	return provider.ParseErrorEvent
}

// generateWithFailure returns the error of a request whose every attempt receives status and body.
func generateWithFailure(t *testing.T, host bub.Host, status int, body string) (attemptCount int, err error) {
	synctest.Test(t, func(t *testing.T) {
		client := provider.NewClient(host, slog.New(slog.DiscardHandler), 0)
		client.SetTransport(roundTripFunc(func(*http.Request) (*http.Response, error) {
			attemptCount++
			return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
		}))
		e, endpointErr := client.Endpoint(provider.Service{}, bub.ModelSpec{Provider: "p", Key: bub.NewSecret(key), Base: "http://127.0.0.1"})
		if endpointErr != nil {
			t.Fatal(endpointErr)
		}
		_, err = client.Model(e, errorEventProtocol{}).Generate(t.Context(), newRequest(newUserMessage("hi")), nil)
	})
	return attemptCount, err
}

func TestFailureRules(t *testing.T) {
	host := bubtest.NewHost(t)
	for name, c := range map[string]struct {
		status         int
		body           string
		attemptCount   int
		recovery       bub.Recovery
		kind           bub.ErrorKind
		expectedSuffix string
	}{
		"token rate limit with status 413": {413, `{"error":{"code":"rate_limit_exceeded","message":"tokens per minute: Limit 8000, Requested 18100"}}`,
			1, bub.RecoveryFail, bub.ErrorConfig, "Requested 18100): lower max_tokens, or hand off the session"},
		"request above the rate limit": {429, `{"error":{"message":"Request too large: Limit 30000, Requested 41000"}}`,
			1, bub.RecoveryFail, bub.ErrorConfig, "lower max_tokens, or hand off the session"},
		"numeric code in an event": {200, `data: {"error":{"code":502,"message":"Upstream failed"}}`,
			4, bub.RecoveryRetry, bub.ErrorTemporary, "(HTTP 502: Upstream failed): try again later"},
		"numeric code in a 200 body": {200, `{"error":{"code":429,"message":"Slow down"}}`, 4, bub.RecoveryRetry, bub.ErrorTemporary, "(HTTP 429: Slow down): try again later"},
		"error in a 200 body":        {200, `{"error":{"message":"No route"}}`, 1, bub.RecoveryUnknown, bub.ErrorProvider, "(HTTP 200: No route)"},
		"msg in a 200 body":          {200, `{"code":1210,"msg":"Bad value"}`, 1, bub.RecoveryUnknown, bub.ErrorProvider, "(HTTP 200: Bad value)"},
		"other JSON in a 200 body":   {200, `{"path":"/"}`, 1, bub.RecoveryFail, bub.ErrorConfig, "ACME_P_API_BASE, and ACME_MODEL"},
		"moderation": {403, `{"error":{"code":403,"message":"Access requires moderation, and the input was flagged"}}`,
			1, bub.RecoveryDrop, bub.ErrorProvider, "HTTP 403: Access requires moderation, and the input was flagged"},
		"other 403": {403, `{"error":{"message":"Region is blocked"}}`, 1, bub.RecoveryFail, bub.ErrorProvider, "(HTTP 403: Region is blocked)"},
		"invalid tool call": {400, `{"error":{"code":"tool_use_failed","message":"No such parameter"}}`,
			1, bub.RecoveryFeedback, bub.ErrorProvider, "No such parameter"},
		"invalid tool call in an event": {200, `data: {"error":{"code":"tool_use_failed","status_code":400,"message":"Bad schema"}}`,
			1, bub.RecoveryFeedback, bub.ErrorProvider, "HTTP 400: Bad schema"},
		"unlisted wording":          {400, `{"error":{"message":"输入过长"}}`, 1, bub.RecoveryUnknown, bub.ErrorProvider, "(HTTP 400: 输入过长)"},
		"unlisted wording with 500": {500, `{"error":"KV cache is full"}`, 4, bub.RecoveryUnknown, bub.ErrorTemporary, "try again later"},
		"generic 500":               {500, "Internal Server Error", 4, bub.RecoveryRetry, bub.ErrorTemporary, "try again later"},
		"placeholder in a message":  {400, `{"error":"{auth_hint}"}`, 1, bub.RecoveryUnknown, bub.ErrorProvider, "(HTTP 400: {auth_hint})"},
	} {
		t.Run(name, func(t *testing.T) {
			attemptCount, err := generateWithFailure(t, host, c.status, c.body)
			assertFailure(t, err, c.kind)
			if attemptCount != c.attemptCount || bub.RecoveryOf(err) != c.recovery || !strings.HasSuffix(err.Error(), c.expectedSuffix) {
				t.Errorf("got %q with recovery %s after %d attempts, expected %+v", err, bub.RecoveryOf(err), attemptCount, c)
			}
		})
	}
}

func TestOverflowReportsContextWindow(t *testing.T) {
	host := bubtest.NewHost(t)
	for message, expected := range map[string]int{
		"This model's maximum context length is 8192 tokens. You requested 9000.":   8192,
		"prompt is too long: 210000 tokens > 200000 maximum":                        200000,
		"input and max_tokens exceed context limit: 197000 + 16384 > 200000":        200000,
		"Your request exceeded model token limit: 262144":                           262144,
		"Your request exceeded model token limit":                                   0,
		"Range of input length should be [1, 8192]":                                 8192,
		"input token count (9000) exceeds the maximum of tokens allowed (4096)":     4096,
		"request (5000 tokens) exceeds the available context size (4096 tokens)":    4096,
		"40000 tokens is too large for a model with 32768 maximum context length":   32768,
		"Input tokens exceed the configured limit of 272000 tokens. You sent 99999": 272000,
	} {
		_, err := generateWithFailure(t, host, http.StatusBadRequest, message)
		if e, ok := errors.AsType[*bub.ModelError](err); !ok || e.Recovery != bub.RecoveryCompact || e.ContextWindow != expected || !errors.Is(err, bub.ErrContextLength) {
			t.Errorf("%s: got %#v, expected compaction with a window of %d", message, e, expected)
		}
	}
}

func TestFeedbackIncludesReasonAndDiscardedCall(t *testing.T) {
	_, err := generateWithFailure(t, bubtest.NewHost(t), http.StatusBadRequest,
		`{"error":{"code":"tool_use_failed","message":"path is missing","failed_generation":"fs_read(file=a)"}}`)
	if e, ok := errors.AsType[*bub.ModelError](err); !ok || !strings.Contains(e.Feedback, "path is missing") || !strings.Contains(e.Feedback, "fs_read(file=a)") {
		t.Errorf("got %#v", e)
	}
}

func TestFinishReasonWithoutOutputSelectsRecovery(t *testing.T) {
	for reason, expected := range map[string]bub.Recovery{
		"model_context_window_exceeded": bub.RecoveryCompact, "MALFORMED_FUNCTION_CALL": bub.RecoveryFeedback,
		"content_filter": bub.RecoveryDrop, "error": bub.RecoveryRetry, "unlisted": bub.RecoveryUnknown, "length": bub.RecoveryUnknown,
	} {
		reply := newStreamReply(`{"choices":[{"finish_reason":"` + reason + `"}],"usage":{"prompt_tokens":4096}}`)
		reply.Header = http.Header{"X-Should-Retry": {"false"}}
		_, err := chatAPI.newModel(t, modeltest.Start(t, reply)).Generate(t.Context(), newRequest(newUserMessage("hi")), nil)
		if got := bub.RecoveryOf(err); got != expected {
			t.Errorf("%s: got %s (%v), expected %s", reason, got, err, expected)
		}
	}
}
