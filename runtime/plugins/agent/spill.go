package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

const (
	spillName     = "spill"
	chunkBytes    = 16 << 10
	maxReadChunks = 4
	// previewBytes is the number of bytes from each end of a spilled result that stay in the context.
	previewBytes = 400
	// requestedTextFactor multiplies spill.threshold for a file that the model reads, and for an operator's command.
	requestedTextFactor = 4
)

// spillManifest follows a result's chunks in the sidecar. The layout is Python Bub's.
type spillManifest struct {
	Handle string `json:"handle"`
	Chunks int    `json:"chunks"`
	Bytes  int    `json:"bytes"`
	Chars  int    `json:"chars"`
	Lines  int    `json:"lines"`
	Tool   string `json:"tool"`
}

func formatChunkAnchor(handle string, i int) string {
	return fmt.Sprintf("spill/%s/chunk/%d", handle, i)
}
func formatManifestAnchor(handle string) string { return "spill/" + handle + "/manifest" }

// ProvideTapeSidecar declares the tape that holds long tool results.
func (p *Plugin) ProvideTapeSidecar() *tape.Sidecar { return &tape.Sidecar{Name: spillName} }

// getRequestedTextThreshold returns the spill threshold for text that was requested as a whole, such as a source
// file. It exceeds spill.threshold only as far as the text fits into a quarter of the context window.
func (l *loop) getRequestedTextThreshold() int {
	threshold := l.cfg.Spill.Threshold
	return max(threshold, min(requestedTextFactor*threshold, cmp.Or(l.windows.getWindow(l.getCurrentModel())/4, math.MaxInt)))
}

// spillIfTooLong returns text, the output of tool, if it is below that tool's threshold. Otherwise it stores text in
// the tape's sidecar, and returns a preview.
func (l *loop) spillIfTooLong(ctx context.Context, tool, text string) string {
	threshold := l.cfg.Spill.Threshold
	if threshold == 0 || len(text)/charsPerToken < threshold || tool == "spill.read" {
		return text
	}
	if tool == "fs.read" || tool == commandEventName {
		threshold = l.getRequestedTextThreshold()
	}
	m := spillManifest{Bytes: len(text), Chars: utf8.RuneCountInString(text), Lines: strings.Count(text, "\n") + 1, Tool: tool}
	if m.Chars/charsPerToken < threshold {
		return text
	}
	m.Handle = strings.ToLower(rand.Text())

	var entries []tape.Entry
	for rest := text; rest != ""; m.Chunks++ {
		end := alignToRuneStart(rest, chunkBytes)
		chunk := transcript.NewResultsEntry(rest[:end])
		chunk.Meta = fmt.Appendf(nil, `{"spill_handle":%q,"spill_chunk":%d}`, m.Handle, m.Chunks)
		entries, rest = append(entries, tape.Anchor(formatChunkAnchor(m.Handle, m.Chunks), nil), chunk), rest[end:]
	}
	manifest, _ := tape.Event("spill.manifest", m) // Strings and numbers always marshal.
	entries = append(entries, tape.Anchor(formatManifestAnchor(m.Handle), nil), manifest)

	if err := l.state.Tape.AppendSidecar(context.WithoutCancel(ctx), *l.ProvideTapeSidecar(), entries...); err != nil {
		l.log.WarnContext(ctx, "failed to spill tool result", "tool", tool, "error", err)
		return fmt.Sprintf("[The result has %d bytes and could not be stored. Only its start and end follow.]\n%s", m.Bytes, formatPreview(text))
	}
	return fmt.Sprintf("[The result has %d bytes. Its start and end follow; spill_read returns chunks 0 to %d with the handle %s]\n%s",
		m.Bytes, m.Chunks-1, m.Handle, formatPreview(text))
}

func formatPreview(text string) string {
	if len(text) <= 2*previewBytes {
		return text
	}
	return text[:alignToRuneStart(text, previewBytes)] + "\n[…]\n" + text[alignToRuneStart(text, len(text)-previewBytes):]
}

// alignToRuneStart clamps offset to text, and moves it back to the start of a UTF-8 sequence.
func alignToRuneStart(text string, offset int) int {
	if offset >= len(text) {
		return len(text)
	}
	for i := offset; i >= 0 && i > offset-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) {
			return i
		}
	}
	return max(offset, 0)
}

// SpillReadArgs are the arguments of spill.read.
type SpillReadArgs struct {
	// Handle is the handle shown in the preview.
	Handle string `json:"handle"`
	// Cursor is the number of chunks to skip.
	Cursor int `json:"cursor,omitempty"`
	// Count is the number of chunks to read, at most 4.
	Count int `json:"count" default:"1"`
	// FromEnd counts the cursor from the last chunk backwards.
	FromEnd bool `json:"from_end,omitempty"`
}

// ReadSpill reads a tool result that was too long to show, in chunks of 16 KiB.
//
//bub:tool spill.read readonly
func (p *Plugin) ReadSpill(ctx context.Context, state *bub.State, in SpillReadArgs) (string, error) {
	if in.Cursor < 0 || in.Count < 1 {
		return "", bub.Errorf(bub.ErrorInvalidInput, "cursor must be 0 or more and count 1 or more; got %d and %d", in.Cursor, in.Count)
	}
	manifests, err := readSpilled[struct{ Data spillManifest }](ctx, state.Tape, formatManifestAnchor(in.Handle), tape.KindEvent, 1)
	if errors.Is(err, tape.ErrNoAnchor) {
		return "", bub.Errorf(bub.ErrorNotFound, "this session has no stored result with the handle %q", in.Handle)
	}
	if err != nil {
		return "", err
	}
	total := manifests[0].Data.Chunks
	if in.Cursor >= total {
		return "", bub.Errorf(bub.ErrorInvalidInput, "cursor %d is out of range: the result has %d chunks", in.Cursor, total)
	}

	count := min(in.Count, maxReadChunks, total-in.Cursor)
	first, next := in.Cursor, in.Cursor+count
	if in.FromEnd {
		first = total - next
	}
	chunks, err := readSpilled[struct{ Results [1]string }](ctx, state.Tape, formatChunkAnchor(in.Handle, first), tape.KindToolResult, count)
	if err != nil {
		return "", err
	}
	var page strings.Builder
	fmt.Fprintf(&page, "chunks: %d-%d of %d\nnext_cursor: %d\ncomplete: %t\ncontent:\n", first, first+count-1, total, next, next == total)
	for _, chunk := range chunks {
		page.WriteString(chunk.Results[0])
	}
	return page.String(), nil
}

// readSpilled decodes the payloads of exactly count entries of kind that follow anchor.
func readSpilled[Payload any](ctx context.Context, t *tape.Tape, anchor string, kind tape.Kind, count int) ([]Payload, error) {
	query := tape.Query{FromAnchor: anchor, Kinds: []tape.Kind{kind}, Limit: count}
	entries, err := tape.Collect(t.ReadSidecar(ctx, tape.Sidecar{Name: spillName}, query))
	if err != nil {
		return nil, err
	}
	if len(entries) != count {
		return nil, bub.Errorf(bub.ErrorTool, "spilled result is incomplete after anchor %s", anchor)
	}
	payloads := make([]Payload, count)
	for i, e := range entries {
		if err := json.Unmarshal(e.Payload, &payloads[i]); err != nil {
			return nil, bub.Errorf(bub.ErrorTool, "spilled result is corrupt after anchor %s: %w", anchor, err)
		}
	}
	return payloads, nil
}
