package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/attachment"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/mediatype"
	"github.com/bubgen/bubgen/runtime/kernel/internal/inbound"
)

// stdinArgument is the message or the attachment path that denotes standard input.
const stdinArgument = "-"

// readInputs sets the message's content from argument, and applies --schema and --attach.
func (r *Run) readInputs(argument string) (err error) {
	m := &r.message
	if r.countStdinUses(argument) > 1 {
		return UsageError{errors.New("standard input can be read only once: pass - as the message or to one --attach")}
	}
	if m.Content = argument; argument == stdinArgument {
		m.Literal = true // Piped data, such as a CSV file, may start with a comma.
		if m.Content, err = readMessage(r.command.InOrStdin()); err != nil {
			return err
		}
	}
	if strings.TrimSpace(m.Content) == "" {
		return UsageError{errors.New("the message is empty")}
	}
	hasSchema := r.command.Flags().Changed("schema")
	if _, isCommand := m.Command(); isCommand && (hasSchema || r.flags.attachmentPaths != nil) {
		return UsageError{errors.New("--schema and --attach do not apply to a comma command; to send it as text, add --literal")}
	}
	if hasSchema {
		if err := r.applySchema(); err != nil {
			return bub.Errorf(bub.ErrorInvalidInput, "--schema %s: %w", r.flags.schemaPath, err)
		}
	}
	for _, path := range r.flags.attachmentPaths {
		part, err := r.readAttachment(path)
		if err != nil {
			return bub.Errorf(bub.ErrorInvalidInput, "--attach %s: %w", path, err)
		}
		m.Media = append(m.Media, part)
		if err := inbound.CheckSize(m); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) countStdinUses(argument string) (count int) {
	for _, name := range append([]string{argument}, r.flags.attachmentPaths...) {
		if name == stdinArgument {
			count++
		}
	}
	return count
}

// readMessage reads a message's content from r, stopping one byte past the size limit.
func readMessage(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(textfile.NewReader(r), inbound.MaxContentBytes+1))
	if err != nil {
		return "", fmt.Errorf("cannot read the message: %w", err)
	}
	if mediatype.IsBinary(data) {
		return "", bub.Errorf(bub.ErrorInvalidInput, "the message is binary data; to send an image, audio or video, pass a text message and --attach FILE or --attach -")
	}
	if err := inbound.CheckSize(&bub.Envelope{Content: string(data)}); err != nil {
		return "", err
	}
	return strings.TrimRight(strings.ReplaceAll(string(data), "\r\n", "\n"), "\n"), nil
}

// readAttachment returns the file at path as a media part or, if it holds text, as a text part with its name.
func (r *Run) readAttachment(path string) (bub.Part, error) {
	if path == stdinArgument {
		return attachment.Read(r.command.InOrStdin(), "stdin")
	}
	return attachment.ReadFile(r.ResolvePath(path), path)
}

// warnAboutUnreadStdin prints a note and returns true if standard input holds data. It does not read it.
func (r *Run) warnAboutUnreadStdin() bool {
	file, ok := r.command.InOrStdin().(*os.File)
	if !ok {
		return false
	}
	// Size is the length of a regular file and, on macOS, the number of bytes in a pipe.
	info, err := file.Stat()
	if err != nil || info.Size() == 0 && (info.Mode()&os.ModeNamedPipe == 0 || !hasPipeData(file)) {
		return false
	}
	r.printNote("standard input holds data, which is not read; to send it, add --attach -")
	return true
}
