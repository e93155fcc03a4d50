package files

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/runtime/bub"
)

// undoRetention is the time for which a session's last changes can be undone.
const undoRetention = 14 * 24 * time.Hour

// An undoRecord describes one file before and after a turn.
type undoRecord struct {
	// Path is absolute, and has no symbolic links.
	Path       string `json:"path"`
	IsCreated  bool   `json:"created,omitempty"`
	OldContent []byte `json:"old_content,omitempty"`
	// OldMode holds the permissions with which a file that has since been deleted is restored.
	OldMode fs.FileMode `json:"old_mode,omitempty"`
	// CreatedDirCount is the number of ancestors of Path that were created with it.
	CreatedDirCount int `json:"created_dir_count,omitempty"`
	// NewDigest identifies the content that the turn last wrote. It is empty if something else changed the file
	// between two of the turn's writes, because restoring OldContent would lose that change.
	NewDigest string `json:"new_digest"`
}

// An undoLog is a directory with an undoRecord for each file that one session's last modifying turn changed. It is
// in the agent's home and not in a store, because the files belong to this machine and their content is not masked.
type undoLog struct{ dir string }

func computeDigest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// getUndoLog returns the log of the turn of state. A subagent uses the log of the turn that started it.
func (p *Plugin) getUndoLog(state *bub.State) undoLog {
	return undoLog{filepath.Join(p.host.Home(), "undo", computeDigest(state.Workspace+"\x00"+string(state.Root().Session)))}
}

// recordUpdate adds the completed update u to the log of state. A turn's first update replaces the log. A failure
// only adds a notice, so that the tools work with a read-only home. The caller holds p.writeMu.
func (p *Plugin) recordUpdate(state *bub.State, u *update, createdDirCount int) {
	if u.oldInfo != nil && u.oldContent == u.newContent {
		return
	}
	log := p.getUndoLog(state)
	var err error
	if isStarted, _ := p.hasStartedUndoLog.Get(state.Root()); !isStarted {
		err = log.resetLog()
		p.hasStartedUndoLog.Set(state.Root(), err == nil)
	}
	if err == nil {
		err = log.addUpdate(u, createdDirCount)
	}
	if err != nil {
		state.AddNotice(fmt.Sprintf(",undo cannot restore %s: %v", u.file.name, err))
	}
}

// resetLog empties l, and removes the logs that are older than undoRetention.
func (l undoLog) resetLog() error {
	logs, _ := os.ReadDir(filepath.Dir(l.dir)) // The directory may not exist yet.
	for _, entry := range logs {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > undoRetention {
			_ = os.RemoveAll(filepath.Join(filepath.Dir(l.dir), entry.Name())) // A later turn tries again.
		}
	}
	if err := os.RemoveAll(l.dir); err != nil {
		return err
	}
	return os.MkdirAll(l.dir, 0o700)
}

func (l undoLog) getRecordPath(path string) string {
	return filepath.Join(l.dir, computeDigest(path)+".json")
}

func (l undoLog) addUpdate(u *update, createdDirCount int) error {
	path := filepath.Join(u.file.root.Name(), u.file.name)
	record, err := readUndoRecord(l.getRecordPath(path))
	switch {
	case len(u.oldContent) > maxFileBytes: // oldContent is incomplete.
		return errors.New("the file was larger than 32 MiB")
	case errors.Is(err, fs.ErrNotExist):
		record = undoRecord{Path: path, IsCreated: u.oldInfo == nil, CreatedDirCount: createdDirCount, NewDigest: computeDigest(u.newContent)}
		if u.oldInfo != nil {
			record.OldContent, record.OldMode = []byte(u.oldContent), u.oldInfo.Mode().Perm()
		}
	case err != nil:
		return err
	case record.NewDigest == computeDigest(u.oldContent):
		record.NewDigest = computeDigest(u.newContent)
	default:
		record.NewDigest = ""
	}
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(l.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return rootedPath{root, filepath.Base(l.getRecordPath(path))}.writeWithMode(string(data), nil, 0o600)
}

// listRecordPaths returns the paths of the record files of l.
func (l undoLog) listRecordPaths() (paths []string, err error) {
	entries, err := os.ReadDir(l.dir)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".json" {
			paths = append(paths, filepath.Join(l.dir, entry.Name()))
		}
	}
	return paths, filesystem.IgnoreNotExist(err)
}

func readUndoRecord(path string) (record undoRecord, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return record, err
	}
	if err := json.Unmarshal(data, &record); err != nil {
		return record, fmt.Errorf("invalid undo record %s: %w", path, err)
	}
	return record, nil
}
