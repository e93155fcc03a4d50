//go:build unix

package child_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/child"
)

func newShellCommand(text string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-c", text)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	return cmd
}

// startAndReadFirstLine calls launch to start cmd, and reads its first line of output. readRemainder returns only
// when every process that inherited the output pipe has exited, which is how these tests detect surviving
// processes.
func startAndReadFirstLine(t *testing.T, cmd *exec.Cmd, launch func() error) (readRemainder func() string) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	cmd.Stdout = w
	if err := errors.Join(launch(), w.Close(), r.SetDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	output := bufio.NewReader(r)
	if _, err := output.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	return func() string {
		t.Helper()
		text, err := io.ReadAll(output)
		if err != nil {
			t.Fatalf("a process is still running: %v", err)
		}
		return string(text)
	}
}

func startChild(t *testing.T, text string) (p *child.Process, readRemainder func() string) {
	t.Helper()
	cmd := newShellCommand(text)
	readRemainder = startAndReadFirstLine(t, cmd, func() (err error) { p, err = child.Start(cmd); return err })
	t.Cleanup(func() { p.Stop(0) })
	return p, readRemainder
}

func TestStopSendsSIGTERMFirst(t *testing.T) {
	p, readRemainder := startChild(t, `trap 'echo cleaned; exit' TERM; echo up; while :; do sleep 0.05; done`)
	p.Stop(time.Minute)
	if got := readRemainder(); got != "cleaned\n" {
		t.Errorf("output = %q", got)
	}
}

func TestStopKillsGrandchildrenThatIgnoreSIGTERM(t *testing.T) {
	p, readRemainder := startChild(t, `(trap '' TERM; echo up; sleep 100) & wait`)
	p.Stop(10 * time.Millisecond)
	readRemainder()
}

func TestStopKillsOrphanedDescendants(t *testing.T) {
	p, readRemainder := startChild(t, `sleep 100 & echo up; exit 3`)
	if e, ok := errors.AsType[*exec.ExitError](p.Wait()); !ok || e.ExitCode() != 3 {
		t.Fatalf("Wait = %v", p.Wait())
	}
	select {
	case <-p.GroupExited():
		t.Fatal("GroupExited is closed while sleep is running")
	default:
	}
	p.Stop(10 * time.Millisecond)
	readRemainder()
}

func TestNoProcessOutlivesKilledAgent(t *testing.T) {
	if os.Getenv("RUN_AS_AGENT") != "" {
		cmd := newShellCommand(`(trap '' TERM; read _ <&3; echo up; sleep 100) & wait`)
		r, w, _ := os.Pipe()
		cmd.Stdout, cmd.ExtraFiles = os.Stdout, []*os.File{r}
		p, err := child.Start(cmd)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintln(w)
		t.Fatal(p.Wait())
	}
	agent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	agent.Env = append(os.Environ(), "RUN_AS_AGENT=1")
	readRemainder := startAndReadFirstLine(t, agent, agent.Start)
	if err := agent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = agent.Wait()
	if got := readRemainder(); got != "" {
		t.Errorf("the agent failed: %s", got)
	}
}

func TestRunEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := child.Run(ctx, newShellCommand("exec sleep 100")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Run = %v", err)
	}
}

func TestStartRejectsNilEnv(t *testing.T) {
	if _, err := child.Start(exec.Command("/bin/sh")); err == nil || !strings.Contains(err.Error(), "Env") {
		t.Errorf("Start = %v", err)
	}
}

func ExampleFindProgram() {
	_, err := child.FindProgram("no-such-encoder", "install it with your package manager")
	fmt.Println(bub.KindOf(err), "-", err)
	// Output: config - cannot find the program no-such-encoder; install it with your package manager
}

func ExampleRun() {
	cmd := exec.Command("/bin/sh", "-c", "echo $GREETING")
	cmd.Env, cmd.Stdout = []string{"GREETING=hello"}, os.Stdout
	fmt.Println(child.Run(context.Background(), cmd))
	// Output:
	// hello
	// <nil>
}
