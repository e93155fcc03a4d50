// Package keyboard decodes terminal input into key presses and pastes. It supports the xterm and rxvt sequences,
// bracketed paste, and the disambiguation mode of the kitty keyboard protocol.
//
// The input reader of charmbracelet/ultraviolet does the same, but adds 1.1 MB to a program.
package keyboard

import (
	"bytes"
	"context"
	"io"
	"time"
)

// escapeTimeout is how long an incomplete sequence waits for its next byte. After it, a single ESC is the Esc key.
const escapeTimeout = 50 * time.Millisecond

// An Event is a key press or a paste. Exactly one of its fields is set.
type Event struct {
	// Key names a key that inserts no text, with its modifiers, as in "enter" or "ctrl+alt+left".
	Key string
	// Text is a typed character, or the whole of a paste.
	Text string
}

// ReadEvents sends the events in r to events until r fails or ctx is cancelled. A paste is truncated to
// maxPasteBytes+1 bytes, so that the receiver can detect that it was too long.
func ReadEvents(ctx context.Context, r io.Reader, maxPasteBytes int, events chan<- Event) {
	chunks := make(chan []byte)
	go readChunks(ctx, r, chunks)
	d := decoder{maxPasteBytes: maxPasteBytes}
	for isOpen := true; isOpen; {
		var timeout <-chan time.Time
		if d.isWithinSequence() {
			timeout = time.After(escapeTimeout)
		}
		var chunk []byte
		select {
		case chunk, isOpen = <-chunks:
		case <-timeout:
		}
		for _, event := range d.decodeChunk(chunk) {
			select {
			case events <- event:
			case <-ctx.Done():
			}
		}
	}
}

func readChunks(ctx context.Context, r io.Reader, chunks chan<- []byte) {
	defer close(chunks)
	buffer := make([]byte, 16<<10)
	for ctx.Err() == nil {
		n, err := r.Read(buffer)
		if n > 0 {
			chunks <- bytes.Clone(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}
