package settings_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/settings"
)

var _ bub.Settings = (*settings.Store)(nil)

type values struct {
	Model    string
	MaxSteps int
	Channels []string
	Users    []string
	Path     string
	APIKey   map[string]settings.Secret
	Args     map[string]any
	Token    settings.Secret
	Servers  []server
}

// A testFixture has a temporary home directory and workspace from which settings are loaded.
type testFixture struct {
	*testing.T
	settings.Options
}

func newFixture(t *testing.T, environ ...string) *testFixture {
	return &testFixture{t, settings.Options{Command: "acme", Prefix: "ACME_", Home: t.TempDir(), Workspace: t.TempDir(), Environ: environ}}
}

func (a *testFixture) getConfigPath() string { return filepath.Join(a.Home, "config.yml") }
func (a *testFixture) getDotenvPath() string { return filepath.Join(a.Workspace, ".env") }

func (a *testFixture) writeFile(path, text string) {
	a.Helper()
	a.requireNoError(os.WriteFile(path, []byte(text), 0o644))
}

func (a *testFixture) readFile(path string) string {
	a.Helper()
	data, err := os.ReadFile(path)
	a.requireNoError(err)
	return string(data)
}

func (a *testFixture) requireNoError(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

func (a *testFixture) loadStore() (*settings.Store, *values) {
	s, v := settings.Load(a.Options), new(values)
	s.Bind(
		settings.Field{Key: "model", Value: &v.Model, Default: "default"},
		settings.Field{Key: "max_steps", Value: &v.MaxSteps, Default: "100"},
		settings.Field{Key: "enabled_channels", Value: &v.Channels, Default: "all"},
		settings.Field{Key: "api_key", Value: &v.APIKey, Lone: true},
		settings.Field{Key: "client_args", Value: &v.Args},
		settings.Field{Key: "servers", Value: &v.Servers},
		settings.Field{Key: "telegram.token", Value: &v.Token},
		settings.Field{Key: "telegram.allow_users", Value: &v.Users},
		settings.Field{Key: "tapestore-sqlite.path", Var: "SQLITE_PATH", Value: &v.Path},
	)
	return s, v
}

func (a *testFixture) approveDotenv(text string) {
	a.Helper()
	a.writeFile(a.getDotenvPath(), text)
	a.requireNoError(settings.Load(a.Options).Trust())
}

func assertContains(t *testing.T, got any, parts ...string) {
	t.Helper()
	text := fmt.Sprint(got)
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
	if strings.Contains(text, "marker") {
		t.Errorf("a secret is in:\n%s", text)
	}
}

func TestSourcePriority(t *testing.T) {
	a := newFixture(t)
	assertModel := func(s *settings.Store, v *values, value, source string) {
		t.Helper()
		list := s.List()
		got := list[slices.IndexFunc(list, func(s settings.Setting) bool { return s.Key == "model" })]
		if v.Model != value || got.Value != value || got.Source != source || s.Err() != nil {
			t.Errorf("model = %q, listed as %+v, %v; expected %q from %s", v.Model, got, s.Err(), value, source)
		}
	}
	assertAfterReload := func(value, source string) { t.Helper(); s, v := a.loadStore(); assertModel(s, v, value, source) }

	assertAfterReload("default", "default")
	a.Baked = map[string]string{"model": `"baked"`}
	assertAfterReload("baked", "manifest")
	a.writeFile(a.getConfigPath(), "# mine\nmodel: file\n")
	assertAfterReload("file", a.getConfigPath()+":2")
	a.approveDotenv("ACME_MODEL=dotenv")
	assertAfterReload("dotenv", "ACME_MODEL in "+a.getDotenvPath())
	a.Environ = []string{"ACME_MODEL="}
	assertAfterReload("dotenv", "ACME_MODEL in "+a.getDotenvPath())
	a.Environ = []string{"ACME_MODEL=null"}
	assertAfterReload("baked", "manifest")
	a.Environ = []string{"ACME_MODEL=variable"}
	s, v := a.loadStore()
	assertModel(s, v, "variable", "ACME_MODEL")
	a.requireNoError(s.Override("model", "flag", "--model"))
	assertModel(s, v, "flag", "--model")
}

func TestLockedSettingIgnoresEverySource(t *testing.T) {
	a := newFixture(t, "ACME_MODEL=variable")
	a.Baked, a.Locked = map[string]string{"model": `"baked"`}, []string{"model", "max_steps", "client_args"}
	a.writeFile(a.getConfigPath(), "model: file\nmax_steps: nonsense\n")
	a.approveDotenv(`ACME_CLIENT_ARGS={"a": 1}`)
	s, v := a.loadStore()
	assertContains(t, s.Override("model", "flag", "--model"), "model is locked in this build of acme; remove --model")
	assertContains(t, s.Set("model", "set"), "locked")
	assertContains(t, s.Set("client_args.a", "1"), "locked")
	if v.Model != "baked" || v.MaxSteps != 100 || v.Args != nil || s.Err() != nil || s.Locked("model_timeout") {
		t.Errorf("values = %+v, %v", v, s.Err())
	}
	assertContains(t, s.Warnings(), "ACME_MODEL: model is locked", "config.yml:2: max_steps is locked", ".env: client_args is locked")
}

const pythonConfig = `model: openai:gpt-5
max_steps: '7'
enabled_channels: telegram, cli
api_key: 12345678
client_args: null
some_python_plugin: {a: 1}
shared: &shared
  allow_users: 42
telegram:
  <<: *shared
  token: 123:abc
  proxy:
tapestore-sqlite.path: 007
`

func TestConfigEncodingsAndLineEndings(t *testing.T) {
	expected := &values{
		Model: "openai:gpt-5", MaxSteps: 7, Channels: []string{"telegram", "cli"}, Users: []string{"42"}, Path: "007",
		APIKey: map[string]settings.Secret{"": settings.NewSecret("12345678")}, Token: settings.NewSecret("123:abc"),
	}
	for name, encode := range listFileEncodings() {
		t.Run(name, func(t *testing.T) {
			a := newFixture(t)
			a.writeFile(a.getConfigPath(), encode(pythonConfig))
			if s, v := a.loadStore(); !reflect.DeepEqual(v, expected) || s.Err() != nil || s.Warnings() != nil {
				t.Errorf("values = %+v, %v, %v", v, s.Err(), s.Warnings())
			}
		})
	}
}

func listFileEncodings() map[string]func(string) string {
	windows := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	return map[string]func(string) string{
		"clean": func(text string) string { return text },
		"CRLF":  windows,
		"CR":    func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
		"BOM":   func(text string) string { return "\uFEFF" + text },
		"UTF-16": func(text string) string {
			text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows(text))
			return text
		},
	}
}

func TestEveryErrorHasItsPosition(t *testing.T) {
	a := newFixture(t, "ACME_MAX_STEPS=lots")
	a.writeFile(a.getConfigPath(), "mdel: x\nservers:\n  - comand: a\n  - retries: marker\ntelegram:\n  tokn: marker\n  token: [marker]\ntapestore-sqlite: here\n")
	s, v := a.loadStore()
	assertContains(t, s.Err(), `ACME_MAX_STEPS: max_steps: expected an integer, not the string "lots"; write digits`,
		"config.yml:4: servers.1.retries: expected an integer", "config.yml:7: telegram.token: expected a string, not a list")
	assertContains(t, s.Warnings(), "config.yml:1: mdel is not a setting; did you mean model?", "config.yml:3: servers.0.comand: unknown key",
		"config.yml:6: telegram.tokn is not a setting; did you mean telegram.token?", "config.yml:8: tapestore-sqlite is a section")
	if v.MaxSteps != 100 {
		t.Errorf("max_steps = %d", v.MaxSteps)
	}
}

func TestInvalidConfigIsReportedAndNotOverwritten(t *testing.T) {
	bomb := []byte("a0: &a0 [x, x]\n")
	for i := range 40 {
		bomb = fmt.Appendf(bomb, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, expected := range map[string]string{
		"model: a\napi_key: marker: x\n": "config.yml:2: not valid YAML",
		"api_key: *marker\n":             "a value starts with *",
		"- marker\n":                     "config.yml:1: expected settings",
		"a: &a {<<: *a}\n":               "counting aliases",
		string(bomb):                     "counting aliases",
		"model: a\nmax_steps:\u00a07\n":  "config.yml:2: a no-break space",
		strings.Repeat("#", 1<<20+1):     "larger than 1024 KiB",
	} {
		a := newFixture(t)
		a.writeFile(a.getConfigPath(), text)
		s, _ := a.loadStore()
		assertContains(t, s.Err(), expected)
		assertContains(t, s.Set("model", "x"), expected)
		if a.readFile(a.getConfigPath()) != text {
			t.Errorf("Set changed %.40q", text)
		}
	}
}

func TestSecretsAreMaskedAndWithheld(t *testing.T) {
	a := newFixture(t, "PATH=/bin", "ACME_MODEL=m", "ACME_TELEGRAM_TOKEN=1:marker-a", "ACME_GROQ_API_KEY=marker-b", "OPENAI_API_KEY=marker-c",
		"COPY=marker-b", "ACME_API_KEY=ollama", "ACME_HOME=/h")
	a.writeFile(a.getConfigPath(), "telegram: {token: marker-d}\nclient_args: {headers: {Authorization: Bearer marker-e}, max_tokens: x}\nservers: [{token: marker-f}]\n")
	a.approveDotenv("ACME_MISTRAL_API_KEY=marker-g\nEDITOR=vi\n")
	s, _ := a.loadStore()
	if got := s.SecretVar("OPENAI_API_KEY").Reveal(); got != "marker-c" {
		t.Errorf("SecretVar = %q", got)
	}
	if got, expected := s.Environ(), []string{"PATH=/bin", "ACME_MODEL=m", "ACME_HOME=/h", "EDITOR=vi"}; !slices.Equal(got, expected) {
		t.Errorf("Environ = %q", got)
	}
	assertContains(t, s.Redact("ollama 1:marker-a 1%3Amarker-a marker-b marker-c marker-d Bearer marker-e marker-f marker-g"), "ollama [secret]")
	assertContains(t, s.List(), `{"headers":{"Authorization":"[secret]"},"max_tokens":"x"}`)
	for key, expected := range map[string]string{"telegram.token": "[secret]", "api_key": "[secret]", "client_args.max_tokens": "x", "enabled_channels": "all", "nothing": "", "model.x": ""} {
		if got, ok := s.Get(key); got != expected || ok != (expected != "") {
			t.Errorf("Get(%s) = %q, %v", key, got, ok)
		}
	}
}

func TestCredentialsWithinValuesAreMaskedAndWithheld(t *testing.T) {
	a := newFixture(t, "PATH=/usr/lib/postgresql/bin", "PGUSER=postgres", "ACME_TELEGRAM_TOKEN=postgres://postgres:postgres@db",
		`ACME_CLIENT_ARGS={"headers": {"Helicone-Auth": "Bearer marker-a"}}`, "ACME_MODEL=https://ann:marker%2Fb@host/?api_key=marker-c",
		"ACME_GROQ_API_BASE=https://ann:marker-d@host", "CURL_ARGS=-H x:marker-e")
	a.writeFile(a.getConfigPath(), "client_args: {token: marker-f}\n")
	s, _ := a.loadStore()
	s.Hide("marker-e")
	if got, expected := s.Environ(), []string{"PATH=/usr/lib/postgresql/bin", "PGUSER=postgres"}; !slices.Equal(got, expected) {
		t.Errorf("Environ = %q", got)
	}
	if got := fmt.Sprint(s.List(), s.Redact("marker-a marker/b marker-c marker-d marker-e marker-f")); strings.Contains(got, "marker") {
		t.Errorf("a secret shows in %s", got)
	}
	assertContains(t, s.Redact("postgres as postgres:postgres@db"), "postgres as [secret]@db")
}

func TestManifestRejectsCredentials(t *testing.T) {
	for text, isRejected := range map[string]bool{
		`{"default_headers": {"Authorization": "Bearer marker-a"}}`:   true,
		`{"headers": {"X-Subscription-Key": "marker-0123456789"}}`:    true,
		`["https://ann:marker-b@host"]`:                               true,
		`"https://host/v1?api_key=marker-c"`:                          true,
		`{"headers": {"Authorization": "Bearer ${DOCS_TOKEN}"}}`:      false,
		`{"prompt_cache_key": "release-assistant", "max_tokens": 10}`: false,
		`{"args": ["--token", "marker-d"]}`:                           true,
		`["-e", "API_KEY=marker-e"]`:                                  true,
		`["--token", "${DOCS_TOKEN}"]`:                                false,
		`["token:read", "secret:write"]`:                              false,
		`"ssh://git@host/repo"`:                                       false,
	} {
		err := settings.Field{Value: new(any)}.SetJSON(text)
		if (err != nil) != isRejected || strings.Contains(fmt.Sprint(err), "marker") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestAFileWithASecretIsMadePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("files have no such mode here")
	}
	for text, expected := range map[string]os.FileMode{"api_key: marker-a": 0o600, "model: m": 0o644} {
		a := newFixture(t)
		a.writeFile(a.getConfigPath(), text)
		a.requireNoError(os.Chmod(a.getConfigPath(), 0o644))
		a.loadStore()
		info, err := os.Stat(a.getConfigPath())
		if a.requireNoError(err); info.Mode() != expected {
			t.Errorf("%s: the mode is %v", text, info.Mode())
		}
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(pythonConfig)
	f.Add("telegram: &t {a: 1}\napi_key: *t\nservers: [*t]\n")
	f.Add("---\n# nothing\n")
	f.Fuzz(func(t *testing.T, text string) {
		a := newFixture(t)
		a.writeFile(a.getConfigPath(), text)
		s, _ := a.loadStore()
		s.Warnings()
		s.List()
		if s.Set("telegram.allow_users", "1,ann") != nil {
			return
		}
		if _, v := a.loadStore(); !slices.Equal(v.Users, []string{"1", "ann"}) {
			t.Errorf("after Set, users = %q in:\n%s", v.Users, a.readFile(a.getConfigPath()))
		}
	})
}

func BenchmarkStart(b *testing.B) {
	opts := settings.Options{Prefix: "ACME_", Home: b.TempDir(), Workspace: b.TempDir(), Environ: os.Environ()}
	if err := os.WriteFile(filepath.Join(opts.Home, "config.yml"), []byte(pythonConfig), 0o600); err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for b.Loop() {
		s, _ := (&testFixture{Options: opts}).loadStore()
		s.Warnings()
	}
}

func TestPlaceholderKeysAreNotMasked(t *testing.T) {
	for key, expected := range map[string]string{
		"not-needed": "not-needed", "lm-studio": "lm-studio", "sk-no-key-required": "sk-no-key-required", "YOUR_API_KEY": "YOUR_API_KEY",
		"not-needed-7": settings.Masked, "correct-horse": settings.Masked,
	} {
		s, _ := newFixture(t, "ACME_API_KEY="+key).loadStore()
		if got := s.Redact(key); got != expected {
			t.Errorf("Redact(%q) = %q, expected %q", key, got, expected)
		}
	}
}

func TestMisspeltVariableCausesWarning(t *testing.T) {
	s, _ := newFixture(t, "ACME_MAX_STEP=3", "ACME_MODEL=m", "ACME_HOME=/h", "ACME_XAI_API_KEY=k", "ACME_UNRELATED=1", "MAX_STEP=3").loadStore()
	if got, expected := s.Warnings(), []string{"ACME_MAX_STEP is not a setting; did you mean ACME_MAX_STEPS?"}; !slices.Equal(got, expected) {
		t.Errorf("Warnings = %q, expected %q", got, expected)
	}
}
