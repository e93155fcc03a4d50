package openai_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/plugins/openai"
)

func startPlugin(t *testing.T, cfg openai.Config, options ...bubtest.Option) (*openai.Plugin, bub.Host) {
	host := bubtest.NewHost(t, append([]bubtest.Option{bubtest.Env("CODEX_HOME", t.TempDir())}, options...)...)
	p := openai.New(cfg, slog.New(slog.DiscardHandler), host)
	t.Cleanup(func() { p.Close() })
	return p, host
}

func generateMessage(t *testing.T, p *openai.Plugin, spec bub.ModelSpec, messages ...bub.Message) (bub.Message, error) {
	model, err := p.ProvideModel(spec)
	if err != nil {
		return bub.Message{}, err
	}
	if messages == nil {
		messages = []bub.Message{{Role: bub.RoleUser, Content: bub.Text("hi")}}
	}
	result, err := model.Generate(t.Context(), &bub.LLMRequest{Messages: messages, MaxTokens: 16384}, nil)
	if err != nil {
		return bub.Message{}, err
	}
	return result.Message, nil
}

func newSpec(server *modeltest.Server, provider string) bub.ModelSpec {
	return bub.ModelSpec{Provider: provider, Name: "mock-1", Base: server.BaseURL(provider), Key: bub.NewSecret("k")}
}

func decodeJSON[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestRequestsMatchPythonBubs(t *testing.T) {
	const dir = "../../../../shared/compat"
	index, err := os.ReadFile(filepath.Join(dir, "index.json"))
	if err != nil {
		t.Skip("no recorded requests:", err)
	}
	type recordedMessage struct {
		Role          bub.Role
		Content, Name string
		CallID        string `json:"tool_call_id"`
		Calls         []struct {
			ID       string
			Function struct{ Name, Arguments string }
		} `json:"tool_calls"`
	}
	p, _ := startPlugin(t, openai.Config{})
	for _, c := range decodeJSON[[]struct {
		File   string         `json:"next_file"`
		Params map[string]any `json:"next_request_params"`
	}](t, index) {
		next, err := os.ReadFile(filepath.Join(dir, c.File))
		if err != nil {
			t.Fatal(err)
		}
		var messages []bub.Message
		for _, r := range decodeJSON[[]recordedMessage](t, next) {
			m := bub.Message{Role: r.Role, Content: bub.Text(r.Content), CallID: r.CallID, ToolName: r.Name}
			for _, call := range r.Calls {
				m.Calls = append(m.Calls, bub.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: []byte(call.Function.Arguments)})
			}
			messages = append(messages, m)
		}
		server := modeltest.Start(t, modeltest.TextReply("ok"))
		if _, err := generateMessage(t, p, newSpec(server, "openai"), messages...); err != nil {
			t.Fatal(err)
		}
		c.Params["messages"] = decodeJSON[any](t, next)
		if body := server.LastRequest().Body; !reflect.DeepEqual(decodeJSON[map[string]any](t, body), c.Params) {
			t.Errorf("%s: sent %s", c.File, body)
		}
	}
}

func TestProviderEnvironmentVariables(t *testing.T) {
	requests := make(chan *http.Request, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r
		fmt.Fprint(w, `data: {"choices":[{"finish_reason":"stop"}]}`)
	}))
	defer server.Close()
	for _, c := range []struct{ provider, keyVar, baseVar, base, expected string }{
		{"openai", "OPENAI_API_KEY", "OPENAI_BASE_URL", server.URL + "/v1/", "/v1/chat/completions"},
		{"openrouter", "OPENROUTER_API_KEY", "OPENROUTER_API_BASE", server.URL + "/api/v1", "/api/v1/chat/completions"},
		{"gemini", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL", server.URL, "/v1beta/openai/chat/completions"},
		{"azure", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT", server.URL + "/", "/openai/v1/chat/completions"},
		{"azure", "AZURE_API_KEY", "AZURE_AI_CHAT_ENDPOINT", server.URL + "/models?api-version=1", "/models/chat/completions?api-version=1"},
		{"bedrock", "AWS_BEARER_TOKEN_BEDROCK", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", server.URL, "/openai/v1/chat/completions"},
		{"ollama", "OLLAMA_API_KEY", "OLLAMA_HOST", strings.TrimPrefix(server.URL, "http://"), "/v1/chat/completions"},
		{"groq", "GROQ_API_KEY", "GROQ_BASE_URL", server.URL, "/openai/v1/chat/completions"},
		{"mistral", "MISTRAL_API_KEY", "MISTRAL_API_BASE", server.URL, "/v1/chat/completions"},
		{"deepseek", "DEEPSEEK_API_KEY", "DEEPSEEK_API_BASE", server.URL, "/chat/completions"},
	} {
		p, host := startPlugin(t, openai.Config{}, bubtest.Env(c.keyVar, "sk-marker-1\n"), bubtest.Env(c.baseVar, c.base))
		if env := fmt.Sprint(host.Settings().Environ()); strings.Contains(env, "marker") {
			t.Errorf("the child environment contains the key: %s", env)
		}
		if _, err := generateMessage(t, p, bub.ModelSpec{Provider: c.provider, Name: "m", Headers: map[string]string{"x-team": "a"}}); err != nil {
			t.Fatal(err)
		}
		r := <-requests
		key := modeltest.Request{Header: r.Header}.APIKey()
		if r.RequestURI != c.expected || key != "sk-marker-1" || r.Header.Get("X-Team") != "a" || (r.Header.Get("Api-Key") != "") != (c.provider == "azure") {
			t.Errorf("%s: requested %s with %v", c.provider, r.RequestURI, r.Header)
		}
	}
}

func TestConfigErrorsNameMissingSetting(t *testing.T) {
	p, _ := startPlugin(t, openai.Config{})
	server := modeltest.Start(t)
	for expected, spec := range map[string]bub.ModelSpec{
		`unknown provider "opnai": use a known provider in ACME_MODEL (such as azure, `: {Provider: "opnai"},
		`set ACME_MY_LAB_API_BASE to its OpenAI-compatible base URL`:                    {Provider: "my-lab"},
		`groq requires an API key: set ACME_API_KEY or GROQ_API_KEY`:                    {Provider: "groq", Base: server.URL},
		`OPENAI_API_KEY, or sign in with "acme login openai"`:                           {Provider: "openai"},
		`azure requires a base URL: set ACME_API_BASE or ACME_AZURE_API_BASE`:           {Provider: "azure"},
		`expected scheme http or https and a host; check ACME_API_BASE`:                 {Provider: "vllm", Base: "localhost:8000"},
	} {
		if _, err := p.ProvideModel(spec); bub.KindOf(err) != bub.ErrorConfig || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %s", err, expected)
		}
	}

	server.RequireKey("k")
	_, err := generateMessage(t, p, bub.ModelSpec{Provider: "vllm", Name: "m", Base: server.BaseURL("vllm")})
	if !strings.Contains(fmt.Sprint(err), "requires an API key (HTTP 401): set ACME_API_KEY or ACME_VLLM_API_KEY") {
		t.Errorf("got %v", err)
	}
}

func TestRejectedChatModelFallsBackToResponses(t *testing.T) {
	server := modeltest.Start(t, modeltest.ErrorReply(http.StatusNotFound, "This model is only supported in v1/responses and not in v1/chat/completions."),
		modeltest.TextReply("one"), modeltest.TextReply("two"))
	p, _ := startPlugin(t, openai.Config{})
	for range 2 {
		if _, err := generateMessage(t, p, newSpec(server, "openai")); err != nil {
			t.Fatal(err)
		}
	}
	var paths []string
	for _, r := range server.Requests() {
		paths = append(paths, filepath.Base(r.Path))
	}
	if got := fmt.Sprint(paths); got != "[completions responses responses]" {
		t.Errorf("requested %s", got)
	}
}

func TestNonStandardStreams(t *testing.T) {
	newCallEvents := func(pieces ...string) (events []string) {
		for _, piece := range pieces {
			events = append(events, `{"choices":[{"delta":{"tool_calls":[`+piece+`]}}]}`)
		}
		return append(events, `{"choices":[{"finish_reason":"tool_calls"}],"error":null}`)
	}
	newMessageEvent := func(phase, text string) string {
		return `{"type":"response.output_item.done","item":{"type":"message","phase":"` + phase + `","content":[{"type":"output_text","text":"` + text + `"}]}}`
	}
	for name, c := range map[string]struct {
		provider string
		events   []string
		expected string
	}{
		"interleaved calls": {"chat", newCallEvents(`{"index":3,"id":"a","function":{"name":"f"}}`, `{"index":9,"id":"b","function":{"name":"g","arguments":"{"}}`,
			`{"index":3,"function":{"arguments":null}}`, `{"index":9,"id":"","function":{"arguments":"}"}}`), `f{} g{}`},
		"one index for all": {"chat", newCallEvents(`{"index":0,"id":"a","function":{"name":"f","arguments":"{}"}}`, `{"index":0,"id":"b","function":{"name":"f","arguments":"{}"}}`), `f{} f{}`},
		"repeated names":    {"chat", newCallEvents(`{"index":0,"id":"a","function":{"name":"f","arguments":"{"}}`, `{"index":0,"id":"a","function":{"name":"f","arguments":"}"}}`), `f{}`},
		"no index, no ids":  {"chat", newCallEvents(`{"function":{"name":"f","arguments":{"a":1}}},{"function":{"name":"g"}}`), `f{"a":1} g{}`},
		"a refusal":         {"chat", []string{`{"choices":[{"delta":{"refusal":"No."},"finish_reason":"stop"}]}`}, "No."},
		"a filter":          {"chat", []string{`{"choices":[{"delta":{"content":"So"},"finish_reason":"content_filter"}]}`}, "stopped with reason content_filter"},
		"a failed call":     {"chat", []string{`{"choices":[{"finish_reason":"MALFORMED_FUNCTION_CALL"}]}`}, "stopped with reason MALFORMED_FUNCTION_CALL"},
		"no deltas":         {"responses", []string{newMessageEvent("commentary", "So."), newMessageEvent("final_answer", "Yes."), `{"type":"response.completed","response":{}}`}, "So.\n\nYes."},
		"incomplete":        {"responses", []string{`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"content_filter"}}}`}, "stopped with reason content_filter"},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := startPlugin(t, openai.Config{Responses: []string{"responses"}})
			server := modeltest.Start(t, modeltest.Reply{Raw: "data: " + strings.Join(c.events, "\n\ndata: ") + "\n\n"}, modeltest.TextReply("ok"))
			m, err := generateMessage(t, p, newSpec(server, c.provider))
			if err != nil {
				if !strings.HasSuffix(err.Error(), c.expected) {
					t.Errorf("got %v, expected %s", err, c.expected)
				}
				return
			}
			got, ids := m.Content.String(), map[string]bool{"": true}
			for _, call := range m.Calls {
				got, ids[call.ID] = got+" "+call.Name+string(call.Arguments), true
			}
			if strings.TrimSpace(got) != c.expected || len(ids) != len(m.Calls)+1 {
				t.Errorf("got %q with the ids %v, expected %q", got, ids, c.expected)
			}
			if c.provider == "responses" {
				_, err := generateMessage(t, p, newSpec(server, c.provider), m, bub.Message{Role: bub.RoleUser})
				sent := decodeJSON[struct{ Input []struct{ Phase string } }](t, server.LastRequest().Body)
				if got := fmt.Sprint(sent.Input); err != nil || got != "[{commentary} {final_answer} {}]" {
					t.Errorf("the phases were sent as %s: %v", got, err)
				}
			}
		})
	}
}

func TestNonStandardChunkIsDecodedOrRejected(t *testing.T) {
	for chunk, expected := range map[string]string{
		`null`: "AB",
		`{"choices":null,"usage":null,"error":null}`:                                   "AB",
		`{"choices":[{"index":1,"delta":{"content":"X"}}]}`:                            "AB",
		`{"choices":[{"index":null,"delta":{"content":"X","refusal":null}},{}]}`:       "AXB",
		`{"choices":[{"delta":{"content":[{"text":[{"text":"X"}]}]}}]}`:                "AXB",
		`{"choices":[{"index":"0","delta":{"content":"X"}}]}`:                          "unmarshal JSON string",
		`{"choices":[{"delta":{"refusal":{"a":"X"}}}]}`:                                "unmarshal JSON object",
		`{"choices":[{"delta":"X"}]}`:                                                  "unmarshal JSON string",
		`{"choices":{"delta":{"content":"X"}}}`:                                        "unmarshal JSON object",
		`{"choices":[{"delta":{"content":"X","tool_calls":1},"finish_reason":"end"}]}`: "unmarshal JSON number",
		`{"choices":[{"delta":{"content":"X"}}`:                                        "unexpected EOF",
	} {
		server := modeltest.Start(t)
		server.SetReplyFunc(func(modeltest.Request) modeltest.Reply {
			return modeltest.Reply{Raw: `data: {"choices":[{"delta":{"content":"A"}}]}` + "\n\ndata: " + chunk +
				"\n\ndata: " + `{"choices":[{"delta":{"content":"B"},"finish_reason":"stop"}]}` + "\n\n"}
		})
		p, _ := startPlugin(t, openai.Config{})
		answer, err := generateMessage(t, p, newSpec(server, "mistral"))
		if got := answer.Content.String(); got != expected && (err == nil || !strings.Contains(err.Error(), expected)) {
			t.Errorf("%s: got %q (%v), expected %s", chunk, got, err, expected)
		}
	}
}
