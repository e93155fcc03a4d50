package agent_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/plugins/agent"
	"github.com/bubgen/bubgen/runtime/settings"
	"github.com/bubgen/bubgen/runtime/tape"
)

// collectModelSpecs runs a turn in which every model fails, and returns the "key@base" and headers of each.
func collectModelSpecs(t *testing.T, locked []string, options ...bubtest.Option) (specs []string) {
	t.Helper()
	a := bubtest.Start(t, newDistribution(locked...), append(options, bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.ProvideModel, "test.ProvideModel", func(_ context.Context, in bub.ProviderArgs) (bub.Model, error) {
			specs = append(specs, fmt.Sprintf("%s@%s%s", in.Spec.Key.Reveal(), in.Spec.Base, in.Spec.Headers["X"]))
			return nil, errors.New("down")
		})
	}))...)
	a.Turn(bubtest.Message("go"))
	return specs
}

func TestKeysAreSentOnlyToTheirHosts(t *testing.T) {
	for _, c := range []struct{ name, env, locked, main, fallback string }{
		{"a scalar key", "API_KEY=k", "", "k@", "@"},
		{"a scalar base URL", "API_BASE=b", "", "@b", "@"},
		{"a gateway", "API_KEY=k API_BASE=b", "", "k@b", "k@b"},
		{"a gateway, and a fallback with its own base URL", "API_KEY=k API_BASE=b GROQ_API_BASE=g", "", "k@b", "@g"},
		{"a gateway, and a fallback with its own key", "API_KEY=k API_BASE=b GROQ_API_KEY=g", "", "k@b", "g@"},
		{"a gateway that the model's provider overrides", "API_KEY=k API_BASE=b OPENAI_API_BASE=o", "", "@o", "k@b"},
		{"a scalar key and a provider base URL", "API_KEY=k OPENAI_API_BASE=o", "", "k@o", "@"},
		{"maps, overridden by a variable", `API_KEY={"openai":"o","groq":"g"} API_BASE={"groq":"b"} GROQ_API_KEY=v`, "", "o@", "v@b"},
		{"headers", `CLIENT_ARGS={"extra_headers":{"X":"+header"}}`, "", "@+header", "@"},
		{"a locked model does not lock the base URL", "API_KEY=k OPENAI_API_BASE=o", "model", "k@o", "@"},
		{"a locked base URL", "API_KEY=k OPENAI_API_BASE=o GROQ_API_BASE=g", "api_base", "k@", "@"},
	} {
		t.Run(c.name, func(t *testing.T) {
			options := []bubtest.Option{bubtest.Setting("fallback_models", "groq/b:free")}
			for variable := range strings.FieldsSeq(c.env) {
				name, value, _ := strings.Cut(variable, "=")
				options = append(options, bubtest.Env("ACME_"+name, value))
			}
			assertList(t, collectModelSpecs(t, strings.Fields(c.locked), options...), c.main, c.fallback)
		})
	}
}

func TestInvalidSettingErrorsNameFix(t *testing.T) {
	for _, c := range []struct{ key, value, expected string }{
		{"model", "gpt-5", "expected provider:name"},
		{"model", "nowhere:x", `no plugin of acme implements provider "nowhere"`},
		{"fallback_models", "groq:", "fallback_models"},
		{"max_steps", "0", "max_steps is 0; set it to 1 or more"},
		{"client_args", `{"default_headers":"x"}`, "must map header names"},
	} {
		exit := bubtest.Execute(t, newDistribution(), []string{"run", "hi"}, bubtest.Setting(c.key, c.value))
		assertEqual(t, exit.Code, 1)
		assertContains(t, exit.Stderr, c.expected)
	}
}

func TestOverridesPersistAcrossHandoffsAndRestarts(t *testing.T) {
	tapes, workspace := withStore(new(tape.Memory)), bubtest.Workspace(t.TempDir())
	before := startAgent(t, bubtest.NewModel(), tapes, workspace)
	before.Say(",model groq:b")
	before.Say(",reasoning_effort high")
	before.Say(",tape.handoff")
	assertContains(t, before.Turn(bubtest.Message(",model b")).Err, "provider:name")

	model := bubtest.NewModel(slices.Repeat([]bubtest.Step{bubtest.Say("ok")}, 4)...)
	a := startAgent(t, model, tapes, workspace)
	assertEqual(t, a.Say(",model"), "* groq:b\n  openai:main")
	assertEqual(t, a.Say(",reasoning_effort"), "high")
	a.Say("go")
	assertEqual(t, getLastRequest(model).ReasoningEffort, "high")
	a.Say(",subagent task")
	a.Say(",model default")
	a.Say(",reasoning_effort default")
	for _, m := range []*bub.Envelope{bubtest.Message("go"), newGuestMessage()} {
		m.Context = map[string]string{"model": "groq:once"}
		a.Turn(m)
	}
	assertEqual(t, getLastRequest(model).ReasoningEffort, "")
	assertList(t, listRequestedModels(model), "groq:b", "groq:b", "groq:once", "openai:main")
}

func TestLockedModelCannotBeOverridden(t *testing.T) {
	tapes, workspace := withStore(new(tape.Memory)), bubtest.Workspace(t.TempDir())
	before := startAgent(t, bubtest.NewModel(), tapes, workspace)
	before.Say(",model groq:b")
	before.Say(",reasoning_effort high")

	locked := []string{"model"}
	for field := range reflect.TypeFor[agent.Config]().Fields() {
		if field.Tag.Get("lockedwith") == "model" {
			locked = append(locked, settings.Name(field.Name))
		}
	}
	d := newDistribution(locked...)
	d.Baked["completion_args"] = `{"reasoning_effort":"low"}`
	model := bubtest.NewModel(bubtest.Call("subagent", `{"prompt":"x","model":"groq:b"}`), bubtest.Repeat(), newFailingStep("down"))
	a := bubtest.Start(t, d, bubtest.WithModel(model), tapes, workspace,
		bubtest.Setting("fallback_models", "groq:b"), bubtest.Setting("completion_args", `{"model":"b"}`))

	assertContains(t, a.Turn(bubtest.Message(",model groq:b")).Err, "model is locked in this build of acme")
	assertContains(t, a.Turn(bubtest.Message(",reasoning_effort high")).Err, "locked")
	assertEqual(t, a.Say(",model"), "* openai:main (locked)")
	assertContains(t, a.Say("go"), "model is locked")
	m := bubtest.Message("go")
	m.Context = map[string]string{"model": "groq:b"}
	a.Turn(m)
	assertList(t, listRequestedModels(model), "openai:main", "openai:main", "openai:main")
	assertEqual(t, fmt.Sprint(getLastRequest(model).Extra, getLastRequest(model).ReasoningEffort), "map[reasoning_effort:low]")
}
