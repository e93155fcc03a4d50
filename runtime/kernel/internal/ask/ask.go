// Package ask prompts for answers line by line, at a terminal or over a pipe.
package ask

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/bub"
)

// An Asker is a [bub.Asker]. After the end of its input, every answer is the default.
type Asker struct {
	lines *bufio.Scanner
	out   io.Writer
	// terminal is the input if that is a terminal, or else nil.
	terminal *os.File
	// stickyErr fails all later questions, because piped answers may no longer line up with them.
	stickyErr error
}

// New returns an Asker that reads answers from in and writes prompts to out.
func New(in io.Reader, out io.Writer) *Asker {
	if f, ok := in.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return &Asker{lines: bufio.NewScanner(in), out: out, terminal: f}
	}
	return &Asker{lines: bufio.NewScanner(textfile.NewReader(in)), out: out}
}

// IsInteractive reports whether both the input and the output are terminals.
func (a *Asker) IsInteractive() bool {
	f, ok := a.out.(*os.File)
	return a.terminal != nil && ok && term.IsTerminal(int(f.Fd()))
}

// Ask implements [bub.Asker]. A choice may be given by its number or by a unique prefix.
func (a *Asker) Ask(ctx context.Context, q bub.Question) (string, error) {
	for ctx.Err() == nil && a.stickyErr == nil {
		a.printPrompt(q)
		answer, err := a.readAnswer(ctx, q.Secret)
		if a.terminal == nil || q.Secret || err != nil {
			fmt.Fprintln(a.out) // The terminal echoed no newline.
		}
		if err != nil && !errors.Is(err, io.EOF) {
			a.stickyErr = err
			break
		}
		answer, validationErr := validateInput(answer, q)
		switch {
		case validationErr == nil:
			return answer, nil
		case a.terminal == nil || err != nil:
			a.stickyErr = &bub.Error{Kind: bub.ErrorInvalidInput, Err: validationErr}
		default:
			fmt.Fprintln(a.out, validationErr)
		}
	}
	return "", cmp.Or(context.Cause(ctx), a.stickyErr)
}

// validateInput returns the answer to q that line selects. Its error omits line,
// which may be a secret if piped answers are misaligned.
func validateInput(line string, q bub.Question) (string, error) {
	answer := cmp.Or(line, q.Default)
	if line != "" && len(q.Choices) > 0 {
		var ok bool
		if answer, ok = matchChoice(line, q.Choices); !ok {
			return "", fmt.Errorf("the answer to %q must be one of: %s", q.Title, strings.Join(q.Choices, ", "))
		}
	}
	if q.Check == nil {
		return answer, nil
	}
	return answer, q.Check(answer)
}

func (a *Asker) printPrompt(q bub.Question) {
	fmt.Fprint(a.out, q.Title)
	if len(q.Choices) > 2 {
		for i, choice := range q.Choices {
			fmt.Fprintf(a.out, "\n%3d. %s", i+1, choice)
		}
		fmt.Fprint(a.out, "\nNumber or name")
	} else if len(q.Choices) > 0 {
		fmt.Fprintf(a.out, " (%s)", strings.Join(q.Choices, "/"))
	}
	if q.Default != "" && q.Secret {
		fmt.Fprint(a.out, " [unchanged]")
	} else if q.Default != "" {
		fmt.Fprintf(a.out, " [%s]", q.Default)
	}
	fmt.Fprint(a.out, ": ")
}

func matchChoice(answer string, choices []string) (string, bool) {
	if i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, answer) }); i >= 0 {
		return choices[i], true
	}
	if n, err := strconv.Atoi(answer); err == nil && n >= 1 && n <= len(choices) {
		return choices[n-1], true
	}
	prefixMatches := slices.DeleteFunc(slices.Clone(choices), func(c string) bool {
		return !strings.HasPrefix(strings.ToLower(c), strings.ToLower(answer))
	})
	if len(prefixMatches) != 1 {
		return "", false
	}
	return prefixMatches[0], true
}

func (a *Asker) readAnswer(ctx context.Context, secret bool) (string, error) {
	readLine := func() ([]byte, error) {
		if a.lines.Scan() {
			return a.lines.Bytes(), nil
		}
		if errors.Is(a.lines.Err(), bufio.ErrTooLong) {
			return nil, bub.Errorf(bub.ErrorInvalidInput, "answer exceeds the limit of %d KiB; give one answer per line", bufio.MaxScanTokenSize>>10)
		}
		return nil, cmp.Or(a.lines.Err(), io.EOF)
	}
	if secret && a.terminal != nil {
		fd := int(a.terminal.Fd())
		state, err := term.GetState(fd)
		if err != nil {
			return "", err
		}
		defer term.Restore(fd, state) //nolint:errcheck // It restores echo if the read is abandoned.
		readLine = func() ([]byte, error) { return term.ReadPassword(fd) }
	}
	var line []byte
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = readLine()
		done <- err
	}()
	select {
	case err := <-done:
		return strings.TrimSpace(string(line)), err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
