package chat

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/markdown"
	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
)

// A feed renders events as rows. Turns write to it without blocking on the terminal, which takes the accumulated
// rows on each frame.
type feed struct {
	// changed is signalled when a redraw is needed.
	changed chan struct{}

	mu            sync.Mutex
	width         int
	finished      []byte // rows that are ready for the scrollback
	last          section
	showReasoning bool              // whether reasoning is shown
	renderer      markdown.Renderer // renders the streaming answer or reasoning
	streaming     section           // the section that renderer is rendering
	deferred      []styled.Line     // rows to print when that section ends
	reasoning     bool              // whether the model is reasoning now
	calls         callList          // the tools that are running
	collapsed     []*callState      // the finished calls that have omitted lines, oldest first
	usage         usageStatus
	hiddenStyles  styled.Style // the attributes that are not printed
	// approvalAnswers receives the answer to the printed approval request, and is nil if there is none.
	approvalAnswers chan<- bub.Approval
}

// A section is a sequence of rows of one kind. A blank row separates sections.
type section int

const (
	sectionNone section = iota
	sectionOther
	sectionAnswer
	sectionReasoning
)

// applyChange calls change under the lock, and signals changed.
func (f *feed) applyChange(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

// printRows adds standalone rows. While text is streaming they are deferred, so that they do not split it.
func (f *feed) printRows(render func(width int) []styled.Line) {
	f.applyChange(func() {
		if rows := render(f.width); f.streaming == sectionNone {
			f.commitRows(sectionOther, rows)
		} else if len(rows) > 0 {
			f.deferred = append(append(f.deferred, nil), rows...)
		}
	})
}

// printNotice adds a status message from the chat itself.
func (f *feed) printNotice(text string) {
	f.printRows(func(width int) []styled.Line { return renderParagraph(nil, styled.Faint, text, width) })
}

func (f *feed) commitRows(s section, rows []styled.Line) {
	for _, row := range f.formatSection(s, rows) {
		f.finished = append(row.RemoveStyle(f.hiddenStyles).Append(f.finished), "\r\n"...)
		f.last = s
	}
}

// formatSection applies the style of s to rows, and prepends a blank row if they start a new section.
func (f *feed) formatSection(s section, rows []styled.Line) []styled.Line {
	if s == sectionReasoning {
		for _, row := range rows {
			for i := range row {
				row[i].Style = styled.Faint | styled.Italic
			}
		}
	}
	if len(rows) == 0 || len(rows[0]) == 0 || f.last == sectionNone || f.last == s && s != sectionOther {
		return rows
	}
	return append([]styled.Line{nil}, rows...)
}

// handleEvent renders one event of a turn.
func (f *feed) handleEvent(e bub.Event) {
	// A plugin's stream may leave these nil, and a panic would leave the terminal in raw mode.
	call, result := derefOrZero(e.Call), derefOrZero(e.Result)
	f.applyChange(func() {
		f.reasoning = e.Kind == bub.EventReasoning
		switch e.Kind {
		case bub.EventText:
			f.streamText(sectionAnswer, e.Text)
		case bub.EventReasoning:
			if f.showReasoning {
				f.streamText(sectionReasoning, e.Text)
			}
		case bub.EventToolCall:
			f.streamText(sectionNone, "")
			f.calls.getOrAddCall(call).isAnnounced = true
		case bub.EventToolResult:
			f.streamText(sectionNone, "")
			state := f.calls.getOrAddCall(call)
			state.result = &result
			f.finishCall(state)
		case bub.EventUsage:
			f.streamText(sectionNone, "") // A request to the model has ended.
			f.usage.recordContextSize(e)
		case bub.EventNotice:
			f.streamText(sectionNone, "")
			f.commitRows(sectionOther, renderParagraph(nil, styled.Faint, e.Text, f.width))
		case bub.EventError:
			f.streamText(sectionNone, "")
			f.commitRows(sectionOther, renderParagraph(styled.Text(styled.Red, "! "), styled.Faint, fmt.Sprint(e.Err), f.width))
		}
	})
}

func derefOrZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// streamText appends chunk to section s, after finishing any other streaming section.
func (f *feed) streamText(s section, chunk string) {
	if s != f.streaming {
		f.commitRows(f.streaming, f.renderer.RenderPending(f.width))
		f.commitRows(sectionOther, f.deferred)
		f.renderer, f.streaming, f.deferred = markdown.Renderer{}, s, nil
	}
	f.commitRows(s, f.renderer.Write(chunk, f.width))
}

// endTurn finishes the streaming section and marks running tool calls as stopped.
func (f *feed) endTurn() {
	f.applyChange(func() {
		f.streamText(sectionNone, "")
		for _, state := range slices.Clone(f.calls) {
			if state.isAnnounced {
				f.finishCall(state)
			}
		}
		f.calls, f.reasoning = nil, false
	})
}

// toggleReasoning shows or hides subsequent reasoning.
func (f *feed) toggleReasoning() (shown bool) {
	f.applyChange(func() {
		f.showReasoning = !f.showReasoning
		shown = f.showReasoning
	})
	return shown
}

// A snapshot is the feed's content for one frame.
type snapshot struct {
	finished []byte
	// live is the unfinished text and the running tool calls.
	live []styled.Line
	// activity is the turn's status label, and usage the context size and the cost.
	activity, usage string
	approvalAnswers chan<- bub.Approval
}

// takeSnapshot removes the finished rows and returns them with the live ones. Subsequent rows are laid out for
// width.
func (f *feed) takeSnapshot(width int, spinner string) snapshot {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := snapshot{finished: f.finished, activity: "Working", usage: f.usage.String(), approvalAnswers: f.approvalAnswers}
	f.finished, f.width = nil, width

	for _, row := range append(f.formatSection(f.streaming, f.renderer.RenderPending(width)), f.deferred...) {
		s.live = append(s.live, row.Wrap(width)...)
	}
	var calls []styled.Line
	for _, state := range f.calls {
		calls = append(calls, (&callRenderer{width: width, spinner: spinner, isExpanded: state.isExpanded}).renderCall(state)...)
	}
	s.live = append(s.live, f.formatSection(sectionOther, calls)...)

	if f.reasoning {
		s.activity = "Thinking"
	}
	if f.approvalAnswers != nil {
		s.activity = "Waiting for approval"
	}
	return s
}

// renderParagraph wraps plain text to width, with prefix before its first row.
func renderParagraph(prefix styled.Line, style styled.Style, text string, width int) []styled.Line {
	var rows []styled.Line
	margin := styled.Text(styled.Plain, styled.Spaces(prefix.Width()))
	for line := range strings.SplitSeq(strings.TrimRight(text, "\n"), "\n") {
		rows = append(rows, styled.Text(style, line).WrapWithPrefix(prefix, margin, width)...)
		prefix = margin
	}
	return rows
}
