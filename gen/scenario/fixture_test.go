package scenario

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/scenario/protocol"
	"github.com/bubgen/bubgen/gen/scenario/runner"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/plugins/agent"
	"github.com/bubgen/bubgen/runtime/record"
	"github.com/bubgen/bubgen/runtime/settings"
	"github.com/bubgen/bubgen/runtime/tape"
)

// A fixture is a project with the brand acme, whose wiring runs in the test's process.
type fixture struct {
	*testing.T
	dir string
	// instructions, writeDescription and resultSuffix are the parts of the brand that tests change.
	instructions, writeDescription, resultSuffix string
	// realModel is the client of the brand's provider, or nil if the provider must not be used.
	realModel bub.Model
	environ   []string

	mu    sync.Mutex
	specs []bub.ModelSpec
}

func newFixture(t *testing.T, scenario string) *fixture {
	t.Parallel()
	f := &fixture{T: t, dir: t.TempDir(), instructions: "You work for Acme. Be brief. Cite sources.", writeDescription: "Write a note."}
	f.environ = []string{"HOME=" + filepath.Join(f.dir, "user"), "USERPROFILE=" + filepath.Join(f.dir, "user")}
	f.writeFile("bub.toml", `name = "acme"`)
	f.writeFile("tests/s.toml", scenario)
	return f
}

func (f *fixture) writeFile(name, text string) {
	path := filepath.Join(f.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) listTools() []bub.Tool {
	type args struct {
		Text string `json:"text"`
	}
	newTool := func(tool bub.Tool, run func(*bub.State, string) (string, error)) bub.Tool {
		tool.Schema = json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"}}}`)
		return bub.Bind(tool, func(_ context.Context, state *bub.State, in args) (string, error) { return run(state, in.Text) })
	}
	writeNote := func(state *bub.State, text string) (string, error) {
		return "written", os.WriteFile(filepath.Join(state.Workspace, "notes.txt"), []byte(text), 0o600)
	}
	jobID := rand.Text()
	return []bub.Tool{
		newTool(bub.Tool{Name: "notes.write", Description: f.writeDescription, Privileged: true}, writeNote),
		newTool(bub.Tool{Name: "notes.publish"}, writeNote),
		newTool(bub.Tool{Name: "notes.erase"}, writeNote),
		newTool(bub.Tool{Name: "job.start"}, func(state *bub.State, _ string) (string, error) {
			return "started " + jobID + " in " + state.Workspace + f.resultSuffix, nil
		}),
		newTool(bub.Tool{Name: "job.stop"}, func(_ *bub.State, id string) (string, error) {
			if id != jobID {
				return "", errors.New("unknown job")
			}
			return "stopped", nil
		}),
	}
}

func (f *fixture) wireBrand(w *kernel.Wiring) error {
	var cfg agent.Config
	if err := settings.Defaults(&cfg); err != nil {
		return err
	}
	w.Configure(
		settings.Field{Key: "model", Value: &cfg.Model, Default: "acme:small"}, settings.Field{Key: "api_key", Value: &cfg.APIKey, Lone: true},
		settings.Field{Key: "system_prompt", Value: &cfg.SystemPrompt}, settings.Field{Key: "max_steps", Value: &cfg.MaxSteps, Default: "10"},
		settings.Field{Key: "spill.threshold", Value: &cfg.Spill.Threshold},
	)
	hooks, tools := w.Hooks(), f.listTools()
	plugin := agent.New(cfg, slog.New(slog.DiscardHandler), w.Host(), hooks)
	hooks.RunModelStream = func(ctx context.Context, args bub.ModelArgs) (bub.Stream, error) {
		return plugin.RunModelStream(ctx, args), nil
	}
	hooks.BuildPrompt = func(_ context.Context, args bub.TurnArgs) (bub.Prompt, error) {
		return plugin.BuildPrompt(args.Message, args.State), nil
	}
	hooks.BuildTapeContext = func(context.Context, bub.NoArgs) (bub.TapeContext, error) { return plugin.BuildTapeContext(), nil }
	hooktest.PrependAll(&hooks.SystemPrompt, "agent", func(_ context.Context, args bub.PromptArgs) (string, error) { return plugin.SystemPrompt(args.State) })
	hooks.ProvideTools = func(context.Context, bub.StateArgs) ([][]bub.Tool, error) { return [][]bub.Tool{tools}, nil }
	hooks.BeforeToolCall = func(_ context.Context, args bub.ToolCallArgs) (*bub.ToolDecision, error) {
		if strings.Contains(string(args.Call.Arguments), "forbidden") {
			return bub.Deny("forbidden word"), nil
		}
		return nil, hook.Skip
	}
	errDatabase := errors.New("the brand's database was opened")
	hooks.ProvideTapeStore = func(context.Context, bub.NoArgs) (tape.Store, error) { return nil, errDatabase }
	hooks.ProvideRecordStore = func(context.Context, bub.NoArgs) (record.Store, error) { return nil, errDatabase }
	hooks.ProvideModel = func(_ context.Context, args bub.ProviderArgs) (bub.Model, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.specs = append(f.specs, args.Spec); f.realModel == nil {
			return nil, bub.Errorf(bub.ErrorConfig, "the brand's provider was used")
		}
		return f.realModel, nil
	}
	return nil
}

// runScenarios runs the scenarios of the manifest in f.dir.
func (f *fixture) runScenarios(options Options) Report {
	m, _ := manifest.Load(filepath.Join(f.dir, "bub.toml"))
	cases, err := new(Loader).ListCases(m)
	if err != nil {
		f.Fatal(err)
	}
	options.Repeat, options.User = max(options.Repeat, 1), protocol.User{Environ: f.environ, Dir: f.dir}
	options.Execute = func(ctx context.Context, _ string, job protocol.Job) (*protocol.Trace, error) {
		return runner.RunJob(ctx, kernel.Distribution{
			Brand: bub.Brand{Name: "acme", Namespace: "acme"}, Instructions: f.instructions, Locked: []string{"max_steps"},
			Tools: kernel.ToolPolicy{Deny: []string{"notes.erase"}, Confirm: []string{"notes.publish"}}, Wire: f.wireBrand,
		}, job), nil
	}
	results, err := RunCases(f.Context(), cases, options)
	if err != nil {
		f.Fatal(err)
	}
	return Report{results, diag.Printer{Dir: f.dir}}
}

// assertOutput runs the scenarios, and checks that the text report contains each of expected.
func (f *fixture) assertOutput(options Options, expected ...string) {
	f.Helper()
	var output strings.Builder
	f.runScenarios(options).WriteText(&output)
	text := strings.ReplaceAll(output.String(), `tests\`, "tests/")
	assertContains(f.T, text, expected...)
}

func assertContains(t *testing.T, got string, expected ...string) {
	t.Helper()
	for _, text := range expected {
		if !strings.Contains(got, text) {
			t.Errorf("expected %q in:\n%s", text, got)
		}
	}
}
