package channel

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
)

// KeepTyping calls show immediately and then after each interval, until ctx is done or show returns an error that
// is not a [bub.ErrorTemporary].
func KeepTyping(ctx context.Context, interval time.Duration, show func() error) {
	for {
		err := show()
		if err != nil && bub.KindOf(err) != bub.ErrorTemporary || Sleep(ctx, interval) != nil {
			return
		}
	}
}

// previewTimeout limits one preview update, which blocks the turn.
const previewTimeout = 3 * time.Second

// Previews implements [bub.Streamer]. It accumulates the text of each running turn and displays the first part of
// the reply as it is generated.
type Previews struct {
	// Limit is the service's maximum message length, as passed to [Split].
	Limit int
	// Interval is the minimum time between two updates of a preview.
	Interval time.Duration
	// Show displays text for the turn of inbound and returns the preview's message ID. id is "" on the first call,
	// and the previously returned ID afterwards. After an error, Show is not called again for that turn.
	Show func(ctx context.Context, inbound *bub.Envelope, id, text string) (string, error)

	turns sync.Map // of *preview, by previewKey
}

type previewKey struct{ chat, inbound string }

type preview struct {
	mu            sync.Mutex
	text          strings.Builder
	id, shownText string
	nextUpdate    time.Time
	done          bool
}

// Stream handles one event of a turn. Previews are best-effort, so it always returns nil.
func (p *Previews) Stream(ctx context.Context, inbound *bub.Envelope, event bub.Event) error {
	key := previewKey{inbound.ChatID, inbound.ID}
	if event.Kind == bub.EventFinal && !slices.ContainsFunc(event.Replies, func(reply *bub.Envelope) bool {
		return reply.Channel == inbound.Channel && key == previewKey{reply.ChatID, reply.ReplyTo}
	}) {
		p.turns.Delete(key) // No Send will call End for this turn.
	}
	if event.Kind != bub.EventText {
		return nil
	}
	found, ok := p.turns.Load(key)
	if !ok {
		found, _ = p.turns.LoadOrStore(key, new(preview))
	}
	turn := found.(*preview)
	turn.mu.Lock()
	defer turn.mu.Unlock()
	if turn.done {
		return nil
	}
	turn.text.WriteString(event.Text)
	if time.Now().Before(turn.nextUpdate) {
		return nil
	}
	parts := Split(turn.text.String(), p.Limit)
	if len(parts) == 0 || parts[0] == turn.shownText {
		turn.done = len(parts) > 1
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	id, err := p.Show(ctx, inbound, turn.id, parts[0])
	if err == nil {
		turn.id, turn.shownText = id, parts[0]
	}
	turn.nextUpdate, turn.done = time.Now().Add(p.Interval), err != nil || len(parts) > 1
	return nil
}

// End removes the preview state of the turn that outbound replies to, and returns the preview's message ID, or ""
// if there is none. Call it from the channel's Send.
func (p *Previews) End(outbound *bub.Envelope) string {
	found, ok := p.turns.LoadAndDelete(previewKey{outbound.ChatID, outbound.ReplyTo})
	if !ok {
		return ""
	}
	turn := found.(*preview)
	turn.mu.Lock()
	defer turn.mu.Unlock()
	return turn.id
}
