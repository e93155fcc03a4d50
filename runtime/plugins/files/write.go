package files

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/protected"
	"github.com/bubgen/bubgen/runtime/settings"
)

// maxFileBytes is the maximum size of a file that is written or edited.
const maxFileBytes = 32 << 20

// WriteArgs are the arguments of fs.write.
type WriteArgs struct {
	// Path is absolute, or relative to the workspace.
	Path string `json:"path"`
	// Content is the complete file content.
	Content string `json:"content"`
}

// Write creates a file and its parent directories, or overwrites a file that you have read.
//
//bub:tool fs.write privileged
func (p *Plugin) Write(ctx context.Context, state *bub.State, in WriteArgs) (string, error) {
	if err := p.updateFile(ctx, state, in.Path, p.newOverwrite(ctx, state, in)); err != nil {
		return "", toToolError(in.Path, err)
	}
	return fmt.Sprintf("wrote %d bytes to %s", len(in.Content), in.Path), nil
}

// newOverwrite returns a function that sets an update's content to in.Content, unless that would lose content that
// the model has not seen.
func (p *Plugin) newOverwrite(ctx context.Context, state *bub.State, in WriteArgs) func(*update) error {
	return func(u *update) error {
		// The model reads files with the agent's secrets masked.
		if strings.Contains(in.Content, settings.Masked) && p.newRedactor(state)(u.oldContent) != u.oldContent {
			return newInputError("%s contains a secret that %s would overwrite; use fs.edit on the surrounding text instead", in.Path, settings.Masked)
		}
		u.newContent = in.Content
		if bub.IsOperatorCommand(ctx) {
			return nil
		}
		return p.reads.checkSeen(newReadKey(state, u.file), in.Path, u.oldContent)
	}
}

// An update is an authorized replacement of a file's content.
type update struct {
	file                   rootedPath
	oldInfo                fs.FileInfo // nil if the file does not exist
	oldContent, newContent string
}

// updateFile replaces the content of the file at path with the newContent that setContent assigns.
func (p *Plugin) updateFile(ctx context.Context, state *bub.State, path string, setContent func(*update) error) error {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	u, err := p.prepareUpdate(state, path, setContent)
	if err != nil {
		return err
	}
	defer u.file.root.Close()
	missingDirCount := u.file.countMissingDirs()
	if err := u.file.writeAtomically(u.newContent, u.oldInfo); err != nil {
		return err
	}
	p.recordUpdate(state, u, missingDirCount)
	bub.ReportProgress(ctx, bub.ToolProgress{Change: &bub.FileChange{
		Path: p.newPaths(state).ToAbsolutePath(path), Old: u.oldContent, New: u.newContent, Created: u.oldInfo == nil,
	}})
	if key := newReadKey(state, u.file); !bub.IsOperatorCommand(ctx) && p.reads.checkSeen(key, path, u.oldContent) == nil {
		p.reads.recordLines(key, u.newContent, 0, allLines)
	}
	return nil
}

// prepareUpdate validates an update without applying it. The caller must close the root of the result's file.
func (p *Plugin) prepareUpdate(state *bub.State, path string, setContent func(*update) error) (*update, error) {
	file, err := p.authorizePath(state, path, writeAccess)
	if err != nil {
		return nil, err
	}
	u := &update{file: file}
	switch u.oldInfo, err = file.root.Stat(file.name); {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case err != nil:
	case !u.oldInfo.Mode().IsRegular():
		err = newInputError("%s is a directory, device, pipe or socket; pass the path of a regular file", path)
	case u.oldInfo.Mode()&0o222 == 0: // A rename would ignore the file's permissions.
		err = newInputError("%s is read only; make it writable first", path)
	default:
		u.oldContent, err = file.readContent()
	}
	if err == nil {
		err = setContent(u)
	}
	if hasReadSecret, _ := p.hasReadSecret.Get(state); err == nil && hasReadSecret &&
		strings.Count(u.newContent, settings.Masked) > strings.Count(u.oldContent, settings.Masked) {
		err = newInputError("%s is the placeholder of a masked secret, and would corrupt %s; omit it, or copy the file with a command", settings.Masked, path)
	}
	if err == nil && len(u.newContent) > maxFileBytes {
		err = newInputError("%s would be larger than 32 MiB, the limit for writing", path)
	}
	if err != nil {
		file.root.Close()
		return nil, err
	}
	return u, nil
}

// readContent returns at most maxFileBytes+1 bytes of the file, which is enough to detect an oversized file.
func (file rootedPath) readContent() (string, error) {
	f, err := protected.OpenFile(file.root, file.name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	var text strings.Builder
	_, err = io.Copy(&text, io.LimitReader(f, maxFileBytes+1))
	return text.String(), err
}

// writeAtomically replaces the file with content. It preserves the mode and owner of old, unless old is nil.
// Libraries for atomic writes take paths, and cannot work within an [os.Root].
func (file rootedPath) writeAtomically(content string, old fs.FileInfo) error {
	return file.writeWithMode(content, old, 0o666)
}

// writeWithMode is like writeAtomically. If old is nil, the file has the permissions mode, less the umask.
func (file rootedPath) writeWithMode(content string, old fs.FileInfo, mode fs.FileMode) error {
	dir, err := protected.OpenParentDir(file.root, file.name, true)
	if err != nil {
		return err
	}
	defer dir.Close()
	if old != nil {
		mode = 0o600
	}
	temp := ".writing-" + rand.Text()
	f, err := dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	if err == nil && old != nil {
		copyOwner(f, old)
		err = f.Chmod(old.Mode())
	}
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = dir.Rename(temp, filepath.Base(file.name))
	}
	if err != nil {
		_ = dir.Remove(temp) // Report only the original error.
	}
	return err
}
