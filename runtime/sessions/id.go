// Package sessions names, lists, copies and renders the sessions in a tape store, for the commands that show them
// to a user.
package sessions

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	"github.com/bubgen/bubgen/internal/rawjson"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
)

// IsShared reports whether store gives every workspace the same scope.
func IsShared(store tape.Store, workspace string) bool {
	return store.Scope(workspace) == store.Scope("")
}

// GetDefaultID returns the ID of a command's default session in workspace. It is baseID, followed by the
// workspace's hash if store is shared, so that unrelated workspaces do not share a history.
func GetDefaultID(store tape.Store, workspace string, baseID bub.SessionID) bub.SessionID {
	if IsShared(store, workspace) {
		return baseID + ":" + bub.SessionID(tape.Hash(workspace))
	}
	return baseID
}

// NewID returns a unique ID for a session of channel that starts at now.
func NewID(channel string, now time.Time) bub.SessionID {
	return bub.SessionID(channel + ":" + now.UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:8]))
}

// A Label identifies a tape's session. It is stored in the meta of the first entry, because the tape's name has only
// hashes. A field is empty if the program that created the tape did not record it.
type Label struct {
	ID bub.SessionID `json:"session_id"`
	// Workspace is the directory in which the session started.
	Workspace string `json:"workspace"`
}

// EncodeMeta returns l as an entry's meta.
func (l Label) EncodeMeta() json.RawMessage {
	meta := rawjson.AppendMember(make([]byte, 0, 128), `{"session_id":`, string(l.ID))
	return append(rawjson.AppendMember(meta, `,"workspace":`, l.Workspace), '}')
}

// ReadLabel returns the label of the tape name, which is empty if the tape has none or is unreadable.
func ReadLabel(ctx context.Context, store tape.Store, name string) (label Label) {
	if first, _ := tape.Collect(store.Read(ctx, name, tape.Query{Limit: 1})); len(first) > 0 {
		_ = json.Unmarshal(first[0].Meta, &label) // A field of another type stays empty.
	}
	return label
}
