package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
)

// UndoArgs are the arguments of the undo command.
type UndoArgs struct {
	// Force also restores the files that have changed since, and discards those changes.
	Force bool `json:"force,omitempty"`
}

// Undo restores the files that fs.write and fs.edit changed in this session's last turn that used them.
//
//bub:command undo
func (p *Plugin) Undo(state *bub.State, in UndoArgs) (string, error) {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	recordPaths, err := p.getUndoLog(state).listRecordPaths()
	if err != nil {
		return "", err
	}
	if len(recordPaths) == 0 {
		return "", bub.Errorf(bub.ErrorNotFound, "nothing to undo: this session has no recorded change by fs.write or fs.edit")
	}
	var lines, failures, createdDirs []string
	for _, recordPath := range recordPaths {
		record, err := readUndoRecord(recordPath)
		name := strings.TrimPrefix(record.Path, state.Workspace+string(filepath.Separator))
		if err == nil {
			err = toToolError(name, p.restoreFile(state, record, name, in.Force))
		}
		if err == nil {
			err = os.Remove(recordPath)
		}
		switch {
		case err != nil:
			failures = append(failures, err.Error())
		case record.IsCreated:
			lines, createdDirs = append(lines, "removed "+name), append(createdDirs, record.listCreatedDirs()...)
		default:
			lines = append(lines, "restored "+name)
		}
	}
	p.removeEmptyDirs(state, createdDirs)
	slices.Sort(lines)
	if slices.Sort(failures); failures != nil {
		err = bub.Errorf(bub.ErrorTool, "%s", strings.Join(failures, "\n"))
	}
	return strings.Join(lines, "\n"), err
}

// restoreFile returns the file of record to its state before the turn. name is its path for errors.
func (p *Plugin) restoreFile(state *bub.State, record undoRecord, name string, force bool) error {
	u, err := p.prepareUpdate(state, record.Path, func(*update) error { return nil })
	if err != nil {
		return err
	}
	defer u.file.root.Close()
	switch exists := u.oldInfo != nil; {
	case filepath.Join(u.file.root.Name(), u.file.name) != record.Path:
		return newInputError("%s was not restored, because its path now contains a symbolic link", name)
	case exists != record.IsCreated && u.oldContent == string(record.OldContent): // It is in that state already.
		return nil
	case !force && (!exists || computeDigest(u.oldContent) != record.NewDigest):
		return newInputError("%s was not restored, because it has other changes; \",undo force=true\" discards them", name)
	case record.IsCreated:
		return u.file.root.Remove(u.file.name)
	case !exists:
		return u.file.writeWithMode(string(record.OldContent), nil, record.OldMode)
	default:
		return u.file.writeAtomically(string(record.OldContent), u.oldInfo)
	}
}

func (r undoRecord) listCreatedDirs() (dirs []string) {
	for dir := filepath.Dir(r.Path); len(dirs) < r.CreatedDirCount; dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

// removeEmptyDirs removes the elements of dirs that are empty, children first. It sorts dirs.
func (p *Plugin) removeEmptyDirs(state *bub.State, dirs []string) {
	slices.Sort(dirs)
	for _, path := range slices.Backward(dirs) {
		if dir, err := p.authorizePath(state, path, writeAccess); err == nil {
			if info, err := dir.root.Lstat(dir.name); err == nil && info.IsDir() {
				_ = dir.root.Remove(dir.name) // It fails if the directory has other entries.
			}
			dir.root.Close()
		}
	}
}

// countMissingDirs returns the number of ancestors of the file that do not exist.
func (file rootedPath) countMissingDirs() (count int) {
	for dir := filepath.Dir(file.name); dir != "."; dir, count = filepath.Dir(dir), count+1 {
		if _, err := file.root.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return count
}
