//go:build unix

package shell_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/plugins/shell"
)

// A testSession calls the plugin's tools with one session's state.
type testSession struct {
	*testing.T
	*shell.Plugin
	host  bub.Host
	state *bub.State
}

func newSession(t *testing.T, cfg shell.Config, options ...bubtest.Option) testSession {
	t.Parallel()
	host := bubtest.NewHost(t, options...)
	p := shell.New(cfg, host)
	t.Cleanup(func() { p.Close() })
	return testSession{t, p, host, host.State(bubtest.Message(""))}
}

func formatResult(text string, err error) string {
	return (&bub.ToolResult{Text: text, Err: err}).String()
}

func (s testSession) run(cmd string) string {
	return formatResult(s.Bash(s.Context(), s.state, shell.BashArgs{Cmd: cmd, TimeoutSeconds: 120}))
}

func (s testSession) startBackground(cmd string) string {
	return findShellID(formatResult(s.Bash(s.Context(), s.state, shell.BashArgs{Cmd: cmd, Background: true})))
}

func findShellID(text string) string { return regexp.MustCompile(`bash-\w+`).FindString(text) }

func (s testSession) readOutput(id string, offset int) string {
	return formatResult(s.Output(s.state, shell.OutputArgs{ShellID: id, Offset: offset}))
}

func (s testSession) assertContains(got, part string) {
	s.Helper()
	if !strings.Contains(got, part) {
		s.Errorf("got %.300q, expected %q", got, part)
	}
}

// prepareGrandchild returns a command that starts a long-running process, and functions that wait for that process
// to start and to exit.
func (s testSession) prepareGrandchild() (cmd string, waitForStart, waitForExit func()) {
	path := filepath.Join(s.TempDir(), "fifo")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		s.Fatal(err)
	}
	up, down := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(down)
		fifo, _ := os.Open(path)
		defer fifo.Close()
		close(up)
		_, _ = io.Copy(io.Discard, fifo)
	}()
	newWaiter := func(what string, c chan struct{}) func() {
		return func() {
			bubtest.WaitUntil(s.T, what, func() bool {
				select {
				case <-c:
					return true
				default:
					return false
				}
			})
		}
	}
	return "sleep 300 >'" + path + "' &", newWaiter("a process to start", up), newWaiter("a process to end", down)
}

func TestRun(t *testing.T) {
	s := newSession(t, shell.Config{})
	for cmd, expected := range map[string]string{
		"echo a; echo b >&2; echo c": "a\nb\nc",
		"cat":                        "(no output)",
		"pwd -P":                     s.state.Workspace,
		`printf '\377x'`:             "\uFFFDx",
		"echo why; exit 3":           "error: the command exited with code 3\nwhy",
		"kill -9 $$":                 "error: the command exited with code 137",
		" ":                          "error: cmd is empty; give a command line",
	} {
		if got := s.run(cmd); got != expected {
			t.Errorf("%s: %q", cmd, got)
		}
	}
	s.run("mkdir sub")
	s.assertContains(formatResult(s.Bash(t.Context(), s.state, shell.BashArgs{Cmd: "pwd", Cwd: "sub", TimeoutSeconds: 120})), "/sub")
	s.assertContains(formatResult(s.Bash(t.Context(), s.state, shell.BashArgs{Cmd: "pwd", Cwd: "none", TimeoutSeconds: 120})), "is not a directory")
	s.assertContains(s.run("#"+strings.Repeat("x", 4<<20)), "argument length limit")
}

func TestMissingShellErrorHasFix(t *testing.T) {
	s := newSession(t, shell.Config{Program: "no-such-shell"})
	s.assertContains(s.run("true"), "cannot find the program no-such-shell; install it, or change the setting shell.program")
}

func TestCommandsDoNotInheritSecrets(t *testing.T) {
	s := newSession(t, shell.Config{}, bubtest.Env("ACME_OPENAI_API_KEY", "marker-key"), bubtest.Env("EDITOR", "vi"))
	if got := s.run("env"); strings.Contains(got, "API_KEY") || !strings.Contains(got, "EDITOR=vi") {
		t.Errorf("env = %s", got)
	}
}

func TestATimeoutEndsTheWholeGroup(t *testing.T) {
	s := newSession(t, shell.Config{})
	cmd, _, waitForExit := s.prepareGrandchild()
	s.assertContains(formatResult(s.Bash(t.Context(), s.state, shell.BashArgs{Cmd: cmd + " echo so far; wait", TimeoutSeconds: 3})),
		"timed out after 3 s; raise timeout_seconds, or set background\nso far")
	waitForExit()
}

func TestCancellingEndsTheWholeGroup(t *testing.T) {
	s := newSession(t, shell.Config{})
	cmd, waitForStart, waitForExit := s.prepareGrandchild()
	ctx, cancel := context.WithCancel(t.Context())
	go func() { waitForStart(); cancel() }()
	if _, err := s.Bash(ctx, s.state, shell.BashArgs{Cmd: cmd + " wait", TimeoutSeconds: 300}); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v", err)
	}
	waitForExit()
}

func TestSurvivingDescendantsBecomeBackgroundShell(t *testing.T) {
	s := newSession(t, shell.Config{})
	cmd, waitForStart, waitForExit := s.prepareGrandchild()
	result := s.run(cmd)
	s.assertContains(result, "still running")
	waitForStart()
	s.assertContains(formatResult(s.Kill(s.state, shell.KillArgs{ShellID: findShellID(result)})), "status: exited")
	waitForExit()
}

func TestBackgroundShell(t *testing.T) {
	s := newSession(t, shell.Config{})
	id := s.startBackground("echo one; until [ -e go ]; do sleep 0.02; done; echo two; exit 4")
	bubtest.WaitUntil(t, "output", func() bool {
		return strings.HasSuffix(s.readOutput(id, 0), "status: running\nnext_offset: 4\noutput:\none")
	})

	other, subagent := s, s
	other.state = &bub.State{Session: "webhook:other"}
	s.assertContains(other.readOutput(id, 0), "this session has no shell")
	s.assertContains(formatResult(other.Kill(other.state, shell.KillArgs{ShellID: id})), "this session has no shell")
	subagent.state = s.state.Clone()
	subagent.state.Session = "temp/1"
	s.assertContains(subagent.readOutput(id, 0), "running")

	s.run("touch go")
	bubtest.WaitUntil(t, "the end", func() bool { return strings.Contains(s.readOutput(id, 4), "exited") })
	s.assertContains(s.readOutput(id, 4), "exit_code: 4\nnext_offset: 8\noutput:\ntwo")
}

func TestBackgroundShellsEndWithTheirSession(t *testing.T) {
	for name, end := range map[string]func(testSession){
		"exit":      func(s testSession) { s.Close() },
		"quit":      func(s testSession) { s.AfterToolCall(&bub.ToolCall{Name: "quit"}, &bub.ToolResult{}, s.state) },
		"temporary": func(s testSession) { s.SaveState(s.state.Session) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t, shell.Config{})
			s.state.Session, s.state.Message.SessionID = "temp/1", "temp/1"
			cmd, waitForStart, waitForExit := s.prepareGrandchild()
			s.startBackground(cmd + " wait")
			waitForStart()
			end(s)
			waitForExit()
		})
	}
}

func TestLimits(t *testing.T) {
	s := newSession(t, shell.Config{Program: "sh"})
	got := s.run("echo first; yes | head -c 20000000; echo last")
	if len(got) > 1<<20+100 || !strings.HasPrefix(got, "first") || !strings.HasSuffix(got, "last") {
		t.Errorf("%d bytes", len(got))
	}
	s.assertContains(got, "[18951435 bytes omitted]")
	for range 32 {
		s.startBackground("exec sleep 300")
	}
	s.assertContains(s.run("true"), "32 shells running")
}
