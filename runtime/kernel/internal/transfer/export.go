// Package transfer moves tapes between stores through a stream of JSON lines.
//
// The stream is a header, then for each tape a line with its name and one for
// each entry, then an end marker that detects truncation:
//
//	{"format":1,"scope":"53047a1277384003"}
//	{"tape":"53047a1277384003__fb192e7819c3c1e6"}
//	{"id":1,"kind":"anchor","payload":{"name":"session/start"},"meta":{},"date":"…"}
//	{"end":true}
package transfer

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/bubgen/bubgen/runtime/tape"
)

const formatVersion = 1

// A controlLine is the header, a tape name or the end marker.
type controlLine struct {
	Format int `json:"format,omitempty"`
	// Scope is the prefix of the exporting workspace's tape names.
	Scope string `json:"scope,omitempty"`
	Tape  string `json:"tape,omitempty"`
	End   bool   `json:"end,omitempty"`
}

// Export writes the tapes names of store to w. scope is the exporting workspace's.
func Export(ctx context.Context, w io.Writer, store tape.Store, scope string, names []string) error {
	buffered := bufio.NewWriter(w)
	encoder := json.NewEncoder(buffered)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(controlLine{Format: formatVersion, Scope: scope}); err != nil {
		return err
	}
	for _, name := range names {
		if err := encoder.Encode(controlLine{Tape: name}); err != nil {
			return err
		}
		for e, err := range store.Read(ctx, name, tape.Query{}) {
			if err == nil {
				err = errors.Join(encoder.Encode(e), ctx.Err())
			}
			if err != nil {
				return fmt.Errorf("cannot export %s: %w", name, err)
			}
		}
	}
	if err := encoder.Encode(controlLine{End: true}); err != nil {
		return err
	}
	return buffered.Flush()
}
