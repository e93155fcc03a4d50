package tape

import (
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/bubgen/bubgen/internal/rawjson"
)

// A Store persists tapes by name. Its methods are safe for concurrent use. If it is an [io.Closer], the kernel
// closes it at exit.
type Store interface {
	// Scope returns the prefix of the names of a workspace's tapes. A local store returns [Hash] of workspace. A
	// store that machines share returns a constant, so that each of them finds every session.
	Scope(workspace string) string
	// List yields the names of all tapes, sidecars included, in order.
	List(ctx context.Context) iter.Seq2[string, error]
	// Append adds entries to a tape, which it creates if needed. It assigns their IDs and preserves all other
	// fields. Once it returns, they survive a crash of the process.
	Append(ctx context.Context, tape string, entries ...Entry) error
	// Read yields the entries that q selects, oldest first. A missing tape is an empty one.
	Read(ctx context.Context, tape string, q Query) iter.Seq2[Entry, error]
	// Sync blocks until the entries appended to a tape would survive a power failure.
	Sync(ctx context.Context, tape string) error
	// Reset empties a tape. If archive is true, it archives the entries and returns the archive's location.
	Reset(ctx context.Context, tape string, archive bool) (location string, err error)
}

// Hash returns the part of a tape's name for s, a workspace path or a session ID.
func Hash(s string) string {
	sum := md5.Sum([]byte(s))
	return hex.EncodeToString(sum[:8])
}

// Name returns the name of a session's tape in a store. The workspace's path
// is absolute, with links resolved.
func Name(store Store, workspace, session string) string {
	return store.Scope(workspace) + "__" + Hash(session)
}

// A Sidecar is an auxiliary tape of each session, which is reset and archived with the session's tape.
type Sidecar struct{ Name string }

// Of returns the name of this sidecar of a tape.
func (s Sidecar) Of(tape string) string { return tape + "__sidecar__" + s.Name }

// MaxEntry bounds the bytes of an entry's payload and meta together.
const MaxEntry = 64 << 20

// ErrReset reports that a tape was emptied in the middle of a long read.
var ErrReset = errors.New("the tape was reset while it was being read")

// ArchiveName returns a new name for a tape, for stores in which an archive is another tape.
func ArchiveName(tape string, now time.Time) string {
	return tape + "." + now.UTC().Format("20060102T150405Z") + "-" + rand.Text()[:6] + ".bak"
}

// Prepare returns a copy of entries in the form that a [Store] saves, with {} for an empty Meta. It fails if any
// entry is larger than [MaxEntry], or has a payload or meta that is not a JSON object.
func Prepare(entries []Entry) ([]Entry, error) {
	entries = slices.Clone(entries)
	if err := prepareInPlace(entries); err != nil {
		return nil, err
	}
	return entries, nil
}

// emptyMeta can be shared because the bytes of an entry are immutable.
var emptyMeta = json.RawMessage("{}")

// prepareInPlace is [Prepare] without the copy.
func prepareInPlace(entries []Entry) error {
	for i := range entries {
		e := &entries[i]
		hasEmptyMeta := len(e.Meta) == 0 || string(e.Meta) == "null"
		if hasEmptyMeta {
			e.Meta = emptyMeta
		}
		if size := len(e.Payload) + len(e.Meta); size > MaxEntry {
			return fmt.Errorf("%s entry is too large: %d bytes, limit is %d MiB", e.Kind, size, MaxEntry>>20)
		}
		if !IsObject(e.Payload) || !hasEmptyMeta && !IsObject(e.Meta) {
			return fmt.Errorf("the payload and meta of a %s entry must be JSON objects", e.Kind)
		}
	}
	return nil
}

// IsObject reports whether data is a JSON object, as a payload and a meta must be.
func IsObject(data []byte) bool { return rawjson.IsObject(data) }
