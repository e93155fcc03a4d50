//go:build unix

package agent_test

import (
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

// A terminal is a command that runs on a pseudo-terminal.
type terminal struct {
	*testUser
	cmd    *exec.Cmd
	keys   *os.File
	screen *bubtest.Buffer
	// readOffset is the number of bytes of screen that earlier waits have consumed.
	readOffset int
}

func (u *testUser) startInTerminal(args ...string) *terminal {
	t := &terminal{testUser: u, cmd: u.newCommand(args...), screen: new(bubtest.Buffer)}
	var err error
	t.keys, err = pty.Start(t.cmd)
	u.requireNoError(err)
	u.Cleanup(func() { t.keys.Close() })
	go io.Copy(t.screen, t.keys) //nolint:errcheck // It ends with the command.
	return t
}

// waitAndType waits until text appears after readOffset, and then sends keys.
func (t *terminal) waitAndType(text, keys string) {
	t.Helper()
	bubtest.WaitUntil(t, "the screen to show "+text, func() bool { return strings.Contains(t.screen.String()[t.readOffset:], text) })
	t.readOffset += strings.Index(t.screen.String()[t.readOffset:], text) + len(text)
	t.sendKeys(keys)
}

func (t *terminal) sendKeys(keys string) {
	t.Helper()
	if keys != "" {
		_, err := t.keys.WriteString(keys)
		t.requireNoError(err)
	}
}

func TestCtrlCReachesARunningTool(t *testing.T) {
	u := newBubUser(t)
	u.model.AppendReplies(modeltest.ToolCallReply("bash", `{"cmd":"sleep 600 & echo $! > pid; wait","timeout_seconds":900}`))
	term := u.startInTerminal("run", "take your time")
	bubtest.WaitUntil(t, "the tool to start", func() bool { return strings.HasSuffix(u.readFile("pid"), "\n") })
	term.sendKeys("\x03")
	if term.cmd.Wait() == nil {
		t.Error("an interrupted run exited with 0")
	}
	pid, err := strconv.Atoi(strings.TrimSpace(u.readFile("pid")))
	u.requireNoError(err)
	bubtest.WaitUntil(t, "the tool's own child to end", func() bool {
		return syscall.Kill(pid, 0) != nil || strings.Contains(u.readFile("/proc/"+strconv.Itoa(pid)+"/stat"), ") Z ")
	})

	u.model.AppendReplies(modeltest.TextReply("Stopped, then."))
	u.runTurn("never mind")
	if messages := u.model.LastRequest().Messages; len(messages) != 4 || !strings.HasPrefix(messages[2].Text, "error: ") {
		t.Errorf("the next request does not close the call: %+v", messages)
	}
}

func TestOnboardAsksAgainAfterABadAnswer(t *testing.T) {
	u := newBubUser(t)
	u.writeFile(u.getConfigPath(), "# mine\nmax_steps: 7\n")
	term := u.startInTerminal("onboard")
	term.waitAndType("Model", "gpt-5\n")
	term.waitAndType("invalid model", "")
	term.waitAndType("Model", "openai:mock-1\n")
	term.waitAndType("API key", "sk-typed-in\n")
	term.waitAndType("API base URL", "localhost\n")
	term.waitAndType("scheme http or https", "")
	term.waitAndType("API base URL", u.model.URL+"\n")
	term.waitAndType("empty to skip", "\n")
	term.waitAndType("Saved", "")
	u.requireNoError(term.cmd.Wait())

	u.assertContains(u.readFile(u.getConfigPath()), "# mine\nmax_steps: 7\n")
	info, err := os.Stat(u.getConfigPath())
	if u.requireNoError(err); info.Mode().Perm() != 0o600 {
		t.Errorf("config.yml has the mode %v", info.Mode())
	}
	u.model.RequireKey("sk-typed-in")
	u.model.AppendReplies(modeltest.TextReply("Hello."))
	u.assertContains(u.runTurn("hi"), "Hello.")
}

func TestInvalidPipedAnswerEndsOnboarding(t *testing.T) {
	u := newBubUser(t)
	before := u.readFile(u.getConfigPath())
	e := u.runWithStdin("sk-a-line-early\n\n\n", "onboard")
	u.assertContains(e.stderr, "provider:name", "nothing was saved")
	if e.code != 1 || u.readFile(u.getConfigPath()) != before || strings.Contains(e.stderr, "sk-a-line-early") || strings.Contains(e.stderr, "empty to skip") {
		t.Errorf("it should stop at once, save nothing and repeat no answer: %+v", e)
	}
}
