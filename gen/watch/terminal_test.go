//go:build unix

package watch

import (
	"bufio"
	"fmt"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"
)

func TestWriteConvertsLineEndingsInRawMode(t *testing.T) {
	master, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer master.Close()
	defer tty.Close()
	log, output := newTerminal(tty, tty), bufio.NewReader(master)
	assertOutput := func(text string) {
		t.Helper()
		fmt.Fprint(log, "error\n    fix\n")
		fmt.Fprint(tty, ".")
		if got, err := output.ReadString('.'); got != text {
			t.Errorf("the terminal got %q, %v; expected %q", got, err, text)
		}
	}
	assertOutput("error\r\n    fix\r\n.")
	if _, err := term.MakeRaw(int(tty.Fd())); err != nil {
		t.Fatal(err)
	}
	assertOutput("\r\x1b[Jerror\r\n    fix\r\n\r\n.")
	log.restoreMode() // The agent was killed.
	assertOutput("error\r\n    fix\r\n.")
}
