package chat

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/editor"
	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/keyboard"
	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
	"github.com/bubgen/bubgen/runtime/sessions"
)

const (
	// minFrameInterval is the minimum interval between two frames.
	minFrameInterval = 16 * time.Millisecond
	// tickInterval is the interval at which the spinner advances and the terminal size is polled.
	tickInterval = 100 * time.Millisecond
	// shutdownTimeout limits the wait for cancelled turns on exit.
	shutdownTimeout = 5 * time.Second
)

// A terminal is the interactive front end. Only the goroutine of run may access its fields, except feed
// and promptSlot.
type terminal struct {
	*channel
	console console
	screen  screen
	feed    *feed
	size    size

	editor  editor.Editor
	history history
	words   []completion
	menu    menu
	// shellMode makes every line a command.
	shellMode bool
	// hint replaces the footer until the next key press.
	hint string
	quit bool

	// turns holds the cancel function of each running or queued turn.
	turns     map[*turn]context.CancelFunc
	lastTurn  *turn
	turnEnded chan *turn
	busySince time.Time

	// promptSlot holds a token while an approval request waits for its answer.
	promptSlot chan struct{}
	// approvalAnswers receives the answer to the request that has been drawn, and is nil if there is none.
	approvalAnswers chan<- bub.Approval
}

func newTerminal(c *channel, console console) *terminal {
	size := console.getSize()
	t := &terminal{
		channel: c, console: console, size: size,
		screen:  screen{out: console.out},
		feed:    &feed{changed: make(chan struct{}, 1), width: size.width},
		history: history{path: getHistoryPath(c.host.Home(), c.host.Workspace())},
		turns:   map[*turn]context.CancelFunc{}, turnEnded: make(chan *turn),
		promptSlot: make(chan struct{}, 1),
	}
	if c.host.Settings().Getenv("NO_COLOR") != "" {
		t.screen.hiddenStyles, t.feed.hiddenStyles = styled.Colors, styled.Colors
	}
	return t
}

func (t *terminal) deliverMessage(ctx context.Context, message *bub.Envelope) error {
	if turn, ok := ctx.Value(turnKey{}).(*turn); ok && turn.bufferMessage(message) {
		return nil
	}
	t.feed.printRows(func(width int) []styled.Line {
		return append([]styled.Line{styled.Text(styled.Faint, "◆ "+time.Now().Format("15:04"))}, renderReply(message, width)...)
	})
	return nil
}

func (t *terminal) run(ctx context.Context) error {
	events, restore, err := t.console.readEvents()
	if err != nil {
		return fmt.Errorf("cannot read the terminal: %w", err)
	}
	defer restore()
	restoreStderr := func() {}
	if log, _ := t.errOut.(*os.File); isTerminal(log) && log != t.console.out {
		restoreStderr = redirectOutput(log, t.showLog)
	}
	t.printBanner()
	if err := t.history.loadEntries(); err != nil {
		t.feed.printNotice("Failed to read the history: " + err.Error())
	}

	err = t.selectSession(ctx, func(summaries []sessions.Summary) int { return t.pickSession(ctx, events, summaries) })
	if err == nil && t.sessionID != "" {
		t.printLastExchanges(ctx)
		err = t.runEventLoop(ctx, events)
	}
	t.cancelTurns()
	t.awaitTurns()
	restoreStderr()
	_ = t.screen.drawFrame(t.feed.takeSnapshot(t.size.width, "").finished, frame{}, t.size.width) // The terminal may be gone.
	return err
}

func (t *terminal) runEventLoop(ctx context.Context, events <-chan keyboard.Event) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	loaded := make(chan []completion)
	loadCompletions := func() {
		select {
		case loaded <- t.listCompletions(ctx):
		case <-ctx.Done():
		}
	}
	go loadCompletions()

	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	var frameTimer <-chan time.Time // non-nil while a frame is scheduled
	for !t.quit {
		select {
		case <-ctx.Done():
			return nil
		case event, more := <-events:
			if !more {
				return nil
			}
			t.handleEvent(ctx, event)
		case turn := <-t.turnEnded:
			t.turns[turn]()
			delete(t.turns, turn)
			go loadCompletions() // A turn may have added a skill or a tool.
		case t.words = <-loaded:
			if t.menu.selectedIndex < 0 {
				t.updateMenu()
			}
		case <-t.getChangeSignal(frameTimer):
		case <-ticker.C:
			if len(t.turns) == 0 && t.console.getSize() == t.size {
				continue
			}
		case <-frameTimer:
			frameTimer = nil
			if err := t.drawScreen(); err != nil {
				return fmt.Errorf("cannot write to the terminal: %w", err)
			}
			continue
		}
		if frameTimer == nil {
			frameTimer = time.After(minFrameInterval)
		}
	}
	return nil
}

// getChangeSignal returns the feed's change signal, or nil while frameTimer is set, so that a fast model does not
// wake the event loop for every chunk.
func (t *terminal) getChangeSignal(frameTimer <-chan time.Time) <-chan struct{} {
	if frameTimer != nil {
		return nil
	}
	return t.feed.changed
}

// showLog copies log into the feed. Written directly to the terminal, log lines would corrupt the frame.
func (t *terminal) showLog(log io.Reader) {
	lines := bufio.NewReader(log)
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		if _, rest, ok := strings.Cut(line, " level="); ok && strings.HasPrefix(line, "time=") {
			line = strings.Replace(rest, " msg=", " ", 1)
		}
		t.feed.printNotice(line)
	}
}

func (t *terminal) printBanner() {
	brand := t.host.Brand()
	subtitle := t.host.Workspace()
	if model, ok := t.host.Settings().Get("model"); ok {
		subtitle = model + " · " + subtitle
	}
	t.feed.printRows(func(width int) []styled.Line {
		title := styled.Text(styled.Bold|styled.Magenta, brand.Name).Add(styled.Faint, " "+brand.Version)
		return append([]styled.Line{title}, renderParagraph(nil, styled.Faint, subtitle, width)...)
	})
}
