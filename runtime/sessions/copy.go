package sessions

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
)

// GetCopyID returns the ID that [ImportTape] gives a copy of the tape name.
func GetCopyID(name string) bub.SessionID { return bub.SessionID("copy:" + tape.Hash(name)) }

// ImportTape returns the ID of the session that continues the tape name in the workspace of host. A tape that no
// known ID reaches from there, such as that of a renamed directory, is copied once with its sidecars, and is not modified.
func ImportTape(ctx context.Context, host bub.Host, name string) (bub.SessionID, error) {
	workspace := host.Workspace()
	store, err := host.Tapes(ctx)
	if err != nil {
		return "", err
	}
	if id := ReadLabel(ctx, store, name).ID; id != "" && tape.Name(store, workspace, string(id)) == name {
		return id, nil
	}
	label := Label{GetCopyID(name), workspace}
	return label.ID, host.WithSession(ctx, label.ID, func(ctx context.Context, t *tape.Tape) error {
		if first, err := tape.Collect(t.Read(ctx, tape.Query{Limit: 1})); err != nil || len(first) > 0 {
			return err
		}
		names, err := tape.Collect(store.List(ctx))
		if err != nil {
			return err
		}
		// The session's tape is last, so that it exists only after its sidecars do.
		sidecars := slices.DeleteFunc(names, func(other string) bool {
			return !strings.HasPrefix(other, tape.Sidecar{}.Of(name)) || strings.HasSuffix(other, ".bak")
		})
		for _, source := range append(sidecars, name) {
			entries, err := tape.Collect(store.Read(ctx, source, tape.Query{}))
			if err == nil && source == name {
				entries = setLabel(entries, label)
			}
			if err == nil {
				err = replaceEntries(ctx, store, t.Name()+strings.TrimPrefix(source, name), entries)
			}
			if err != nil {
				return fmt.Errorf("cannot copy the tape %s: %w", source, err)
			}
		}
		return nil
	})
}

// setLabel returns entries with label on their start anchor, which it adds if there is none.
func setLabel(entries []tape.Entry, label Label) []tape.Entry {
	if len(entries) == 0 || entries[0].Name() != tape.StartAnchor {
		entries = slices.Insert(entries, 0, tape.Anchor(tape.StartAnchor, nil))
	}
	entries[0].Meta = label.EncodeMeta()
	return entries
}

func replaceEntries(ctx context.Context, store tape.Store, name string, entries []tape.Entry) error {
	if _, err := store.Reset(ctx, name, false); err != nil {
		return err
	}
	if err := store.Append(ctx, name, entries...); err != nil {
		return err
	}
	return store.Sync(ctx, name)
}
