package bubtest

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/bubgen/bubgen/internal/suggest"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/settings"
)

// An Option changes how an agent is started.
type Option func(*launchConfig)

type launchConfig struct {
	t testing.TB
	// settingKeys holds the key of each [Setting] option.
	settingKeys     []string
	base            kernel.Distribution
	home, workspace string
	environ         []string
	now             func() time.Time
	approver        bub.Approver
	// fallbacks are wired before the distribution and overrides after it. Wiring
	// prepends to the tables, so overrides are called first and fallbacks last.
	fallbacks, overrides []func(*kernel.Wiring) error
}

// Setting sets the environment variable of the setting key to value. The test fails if
// the agent has no such setting. If a plugin gives the variable a custom name, use [Env].
func Setting(key, value string) Option {
	return func(s *launchConfig) {
		s.settingKeys = append(s.settingKeys, key)
		Env(s.base.Brand.Var(key), value)(s)
	}
}

// Env sets an environment variable. An agent inherits only PATH, and the variables that Windows needs, from the test.
func Env(name, value string) Option {
	return func(s *launchConfig) { s.environ = append(s.environ, name+"="+value) }
}

// Home uses dir as the agent's home instead of a new directory, to simulate a restart or a second process.
func Home(dir string) Option { return func(s *launchConfig) { s.home = dir } }

// Workspace uses dir as the agent's workspace instead of a new directory.
func Workspace(dir string) Option { return func(s *launchConfig) { s.workspace = dir } }

// Clock sets the source of the timestamps in tapes and records.
func Clock(now func() time.Time) Option { return func(s *launchConfig) { s.now = now } }

// Wire adds wiring that runs after the distribution's, so that what it prepends to
// a table with package [hooktest] is called first. Of several options, the earliest
// is wired last. It runs again for each [Agent.Command].
func Wire(wire func(*kernel.Wiring) error) Option {
	return func(s *launchConfig) { s.overrides = slices.Insert(s.overrides, 0, wire) }
}

// Hooks is [Wire] for wiring that only adds to the tables.
func Hooks(add func(*bub.Hooks)) Option {
	return Wire(func(w *kernel.Wiring) error { add(w.Hooks()); return nil })
}

// Tools adds tools, which take precedence over the distribution's tools of the same name.
func Tools(tools ...bub.Tool) Option {
	return Hooks(func(h *bub.Hooks) {
		hooktest.PrependAll(&h.ProvideTools, "test.ProvideTools", func(context.Context, bub.StateArgs) ([]bub.Tool, error) { return tools, nil })
	})
}

// WithModel makes model the client for every provider. If the distribution has no
// model stage, a minimal loop calls model and runs its tool calls. If model is a
// [Model], the test fails if it ends before all steps have run.
func WithModel(model bub.Model) Option {
	return func(s *launchConfig) {
		if scripted, ok := model.(interface{ checkStepsUsed() error }); ok {
			s.t.Cleanup(func() {
				if err := scripted.checkStepsUsed(); err != nil && !s.t.Failed() && !s.t.Skipped() {
					s.t.Error(err)
				}
			})
		}
		Hooks(func(h *bub.Hooks) {
			hooktest.PrependFirst(&h.ProvideModel, "test.ProvideModel", func(context.Context, bub.ProviderArgs) (bub.Model, error) { return model, nil })
		})(s)
		s.fallbacks = slices.Insert(s.fallbacks, 0, func(w *kernel.Wiring) error {
			hooktest.PrependFirst(&w.Hooks().RunModelStream, "test.RunModelStream", func(ctx context.Context, in bub.ModelArgs) (bub.Stream, error) {
				return runModelLoop(ctx, w.Host(), model, in), nil
			})
			return nil
		})
	}
}

// WithChannel adds a fake channel.
func WithChannel(c *Channel) Option {
	return Hooks(func(h *bub.Hooks) {
		hooktest.PrependAll(&h.ProvideChannels, "test.ProvideChannels", func(_ context.Context, in bub.ChannelArgs) ([]bub.Channel, error) {
			return []bub.Channel{&boundChannel{c, in.Handle}}, nil
		})
	})
}

func newLaunchConfig(t testing.TB, d kernel.Distribution, options []Option) *launchConfig {
	d.Brand.Name = cmp.Or(d.Brand.Name, "acme")
	d.Brand.Namespace = cmp.Or(d.Brand.Namespace, d.Brand.Name)
	s := &launchConfig{t: t, base: d, now: time.Now}
	for _, name := range []string{"PATH", "PATHEXT", "SYSTEMROOT", "COMSPEC"} {
		if value, ok := os.LookupEnv(name); ok {
			Env(name, value)(s)
		}
	}
	userHome := t.TempDir()
	Env("HOME", userHome)(s)
	Env("USERPROFILE", userHome)(s)
	for _, option := range options {
		option(s)
	}
	if s.home != "" {
		Env(d.Brand.Var("home"), s.home)(s)
	}
	if s.workspace == "" {
		s.workspace = t.TempDir()
	}
	return s
}

func (s *launchConfig) newProcess(stdin io.Reader, stdout, stderr io.Writer) kernel.Process {
	return kernel.Process{Environ: s.environ, Dir: s.workspace, Stdin: stdin, Stdout: stdout, Stderr: stderr, Now: s.now}
}

func (s *launchConfig) newDistribution(observe func(*kernel.Wiring)) kernel.Distribution {
	d := s.base
	d.Wire = func(w *kernel.Wiring) error {
		observe(w)
		isWired := false
		defer func() {
			if configureKernel(w); isWired { // After a failure, the later plugins' settings may be unbound.
				s.checkSettingKeys(w.Host().Settings().(*settings.Store))
			}
		}()
		for _, wire := range slices.Concat(s.fallbacks, []func(*kernel.Wiring) error{s.base.Wire}, s.overrides) {
			if wire == nil {
				continue
			}
			if err := wire(w); err != nil {
				return err
			}
		}
		isWired = true
		return nil
	}
	return d
}

// checkSettingKeys fails the test for each [Setting] option whose variable no setting in store reads.
func (s *launchConfig) checkSettingKeys(store *settings.Store) {
	var keys []string
	variables := map[string]string{}
	for _, setting := range store.List() {
		keys, variables[setting.Key] = append(keys, setting.Key), setting.Variable
	}
	for _, key := range s.settingKeys {
		switch closest, hasClosest := suggest.FindClosestMatch(key, keys); {
		case slices.Contains(slices.Collect(maps.Values(variables)), s.base.Brand.Var(key)):
		case variables[key] != "":
			s.t.Errorf("the setting %s has the custom variable %s; set that with bubtest.Env", key, variables[key])
		case hasClosest:
			s.t.Errorf("unknown setting %q; did you mean %q?", key, closest)
		default:
			s.t.Errorf("unknown setting %q; set any other variable with bubtest.Env", key)
		}
	}
}

// configureKernel binds the kernel's own settings, unless generated code has.
func configureKernel(w *kernel.Wiring) {
	if _, bound := w.Host().Settings().Get("max_turns"); bound {
		return
	}
	configureSection(w, "", reflect.ValueOf(w.Config()).Elem())
}

// configureSection binds each field of the struct section to the setting of its name after prefix.
func configureSection(w *kernel.Wiring, prefix string, section reflect.Value) {
	for field, value := range section.Fields() {
		if key := prefix + settings.Name(field.Name); value.Kind() == reflect.Struct {
			configureSection(w, key+".", value)
		} else {
			w.Configure(settings.Field{Key: key, Value: value.Addr().Interface(), Default: field.Tag.Get("default")})
		}
	}
}
