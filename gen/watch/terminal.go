package watch

import (
	"os"
	"strings"

	"golang.org/x/term"
)

// A terminal is the loop's log writer. The agent shares the terminal, and may switch it to raw mode, as the chat
// command does.
type terminal struct {
	in, out *os.File
	// initialState is the mode before any agent ran, or nil if in is not a terminal.
	initialState *term.State
}

func newTerminal(in, out *os.File) *terminal {
	initialState, _ := term.GetState(int(in.Fd()))
	return &terminal{in, out, initialState}
}

// Write writes complete lines. In raw mode it erases the agent's prompt and converts LF to CRLF. It then adds a
// blank line, because the chat command redraws its prompt from the line above the cursor.
func (t *terminal) Write(lines []byte) (int, error) {
	if !t.isModeChanged() || !term.IsTerminal(int(t.out.Fd())) {
		return t.out.Write(lines)
	}
	const eraseBelow = "\r\x1b[J"
	_, err := t.out.WriteString(eraseBelow + strings.ReplaceAll(string(lines)+"\n", "\n", "\r\n"))
	return len(lines), err
}

// isModeChanged reports whether the terminal's mode differs from initialState.
func (t *terminal) isModeChanged() bool {
	state, err := term.GetState(int(t.in.Fd()))
	return err == nil && t.initialState != nil && *state != *t.initialState
}

// restoreMode restores initialState, which a killed agent cannot do. In raw mode, Ctrl-C would not interrupt the
// loop.
func (t *terminal) restoreMode() {
	if t.isModeChanged() {
		_ = term.Restore(int(t.in.Fd()), t.initialState) // It fails only after a hangup.
	}
}
