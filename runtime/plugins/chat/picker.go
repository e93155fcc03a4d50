package chat

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/keyboard"
	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
	"github.com/bubgen/bubgen/runtime/sessions"
)

// maxPickerRows limits the sessions that are visible at once.
const maxPickerRows = 12

// A picker lets the user choose a session.
type picker struct {
	// labels has one row of text for each session.
	labels []string
	query  string
	// matches holds the indexes of the labels that contain query, and selectedIndex is an index into it.
	matches       []int
	selectedIndex int
}

// pickSession returns the index of the summary that the user chooses, or -1 if the user cancels.
func (t *terminal) pickSession(ctx context.Context, events <-chan keyboard.Event, summaries []sessions.Summary) int {
	var p picker
	for _, s := range summaries {
		label := s.FormatDate() + "  "
		if s.Workspace != t.host.Workspace() {
			label += "(was in " + filepath.Base(s.Workspace) + ") "
		}
		p.labels = append(p.labels, label+s.FirstMessage)
	}
	for p.setQuery(""); ; {
		t.size = t.console.getSize()
		if t.screen.drawFrame(t.feed.takeSnapshot(t.size.width, "").finished, p.renderFrame(t.size), t.size.width) != nil {
			return -1
		}
		select {
		case <-ctx.Done():
			return -1
		case event, more := <-events:
			if index, isDone := p.handleEvent(event); isDone || !more {
				return index
			}
		}
	}
}

// handleEvent handles a key press or a paste. If isDone is true, index is the chosen label's, or -1.
func (p *picker) handleEvent(event keyboard.Event) (index int, isDone bool) {
	switch event.Key {
	case "esc", "ctrl+c", "ctrl+d":
		return -1, true
	case "enter":
		if len(p.matches) > 0 {
			return p.matches[p.selectedIndex], true
		}
	case "up", "ctrl+p":
		p.selectedIndex = max(p.selectedIndex-1, 0)
	case "down", "ctrl+n":
		p.selectedIndex = max(min(p.selectedIndex+1, len(p.matches)-1), 0)
	case "backspace":
		_, size := utf8.DecodeLastRuneInString(p.query)
		p.setQuery(p.query[:len(p.query)-size])
	case "":
		firstLine, _, _ := strings.Cut(strings.ReplaceAll(event.Text, "\r", "\n"), "\n")
		p.setQuery(p.query + firstLine)
	}
	return -1, false
}

func (p *picker) setQuery(query string) {
	p.query, p.matches, p.selectedIndex = query, nil, 0
	for i, label := range p.labels {
		if strings.Contains(strings.ToLower(label), strings.ToLower(query)) {
			p.matches = append(p.matches, i)
		}
	}
}

// renderFrame renders the query, the matches around the selected one, and the keys.
func (p *picker) renderFrame(size size) frame {
	prompt := styled.Text(styled.Bold, "Resume a session: ").Add(styled.Plain, p.query).Truncate(size.width - 1)
	rows := []styled.Line{nil, prompt}
	height := min(maxPickerRows, size.height-3)
	top := max(p.selectedIndex-height+1, 0)
	for i, index := range p.matches[top:min(top+height, len(p.matches))] {
		row := styled.Text(styled.Plain, "  "+p.labels[index])
		if top+i == p.selectedIndex {
			row = styled.Text(styled.Bold|styled.Cyan, "› "+p.labels[index])
		}
		rows = append(rows, row.Truncate(size.width-1))
	}
	keys := fmt.Sprintf("  %d of %d · type to filter · Enter resume · Esc exit", len(p.matches), len(p.labels))
	return frame{append(rows, styled.Text(styled.Faint, keys).Truncate(size.width-1)), 1, prompt.Width()}
}
