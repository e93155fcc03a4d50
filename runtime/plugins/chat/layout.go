package chat

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
)

const (
	spinnerFrames = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
	menuRows      = 6
)

// drawScreen prints the feed's finished rows and then the frame: streaming output, the editor and the footer.
func (t *terminal) drawScreen() error {
	t.size = t.console.getSize()
	width, height := t.size.width, t.size.height
	elapsed := time.Since(t.busySince)
	frames := []rune(spinnerFrames)
	spinner := string(frames[int(elapsed/tickInterval)%len(frames)])
	view := t.feed.takeSnapshot(width, spinner)
	t.approvalAnswers = view.approvalAnswers

	above := slices.Concat(view.live, []styled.Line{nil})
	if len(t.turns) > 0 {
		status := fmt.Sprintf(" %s · %v", view.activity, elapsed.Truncate(time.Second))
		above = append(above, styled.Text(styled.Magenta, spinner).Add(styled.Faint, status).Truncate(width))
	}

	prompt := styled.Text(styled.Bold|styled.Green, "› ")
	if t.shellMode {
		prompt = styled.Text(styled.Bold|styled.Magenta, ", ")
	}
	// The last column stays free for the cursor.
	input, row, column := t.editor.Render(width-prompt.Width()-1, height/2)
	column += prompt.Width()
	for i := range input {
		input[i], prompt = slices.Concat(prompt, input[i]), styled.Text(styled.Plain, "  ")
	}

	footer := t.renderFooter(view.usage, min(menuRows, height/4))
	for i := range footer {
		footer[i] = footer[i].Truncate(width - 1)
	}

	// A row that scrolled off the screen could never be erased.
	above = above[max(len(above)+len(input)+len(footer)-height, 0):]
	return t.screen.drawFrame(view.finished, frame{slices.Concat(above, input, footer), len(above) + row, column}, width)
}

func (t *terminal) renderFooter(usage string, height int) []styled.Line {
	if t.hint == "" && len(t.menu.matches) > 0 {
		return t.menu.renderRows(height)
	}
	keys := ", commands · $ skills · @ files · /help"
	switch {
	case t.approvalAnswers != nil:
		keys = approvalChoices
	case len(t.turns) > 0:
		keys = "type to steer · Esc interrupt"
	case t.shellMode:
		keys = "every line is a command · Ctrl-X back"
	}
	return []styled.Line{styled.Text(styled.Faint, "  "+cmp.Or(t.hint, keys+usage))}
}
