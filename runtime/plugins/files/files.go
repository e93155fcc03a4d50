// Package files lets the model search, read, write and edit files in the workspace.
package files

import (
	"errors"
	"io/fs"
	"sync"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/credential"
)

// Config holds the settings of the file tools.
type Config struct {
	// Roots lists directories outside the workspace in which files may be read and written.
	Roots []string
}

// Plugin provides the tools fs.read, fs.write, fs.edit, fs.grep and fs.glob, and the command undo.
type Plugin struct {
	cfg  Config
	host bub.Host
	// writeMu serializes modifications, so that parallel edits of one file do not overwrite each other.
	writeMu sync.Mutex
	reads   readLog
	// hasReadSecret is set in a turn in which fs.read or fs.grep returned text with a masked secret.
	hasReadSecret bub.Key[bool]
	// hasStartedUndoLog is set in the root state of a turn that has changed a file.
	hasStartedUndoLog bub.Key[bool]
}

// New returns the plugin.
func New(cfg Config, host bub.Host) *Plugin {
	return &Plugin{
		cfg: cfg, host: host,
		hasReadSecret: bub.NewKey[bool]("files.has_read_secret"), hasStartedUndoLog: bub.NewKey[bool]("files.has_started_undo_log"),
	}
}

// newRedactor returns a function that masks the agent's secrets, and the credentials in the git configuration of
// state.Workspace.
func (p *Plugin) newRedactor(state *bub.State) func(text string) string {
	var masker credential.Masker
	masker.AddGitConfig(state.Workspace)
	return func(text string) string { return masker.MaskText(p.host.Settings().Redact(text)) }
}

// toToolError converts err to a [bub.Error] that names path as the caller passed it.
func toToolError(path string, err error) error {
	if _, isClassified := errors.AsType[*bub.Error](err); isClassified || err == nil {
		return err
	}
	if errors.Is(err, fs.ErrNotExist) {
		return bub.Errorf(bub.ErrorNotFound, "%s does not exist; read its parent directory to list the entries", path)
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return bub.Errorf(bub.ErrorTool, "%s: %w", path, err)
}

func newInputError(format string, args ...any) error {
	return bub.Errorf(bub.ErrorInvalidInput, format, args...)
}
