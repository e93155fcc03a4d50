package agent

import (
	"bytes"
	"context"

	"github.com/bubgen/bubgen/runtime/bub"
)

// An eventEmitter yields a loop's events to the stream's consumer.
type eventEmitter struct {
	yield func(bub.Event, error) bool
	// cancel cancels the loop when the consumer stops iterating.
	cancel  context.CancelFunc
	stopped bool

	// streamedText is the text that the current request has streamed.
	streamedText bytes.Buffer
	// hasEarlierText reports that an earlier request emitted text.
	hasEarlierText bool
}

func (o *eventEmitter) emitEvent(e bub.Event) {
	if e.Kind == bub.EventText {
		if e.Text == "" {
			return
		}
		if o.hasEarlierText && o.streamedText.Len() == 0 {
			o.yieldEvent(bub.Event{Kind: bub.EventText, Text: "\n\n"})
		}
		o.streamedText.WriteString(e.Text)
	}
	o.yieldEvent(e)
}

func (o *eventEmitter) emitNotice(text string) {
	o.yieldEvent(bub.Event{Kind: bub.EventNotice, Text: text})
}

func (o *eventEmitter) yieldEvent(e bub.Event) {
	if !o.stopped && !o.yield(e, nil) {
		o.stopped = true
		o.cancel()
	}
}

// finishRequest ends a request whose complete text is text. It emits text if nothing was streamed. The next
// request's text will start with a blank line.
func (o *eventEmitter) finishRequest(text string) {
	if o.streamedText.Len() == 0 {
		o.emitEvent(bub.Event{Kind: bub.EventText, Text: text})
	}
	o.hasEarlierText = o.hasEarlierText || o.streamedText.Len() > 0
	o.streamedText.Reset()
}
