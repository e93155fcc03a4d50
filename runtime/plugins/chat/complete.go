package chat

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
	"github.com/bubgen/bubgen/runtime/tape"
)

// A completion is a Tab completion candidate: ",command", "$skill" or "@path".
type completion struct{ text, help string }

// listCompletions returns the commands and skills, sorted. It blocks until every ProvideTools hook has returned.
func (c *channel) listCompletions(ctx context.Context) []completion {
	completions := []completion{
		{",help", "List the commands, or describe one."},
		{",quit", "Exit the chat."},
		{",thinking", "Show or hide the model's reasoning."},
	}
	for _, s := range c.host.Skills(c.host.Workspace()) {
		completions = append(completions, completion{"$" + s.Name, s.Description})
	}
	// Host.Tools omits commands, so the hook is called directly. No turn is running, so the tape is in memory.
	state := &bub.State{
		Message: c.newMessage(""), Session: c.sessionID, Workspace: c.host.Workspace(),
		Tape: tape.Open(new(tape.Memory), channelName, time.Now),
	}
	lists, err := c.hooks.ProvideTools.Call(ctx, bub.StateArgs{State: state})
	if err != nil {
		c.log.Debug("failed to list commands for completion", "error", err)
	}
	for _, tool := range slices.Concat(lists...) {
		completions = append(completions, completion{"," + tool.Name, tool.Description})
	}
	slices.SortStableFunc(completions, func(a, b completion) int { return strings.Compare(a.text, b.text) })
	return slices.CompactFunc(completions, func(a, b completion) bool { return a.text == b.text })
}

// A menu lists the completions that match the word before the cursor.
type menu struct {
	// prefix is the text before that word.
	prefix  string
	matches []completion
	// selectedIndex is the index of the match that is in the editor, or -1.
	selectedIndex int
}

// newMenu returns the menu for before, the text before the cursor. Commands match only at the start of the input.
func newMenu(completions []completion, before string) menu {
	start := strings.LastIndexAny(before, " \n\t") + 1
	m := menu{prefix: before[:start], selectedIndex: -1}
	if typed := before[start:]; strings.HasPrefix(typed, "$") || start == 0 && strings.HasPrefix(typed, ",") {
		for _, w := range completions {
			if strings.HasPrefix(w.text, typed) {
				m.matches = append(m.matches, w)
			}
		}
	}
	return m
}

// moveSelection selects the next (direction 1) or previous (-1) match, and returns the new text before the cursor.
func (m *menu) moveSelection(direction int) string {
	if m.selectedIndex += direction; m.selectedIndex < 0 {
		m.selectedIndex = len(m.matches) - 1
	}
	m.selectedIndex %= len(m.matches)
	if len(m.matches) == 1 && !strings.HasSuffix(m.matches[0].text, "/") {
		return m.prefix + styled.Sanitize(m.matches[0].text) + " "
	}
	return m.prefix + styled.Sanitize(m.matches[m.selectedIndex].text)
}

// renderRows returns at most height rows, including the selected one.
func (m *menu) renderRows(height int) []styled.Line {
	top := max(m.selectedIndex-height+1, 0)
	visible := m.matches[top:min(top+height, len(m.matches))]
	column := 0
	rows := make([]styled.Line, len(visible))
	for i, w := range visible {
		if rows[i] = styled.Text(styled.Plain, "  "+w.text); top+i == m.selectedIndex {
			rows[i] = styled.Text(styled.Bold|styled.Cyan, "› "+w.text)
		}
		column = max(column, rows[i].Width()+2)
	}
	for i, w := range visible {
		rows[i] = rows[i].Add(styled.Faint, styled.Spaces(column-rows[i].Width())+previewFirstLine(w.help))
	}
	return rows
}
