package keyboard

import (
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

const testPasteLimit = 16

func readAllEvents(t *testing.T, r io.Reader) (all []Event) {
	events := make(chan Event)
	go func() {
		defer close(events)
		ReadEvents(t.Context(), r, testPasteLimit, events)
	}()
	for event := range events {
		all = append(all, event)
	}
	return all
}

func TestSequencesDecodeWholeAndByteByByte(t *testing.T) {
	for input, expected := range map[string][]Event{
		"a 长":                           {{Text: "a"}, {Text: " "}, {Text: "长"}},
		"\r\n\t\x7f\x03\x00":            {{Key: "enter"}, {Key: "ctrl+j"}, {Key: "tab"}, {Key: "backspace"}, {Key: "ctrl+c"}},
		"\x1bb\x1b\r\x1b\x7f":           {{Key: "alt+b"}, {Key: "alt+enter"}, {Key: "alt+backspace"}},
		"\x1b[A\x1bOD\x1b[1;7C\x1b[Z":   {{Key: "up"}, {Key: "left"}, {Key: "ctrl+alt+right"}, {Key: "shift+tab"}},
		"\x1b[3~\x1b[7~\x1b[27;2;13~":   {{Key: "delete"}, {Key: "home"}, {Key: "shift+enter"}},
		"\x1b[13;2u\x1b[27u\x1b[57414u": {{Key: "shift+enter"}, {Key: "esc"}, {Key: "enter"}},
		"\x1b[99;133u\x1b[57400;129u":   {{Key: "ctrl+c"}, {Text: "1"}}, // Num Lock is not a modifier.
		"\x1b[15~\x1b[?1;2c\x1b[Ix":     {{Text: "x"}},
		"\x1b\x1b":                      {{Key: "esc"}, {Key: "esc"}},

		pasteStart + "a\r\x1b[A\x03" + pasteEnd + "\r":        {{Text: "a\r\x1b[A\x03"}, {Key: "enter"}},
		pasteStart + strings.Repeat("x", 99) + pasteEnd + "y": {{Text: strings.Repeat("x", testPasteLimit+1)}, {Text: "y"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			for _, r := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
				if got := readAllEvents(t, r); !slices.Equal(got, expected) {
					t.Errorf("%q: got %q, expected %q", input, got, expected)
				}
			}
		})
	}
}

func TestTimeoutEndsEscapeButNotPaste(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		go func() {
			defer w.Close()
			for _, chunk := range []string{"\x1b", "b", pasteStart + "x\x1b", "[201~"} {
				_, _ = io.WriteString(w, chunk)
				time.Sleep(2 * escapeTimeout)
			}
		}()
		if got, expected := readAllEvents(t, r), []Event{{Key: "esc"}, {Text: "b"}, {Text: "x"}}; !slices.Equal(got, expected) {
			t.Errorf("got %q, expected %q", got, expected)
		}
	})
}

func TestRandomInputKeepsPendingBytesBounded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"\x1b", "[", "O", "99999999999", ";", ":", "~", "u", "-", "\xe9", "\r", pasteStart, pasteEnd, ""}
	d := decoder{maxPasteBytes: testPasteLimit}
	for range 50_000 {
		d.decodeChunk([]byte(pieces[random.IntN(len(pieces))]))
		if len(d.pending) > maxSequenceBytes || len(d.paste) > testPasteLimit+1 {
			t.Fatalf("pending %q, paste %q", d.pending, d.paste)
		}
	}
}
