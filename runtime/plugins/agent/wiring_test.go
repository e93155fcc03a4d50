package agent_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/schema"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/plugins/agent"
	"github.com/bubgen/bubgen/runtime/settings"
	"github.com/bubgen/bubgen/runtime/tape"
)

const session = "cli:local"

// newDistribution returns a distribution with only the agent plugin, in which the settings in locked are locked.
func newDistribution(locked ...string) kernel.Distribution {
	return kernel.Distribution{
		Brand:  bub.Brand{Name: "acme", Version: "1.4.0", Description: "Acme's release assistant"},
		Baked:  map[string]string{"model": `"openai:main"`},
		Locked: locked,
		Wire:   wireAgent,
	}
}

// wireAgent uses reflection to do what generated wiring does.
func wireAgent(w *kernel.Wiring) error {
	var cfg agent.Config
	configureSection(w, "", reflect.ValueOf(&cfg).Elem())
	w.Validate("agent", cfg.Validate)
	h := w.Hooks()
	p := agent.New(cfg, w.Logger("agent"), w.Host(), h)

	hooktest.PrependFirst(&h.BuildPrompt, "agent.BuildPrompt", func(_ context.Context, a bub.TurnArgs) (bub.Prompt, error) {
		return p.BuildPrompt(a.Message, a.State), nil
	})
	hooktest.PrependAll(&h.SystemPrompt, "agent.SystemPrompt", func(_ context.Context, a bub.PromptArgs) (string, error) { return p.SystemPrompt(a.State) })
	hooktest.PrependFirst(&h.RunModelStream, "agent.RunModelStream", func(ctx context.Context, a bub.ModelArgs) (bub.Stream, error) { return p.RunModelStream(ctx, a), nil })
	hooktest.PrependFirst(&h.BuildTapeContext, "agent.BuildTapeContext", func(context.Context, bub.NoArgs) (bub.TapeContext, error) { return p.BuildTapeContext(), nil })
	hooktest.PrependAll(&h.ProvideTapeSidecar, "agent.ProvideTapeSidecar", func(context.Context, bub.NoArgs) (*tape.Sidecar, error) { return p.ProvideTapeSidecar(), nil })
	hooktest.PrependAll(&h.ProvideModelOptions, "agent.ProvideModelOptions", func(context.Context, bub.SessionArgs) (*bub.ModelOptions, error) { return p.ProvideModelOptions(), nil })
	hooktest.PrependEach(&h.OnboardConfig, "agent.OnboardConfig", func(ctx context.Context, a bub.OnboardArgs) error { return p.OnboardConfig(ctx, a.Settings, a.Asker) })
	hooktest.PrependEach(&h.ValidateOnboarding, "agent.ValidateOnboarding", func(ctx context.Context, _ bub.NoArgs) error { return p.ValidateOnboarding(ctx) })
	tools := []bub.Tool{
		bindTool(bub.Tool{Name: "model", Command: true}, p.SetModel),
		bindTool(bub.Tool{Name: "reasoning_effort", Command: true}, p.SetReasoningEffort),
		bindTool(bub.Tool{Name: "spill.read"}, p.ReadSpill),
		bub.BindReview(bindTool(bub.Tool{Name: "subagent"}, p.RunSubagent), func(_ context.Context, s *bub.State, in agent.SubagentArgs) (bub.ToolReview, error) {
			return agent.ReviewSubagent(s, in), nil
		}),
		bindTool(bub.Tool{Name: "tape.anchors"}, func(ctx context.Context, s *bub.State, _ struct{}) (string, error) { return p.ListAnchors(ctx, s) }),
		bindTool(bub.Tool{Name: "tape.handoff"}, p.CreateHandoff),
		bindTool(bub.Tool{Name: "tape.info"}, func(ctx context.Context, s *bub.State, _ struct{}) (string, error) { return p.GetTapeInfo(ctx, s) }),
		bindTool(bub.Tool{Name: "tape.reset"}, p.ResetTape),
		bindTool(bub.Tool{Name: "tape.search"}, p.SearchTape),
	}
	hooktest.PrependAll(&h.ProvideTools, "agent.ProvideTools", func(context.Context, bub.StateArgs) ([]bub.Tool, error) { return tools, nil })
	return nil
}

func configureSection(w *kernel.Wiring, prefix string, section reflect.Value) {
	for field, value := range section.Fields() {
		name, option, _ := strings.Cut(field.Tag.Get("setting"), ",")
		key := prefix + cmp.Or(name, settings.Name(field.Name))
		if value.Kind() == reflect.Struct {
			configureSection(w, key+".", value)
			continue
		}
		w.Configure(settings.Field{Key: key, Value: value.Addr().Interface(), Default: field.Tag.Get("default"), Lone: option == "lone"})
	}
}

func bindTool[Args any](tool bub.Tool, run func(context.Context, *bub.State, Args) (string, error)) bub.Tool {
	types := map[reflect.Kind]string{reflect.String: schema.String, reflect.Int: schema.Integer, reflect.Bool: schema.Boolean, reflect.Slice: schema.Array}
	s := schema.Schema{Type: schema.Object, Properties: schema.Properties{}}
	for field := range reflect.TypeFor[Args]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		property := &schema.Schema{Type: types[field.Type.Kind()]}
		if preset := field.Tag.Get("default"); preset != "" {
			property.Default = property.FromText(preset)
		}
		s.Properties = append(s.Properties, schema.Property{Name: name, Schema: property})
	}
	tool.Schema, _ = json.Marshal(s)
	return bub.Bind(tool, run)
}

func startAgent(t testing.TB, model bub.Model, options ...bubtest.Option) *bubtest.Agent {
	t.Helper()
	return bubtest.Start(t, newDistribution(), append(options, bubtest.WithModel(model))...)
}

// withTool adds a tool that accepts any arguments.
func withTool(name string, run func(ctx context.Context, arguments string) (string, error)) bubtest.Option {
	return bubtest.Tools(bub.Tool{Name: name, Run: func(ctx context.Context, _ *bub.State, arguments json.RawMessage) (string, error) {
		return run(ctx, string(arguments))
	}})
}

// withReadOnlyTool is withTool for a tool whose calls may overlap.
func withReadOnlyTool(name string, run func(ctx context.Context, arguments string) (string, error)) bubtest.Option {
	return bubtest.Tools(bub.Tool{Name: name, ReadOnly: true, Run: func(ctx context.Context, _ *bub.State, arguments json.RawMessage) (string, error) {
		return run(ctx, string(arguments))
	}})
}

// withFixedTool adds a tool that always returns result.
func withFixedTool(name, result string) bubtest.Option {
	return withTool(name, func(context.Context, string) (string, error) { return result, nil })
}

func withStore(s tape.Store) bubtest.Option {
	return bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.ProvideTapeStore, "test.ProvideTapeStore", func(context.Context, bub.NoArgs) (tape.Store, error) { return s, nil })
	})
}

// modelFunc adapts a function to [bub.Model], for behaviour that a scripted model cannot express.
type modelFunc func(context.Context, *bub.LLMRequest, func(bub.Event)) (*bub.LLMResult, error)

func (f modelFunc) Generate(ctx context.Context, r *bub.LLMRequest, emit func(bub.Event)) (*bub.LLMResult, error) {
	return f(ctx, r, emit)
}

func newTextEvent(s string) bub.Event { return bub.Event{Kind: bub.EventText, Text: s} }

func newGuestMessage() *bub.Envelope {
	m := bubtest.Message("go")
	m.Operator = false
	return m
}

func getLastRequest(m *bubtest.Model) bub.LLMRequest {
	requests := m.Requests()
	return requests[len(requests)-1]
}

func listRequestedModels(m *bubtest.Model) (names []string) {
	for _, r := range m.Requests() {
		names = append(names, r.Model)
	}
	return names
}

func listToolNames(r bub.LLMRequest) (names []string) {
	for _, t := range r.Tools {
		names = append(names, t.Name)
	}
	return names
}

// summarizeMessages returns one line per message: its role, the last line of its text, and its calls.
func summarizeMessages(messages []bub.Message) (lines []string) {
	for _, m := range messages {
		content := m.Content.String()
		line := fmt.Appendf(nil, "%s: %s", m.Role, content[strings.LastIndex(content, "\n")+1:])
		for _, call := range m.Calls {
			line = fmt.Appendf(line, "<%s>", call.Name)
		}
		lines = append(lines, string(line))
	}
	return lines
}

func assertList[T comparable](t testing.TB, got []T, expected ...T) {
	t.Helper()
	if !slices.Equal(got, expected) {
		t.Errorf("got  %#v\nwant %#v", got, expected)
	}
}

func assertEqual[T comparable](t testing.TB, got, expected T) {
	t.Helper()
	if got != expected {
		t.Errorf("got %#v, expected %#v", got, expected)
	}
}

func assertContains[T any](t testing.TB, got T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("%q is missing from %.2000q", part, fmt.Sprint(got))
		}
	}
}
