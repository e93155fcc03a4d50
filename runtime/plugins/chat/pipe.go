package chat

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
)

// A pipe is the non-interactive front end: one message per line, one turn at a time, and plain-text replies.
type pipe struct {
	*channel
	writeMu sync.Mutex
}

// pipedKey marks the context of a turn that a pipe started.
type pipedKey struct{}

// run stops at the first turn that fails, since later lines may depend on it.
func (p *pipe) run(ctx context.Context) error {
	if err := p.selectSession(ctx, nil); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// A read cannot be cancelled, so it runs in a goroutine that is never awaited.
	lines := make(chan string)
	scanner := textfile.NewScanner(textfile.NewReader(p.in), maxMessageBytes+len("\r\n"))
	go func() {
		defer close(lines)
		for scanner.Scan() {
			select {
			case lines <- strings.TrimSpace(scanner.Text()):
			case <-ctx.Done():
				return
			}
		}
	}()

	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case line, more := <-lines:
			switch {
			case !more && errors.Is(scanner.Err(), bufio.ErrTooLong):
				return bub.Errorf(bub.ErrorInvalidInput, "input line is longer than %d MiB; save it to a file and send the path", maxMessageBytes>>20)
			case !more:
				return scanner.Err()
			case isQuit(line):
				return nil
			case line == "":
				continue
			}
			message := p.newMessage(line)
			file, _ := p.in.(*os.File)
			message.Literal = !p.runsPipedCommands && !isTerminal(file) // Piped data, such as a CSV file, may start with a comma.
			for e, err := range p.host.Run(context.WithValue(ctx, pipedKey{}, true), message) {
				if e.Kind == bub.EventNotice {
					err = p.deliverMessage(ctx, &bub.Envelope{Kind: bub.ReplyNotice, Content: e.Text})
				}
				if err != nil {
					return err
				}
			}
		}
	}
}

func (p *pipe) deliverMessage(ctx context.Context, message *bub.Envelope) error {
	writer := p.out
	if message.Kind == bub.ReplyError && ctx.Value(pipedKey{}) != nil {
		return nil // The chat command returns this error.
	}
	if message.Kind == bub.ReplyError || message.Kind == bub.ReplyNotice {
		writer = p.errOut
	}
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	_, err := fmt.Fprintln(writer, strings.TrimRight(styled.Sanitize(message.Content), "\n"))
	return err
}
