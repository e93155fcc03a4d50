package chat

import (
	"context"
	"fmt"
	"strings"

	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/keyboard"
)

const exitHint = "Press Ctrl-C again to exit."

// handleEvent handles a key press or a paste.
func (t *terminal) handleEvent(ctx context.Context, event keyboard.Event) {
	switch hasMenu := len(t.menu.matches) > 0; {
	case event.Key == "tab" && hasMenu:
		t.cycleCompletion(1)
	case event.Key == "shift+tab" && hasMenu:
		t.cycleCompletion(-1)
	case event.Key == "esc" && hasMenu:
		t.menu = menu{}
	case event.Text != "":
		t.insertText(event.Text)
		t.updateMenu()
	default:
		t.handleKey(ctx, event.Key)
		t.updateMenu()
	}
}

// updateMenu lists the completions of the text before the cursor.
func (t *terminal) updateMenu() {
	var found bool
	if t.menu, found = newPathMenu(t.editor.Before, t.host.Workspace()); !found {
		t.menu = newMenu(t.words, t.editor.Before)
	}
}

func (t *terminal) cycleCompletion(direction int) {
	t.editor.Before = t.menu.moveSelection(direction)
	if len(t.menu.matches) == 1 {
		t.updateMenu() // A directory's entries follow.
	}
}

func (t *terminal) insertText(text string) {
	if t.hint = ""; len(t.editor.Before)+len(t.editor.After)+len(text) > maxMessageBytes {
		t.hint = fmt.Sprintf("Input exceeds the %d MiB message limit; save it to a file and send the path.", maxMessageBytes>>20)
		return
	}
	t.editor.Insert(text)
}

// handleKey handles a key that inserts no text.
func (t *terminal) handleKey(ctx context.Context, key string) {
	warned, empty := t.hint == exitHint, t.editor.Before == "" && t.editor.After == ""
	t.hint = ""
	switch {
	case key == "enter" && strings.HasSuffix(t.editor.Before, `\`):
		t.editor.Before = strings.TrimSuffix(t.editor.Before, `\`) + "\n"
	case key == "enter":
		t.submitInput(ctx)

	case key == "esc", key == "ctrl+c" && len(t.turns) > 0:
		t.cancelTurns()
	case key == "ctrl+c" && !empty:
		t.editor.Set("")
		t.history.offset = 0
	case key == "ctrl+c" && !warned:
		t.hint = exitHint
	case key == "ctrl+c", key == "ctrl+d" && empty:
		t.quit = true

	case key == "ctrl+x":
		t.shellMode = !t.shellMode
	case key == "ctrl+o":
		if !t.feed.expandCall() {
			t.hint = "No tool call has more output."
		}
	case key == "ctrl+l":
		t.screen.eraseAll()
	case key == "ctrl+r":
		t.editor.Set(t.history.searchBackward(t.editor.Text()))

	case t.editor.HandleKey(key):
	case key == "up", key == "ctrl+p":
		t.editor.Set(t.history.moveBy(1, t.editor.Text()))
	case key == "down", key == "ctrl+n":
		t.editor.Set(t.history.moveBy(-1, t.editor.Text()))
	}
}
