package settings_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/bubgen/bubgen/runtime/settings"
)

func TestSetPreservesExistingContent(t *testing.T) {
	for name, c := range map[string]struct{ before, key, value, after string }{
		"no file":       {"", "telegram.token", "123", "telegram:\n  token: \"123\"\n"},
		"only comments": {"# mine", "max_steps", "5", "# mine\nmax_steps: 5\n"},
		"comments":      {"# top\nmodel: a # why\nother: [1] # kept\n", "model", "b: c", "# top\nmodel: 'b: c' # why\nother: [1] # kept\n"},
		"empty section": {"telegram: # bot\nx: 1\n", "telegram.allow_users", "1,a", "telegram: # bot\n  allow_users:\n    - \"1\"\n    - a\nx: 1\n"},
		"dotted key":    {"telegram.token: a\n", "telegram.token", "b", "telegram.token: b\n"},
		"alias":         {"x: &x {a: 1}\ntelegram: *x\n", "telegram.token", "b", "x: &x {a: 1}\ntelegram:\n  <<: *x\n  token: b\n"},
		"lone value":    {"", "api_key", "k", "api_key: k\n"},
		"map entry":     {"api_key: k\n", "api_key.groq", "g", "api_key:\n  \"\": k\n  groq: g\n"},
		"masked":        {"api_key: k\n", "api_key", settings.Masked, "api_key: k\n"},
		"removal":       {"# top\nmodel: a\nx: 1\n", "model", "", "# top\nx: 1\n"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newFixture(t)
			if c.before != "" {
				a.writeFile(a.getConfigPath(), c.before)
			}
			s, _ := a.loadStore()
			a.requireNoError(s.Set(c.key, c.value))
			if got := a.readFile(a.getConfigPath()); got != c.after {
				t.Errorf("got:\n%s\nexpected:\n%s", got, c.after)
			}
		})
	}
}

func TestConfigIsPrivateAndStaysALink(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs modes and links")
	}
	a := newFixture(t)
	target := filepath.Join(t.TempDir(), "dotfile")
	a.writeFile(target, "x: 1\n")
	a.requireNoError(os.Symlink(target, a.getConfigPath()))
	s, _ := a.loadStore()
	a.requireNoError(s.Set("model", "m"))
	if info, _ := os.Stat(target); info.Mode() != 0o600 || a.readFile(target) != "x: 1\nmodel: m\n" {
		t.Errorf("mode %v, text %q", info.Mode(), a.readFile(target))
	}
}

func TestSetValidatesKeyAndValue(t *testing.T) {
	s, _ := newFixture(t).loadStore()
	assertContains(t, s.Set("max_step", "1"), "did you mean max_steps?")
	assertContains(t, s.Set("max_steps", "x"), "max_steps: expected an integer")
}

func TestBatchIsAtomic(t *testing.T) {
	a := newFixture(t)
	s, _ := a.loadStore()
	onboard := func(outcome error) error {
		return s.Batch(func() error {
			a.requireNoError(errors.Join(s.Set("model", "m"), s.Set("api_key.groq", "marker-a")))
			model, _ := s.Get("model")
			key, _ := s.Get("api_key.groq")
			if _, err := os.Stat(a.getConfigPath()); err == nil || model != "m" || key != settings.Masked {
				t.Errorf("within the batch: file %v, model %q, key %q", err, model, key)
			}
			return outcome
		})
	}
	assertContains(t, onboard(errors.New("interrupted")), "interrupted")
	a.requireNoError(onboard(nil))
	if _, v := a.loadStore(); v.Model != "m" || v.APIKey["groq"].Reveal() != "marker-a" {
		t.Errorf("values = %+v", v)
	}
}

func TestConcurrentWritersLoseNoUpdate(t *testing.T) {
	a := newFixture(t)
	var writers sync.WaitGroup
	for i := range 8 {
		s, _ := a.loadStore()
		writers.Go(func() {
			if err := s.Set("client_args.k"+strconv.Itoa(i), "1"); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if _, v := a.loadStore(); len(v.Args) != 8 {
		t.Errorf("client_args = %v", v.Args)
	}
}
