package provider_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/runtime/bub"
)

func TestErrorsNameCauseAndFix(t *testing.T) {
	newRawReply := func(status int, body string) modeltest.Reply {
		reply := modeltest.ErrorReply(status, "")
		reply.Raw = body
		return reply
	}
	for name, c := range map[string]struct {
		reply    modeltest.Reply
		attempts int
		kind     bub.ErrorKind
		expected string
	}{
		"wrong key":        {modeltest.ErrorReply(401, "Incorrect key sk-marker-***789"), 1, bub.ErrorConfig, "rejected the API key (HTTP 401): check ACME_API_KEY"},
		"Gemini wrong key": {modeltest.ErrorReply(400, "API key not valid."), 1, bub.ErrorConfig, "rejected the API key (HTTP 400)"},
		"echoed key":       {modeltest.ErrorReply(403, "no\naccess \x1b[31mfor "+key), 1, bub.ErrorConfig, "no access [31mfor [secret]"},
		"unknown model":    {modeltest.ErrorReply(404, "model: m-1"), 1, bub.ErrorConfig, `model "m-1" (HTTP 404: model: m-1): check ACME_MODEL`},
		"wrong base URL":   {newRawReply(404, "<html>nginx</html>"), 1, bub.ErrorConfig, "(HTTP 404: HTML response): check ACME_API_BASE"},
		"HTML page":        {modeltest.Reply{Raw: "<!doctype html>"}, 1, bub.ErrorConfig, "(HTTP 200: HTML response): check ACME_API_BASE"},
		"no credit":        {newRawReply(429, `{"error":{"message":"Over quota","code":"insufficient_quota"}}`), 1, bub.ErrorProvider, "billing"},
		"bad request":      {newRawReply(400, `{"error":"bad top_p"}`), 1, bub.ErrorProvider, "(HTTP 400: bad top_p)"},
		"upstream error":   {newRawReply(400, `{"error":{"message":"Failed","code":400,"metadata":{"raw":"bad top_p"}}}`), 1, bub.ErrorProvider, "Failed bad top_p"},
		"overloaded":       {modeltest.ErrorReply(529, "Overloaded"), 4, bub.ErrorTemporary, "(HTTP 529: Overloaded): try again later"},
		"long Retry-After": {modeltest.Reply{Status: 429, Header: http.Header{"Retry-After": {"3600"}}}, 1, bub.ErrorTemporary, "try again in 1h0m0s"},
		"truncated stream": {modeltest.Reply{Text: "half an", OmitEnd: true}, 1, bub.ErrorTemporary, "without a finish reason"},
		"error event":      {modeltest.Reply{Text: "half an", Error: "Overloaded"}, 1, bub.ErrorTemporary, "Overloaded"},
		"malformed":        {modeltest.Reply{Raw: "data: {oops\n\n"}, 1, bub.ErrorProvider, "malformed"},
		"huge event":       {modeltest.Reply{Raw: "data: " + strings.Repeat("x", 9<<20)}, 1, bub.ErrorProvider, "larger than 8 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			forEachDialect(t, append([]dialect{{provider: "gemini"}}, apis...), func(t *testing.T, d dialect) {
				server := modeltest.Start(t)
				server.SetReplyFunc(func(modeltest.Request) modeltest.Reply { return c.reply })
				_, err := d.newModel(t, server).Generate(t.Context(), newRequest(newUserMessage("hi")), func(bub.Event) {})
				assertFailure(t, err, c.kind, c.expected)
				if n := len(server.Requests()); n != c.attempts || errors.Is(err, bub.ErrContextLength) {
					t.Errorf("%d attempts, expected %d, and no context error: %v", n, c.attempts, err)
				}
			})
		})
	}
}

func TestContextLengthErrorIsDetected(t *testing.T) {
	for reply, expected := range map[*modeltest.Reply]bool{
		new(modeltest.ContextLengthReply()):                                                                   true,
		new(modeltest.ErrorReply(400, "prompt is too long: 210000 tokens > 200000 maximum")):                  true,
		new(modeltest.ErrorReply(400, "The input token count (9) exceeds the maximum number of tokens (8).")): true,
		new(modeltest.ErrorReply(413, "")):                                                                    true,
		{Raw: `data: {"type":"error","error":{"code":"context_length_exceeded","message":"No."}}` + "\n\n"}:   true,
		new(modeltest.ErrorReply(429, "Rate limit on your input token count")):                                false,
		new(modeltest.ErrorReply(400, "max_tokens is too large")):                                             false,
	} {
		forEachDialect(t, apis, func(t *testing.T, d dialect) {
			server := modeltest.Start(t)
			server.SetReplyFunc(func(modeltest.Request) modeltest.Reply { return *reply })
			if _, err := d.newModel(t, server).Generate(t.Context(), newRequest(newUserMessage("hi")), nil); errors.Is(err, bub.ErrContextLength) != expected {
				t.Errorf("got %v, expected a context error: %v", err, expected)
			}
		})
	}
}

func TestStreamErrorBeforeFirstEventIsRetried(t *testing.T) {
	forEachDialect(t, apis, func(t *testing.T, d dialect) {
		failing := modeltest.ToolCallReply("bare", "{}")
		failing.Error = "Overloaded"
		server := modeltest.Start(t, failing, modeltest.TextReply("ok"))
		if m := mustGenerate(t, d.newModel(t, server), newRequest(newUserMessage("hi"))).Message; m.Content.String() != "ok" || m.Calls != nil {
			t.Errorf("got %+v, expected only the second response", m)
		}
	})
}

func TestCancellationAbortsRequest(t *testing.T) {
	forEachDialect(t, apis, func(t *testing.T, d dialect) {
		server := modeltest.Start(t, modeltest.Reply{Text: "so", Hold: make(chan struct{})})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if _, err := d.newModel(t, server).Generate(ctx, newRequest(newUserMessage("hi")), func(bub.Event) { cancel() }); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

func TestCrossHostRedirectIsNotFollowed(t *testing.T) {
	other := modeltest.Start(t, modeltest.TextReply("ok"))
	redirector := httptest.NewServer(http.RedirectHandler(other.URL+"/messages", http.StatusTemporaryRedirect))
	defer redirector.Close()
	_, err := messagesAPI.newModelWithBaseURL(t, redirector.URL).Generate(t.Context(), newRequest(newUserMessage("hi")), nil)
	assertFailure(t, err, bub.ErrorConfig, "redirect to http://127.0.0.1", "ACME_API_BASE")
	if len(other.Requests()) > 0 {
		t.Error("the redirect target received a request")
	}
}
