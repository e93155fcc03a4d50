package chat

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
)

// A turn tracks one typed message. It is stored in the context, so that hooks can distinguish it from messages of
// a schedule or the run command.
type turn struct {
	feed    *feed
	message *bub.Envelope
	// admitted is closed once the message is in the session's queue.
	admitted     chan struct{}
	markAdmitted func()

	mu sync.Mutex
	// buffered holds the messages sent during the turn, which may repeat streamed text.
	buffered []*bub.Envelope
	ended    bool
}

type turnKey struct{}

func newTurn(feed *feed, message *bub.Envelope) *turn {
	t := &turn{feed: feed, message: message, admitted: make(chan struct{})}
	t.markAdmitted = sync.OnceFunc(func() { close(t.admitted) })
	return t
}

// AdmitMessage admits a typed message as steering if a turn is running.
func (p *Plugin) AdmitMessage(ctx context.Context, message *bub.Envelope, snapshot bub.TurnSnapshot) (bub.Admission, error) {
	t, ok := ctx.Value(turnKey{}).(*turn)
	if !ok || message.Content != t.message.Content {
		return 0, hook.Skip
	}
	t.markAdmitted()
	if !snapshot.Running {
		return 0, hook.Skip
	}
	return bub.AdmitSteer, nil
}

// run runs the message's turn and displays its events. A steering message produces none.
func (t *turn) run(ctx context.Context, host bub.Host) {
	defer t.markAdmitted()
	_, command := t.message.Command()
	var streamed strings.Builder
	var turnErr error
	var receivedEvent atomic.Bool
	ctx = bub.WithProgressObserver(t.feed.usage.meter.NewContext(ctx), func(progress bub.ToolProgress) {
		receivedEvent.Store(true)
		t.feed.handleProgress(progress, host.Workspace())
	})
	for e, err := range host.Run(context.WithValue(ctx, turnKey{}, t), t.message) {
		t.markAdmitted()
		if turnErr = err; err != nil || command && e.Kind != bub.EventNotice || e.Kind == bub.EventFinal {
			continue // Command output and replies arrive through bufferMessage.
		}
		receivedEvent.Store(true)
		t.feed.handleEvent(e)
		switch e.Kind {
		case bub.EventText:
			streamed.WriteString(e.Text)
		case bub.EventToolResult:
			t.flushMessages(streamed.String(), false) // The tool may have sent a message.
		}
	}
	if receivedEvent.Load() {
		t.feed.endTurn()
	}
	t.flushMessages(streamed.String(), true)

	switch {
	case turnErr == nil && t.message.Content == ",help":
		t.feed.printNotice(keyHelp)
	case turnErr == nil:
	case ctx.Err() != nil:
		t.feed.printNotice("Cancelled.")
	default:
		t.showMessage(&bub.Envelope{Kind: bub.ReplyError, Content: turnErr.Error()})
	}
}

// bufferMessage buffers message and returns true, unless the turn has ended.
func (t *turn) bufferMessage(message *bub.Envelope) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.ended {
		t.buffered = append(t.buffered, message)
	}
	return !t.ended
}

// flushMessages displays the buffered messages without the streamed prefix. It skips errors, which the stream also
// reports. If end is true, buffering stops.
func (t *turn) flushMessages(streamed string, end bool) {
	t.mu.Lock()
	buffered := t.buffered
	t.buffered, t.ended = nil, end
	t.mu.Unlock()
	for _, message := range buffered {
		rest := *message
		if message.Kind == bub.ReplyAnswer {
			rest.Content = strings.TrimPrefix(strings.TrimSpace(message.Content), strings.TrimSpace(streamed))
		}
		if message.Kind != bub.ReplyError {
			t.showMessage(&rest)
		}
	}
}

func (t *turn) showMessage(message *bub.Envelope) {
	t.feed.printRows(func(width int) []styled.Line { return renderReply(message, width) })
}
