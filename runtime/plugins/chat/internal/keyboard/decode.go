package keyboard

import (
	"bytes"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	escape     = 0x1b
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
	// maxSequenceBytes bounds a control sequence that has no final byte.
	maxSequenceBytes = 64
)

// These are the modifier bits of a control sequence.
const (
	shift = 1 << iota
	alt
	ctrl
)

// A decoder holds the input that does not yet form an event.
type decoder struct {
	maxPasteBytes int
	pending       []byte
	// paste is not nil between the start and the end of a paste.
	paste []byte
}

// isWithinSequence reports whether the pending input is the start of an escape sequence.
func (d *decoder) isWithinSequence() bool {
	return d.paste == nil && len(d.pending) > 0 && d.pending[0] == escape
}

// decodeChunk returns the events that chunk completes. An empty chunk means that the pending sequence timed out.
func (d *decoder) decodeChunk(chunk []byte) (events []Event) {
	d.pending = append(d.pending, chunk...)
	for len(d.pending) > 0 {
		var event Event
		var size int
		switch {
		case d.paste != nil:
			event, size = d.continuePaste()
		case bytes.HasPrefix(d.pending, []byte(pasteStart)):
			d.paste, size = []byte{}, len(pasteStart)
		default:
			event, size = decodeKey(d.pending, len(chunk) == 0)
		}
		if size == 0 {
			break
		}
		if d.pending = d.pending[size:]; event != (Event{}) {
			events = append(events, event)
		}
	}
	return events
}

// continuePaste moves pending input to the paste, and returns the paste if it ends there.
func (d *decoder) continuePaste() (event Event, size int) {
	text, _, isComplete := bytes.Cut(d.pending, []byte(pasteEnd))
	if !isComplete { // The last bytes may be the start of pasteEnd.
		text = text[:max(len(text)-len(pasteEnd)+1, 0)]
	}
	d.paste = append(d.paste, text[:min(len(text), d.maxPasteBytes+1-len(d.paste))]...)
	if !isComplete {
		return Event{}, len(text)
	}
	event, d.paste = Event{Text: strings.ToValidUTF8(string(d.paste), "\uFFFD")}, nil
	return event, len(text) + len(pasteEnd)
}

// decodeKey decodes the start of input. size is 0 if more input is needed, and the event is zero for an unknown
// sequence.
func decodeKey(input []byte, hasTimedOut bool) (event Event, size int) {
	modifiers, start := 0, 0
	if input[0] == escape {
		switch {
		case len(input) == 1 && !hasTimedOut:
			return Event{}, 0
		case len(input) == 1 || input[1] == escape:
			return Event{Key: "esc"}, 1
		case input[1] == '[' || input[1] == 'O':
			return decodeSequence(input, hasTimedOut)
		}
		modifiers, start = alt, 1
	}
	if !utf8.FullRune(input[start:]) && !hasTimedOut {
		return Event{}, 0
	}
	r, size := utf8.DecodeRune(input[start:])
	if r >= 1 && r <= 26 && r != '\r' && r != '\t' {
		r, modifiers = r-1+'a', modifiers|ctrl
	}
	return newRuneEvent(r, modifiers), start + size
}

// decodeSequence decodes a CSI or SS3 sequence, which has parameters and a final byte.
func decodeSequence(input []byte, hasTimedOut bool) (event Event, size int) {
	end := 2
	for end < len(input) && input[end] >= ' ' && input[end] < '@' {
		end++
	}
	if end == len(input) {
		if hasTimedOut || end > maxSequenceBytes {
			return Event{}, end
		}
		return Event{}, 0
	}
	var parameters [3]int
	for i, field := range strings.SplitN(string(input[2:end]), ";", len(parameters)) {
		field, _, _ = strings.Cut(field, ":")
		parameters[i], _ = strconv.Atoi(field) // An omitted parameter is 0.
	}
	code, modifiers := parameters[0], max(parameters[1]-1, 0)
	switch final := input[end]; {
	case final == 'u':
		event = newRuneEvent(rune(code), modifiers)
	case final == '~' && code == 27: // xterm's modifyOtherKeys.
		event = newRuneEvent(rune(parameters[2]), modifiers)
	case final == '~':
		event = newKeyEvent(map[int]string{1: "home", 3: "delete", 4: "end", 5: "pgup", 6: "pgdown", 7: "home", 8: "end"}[code], modifiers)
	case final == 'Z':
		event = newKeyEvent("tab", shift)
	default:
		event = newKeyEvent(map[byte]string{'A': "up", 'B': "down", 'C': "right", 'D': "left", 'F': "end", 'H': "home"}[final], modifiers)
	}
	return event, end + 1
}

// newRuneEvent returns the event for the key with the code r.
func newRuneEvent(r rune, modifiers int) Event {
	const keypadZero, keypad = 57399, "0123456789./*-+\r=" // The kitty protocol has its own codes for the keypad.
	if r >= keypadZero && int(r) < keypadZero+len(keypad) {
		r = rune(keypad[r-keypadZero])
	}
	switch name := map[rune]string{'\r': "enter", '\t': "tab", escape: "esc", 0x7f: "backspace"}[r]; {
	case name != "":
		return newKeyEvent(name, modifiers)
	case unicode.IsControl(r) || r >= 0xe000 && r < 0xe100: // The kitty protocol uses this range for function keys.
		return Event{}
	case modifiers&(ctrl|alt) != 0:
		return newKeyEvent(string(r), modifiers)
	case modifiers&shift != 0:
		r = unicode.ToUpper(r)
	}
	return Event{Text: string(r)}
}

// newKeyEvent returns the event for the named key, or a zero event if name is empty.
func newKeyEvent(name string, modifiers int) Event {
	for bit, prefix := range []string{"shift+", "alt+", "ctrl+"} {
		if name != "" && modifiers&(1<<bit) != 0 {
			name = prefix + name
		}
	}
	return Event{Key: name}
}
