package kernel_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/settings"
	"github.com/bubgen/bubgen/runtime/skill"
)

// newGreeterDistribution returns a distribution whose plugin has settings, commands and onboarding prompts.
func newGreeterDistribution() kernel.Distribution {
	return kernel.Distribution{
		Brand:   bub.Brand{Name: "acme-bot", Version: "1.4.0", Description: "Acme's greeter"},
		Plugins: []kernel.Plugin{{Name: "greet", Package: "example.com/greet"}},
		Skills:  []skill.Skill{{Name: "waving", Description: "How to wave.", Sum: "abc"}},
		Baked:   map[string]string{"greet.mark": `"!"`},
		Locked:  []string{"greet.mark"},
		Wire: func(w *kernel.Wiring) error {
			var word, mark string
			var token bub.Secret
			w.Configure(
				settings.Field{Key: "greet.word", Value: &word, Default: "hello", Help: "Word starts a greeting."},
				settings.Field{Key: "greet.mark", Value: &mark},
				settings.Field{Key: "greet.token", Value: &token},
			)
			w.Validate("greet", func() error {
				if word == "rude" {
					return errors.New("greet.word must be polite")
				}
				return nil
			})
			if word == "fatal" {
				return w.Failed("greet", errors.New("cannot say that"))
			}
			greeting, h := word, w.Hooks()
			hooktest.PrependFirst(&h.RunModelStream, "greet.RunModel", func(_ context.Context, in bub.ModelArgs) (bub.Stream, error) {
				return bub.TextStream(greeting + " " + in.Prompt.String() + mark), nil
			})
			workspace := w.Host().Workspace()
			hooktest.PrependEach(&h.RegisterCLICommands, "greet.RegisterCLICommands", func(_ context.Context, in bub.CommandArgs) error {
				whereCommand := &cobra.Command{Use: "where", Run: func(c *cobra.Command, _ []string) { c.Print(workspace) }}
				whereCommand.Flags().String("style", "", "")
				in.Root.AddCommand(whereCommand, &cobra.Command{Use: "fail", RunE: func(*cobra.Command, []string) error { return errors.New("as asked") }})
				return nil
			})
			hooktest.PrependEach(&h.OnboardConfig, "greet.OnboardConfig", func(ctx context.Context, in bub.OnboardArgs) error {
				token, _ := in.Asker.Ask(ctx, bub.Question{Title: "Token", Secret: true})
				word, err := in.Asker.Ask(ctx, bub.Question{Title: "Word", Default: greeting, Choices: []string{"hello", "hi", "ahoy"}})
				return errors.Join(err, in.Settings.Set("greet.token", token), in.Settings.Set("greet.word", word))
			})
			return nil
		},
	}
}

func splitArgs(line string) []string { return strings.Fields(line) }

func TestRunCommandPrintsReplies(t *testing.T) {
	t.Parallel()
	chat := bubtest.NewChannel(t, "cli")
	a := bubtest.Start(t, newGreeterDistribution(), bubtest.WithChannel(chat))
	assertEqual(t, a.Command("run", "you"), bubtest.Exit{Stdout: "[cli:local]\nhello you!\n"})
	assertEqual(t, a.Command(splitArgs("run --channel im --chat-id 7 -- -w")...).Stdout, "[im:7]\nhello -w!\n")
	assertEqual(t, a.Pipe("\ufeffa\r\nb\r\n", "run", "-").Stdout, "[cli:local]\nhello a\nb!\n")
	assertEqual(t, a.Pipe("\xff\xfeh\x00i\x00", "run", "-").Stdout, "[cli:local]\nhello hi!\n")
	assertEqual(t, a.Command("run", ",nope"), bubtest.Exit{Code: 1, Stderr: "acme-bot: unknown command ,nope; ,help lists the commands\n"})
	assertContains(t, a.Pipe(strings.Repeat("x", 9<<20), "run", "-").Stderr, "exceeds the limit of 8 MiB")
	assertList(t, getContents(chat.Sent()))
}

func TestUsageErrorsExitWithStatusTwo(t *testing.T) {
	t.Parallel()
	a := bubtest.Start(t, newGreeterDistribution())
	for line, expected := range map[string]string{
		"run": "needs a message", "run a b": "in quotes", "run -": "is empty", "run --nope a": "unknown flag",
		"rnu": "Did you mean", "tape lst": "unknown command", "gateway now": "unknown command",
		"install x --upgrade": "chosen when the agent is built", "uninstall x": "chosen when the agent is built",
		"-w . update": "chosen when the agent is built", "tape update": `"acme-bot tape"` + "\nsee",
		"-w missing run a": "invalid workspace", "config greet.wrod": `did you mean "greet.word"`, "onboard --set x": "KEY=VALUE",
	} {
		exit := a.Command(splitArgs(line)...)
		assertContains(t, exit.Stderr, expected)
		if exit.Code != 2 || exit.Stdout != "" {
			t.Errorf("%s: %+v", line, exit)
		}
	}
	assertEqual(t, a.Command("fail"), bubtest.Exit{Code: 1, Stderr: "acme-bot: as asked\n"})
}

func TestWorkspaceFlagIsParsedBeforeWiring(t *testing.T) {
	t.Parallel()
	a := bubtest.Start(t, newGreeterDistribution())
	expected := filepath.Join(a.Workspace(), "sub")
	requireNoError(t, os.Mkdir(expected, 0o700))
	for _, line := range []string{"-w sub where", "where --style x --workspace=sub", "where -wsub"} {
		assertEqual(t, a.Command(splitArgs(line)...).Stdout, expected)
	}
}

func TestInvalidSettingsFailOnlyCommandsThatRunTurns(t *testing.T) {
	t.Parallel()
	for word, expectedError := range map[string]string{"rude": "greet: greet.word must be polite", "fatal": "plugin greet: cannot say that"} {
		options := []bubtest.Option{bubtest.Setting("greet.word", word), bubtest.Setting("verbose", "loud")}
		for _, line := range []string{"run hi", "gateway"} {
			exit := bubtest.Execute(t, newGreeterDistribution(), splitArgs(line), options...)
			assertEqual(t, exit.Code, 1)
			assertEqual(t, strings.Count(exit.Stderr, "\n"), 2)
			assertContains(t, exit.Stderr, "ACME_BOT_VERBOSE", "\nacme-bot: "+expectedError+"\n")
		}
		for _, line := range []string{"", "--help", "run --help", "version", "config", "onboard --set greet.word=hi", "completion bash"} {
			if exit := bubtest.Execute(t, newGreeterDistribution(), splitArgs(line), options...); exit.Code != 0 || exit.Stdout == "" {
				t.Errorf("%s: %+v", line, exit)
			}
		}
	}
	assertContains(t, bubtest.Execute(t, newGreeterDistribution(), splitArgs("where"), bubtest.Setting("greet.word", "fatal")).Stderr, "cannot say that")
	assertContains(t, bubtest.Execute(t, newGreeterDistribution(), splitArgs("run hi"), bubtest.Setting("max_turns", "0")).Stderr, "max_turns is 0, but must be at least 1")
}

func TestAPanicInAConstructorNamesThePlugin(t *testing.T) {
	t.Parallel()
	d := kernel.Distribution{
		Plugins: []kernel.Plugin{{Name: "other", Package: "github.com/spf13/cob"}, {Name: "snake", Package: "github.com/spf13/cobra"}},
		Wire:    func(*kernel.Wiring) error { c := new(cobra.Command); c.AddCommand(c); return nil },
	}
	assertEqual(t, bubtest.Execute(t, d, splitArgs("run hi")), bubtest.Exit{Code: 1, Stderr: "acme: plugin snake: panic: Command can't be a child of itself\n"})
}

func TestBrandAppliesToAllOutput(t *testing.T) {
	t.Parallel()
	a := bubtest.Start(t, newGreeterDistribution(), bubtest.Setting("greet.mark", "?"))
	assertEqual(t, filepath.Base(a.Home()), ".acme-bot")
	assertEqual(t, a.Command("version").Stdout, "acme-bot 1.4.0\n")
	assertContains(t, a.Command("--help").Stdout, "Acme's greeter")
	assertContains(t, a.Command("__complete", "config", "").Stdout, "greet.word")
	assertEqual(t, a.Say("you"), "hello you!")
	assertEqual(t, a.Command(splitArgs("onboard --set greet.mark=?")...).Code, 1)
	for _, line := range []string{"-h", "run -h", "gateway -h", "onboard -h", "config -h", "tape import -h", "hooks", "completion zsh", "run ,help", "gateway"} {
		if exit := a.Command(splitArgs(line)...); strings.Contains(strings.ToLower(exit.Stdout+exit.Stderr), "bub") {
			t.Errorf("%s: %+v", line, exit)
		}
	}
}

func TestEnableChannelFlagFailsIfTheSettingIsLocked(t *testing.T) {
	t.Parallel()
	exit := bubtest.Execute(t, kernel.Distribution{Locked: []string{"enabled_channels"}}, splitArgs("gateway --enable-channel im"))
	assertEqual(t, exit.Code, 1)
	assertContains(t, exit.Stderr, "enabled_channels")
}

func TestVersionAsJSON(t *testing.T) {
	t.Parallel()
	var report struct {
		Version string
		Plugins []struct{ Package string }
		Skills  []struct{ Name, SHA256 string }
	}
	requireNoError(t, json.Unmarshal([]byte(bubtest.Execute(t, newGreeterDistribution(), splitArgs("version --json")).Stdout), &report))
	assertEqual(t, report.Version, "1.4.0")
	assertEqual(t, report.Skills[0].Name+" "+report.Skills[0].SHA256, "waving abc")
	assertEqual(t, report.Plugins[0].Package, "example.com/greet")
}

func TestHooksPrintsTheDistributionsCallOrders(t *testing.T) {
	t.Parallel()
	d := newGreeterDistribution()
	d.Hooks = []kernel.Hook{
		{Name: "RunModelStream", Plugins: []string{"greet", "kernel"}},
		{Name: "greet.Score", Plugins: []string{"greet"}},
	}
	assertEqual(t, bubtest.Execute(t, d, splitArgs("hooks")).Stdout, "RunModelStream: greet, kernel\ngreet.Score: greet\n")
}

func TestOnboardPreservesExistingConfig(t *testing.T) {
	t.Parallel()
	a := bubtest.Start(t, newGreeterDistribution())
	path := filepath.Join(a.Home(), "config.yml")
	readConfig := func() string { data, _ := os.ReadFile(path); return string(data) }
	requireNoError(t, os.MkdirAll(a.Home(), 0o700))
	requireNoError(t, os.WriteFile(path, []byte("# mine\nstream_output: true\n"), 0o600))

	exit := a.Pipe("marker-0123456789\nnope\n", "onboard")
	assertEqual(t, exit.Code, 1)
	assertContains(t, exit.Stderr, "must be one of: hello, hi, ahoy; nothing was saved")
	assertEqual(t, readConfig(), "# mine\nstream_output: true\n")

	assertEqual(t, a.Pipe("\ufeffmarker-0123456789\r\n3\r\n", "onboard").Code, 0)
	assertContains(t, readConfig(), "# mine\nstream_output: true\n", "token: marker-0123456789\n", "word: ahoy")
	assertEqual(t, a.Command(splitArgs("onboard --set greet.word=hi --set verbose=loud")...).Code, 1)
	assertEqual(t, a.Command("run", "you").Stdout, "[cli:local]\nahoy you!\n")

	listing := a.Command("config").Stdout + a.Command("config", "greet").Stdout + a.Command("config", "--json").Stdout
	assertContains(t, listing, "config.yml", "manifest (locked)", "[secret]", "Word starts a greeting.", "ACME_BOT_GREET_WORD")
	assertEqual(t, strings.Contains(listing, "marker"), false)
}

func TestEnvFileAppliesOnlyAfterTrust(t *testing.T) {
	t.Parallel()
	a := bubtest.Start(t, newGreeterDistribution())
	assertEqual(t, a.Command("config", "trust").Code, 1)
	requireNoError(t, os.WriteFile(filepath.Join(a.Workspace(), ".env"), []byte("ACME_BOT_GREET_WORD=psst\n"), 0o600))
	exit := a.Pipe("yes\n", "run", "you")
	assertEqual(t, exit.Code, 1)
	assertContains(t, exit.Stderr, "acme-bot config trust")
	assertContains(t, a.Command("config", "trust").Stdout, "ACME_BOT_GREET_WORD")
	assertEqual(t, a.Command("run", "you").Stdout, "[cli:local]\npsst you!\n")
}

func TestInterruptEndsABlockedRunAfterTheTimeout(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		d := newGreeterDistribution()
		d.Wire = func(w *kernel.Wiring) error {
			*w.Config() = bub.Config{MaxTurns: 1, MaxWaiting: 1, MaxSessionWaiting: 1, ShutdownSeconds: 25}
			hooktest.PrependEach(&w.Hooks().LoadState, "bad.LoadState", func(context.Context, bub.TurnArgs) error { <-release; return nil })
			return nil
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start, dir := time.Now(), t.TempDir()
		p := kernel.Process{Environ: []string{"HOME=" + dir}, Dir: dir, Stdout: io.Discard, Stderr: io.Discard, Now: time.Now}
		assertEqual(t, kernel.Execute(ctx, d, p, "run", "hi"), 1)
		assertEqual(t, time.Since(start), 5*time.Second)
	})
}
