// Package stdiorpc carries newline-delimited JSON-RPC 2.0 on a command's standard input and output. It answers a
// malformed or oversized message with an error and skips it, where protocol libraries would disconnect or not answer.
package stdiorpc

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// MaxMessageBytes is the maximum size of an inbound message, including its newline.
const MaxMessageBytes = 10 << 20

// suffixBytes is the length of the end of an oversized message that is searched for its ID.
const suffixBytes = 256

// A Conn is the connection to the client. Reading it yields only valid messages, one per line.
type Conn struct {
	*io.PipeReader
	inbound *io.PipeWriter

	writeMu sync.Mutex
	out     io.Writer
}

// Open starts reading messages from in. The connection reports [io.EOF] once in ends, ctx is done or a write to out
// fails. validate, if not nil, is an additional check of each message.
//
// If out is [os.Stdout], Open sets that variable to [os.Stderr] for the rest of the process, so that what a plugin
// prints does not corrupt the protocol.
func Open(ctx context.Context, in io.Reader, out io.Writer, validate func(message []byte) error) *Conn {
	if out == os.Stdout {
		os.Stdout = os.Stderr
		// By default, a write to a client that has exited would kill the process before it saves its tapes.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	}
	c := &Conn{out: out}
	c.PipeReader, c.inbound = io.Pipe()
	stop := context.AfterFunc(ctx, func() { c.inbound.Close() })
	go func() {
		defer stop()
		c.inbound.CloseWithError(c.forwardMessages(bufio.NewReaderSize(in, 64<<10), validate))
	}()
	return c
}

// Write sends message, which must be one complete line. It is safe for concurrent use.
func (c *Conn) Write(message []byte) (int, error) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	n, err := c.out.Write(message)
	if err != nil {
		c.inbound.Close()
	}
	return n, err
}

// forwardMessages copies the valid messages from in to c.inbound, and answers the others.
func (c *Conn) forwardMessages(in *bufio.Reader, validate func([]byte) error) error {
	for {
		line, suffix, readErr := readLine(in)
		var err error
		if line = bytes.TrimSpace(line); suffix != nil {
			err = c.writeError(findRequestID(line, suffix), codeInvalidRequest, fmt.Errorf("message exceeds the limit of %d MiB", MaxMessageBytes>>20))
		} else if len(line) > 0 {
			err = c.forwardMessage(line, validate)
		}
		if err != nil {
			return err
		}
		if readErr != nil {
			return readErr
		}
	}
}

// readLine returns the next line. If that exceeds [MaxMessageBytes], it returns only its prefix and its suffix;
// otherwise suffix is nil.
func readLine(in *bufio.Reader) (prefix, suffix []byte, err error) {
	for {
		chunk, err := in.ReadSlice('\n')
		if suffix == nil && len(prefix)+len(chunk) <= MaxMessageBytes {
			prefix = append(prefix, chunk...)
		} else {
			if suffix == nil {
				suffix = bytes.Clone(prefix[len(prefix)-suffixBytes:])
			}
			suffix = append(suffix, chunk...)
			suffix = suffix[len(suffix)-suffixBytes:]
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return prefix, suffix, err
		}
	}
}
