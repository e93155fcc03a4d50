package plan_test

import (
	"go/types"
	"reflect"
	"slices"
	"testing"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/plan"
)

// addConfigurablePlugin adds a plugin that has an int setting for each of settingNames.
func (f *fixture) addConfigurablePlugin(name string, settingNames ...string) *analyze.Config {
	config := new(analyze.Config)
	for _, settingName := range settingNames {
		config.Settings = append(config.Settings, &analyze.Setting{Name: settingName, Type: types.Typ[types.Int], DecodeType: reflect.TypeFor[int]()})
	}
	f.addPlugin(name, f.load).Config = config
	return config
}

func TestSettingKeysAndVariables(t *testing.T) {
	f := newFixture(t)
	f.addConfigurablePlugin("a", "retry.limit")
	f.addConfigurablePlugin("b", "steps").Section = analyze.TopLevel
	f.addConfigurablePlugin("c", "port").VarPrefix = "pg"
	describe := func(s *plan.Setting) string { return s.Key + "=" + s.VariableName("acme") }
	assertNames(t, f.makePlan("a b c", "").Settings, describe, "a.retry.limit=ACME_A_RETRY_LIMIT steps=ACME_STEPS c.port=ACME_PG_PORT")
}

func TestConflictingSettingsAreReported(t *testing.T) {
	f := newFixture(t)
	f.addConfigurablePlugin("a", "limit")
	for _, name := range []string{"a", "a.limit", "a.limit.max", "a_limit", "home"} {
		f.addConfigurablePlugin("b", name).Section = analyze.TopLevel
		f.makePlan("a b", "# b declares "+name, diag.SettingConflict)
	}
}

func TestDerivedManifestOverridesBakedValue(t *testing.T) {
	f := newFixture(t)
	f.addConfigurablePlugin("a", "x", "y", "z")
	f.writeFile("base.toml", "[config.a]\nx = 1\ny = 2\n")
	p := f.makePlan("a", "extends = \"./base.toml\"\n[config]\n\"a.y\" = 3\n")
	assertNames(t, p.Settings, func(s *plan.Setting) string { return s.Key + "=" + s.Baked }, "a.x=1 a.y=3 a.z=")
}

func TestInvalidConfigIsReported(t *testing.T) {
	f := newFixture(t)
	f.addConfigurablePlugin("a", "limit")
	for config, code := range map[string]diag.Code{
		`a.limit = "many"`:             diag.InvalidSettingValue,
		`a.limit = inf`:                diag.InvalidSettingValue,
		`a = 1`:                        diag.InvalidSettingValue,
		`a.limt = 1`:                   diag.UnknownSetting,
		"a.limit = 1\n\"a.limit\" = 2": diag.DuplicateSetting,
	} {
		f.makePlan("a", "[config]\n"+config, code)
	}
}

func TestLockCoverage(t *testing.T) {
	f := newFixture(t)
	f.addConfigurablePlugin("a", "x", "y", "token").Settings[2].Secret = true
	config := f.addConfigurablePlugin("b", "model", "fallback")
	config.Section, config.Settings[1].LockedWith = analyze.TopLevel, "model"
	for lock, expected := range map[string]string{
		"a.x":   "a.x",
		"a":     "a.x a.y",
		"b":     "model fallback",
		"model": "model fallback",
	} {
		locked := slices.DeleteFunc(f.makePlan("a b", `locked = ["`+lock+`"]`).Settings, func(s *plan.Setting) bool { return !s.Locked })
		assertNames(t, locked, func(s *plan.Setting) string { return s.Key }, expected)
	}
	f.makePlan("a", `locked = ["a.token"]`, diag.InvalidLock)
}
