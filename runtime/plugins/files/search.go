package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/protected"
	"github.com/bubgen/bubgen/runtime/settings"
)

const (
	// maxLineBytes is the length to which fs.grep truncates a line.
	maxLineBytes = 300
	// probeBytes is the length of the prefix in which a NUL byte marks a file as binary.
	probeBytes = 64 << 10
)

// GlobArgs are the arguments of fs.glob.
type GlobArgs struct {
	// Pattern is a glob such as *.go (any depth) or src/**/*.{js,ts}.
	Pattern string `json:"pattern"`
	Path    string `json:"path,omitempty"`
}

// Glob lists matching files below path (default: the workspace), except gitignored ones.
//
//bub:tool fs.glob readonly
func (p *Plugin) Glob(ctx context.Context, state *bub.State, in GlobArgs) (string, error) {
	if in.Pattern == "" {
		return "", newInputError("pattern is empty; pass * to list every file")
	}
	var results resultSet
	path := cmp.Or(in.Path, ".")
	failureCount, err := p.walkFiles(ctx, state, path, in.Pattern, func(file walkedFile) error {
		results.addResult(searchResult{path: file.path})
		return nil
	})
	if err != nil {
		return "", toToolError(path, err)
	}
	return results.formatResults(failureCount), nil
}

// GrepArgs are the arguments of fs.grep.
type GrepArgs struct {
	// Pattern is an RE2 regexp; (?i) ignores case.
	Pattern string `json:"pattern"`
	Path    string `json:"path,omitempty"`
	// Glob selects files, such as *.go.
	Glob string `json:"glob,omitempty"`
}

// Grep finds matching lines below path (default: the workspace), except in gitignored files.
//
//bub:tool fs.grep readonly
func (p *Plugin) Grep(ctx context.Context, state *bub.State, in GrepArgs) (string, error) {
	if in.Pattern == "" {
		return "", newInputError("pattern is empty; pass a regular expression")
	}
	matcher, err := newLineMatcher(in.Pattern)
	if err != nil {
		return "", err
	}
	search := &contentSearch{matcher: matcher, redact: p.newRedactor(state)}
	search.buffers.New = func() any { return new(searchBuffers) }
	path := cmp.Or(in.Path, ".")
	failureCount, err := p.walkFiles(ctx, state, path, in.Glob, search.searchFile)
	if err != nil {
		return "", toToolError(path, err)
	}
	if search.hasMaskedSecret.Load() {
		p.hasReadSecret.Set(state, true)
	}
	return search.results.formatResults(failureCount), nil
}

// A contentSearch is one call of fs.grep.
type contentSearch struct {
	matcher *lineMatcher
	redact  func(string) string
	results resultSet
	// buffers holds *searchBuffers.
	buffers         sync.Pool
	hasMaskedSecret atomic.Bool
}

type searchBuffers struct{ content, scratch []byte }

func (s *contentSearch) searchFile(file walkedFile) error {
	if !s.results.canInclude(searchResult{path: file.path}) {
		return nil
	}
	buffers := s.buffers.Get().(*searchBuffers)
	defer s.buffers.Put(buffers)
	text, err := file.readText(&buffers.content)
	if err != nil || !s.matcher.mayMatchMasked(text, &buffers.scratch) {
		return err
	}
	// Secrets are masked first, so that neither a match nor a truncated line reveals a part of one.
	masked := s.redact(string(text))
	hasSecret := masked != string(text)
	if hasSecret {
		text = []byte(masked)
	}
	for lineNumber, line := range s.matcher.findLines(text, &buffers.scratch) {
		r := searchResult{path: file.path, lineNumber: lineNumber}
		if !s.results.canInclude(r) {
			break
		}
		if r.text = s.excerptLine(line); hasSecret && strings.Contains(r.text, settings.Masked) {
			s.hasMaskedSecret.Store(true)
		}
		s.results.addResult(r)
	}
	return nil
}

// excerptLine returns line or, if it is longer than maxLineBytes, the part around its first match.
func (s *contentSearch) excerptLine(line []byte) string {
	prefix, suffix := "", ""
	if len(line) > maxLineBytes {
		if start := s.matcher.expression.FindIndex(line)[0] - maxLineBytes/3; start > 0 {
			prefix, line = "…", line[start:]
		}
	}
	if len(line) > maxLineBytes {
		suffix, line = "…", line[:maxLineBytes]
	}
	return prefix + strings.ToValidUTF8(string(line), "") + suffix
}

// readText reads the file into buffer, and returns its content as UTF-8, or nil if it is binary.
func (file walkedFile) readText(buffer *[]byte) ([]byte, error) {
	f, err := protected.OpenEntry(file.dir, file.info)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size := int(min(file.info.Size(), maxFileBytes+1))
	*buffer = slices.Grow((*buffer)[:0], size)[:size]
	head, tail := (*buffer)[:min(size, probeBytes)], (*buffer)[min(size, probeBytes):]
	if _, err := io.ReadFull(f, head); err != nil {
		return nil, err
	}
	hasByteOrderMark := slices.ContainsFunc([]string{"\xff\xfe", "\xfe\xff", "\xef\xbb\xbf"}, func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) })
	switch {
	case !hasByteOrderMark && bytes.IndexByte(head, 0) >= 0:
		return nil, nil
	case size > maxFileBytes:
		return nil, errors.New("the file is larger than 32 MiB, the limit for searching")
	}
	if _, err := io.ReadFull(f, tail); err != nil || !hasByteOrderMark {
		return *buffer, err
	}
	return textfile.Decode(*buffer), nil
}
