//go:build unix

package codex_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/plugins/codex"
)

func TestCancellationTerminatesCodexAndItsCommands(t *testing.T) {
	f := newCLIFixture(t, newCommandReply("exec sleep 120 3>alive"), newTextReply("ok"))
	// The FIFO has a writer while the command is running.
	path := filepath.Join(f.workspace, "alive")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	alive, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(alive)
	isRunning := func() bool {
		_, err := syscall.Read(alive, make([]byte, 1))
		return err != nil
	}

	agent := f.startAgent(codex.Config{YoloMode: true})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var last error
	for e, err := range agent.Run(ctx, bubtest.Message("the word is quince")) {
		if last = err; e.Kind == bub.EventToolCall {
			bubtest.WaitUntil(t, "the command's start", isRunning)
			cancel()
		}
	}
	if !errors.Is(last, context.Canceled) {
		t.Errorf("the turn ended with %v", last)
	}
	bubtest.WaitUntil(t, "the command's end", func() bool { return !isRunning() })
	if agent.Say("which word?"); !f.isThreadResumed() {
		t.Error("the cancelled turn's thread was lost")
	}
}

// The scripts simulate a faulty CLI, and output that the mock model cannot trigger.
func TestScriptedCLIOutput(t *testing.T) {
	const done = `echo '{"type":"item.completed","item":{"type":"agent_message","text":"ok"}}'; echo '{"type":"turn.completed"}'`
	for script, expected := range map[string]string{
		`exit 0`: "process exited before completing the turn",
		`echo WARNING >&2; echo "Error: bad $CODEX_API_KEY" >&2; exit 2`:                                                                     "exit status 2: Error: bad [secret]",
		`head -c 17000000 /dev/zero; sleep 120`:                                                                                              "larger than 16 MiB",
		`test -z "$OTHER_KEY" || exit 1; echo not JSON; ` + done:                                                                             "",
		`echo '{"type":"item.completed","item":{"type":"mcp_tool_call","server":"s","status":"failed","error":{"message":"down"}}}';` + done: "",
	} {
		f := newFixture(t)
		program := filepath.Join(f.cliHome, "codex")
		f.writeFile(program, "#!/bin/sh\n"+script+"\n")
		agent := f.startAgent(codex.Config{Program: program}, bubtest.Env("CODEX_API_KEY", "key-marker-2"), bubtest.Env("OTHER_KEY", "key-marker-3"))
		turn := agent.Turn(bubtest.Message("hi"))
		switch {
		case expected != "":
			assertTurnError(t, turn, expected)
		case turn.Err != nil || turn.Output != "ok":
			t.Errorf("%s: got %q, %v", script, turn.Output, turn.Err)
		case strings.Contains(script, "mcp") && turn.Events[1].Result.String() != "error: down":
			t.Errorf("the call ended as %+v", turn.Events[1].Result)
		}
	}
}
