package agent_test

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
)

type scriptedAsker []string

func (a *scriptedAsker) Ask(_ context.Context, q bub.Question) (string, error) {
	answer := (*a)[0]
	*a = (*a)[1:]
	return cmp.Or(answer, q.Default), nil
}

func TestOnboarding(t *testing.T) {
	const scalarConfig = "api_key: old\napi_base: b\n"
	for _, c := range []struct {
		name, config string
		locked       []string
		answers      scriptedAsker
		expected     []string
	}{
		{"a new user", "", nil, scriptedAsker{"groq:x", "k", ""}, []string{"k@"}},
		{"nothing changes", scalarConfig, nil, scriptedAsker{"", "", ""}, []string{"old@b"}},
		{"the base URL changes", scalarConfig, nil, scriptedAsker{"", "", "c"}, []string{"old@c"}},
		{"a masked password is preserved", "api_base: http://ann:pass-1234@b\n", nil, scriptedAsker{"", "", ""}, []string{"@http://ann:pass-1234@b"}},
		{"the old key stays with the old provider", scalarConfig + "fallback_models: openai:main\n", nil, scriptedAsker{"groq:x", "", ""}, []string{"@", "old@b"}},
		{"locked settings are not prompted for", "", []string{"model", "api_base"}, scriptedAsker{"k"}, []string{"k@"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			home := t.TempDir()
			if err := os.WriteFile(filepath.Join(home, "config.yml"), []byte(c.config), 0o600); err != nil {
				t.Fatal(err)
			}
			a := bubtest.Start(t, newDistribution(c.locked...), bubtest.Home(home))
			assertEqual(t, a.Hooks.OnboardConfig.Call(t.Context(), bub.OnboardArgs{Settings: a.Settings(), Asker: &c.answers}), nil)
			assertEqual(t, len(c.answers), 0)
			assertList(t, collectModelSpecs(t, c.locked, bubtest.Home(home)), c.expected...)
		})
	}
}

func TestMisspeltProviderIsRejected(t *testing.T) {
	start := func(options ...bubtest.Option) *bubtest.Agent {
		return bubtest.Start(t, newDistribution(), append(options, bubtest.Hooks(func(h *bub.Hooks) {
			// Like the openai plugin, this accepts any provider that has a base URL.
			hooktest.PrependFirst(&h.ProvideModel, "test.ProvideModel", func(_ context.Context, in bub.ProviderArgs) (bub.Model, error) {
				if in.Spec.Base == "" {
					return nil, hook.Skip
				}
				return bubtest.NewModel(), nil
			})
		}))...)
	}
	a := start(bubtest.Setting("api_key", "k"), bubtest.Setting("api_base", "http://gateway"))
	assertContains(t, a.Turn(bubtest.Message(",model opnai:x")).Err, `did you mean "openai"?`)
	assertContains(t, a.Say(",model vllm:x"), "vllm:x")
	exit := a.Pipe("opnai:x\n\n\n", "onboard")
	assertEqual(t, exit.Code, 1)
	assertContains(t, exit.Stderr, `did you mean "openai"?`)
	for _, assignment := range []string{"model=opnai:x", "fallback_models=openai:y,opnai:x"} {
		exit = a.Command("onboard", "--set", assignment)
		assertEqual(t, exit.Code, 1)
		assertContains(t, exit.Stderr, `acme: unknown provider "opnai"; did you mean "openai"?`)
	}
	assertContains(t, a.Command("onboard", "--set", "model=gpt-5").Stderr, "expected provider:name")
	_, err := os.Stat(filepath.Join(a.Home(), "config.yml"))
	assertEqual(t, os.IsNotExist(err), true)
	assertEqual(t, a.Command("onboard", "--set", "model=grok:x", "--set", "api_base.grok=http://server").Code, 0)
	assertEqual(t, start(bubtest.Setting("model", "grok:x")).Command("onboard", "--set", "max_steps=5").Code, 0)
	assertContains(t, start(bubtest.Env("ACME_GROK_API_BASE", "http://server")).Say(",model grok:x"), "grok:x")
}
