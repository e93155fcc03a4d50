package provider_test

import (
	"fmt"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/runtime/bub"
)

func TestRepeatedCallIsReturnedOnce(t *testing.T) {
	forEachDialect(t, apis, func(t *testing.T, d dialect) {
		server := modeltest.Start(t, modeltest.Reply{Calls: []modeltest.Call{
			{ID: "a", Name: "bare", Arguments: `{"n":`}, {ID: "a", Name: "bare", Arguments: `{"n":1}`}, {ID: "a", Name: "bare", Arguments: `{"n": 1}`},
			{ID: "b", Name: "bare", Arguments: `{"n":1}`}, {ID: "a", Name: "bare", Arguments: `{"n":2}`},
		}})
		calls := mustGenerate(t, d.newModel(t, server), newRequest(newUserMessage("hi"))).Message.Calls
		if len(calls) != 3 || formatCalls(calls[:2]) != `a bare {"n": 1}; b bare {"n":1}` || calls[2].ID == "a" || string(calls[2].Arguments) != `{"n":2}` {
			t.Errorf("got %s", formatCalls(calls))
		}
	})
}

func TestCallContinuesUnderAnotherIndex(t *testing.T) {
	server := modeltest.Start(t, newStreamReply(
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"bare","arguments":"{\"n\""}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":1,"id":"a","function":{"arguments":":1"}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":1,"function":{"arguments":"}"}}]},"finish_reason":"tool_calls"}]}`))
	if got := formatCalls(mustGenerate(t, chatAPI.newModel(t, server), newRequest(newUserMessage("hi"))).Message.Calls); got != `a bare {"n":1}` {
		t.Errorf("got %s", got)
	}
}

func TestCallTruncatedBeforeArgumentsIsMalformed(t *testing.T) {
	forEachDialect(t, apis, func(t *testing.T, d dialect) {
		server := modeltest.Start(t, modeltest.Reply{Truncated: true, Calls: []modeltest.Call{{ID: "a", Name: "bare"}, {ID: "b", Name: "fs_read"}}})
		if got := formatCalls(mustGenerate(t, d.newModel(t, server), newRequest(newUserMessage("hi"))).Message.Calls); got != "a bare {}; b fs_read {" {
			t.Errorf("got %s", got)
		}
	})
}

func TestStreamWithoutFinishReasonRequiresUsageAndDone(t *testing.T) {
	const text, usage = `{"choices":[{"delta":{"content":"So"}}]}`, `{"usage":{"prompt_tokens":9,"completion_tokens":1}}`
	server := modeltest.Start(t, modeltest.TextReply("So"), modeltest.TextReply("So"), newStreamReply(text, "[DONE]"), newStreamReply(text, usage))
	model, r := dialect{provider: "snowflake"}.newModel(t, server), newRequest(newUserMessage("hi"))
	for _, r.MaxTokens = range []int{modeltest.OutputTokens, modeltest.OutputTokens + 1} {
		if result := mustGenerate(t, model, r); result.Message.Content.String() != "So" || result.Truncated != (r.MaxTokens == modeltest.OutputTokens) {
			t.Errorf("max_tokens %d: got %+v", r.MaxTokens, result)
		}
	}
	for range 2 {
		_, err := model.Generate(t.Context(), r, func(bub.Event) {})
		assertFailure(t, err, bub.ErrorTemporary, "without a finish reason")
	}
}

func TestUsageVariants(t *testing.T) {
	const start = `{"type":"message_start","message":{"usage":{"input_tokens":100,"cache_read_input_tokens":5000,"cache_creation_input_tokens":20}}}`
	newDelta := func(usage string) string {
		return `{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":` + usage + `}`
	}
	for name, c := range map[string]struct {
		dialect  dialect
		events   []string
		expected string // the input, cached, output and cache write tokens, and Truncated
	}{
		"usage in the choice": {chatAPI, []string{`{"choices":[{"finish_reason":"stop","usage":{"prompt_tokens":9,"completion_tokens":2,"cached_tokens":8}}]}`}, "{9 8 2 0} false"},
		"error after length": {chatAPI, []string{`{"choices":[{"delta":{"content":"So"},"finish_reason":"length"}]}`,
			`{"error":{"code":400,"message":"Limit"},"usage":{"prompt_tokens":9,"completion_tokens":2}}`, "[DONE]"}, "{9 0 2 0} true"},
		"cache write": {responsesAPI, []string{`{"type":"response.completed","response":{"usage":{"input_tokens":9,"output_tokens":2,` +
			`"input_tokens_details":{"cache_write_tokens":7}}}}`}, "{9 0 2 7} false"},
		"lower final input": {messagesAPI, []string{start, newDelta(`{"input_tokens":181,"cache_read_input_tokens":0,"cache_creation_input_tokens":0,"output_tokens":8}`)}, "{181 0 8 0} false"},
		"zero final input":  {messagesAPI, []string{start, newDelta(`{"input_tokens":0,"cache_read_input_tokens":0,"output_tokens":8}`)}, "{5120 5000 8 20} false"},
	} {
		result := mustGenerate(t, c.dialect.newModel(t, modeltest.Start(t, newStreamReply(c.events...))), newRequest(newUserMessage("hi")))
		if got := fmt.Sprint(result.Usage, result.Truncated); got != c.expected {
			t.Errorf("%s: got %s, expected %s", name, got, c.expected)
		}
	}
}
