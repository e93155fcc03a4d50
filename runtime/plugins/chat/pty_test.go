//go:build unix

package chat_test

import (
	"context"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/settings"
	"github.com/bubgen/bubgen/runtime/skill"
)

// A session is the chat command on a pseudo-terminal.
type session struct {
	t      *testing.T
	master *os.File
	output bubtest.Buffer
	host   bub.Host
	exit   chan int
}

// startChat runs the chat with stage as its model stage. On cleanup it checks that the terminal mode was restored.
func startChat(t *testing.T, home string, stage func(context.Context, bub.Host, bub.ModelArgs, func(bub.Event)) error, extraWirings ...func(*kernel.Wiring)) *session {
	t.Helper()
	s := launchChat(t, home, []string{"chat"}, stage, extraWirings...)
	s.waitUntilIdle()
	return s
}

// launchChat is startChat for the command line args. It does not wait for the prompt.
func launchChat(t *testing.T, home string, args []string, stage func(context.Context, bub.Host, bub.ModelArgs, func(bub.Event)) error, extraWirings ...func(*kernel.Wiring)) *session {
	t.Helper()
	master, slave, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	stderr, err := os.OpenFile(slave.Name(), os.O_WRONLY|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	s := &session{t: t, master: master, exit: make(chan int, 1)}
	s.setWidth(60)
	cooked, _ := term.GetState(int(slave.Fd()))
	go func() { _, _ = io.Copy(&s.output, master) }()

	hosts := make(chan bub.Host, 1)
	d := kernel.Distribution{
		Brand:  bub.Brand{Name: "acme", Namespace: "acme"},
		Skills: []skill.Skill{{Name: "release-notes", Description: "Write them."}},
		Wire: func(w *kernel.Wiring) error {
			hosts <- w.Host()
			if err := settings.Defaults(w.Config()); err != nil {
				return err
			}
			hooktest.PrependFirst(&w.Hooks().RunModelStream, "test.RunModelStream", func(ctx context.Context, in bub.ModelArgs) (bub.Stream, error) {
				return func(yield func(bub.Event, error) bool) {
					if err := stage(ctx, w.Host(), in, func(e bub.Event) { yield(e, nil) }); err != nil {
						yield(bub.Event{}, err)
					}
				}, nil
			})
			for _, add := range extraWirings {
				add(w)
			}
			return wirePlugin(w)
		},
	}
	process := kernel.Process{Environ: []string{"HOME=" + home}, Dir: home, Stdin: slave, Stdout: slave, Stderr: stderr, Now: time.Now}
	go func() {
		defer close(s.exit)
		s.exit <- kernel.Execute(t.Context(), d, process, args...)
	}()
	t.Cleanup(func() {
		for range s.exit {
		}
		if now, _ := term.GetState(int(slave.Fd())); *now != *cooked {
			t.Error("the terminal is still raw")
		}
		if t.Failed() {
			t.Logf("the screen:\n%.3000s", s.renderScreen())
		}
		_, _, _ = stderr.Close(), slave.Close(), master.Close()
	})
	s.host = <-hosts
	return s
}

func (s *session) setWidth(columns uint16) {
	if err := pty.Setsize(s.master, &pty.Winsize{Cols: columns, Rows: 20}); err != nil {
		s.t.Fatal(err)
	}
}

func (s *session) sendKeys(keys string) {
	if _, err := s.master.WriteString(keys); err != nil {
		s.t.Fatal(err)
	}
}

// renderScreen emulates a terminal with unlimited scrollback on the output, and marks the cursor with ▮.
func (s *session) renderScreen() string {
	rows, row, column := []string{""}, 0, 0
	for rest, state := s.output.String(), ansi.NormalState; rest != ""; {
		seq, width, n, next := ansi.DecodeSequence(rest, state, nil)
		rest, state = rest[n:], next
		count, _ := strconv.Atoi(strings.Trim(seq, "\x1b[AC"))
		switch csi := ansi.HasCsiPrefix(seq); {
		case width > 0:
			rows[row], column = rows[row]+seq, column+width
		case seq == "\r":
			column = 0
		case seq == "\n":
			if row++; row == len(rows) {
				rows = append(rows, "")
			}
		case csi && strings.HasSuffix(seq, "A"):
			row -= max(count, 1)
		case csi && strings.HasSuffix(seq, "C"):
			column += max(count, 1)
		case seq == ansi.EraseScreenBelow:
			rows = append(rows[:row], "")
		}
	}
	rows[row] = ansi.Truncate(rows[row], column, "") + "▮" + ansi.TruncateLeft(rows[row], column, "")
	for i := range rows {
		rows[i] = strings.TrimRight(rows[i], " ")
	}
	return strings.Join(rows, "\n")
}

// waitForText waits until the screen contains text.
func (s *session) waitForText(text string) {
	s.t.Helper()
	bubtest.WaitUntil(s.t, strconv.Quote(text), func() bool { return len(s.exit) > 0 || strings.Contains(s.renderScreen(), text) })
	if len(s.exit) > 0 {
		s.t.Fatalf("the chat ended before it showed %q", text)
	}
}

// waitUntilIdle waits for an empty prompt with no turn running.
func (s *session) waitUntilIdle() { s.t.Helper(); s.waitForText("› ▮\n  , commands") }

// quitChat exits the chat, and returns the transcript on the screen.
func (s *session) quitChat() string {
	s.t.Helper()
	s.waitUntilIdle()
	s.sendKeys("\x04")
	if code := <-s.exit; code != 0 {
		s.t.Errorf("exit status %d", code)
	}
	bubtest.WaitUntil(s.t, "the last frame", func() bool { return strings.Contains(s.output.String(), ansi.ResetModeBracketedPaste) })
	_, conversation, _ := strings.Cut(s.renderScreen(), "\n\n")
	return strings.TrimSuffix(conversation, "\n▮")
}

func (s *session) assertFinalTranscript(expected string) {
	s.t.Helper()
	if got := s.quitChat(); got != expected {
		s.t.Errorf("the conversation is:\n%s\nexpected:\n%s", got, expected)
	}
}
