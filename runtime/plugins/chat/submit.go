package chat

import (
	"context"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
)

// submitInput submits the editor's text.
func (t *terminal) submitInput(ctx context.Context) {
	text := strings.TrimRight(strings.TrimLeft(t.editor.Text(), "\n"), " \t\n")
	if text == "" {
		return
	}
	if t.submitApproval(text) {
		t.editor.Set("")
		return
	}
	if text = convertSlashCommand(text, t.words); t.shellMode && !strings.HasPrefix(text, ",") {
		text = "," + text
	}
	message := t.newMessage(strings.TrimSpace(text))
	attachedPaths, err := t.attachMentionedFiles(message)
	if err != nil { // The input stays in the editor.
		t.feed.printRows(func(width int) []styled.Line {
			return renderReply(&bub.Envelope{Kind: bub.ReplyError, Content: err.Error()}, width)
		})
		return
	}
	t.editor.Set("")
	t.history.offset = 0
	if t.quit = isQuit(text); t.quit {
		return
	}
	t.feed.printRows(func(width int) []styled.Line {
		rows := renderEcho(text, width)
		for _, path := range attachedPaths {
			rows = append(rows, styled.Text(styled.Faint, "  attached "+path).Truncate(width))
		}
		return rows
	})
	if !strings.HasPrefix(text, " ") { // As in a shell, a leading space keeps a line out of the history.
		if err := t.history.appendEntry(t.host.Settings().Redact(text), time.Now()); err != nil {
			t.hint = "Failed to save the history: " + err.Error()
		}
	}
	switch {
	case text != ",thinking":
		t.startTurn(ctx, message)
	case t.feed.toggleReasoning():
		t.feed.printNotice("Reasoning is shown.")
	default:
		t.feed.printNotice("Reasoning is hidden.")
	}
}

// startTurn submits message to the agent once the previous message has been admitted, which preserves input order.
func (t *terminal) startTurn(ctx context.Context, message *bub.Envelope) {
	if len(t.turns) == 0 {
		t.busySince = time.Now()
	}
	previous, turn := t.lastTurn, newTurn(t.feed, message)
	ctx, t.turns[turn] = context.WithCancel(ctx)
	t.lastTurn = turn
	go func() {
		if previous != nil {
			<-previous.admitted
		}
		turn.run(ctx, t.host)
		t.turnEnded <- turn
	}()
}

// awaitTurns waits up to shutdownTimeout for cancelled turns, so that a stuck turn cannot leave the terminal in
// raw mode.
func (t *terminal) awaitTurns() {
	for timeout := time.After(shutdownTimeout); len(t.turns) > 0; {
		select {
		case turn := <-t.turnEnded:
			delete(t.turns, turn)
		case <-timeout:
			return
		}
	}
}

func (t *terminal) cancelTurns() {
	for _, cancel := range t.turns {
		cancel()
	}
}
