package eye

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/settings"
	"github.com/bubgen/bubgen/runtime/skill"
)

// beijing is a time zone whose date often differs from the UTC date.
var beijing = time.FixedZone("CST", 8*60*60)

func requireProgram(t *testing.T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return path
}

type testAgent struct {
	*bubtest.Agent
	*watcher
	t *testing.T
}

// startAgent starts an agent with the plugin, wired as in generated code. configure may modify the watcher first.
func startAgent(t *testing.T, configure func(*watcher), options ...bubtest.Option) testAgent {
	t.Helper()
	body, err := Skills.ReadFile("skills/" + skillName + "/" + skill.FileName)
	if err != nil {
		t.Fatal(err)
	}
	a := testAgent{t: t}
	a.Agent = bubtest.Start(t, kernel.Distribution{
		Skills: []skill.Skill{{Name: skillName, Files: []skill.File{{Path: skill.FileName, Data: string(body)}}}},
		Wire: func(w *kernel.Wiring) error {
			var cfg Config
			if err := settings.Defaults(&cfg); err != nil {
				return err
			}
			p := New(cfg, w.Host(), w.Logger("eye"))
			p.watcher.goos, p.watcher.dailyLog.zone = "linux", beijing
			if configure(p.watcher); a.watcher == nil {
				a.watcher = p.watcher
			}
			hooks := w.Hooks()
			hooktest.PrependAll(&hooks.ProvideChannels, "eye.ProvideChannels", func(context.Context, bub.ChannelArgs) ([]bub.Channel, error) {
				return p.ProvideChannels(), nil
			})
			hooktest.PrependEach(&hooks.LoadState, "eye.LoadState", func(_ context.Context, in bub.TurnArgs) error {
				p.LoadState(in.Message, in.State)
				return nil
			})
			hooktest.PrependEach(&hooks.RegisterCLICommands, "eye.RegisterCLICommands", func(_ context.Context, in bub.CommandArgs) error {
				p.RegisterCLICommands(in.Root)
				return nil
			})
			return nil
		},
	}, options...)
	return a
}

func useDefaults(*watcher) {}

// mustListSegments returns the segments in state s.
func (a testAgent) mustListSegments(s segmentState) []segment {
	a.t.Helper()
	segments, err := a.segments.listSegments(s)
	if err != nil {
		a.t.Fatal(err)
	}
	return segments
}

// newSegment returns a segment in state s that starts minutes after 09:00 Beijing time.
func newSegment(minutes int, s segmentState) segment {
	return segment{startAgent: time.Date(2026, 3, 1, 1, minutes, 0, 0, time.UTC), state: s}
}

// writeSegment creates a zero-filled file of size bytes for s.
func (a testAgent) writeSegment(s segment, size int) {
	a.t.Helper()
	if err := errors.Join(a.segments.createDirs(), os.WriteFile(a.segments.getPath(s), make([]byte, size), 0o600)); err != nil {
		a.t.Fatal(err)
	}
}
