package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/mediatype"
	"github.com/bubgen/bubgen/runtime/internal/protected"
)

// maxReadBytes is the maximum size of the result of one read.
const maxReadBytes = 1 << 20

// maxImageBytes is the maximum size of an image that fs.read returns.
const maxImageBytes = 5 << 20

// ReadArgs are the arguments of fs.read.
type ReadArgs struct {
	// Path is absolute, or relative to the workspace.
	Path string `json:"path"`
	// Offset is the number of lines to skip.
	Offset int `json:"offset,omitempty"`
	// Limit is the maximum number of lines to return.
	Limit *int `json:"limit"`
}

// Read returns the lines of a text file, an image, or the entries of a directory.
//
//bub:tool fs.read readonly
func (p *Plugin) Read(ctx context.Context, state *bub.State, in ReadArgs) (string, error) {
	text, err := p.readPath(ctx, state, in)
	masked := p.newRedactor(state)(text)
	if masked != text {
		p.hasReadSecret.Set(state, true)
	}
	return masked, toToolError(in.Path, err)
}

func (p *Plugin) readPath(ctx context.Context, state *bub.State, in ReadArgs) (string, error) {
	if in.Offset < 0 || in.Limit != nil && *in.Limit < 1 {
		return "", newInputError("offset must be at least 0, and limit at least 1")
	}
	file, err := p.authorizePath(state, in.Path, readAccess)
	if err != nil {
		return "", err
	}
	defer file.root.Close()
	info, err := file.root.Stat(file.name)
	switch {
	case err != nil:
		return "", err
	case info.IsDir():
		names, err := file.listDir()
		if err != nil {
			return "", err
		}
		text, _, err := readPage(ctx, names, in)
		return text, err
	case !info.Mode().IsRegular():
		return "", newInputError("%s is a device, pipe or socket; only files can be read", in.Path)
	}
	f, err := protected.OpenFile(file.root, file.name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	// The page and the recorded version come from one read, so a concurrent change cannot pass as seen.
	content, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return "", err
	}
	text, end := "", allLines
	if mime := mediatype.Detect(content); strings.HasPrefix(mime, "image/") {
		text, err = attachImage(ctx, in.Path, bub.Part{MIME: mime, Data: content, Name: filepath.Base(file.name)})
	} else {
		text, end, err = readPage(ctx, textfile.NewReader(io.MultiReader(bytes.NewReader(content), f)), in)
	}
	if !bub.IsOperatorCommand(ctx) {
		p.reads.recordLines(newReadKey(state, file), string(content), in.Offset, end)
	}
	return text, err
}

// attachImage adds image, which is the file at path, to the call's result, and returns the result's text.
func attachImage(ctx context.Context, path string, image bub.Part) (string, error) {
	if len(image.Data) > maxImageBytes {
		return "", newInputError("%s is larger than %d MiB, the limit for an image; scale it down", path, maxImageBytes>>20)
	}
	bub.AttachMedia(ctx, image)
	return fmt.Sprintf("%s: %s, %d bytes", path, image.MIME, len(image.Data)), nil
}

// listDir returns the directory's entry names, one per line.
func (file rootedPath) listDir() (io.Reader, error) {
	dir, err := protected.OpenFile(file.root, file.name)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	var names bytes.Buffer
	for _, entry := range entries {
		names.WriteString(entry.Name())
		if entry.IsDir() {
			names.WriteByte('/')
		}
		names.WriteByte('\n')
	}
	return &names, err
}

// readPage returns the lines of text that in.Offset and in.Limit select, and the index of the line that follows
// them. That index is allLines at the end of text, and for binary content, which the model can only replace.
func readPage(ctx context.Context, text io.Reader, in ReadArgs) (page string, end int, err error) {
	var (
		lines          = bufio.NewReader(text)
		out            []byte
		completeLength int // the length of the complete lines in out
		line           int // the zero-based index of the current line
	)
	for {
		chunk, more, err := lines.ReadLine()
		if errors.Is(err, io.EOF) {
			end = allLines
			break
		}
		if in.Limit != nil && line-in.Offset >= *in.Limit {
			end = line
			break
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return "", 0, err
		}
		if bytes.IndexByte(chunk, 0) >= 0 {
			return "", allLines, newInputError("%s is not a text file", in.Path)
		}
		if line >= in.Offset {
			out = append(out, chunk...)
		}
		switch {
		case len(out) > maxReadBytes && completeLength > 0:
			return fmt.Sprintf("%s[truncated: continue with offset %d]", out[:completeLength], line), line, nil
		case len(out) > maxReadBytes:
			return fmt.Sprintf("%s\n[line truncated at 1 MiB; the next line is at offset %d]", strings.ToValidUTF8(string(out[:maxReadBytes]), ""), line+1), line + 1, nil
		case !more && line >= in.Offset:
			out = append(out, '\n')
			completeLength = len(out)
		}
		if !more {
			line++
		}
	}
	switch {
	case len(out) > 0:
		return strings.TrimSuffix(string(out), "\n"), end, nil
	case line == 0:
		return "(empty)", end, nil
	default:
		return fmt.Sprintf("(nothing at offset %d: the last line is at offset %d)", in.Offset, line-1), end, nil
	}
}
