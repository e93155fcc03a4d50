package codex

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/record"
)

const (
	threadBucket  = "codex.threads"
	threadVersion = 1
	// legacyFile is the file in which Python's bub-codex stores a workspace's thread IDs. It is never written.
	legacyFile = ".bub-codex-threads.json"
)

// A thread is the record of a session's conversation in Codex.
type thread struct {
	Version int `json:"version"`
	// ID is "" if the next turn starts a new thread.
	ID string `json:"id,omitempty"`
	// SkillsDigest is the digest of the skill list last sent to the thread.
	SkillsDigest string `json:"skills,omitempty"`
	// TotalUsage is the thread's cumulative token usage, the only figure that Codex reports. It is nil (unknown)
	// for a thread imported from legacyFile.
	TotalUsage *usage `json:"used,omitempty"`
}

// getThreadKey returns the key of a session's record. It uses the tape name, which is unique per workspace.
func getThreadKey(state *bub.State) record.Key {
	return record.Key{Bucket: threadBucket, ID: state.Tape.Name()}
}

func (p *Plugin) loadThread(ctx context.Context, state *bub.State) (thread, error) {
	if state.Session.Temporary() {
		return thread{}, nil
	}
	records, err := p.host.Records(ctx)
	if err != nil {
		return thread{}, err
	}
	r, err := records.Get(ctx, getThreadKey(state))
	if err != nil {
		return thread{}, err
	}
	if r.Version == 0 {
		return p.loadLegacyThread(state), nil
	}
	var t thread
	if json.Unmarshal(r.Value, &t) != nil || t.Version != threadVersion {
		return thread{}, bub.Errorf(bub.ErrorConfig,
			"the record of this session's Codex thread is corrupt, or from a later release: upgrade, or start a new thread with ,codex.reset")
	}
	return t, nil
}

func (p *Plugin) saveThread(ctx context.Context, state *bub.State, t thread) error {
	if state.Session.Temporary() {
		return nil
	}
	records, err := p.host.Records(ctx)
	if err != nil {
		return err
	}
	t.Version = threadVersion
	value, err := json.Marshal(t)
	if err != nil {
		return err
	}
	return records.Write(context.WithoutCancel(ctx), record.Put(getThreadKey(state), value))
}

func (p *Plugin) loadLegacyThread(state *bub.State) thread {
	var ids map[bub.SessionID]string
	data, err := os.ReadFile(filepath.Join(state.Workspace, legacyFile))
	if err == nil {
		err = json.Unmarshal(textfile.Decode(data), &ids)
	}
	if filesystem.IgnoreNotExist(err) != nil {
		p.log.Warn("failed to read legacy Codex thread file", "file", legacyFile, "error", err)
	}
	return thread{ID: ids[state.Session]}
}
