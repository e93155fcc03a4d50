package chat

import (
	"context"
	"io"
	"os"
	"runtime"

	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/cancelreader"
	"golang.org/x/term"

	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/keyboard"
)

// A console is the terminal device.
type console struct{ in, out *os.File }

// findConsole returns the console for in and out, and reports whether both are terminals that support cursor
// movement.
func findConsole(in io.Reader, out io.Writer, termType string) (console, bool) {
	var c console
	c.in, _ = in.(*os.File)
	c.out, _ = out.(*os.File)
	return c, isTerminal(c.in) && isTerminal(c.out) && termType != "dumb"
}

func isTerminal(f *os.File) bool { return f != nil && term.IsTerminal(int(f.Fd())) }

// A size is a terminal's columns and rows.
type size struct{ width, height int }

func (c console) getSize() size {
	width, height, err := term.GetSize(int(c.out.Fd()))
	if err != nil || width == 0 || height == 0 {
		return size{80, 24}
	}
	return size{max(width, 8), max(height, 4)}
}

// newInputReader returns a reader of in that can be cancelled, except on Windows: there only os.File decodes console
// input as Unicode, so the file is hidden from cancelreader.
func newInputReader(in *os.File) (cancelreader.CancelReader, error) {
	if runtime.GOOS == "windows" {
		return cancelreader.NewReader(io.MultiReader(in))
	}
	return cancelreader.NewReader(in)
}

// readEvents puts the terminal in raw mode and streams key and paste events until input ends. restore resets the
// terminal to its previous state.
func (c console) readEvents() (events <-chan keyboard.Event, restore func(), err error) {
	cooked, err := term.MakeRaw(int(c.in.Fd()))
	if err != nil {
		return nil, nil, err
	}
	reader, err := newInputReader(c.in)
	if err != nil {
		_ = term.Restore(int(c.in.Fd()), cooked)
		return nil, nil, err
	}
	disableSequences := enableSequences(c.out)
	// The kitty keyboard protocol distinguishes Shift-Enter from Enter, where it is supported.
	_, _ = c.out.WriteString(ansi.SetModeBracketedPaste + ansi.PushKittyKeyboard(ansi.KittyDisambiguateEscapeCodes))

	ctx, cancel := context.WithCancel(context.Background())
	stream := make(chan keyboard.Event, 256)
	go func() {
		defer close(stream)
		keyboard.ReadEvents(ctx, reader, maxMessageBytes, stream)
	}()
	return stream, func() {
		cancel()
		if reader.Cancel() {
			for range stream {
			}
		}
		// Errors are ignored: they usually mean that the terminal has hung up.
		_ = reader.Close()
		_, _ = c.out.WriteString(ansi.PopKittyKeyboard(1) + ansi.ResetModeBracketedPaste)
		disableSequences()
		_ = term.Restore(int(c.in.Fd()), cooked)
	}, nil
}
