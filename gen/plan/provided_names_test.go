package plan_test

import (
	"reflect"
	"testing"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/pack"
	"github.com/bubgen/bubgen/gen/plan"
)

// newProviderFixture returns a fixture with substitutes for built-in plugins, and the plugin custom, which declares
// no names.
func newProviderFixture(t *testing.T) *fixture {
	f := newFixture(t)
	models, channels := &analyze.Spec{Name: analyze.ModelHook}, &analyze.Spec{Name: analyze.ChannelHook}
	contract := f.program.Contract
	contract.Specs = append(contract.Specs, models, channels)
	addStringSettings(contract, analyze.TopLevel, "enabled_channels")
	contract.Config.Settings[0].DecodeType = reflect.TypeFor[[]string]()
	addBuiltin := func(name string, spec *analyze.Spec) *analyze.Package {
		pkg := f.addPlugin(name, spec)
		pkg.Path, pkg.Impls[0].Provides = manifest.BuiltinPackage(name), []string{name}
		f.program.Plugins[pkg.Path] = pkg
		return pkg
	}
	agent := addBuiltin("agent", f.load)
	addStringSettings(agent, analyze.TopLevel, "fallback_models", "model", "api_base")
	agent.Config.Settings[0].DecodeType = reflect.TypeFor[[]string]()
	addBuiltin("openai", models)
	addBuiltin("anthropic", models)
	addBuiltin("telegram", channels)
	f.addPlugin("custom", models, channels)
	return f
}

func TestProvidedNamesAreChecked(t *testing.T) {
	const openai, custom = "'openai'", "'openai', 'x.test/custom'"
	for _, test := range []struct{ plugins, toml, expected string }{
		{openai, "config.model = 'OpenAI/gpt-5'", ""},
		{openai, "config.model = 'opnai:gpt-5'", "error unknown-provider"},
		{openai, "config.model = 'gpt-5'", "error unknown-provider"},
		{openai, "config.fallback_models = ['openai:a', 'opnai:b']", "error unknown-provider"},
		{openai, "config.model = 'opnai:a'\nconfig.api_base = 'http://localhost'", ""},
		{openai, "config.model = 'internal:a'", "warning unknown-provider"},
		{openai, "config.model = 'internal:a'\nlocked = ['api_base']", "error unknown-provider"},
		{"'anthropic'", "config.model = 'openai:gpt-5'", "error unknown-provider"},
		{custom, "config.model = 'internal:a'", ""},
		{custom, "config.model = 'opnai:a'", "warning unknown-provider"},
		{openai, "config.enabled_channels = ['all', 'telegram', '!discord']", ""},
		{openai, "config.enabled_channels = ['telgram']", "error unknown-channel"},
		{openai, "config.enabled_channels = 'all, !telgram'", "error unknown-channel"},
		{openai, "config.enabled_channels = ['discord']", "error unknown-channel"},
		{custom, "config.enabled_channels = ['discord']", ""},
		{custom, "config.enabled_channels = ['telgram']", "warning unknown-channel"},
	} {
		t.Run(test.toml, func(t *testing.T) {
			f := newProviderFixture(t)
			mf, _ := manifest.Load(f.writeFile("bub.toml", "plugins = ['agent', 'telegram', "+test.plugins+"]\n"+test.toml))
			_, problems := plan.Make(mf, "x.test/cmd/acme", f.program, new(pack.SourceCache))
			assertNames(t, problems, summarizeDiagnostic, test.expected)
		})
	}
}

func summarizeDiagnostic(d *diag.Diagnostic) string {
	if d.Warning {
		return "warning " + string(d.Code)
	}
	return "error " + string(d.Code)
}

func TestSettingOfExcludedPluginIsReported(t *testing.T) {
	result := newFinalFixture(t, "config.guard.deny = 'x'\nconfig.prompt = 'y'").makePlan("", extendsBase+"without = ['guard']")
	assertNames(t, result.Advice, summarizeDiagnostic, "warning dropped-setting")
}
