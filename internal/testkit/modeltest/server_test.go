package modeltest_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
)

// Client tests rely on the server's validation, so it is tested here.
func TestInvalidRequestsAreRejected(t *testing.T) {
	const (
		user       = `{"role":"user","content":"hi"}`
		call       = `{"role":"assistant","tool_calls":[{"id":"call_001","type":"function","function":{"name":"f","arguments":"{}"}}]}`
		result     = `{"role":"tool","tool_call_id":"call_001","content":"ok"}`
		toolUse    = `{"type":"tool_use","id":"call_001","name":"f","input":{}}`
		toolResult = `{"role":"user","content":[{"type":"tool_result","tool_use_id":"call_001"}]}`
		item       = `{"type":"function_call","call_id":"call_001","name":"f","arguments":"{}"}`
	)
	for _, c := range []struct{ dialect, path, history, expected string }{
		{"openai", "/chat/completions", call + "," + result, ""},
		{"openai", "/chat/completions", call, "have no result"},
		{"openai", "/chat/completions", call + "," + user + "," + result, "have no result"},
		{"openai", "/chat/completions", result, "follows no call"},
		{"openai", "/chat/completions", strings.Replace(call, "{}", "{", 1) + "," + result, "JSON object"},
		{"openai", "/chat/completions", `{"role":"assistant","content":"","reasoning_content":"x"}`, "another provider's"},
		{"gemini", "/chat/completions", call + "," + result, "thought_signature"},
		{"deepseek", "/chat/completions", call + "," + result, "reasoning_content"},
		{"openrouter", "/chat/completions", call + "," + result, "reasoning_details"},
		{"mistral", "/chat/completions", call + "," + result, "call id"},
		{"anthropic", "/messages", `{"role":"assistant","content":[` + toolUse + `]},` + toolResult, "must follow the reasoning"},
		{"anthropic", "/messages", `{"role":"assistant","content":[{"type":"thinking","thinking":"hm"},` + toolUse + `]},` + toolResult, "signature"},
		{"anthropic", "/messages", `{"role":"user","content":" "}`, "non-whitespace"},
		{"openai", "/responses", item, "required reasoning"},
		{"chatgpt", "/responses", user, "instructions"},
	} {
		t.Run(c.dialect+" "+c.expected, func(t *testing.T) {
			first := modeltest.ToolCallReply("f", "{}")
			first.Reasoning = "hm"
			server := modeltest.Start(t, first, modeltest.TextReply("ok"))
			post := func(messages string) int {
				field := map[string]string{"/messages": `"max_tokens":9,"messages"`, "/responses": `"input"`, "/chat/completions": `"messages"`}[c.path]
				body := `{"model":"m","stream":true,` + field + `:[` + messages + `]}`
				request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.BaseURL(c.dialect)+c.path, strings.NewReader(body))
				request.Header.Set("Anthropic-Version", "2023-06-01")
				response, err := http.DefaultClient.Do(request)
				if err != nil {
					t.Fatal(err)
				}
				defer response.Body.Close()
				return response.StatusCode
			}
			post(user)
			status, reason := post(user+","+c.history), server.LastRequest().RejectionReason
			if (status == http.StatusBadRequest) != (c.expected != "") || !strings.Contains(reason, c.expected) {
				t.Errorf("got %d %q, expected a refusal with %q", status, reason, c.expected)
			}
		})
	}
}
