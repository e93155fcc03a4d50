package provider_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/plugins/anthropic"
	"github.com/bubgen/bubgen/runtime/plugins/openai"
)

const key = "sk-marker-0123456789"

// A dialect is a combination of a provider and an API. The tests here check their common behaviour through both
// plugins.
type dialect struct {
	provider  string
	responses bool
	// model is the model's name, or "" for "m-1".
	model string
}

var (
	chatAPI      = dialect{provider: "openai"}
	responsesAPI = dialect{provider: "openai", responses: true}
	messagesAPI  = dialect{provider: "anthropic"}

	apis     = []dialect{chatAPI, responsesAPI, messagesAPI}
	dialects = append([]dialect{
		{provider: "gemini"}, {provider: "deepseek"}, {provider: "openrouter"}, {provider: "mistral"}, {provider: "vllm"},
		{provider: "groq"}, {provider: "xai"},
	}, apis...)
)

func (d dialect) String() string {
	if d.responses {
		return "responses"
	}
	return d.provider
}

func forEachDialect(t *testing.T, list []dialect, test func(*testing.T, dialect)) {
	for _, d := range list {
		t.Run(d.String(), func(t *testing.T) { test(t, d) })
	}
}

func (d dialect) newModel(t testing.TB, server *modeltest.Server) bub.Model {
	return d.newModelWithBaseURL(t, server.BaseURL(d.provider))
}

func (d dialect) newModelWithBaseURL(t testing.TB, base string) bub.Model {
	t.Helper()
	host, log := bubtest.NewHost(t), slog.New(slog.DiscardHandler)
	var cfg openai.Config
	if d.responses {
		cfg.Responses = []string{d.provider}
	}
	anthropicPlugin, openaiPlugin := anthropic.New(anthropic.Config{}, log, host), openai.New(cfg, log, host)
	t.Cleanup(func() { anthropicPlugin.Close(); openaiPlugin.Close() })
	spec := bub.ModelSpec{Provider: d.provider, Name: cmp.Or(d.model, "m-1"), Key: bub.NewSecret(key), Base: base}
	model, err := anthropicPlugin.ProvideModel(spec)
	if errors.Is(err, hook.Skip) {
		model, err = openaiPlugin.ProvideModel(spec)
	}
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func newRequest(messages ...bub.Message) *bub.LLMRequest {
	return &bub.LLMRequest{
		System: "Be brief.", Messages: messages, MaxTokens: 4096,
		Tools: []bub.Tool{{Name: "fs_read", Description: "Reads.", Schema: json.RawMessage(schema)}, {Name: "bare"}},
	}
}

const schema = `{"type":"object","properties":{"z":{"type":"string","description":"a <path>"},"a":{"anyOf":[{"type":"null"}]}}}`

func newUserMessage(text string) bub.Message {
	return bub.Message{Role: bub.RoleUser, Content: bub.Text(text)}
}

// withToolResults returns m followed by a result for each of its calls.
func withToolResults(m bub.Message) []bub.Message {
	messages := []bub.Message{m}
	for _, call := range m.Calls {
		messages = append(messages, bub.Message{Role: bub.RoleTool, CallID: call.ID, ToolName: call.Name, Content: bub.Text("for " + call.ID)})
	}
	return messages
}

func mustGenerate(t testing.TB, model bub.Model, r *bub.LLMRequest) *bub.LLMResult {
	t.Helper()
	result, err := model.Generate(t.Context(), r, func(bub.Event) {})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func assertFailure(t *testing.T, err error, kind bub.ErrorKind, phrases ...string) {
	t.Helper()
	if err == nil || bub.KindOf(err) != kind || strings.ContainsAny(err.Error(), "\n\x1b") || strings.Contains(err.Error(), "marker") {
		t.Fatalf("got %v (%s), expected one line of the kind %s without the key", err, bub.KindOf(err), kind)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %q, expected it to contain %q", err, phrase)
		}
	}
}

func formatCalls(calls []bub.ToolCall) string {
	var texts []string
	for _, call := range calls {
		texts = append(texts, call.ID+" "+call.Name+" "+string(call.Arguments))
	}
	return strings.Join(texts, "; ")
}

// newStreamReply returns a reply that consists of events.
func newStreamReply(events ...string) modeltest.Reply {
	return modeltest.Reply{Raw: "data: " + strings.Join(events, "\n\ndata: ") + "\n\n"}
}

func decodeJSON[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatal(err)
	}
	return value
}
