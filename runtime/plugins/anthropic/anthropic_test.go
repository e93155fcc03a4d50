package anthropic_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/plugins/anthropic"
)

func startPlugin(t *testing.T, options ...bubtest.Option) (*anthropic.Plugin, bub.Host) {
	host := bubtest.NewHost(t, options...)
	p := anthropic.New(anthropic.Config{}, slog.New(slog.DiscardHandler), host)
	t.Cleanup(func() { p.Close() })
	return p, host
}

func mustGenerate(t *testing.T, p *anthropic.Plugin, spec bub.ModelSpec, r bub.LLMRequest) bub.Message {
	t.Helper()
	spec.Provider = "anthropic"
	model, err := p.ProvideModel(spec)
	if err != nil {
		t.Fatal(err)
	}
	r.Messages = append(r.Messages, bub.Message{Role: bub.RoleUser, Content: bub.Text("hi")})
	result, err := model.Generate(t.Context(), &r, nil)
	if err != nil {
		t.Fatal(err)
	}
	return result.Message
}

func newSpec(server *modeltest.Server, name string) bub.ModelSpec {
	return bub.ModelSpec{Name: name, Base: server.URL, Key: bub.NewSecret("k")}
}

func TestProviderEnvironmentVariables(t *testing.T) {
	for variable, expected := range map[string]string{"ANTHROPIC_API_KEY": "sk-marker-1|", "ANTHROPIC_AUTH_TOKEN": "|Bearer sk-marker-1"} {
		server := modeltest.Start(t, modeltest.TextReply("ok"))
		p, host := startPlugin(t, bubtest.Env(variable, "sk-marker-1"), bubtest.Env("ANTHROPIC_BASE_URL", strings.TrimSuffix(server.URL, "v1")))
		if env := fmt.Sprint(host.Settings().Environ()); strings.Contains(env, "marker") {
			t.Errorf("the child environment contains the key: %s", env)
		}
		mustGenerate(t, p, bub.ModelSpec{Name: "m"}, bub.LLMRequest{})
		if h := server.LastRequest().Header; h.Get("X-Api-Key")+"|"+h.Get("Authorization") != expected {
			t.Errorf("%s was sent as %v", variable, h)
		}
	}
}

func TestProvideModelSkipsOtherProvidersAndRequiresKey(t *testing.T) {
	p, _ := startPlugin(t)
	base := modeltest.Start(t).URL
	if _, err := p.ProvideModel(bub.ModelSpec{Provider: "openai", Base: base}); !errors.Is(err, hook.Skip) {
		t.Errorf("for another provider: %v", err)
	}
	_, err := p.ProvideModel(bub.ModelSpec{Provider: "anthropic", Base: base})
	if expected := `anthropic requires an API key: set ACME_API_KEY or ANTHROPIC_API_KEY, or run "acme onboard"`; fmt.Sprint(err) != expected {
		t.Errorf("got %v, expected %s", err, expected)
	}
}

func TestReasoningEffortEncoding(t *testing.T) {
	const adaptive = `{"display":"summarized","type":"adaptive"}`
	p, _ := startPlugin(t)
	for _, c := range []struct{ model, effort, expected string }{
		{"claude-opus-5", "", ""},
		{"claude-opus-5", "auto", ""},
		{"claude-opus-5", "none", `{"type":"disabled"}`},
		{"claude-sonnet-5-5", "none", `{"type":"between_tools"}`},
		{"claude-opus-5-5", "none", adaptive + `{"effort":"low"}`},
		{"claude-fable-5", "none", adaptive + `{"effort":"low"}`},
		{"claude-future-5-5", "none", adaptive + `{"effort":"low"}`}, // after the server rejects "disabled"
		{"claude-opus-5", "minimal", adaptive + `{"effort":"low"}`},
		{"claude-sonnet-4-6", "max", adaptive + `{"effort":"max"}`},
		{"claude-haiku-4-5", "high", `{"budget_tokens":2048,"type":"enabled"}`},
		{"claude-sonnet-4-20250514", "low", `{"budget_tokens":1024,"type":"enabled"}`},
		{"claude-opus-4-5-20251101", "max", `{"budget_tokens":3072,"type":"enabled"}`},
	} {
		server := modeltest.Start(t, modeltest.TextReply("ok"))
		mustGenerate(t, p, newSpec(server, c.model), bub.LLMRequest{MaxTokens: 4096, ReasoningEffort: c.effort})
		var body map[string]json.RawMessage
		if err := json.Unmarshal(server.LastRequest().Body, &body); err != nil {
			t.Fatal(err)
		}
		if got := string(body["thinking"]) + string(body["output_config"]); got != c.expected {
			t.Errorf("%s at %q: got %s, expected %s", c.model, c.effort, got, c.expected)
		}
	}
}

func TestBlockOrderAndCacheBreakpoints(t *testing.T) {
	blocks := []string{
		`{"type":"redacted_thinking","data":"A"}`,
		`{"type":"text","text":"One."}`,
		`{"type":"redacted_thinking","data":"B"}`,
		`{"type":"tool_use","id":"t1","name":"f","input":{"a":1}}`,
	}
	var stream strings.Builder
	for _, b := range blocks {
		fmt.Fprintf(&stream, "data: {\"type\":\"content_block_start\",\"content_block\":%s}\n\ndata: {\"type\":\"content_block_stop\"}\n\n", b)
	}
	stream.WriteString(`data: {"type":"message_delta","delta":{"stop_reason":"tool_use"}}` + "\n\n")
	server := modeltest.Start(t, modeltest.Reply{Raw: stream.String()}, modeltest.TextReply("ok"))
	p, _ := startPlugin(t)

	mustGenerate(t, p, newSpec(server, "m"), bub.LLMRequest{System: "S", Messages: []bub.Message{
		{Role: bub.RoleUser, Content: bub.Text("a")}, {Role: bub.RoleAssistant, Content: bub.Text("b")}, {Role: bub.RoleUser, Content: bub.Text("c")},
		mustGenerate(t, p, newSpec(server, "m"), bub.LLMRequest{}),
		{Role: bub.RoleTool, CallID: "t1"},
	}})
	const cached = `,"cache_control":{"type":"ephemeral"}}`
	expected := `{"max_tokens":16384,"messages":[` +
		`{"role":"user","content":[{"type":"text","text":"a"}]},{"role":"assistant","content":[{"type":"text","text":"b"}]},` +
		`{"role":"user","content":[{"type":"text","text":"c"` + cached + `]},` +
		`{"role":"assistant","content":[` + strings.Join(blocks, ",") + `]},` +
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":"t1"},{"type":"text","text":"hi"` + cached + `]}` +
		`],"model":"m","stream":true,"system":[{"type":"text","text":"S"` + cached + "]}"
	if got := string(server.LastRequest().Body); got != expected {
		t.Errorf("got  %s\nwant %s", got, expected)
	}
}
