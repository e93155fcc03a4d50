package workspace

import (
	"context"
	"sync"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/gocmd"
	"github.com/bubgen/bubgen/gen/resolve"
)

// A Module is a resolved module with the resources that are created for it on demand.
type Module struct {
	*resolve.Module
	options   Options
	stage     *resolve.Stage
	toolchain func() (gocmd.Settings, error)
}

// GetOrCreateStage returns the copy of go.mod in which the go command may change requirements.
func (m *Module) GetOrCreateStage() (_ *resolve.Stage, err error) {
	if m.stage == nil {
		m.stage, err = m.CreateStage(m.options.Env, m.options.CacheDir)
	}
	return m.stage, err
}

// IsStaged reports whether m has a stage.
func (m *Module) IsStaged() bool { return m.stage != nil }

// GetSelectedVersion is like GetRequiredVersion, but uses the stage if m has one.
func (m *Module) GetSelectedVersion(path string) string {
	if m.stage == nil {
		return m.GetRequiredVersion(path)
	}
	return m.stage.GetRequiredVersion(path)
}

// CheckRequestedVersions calls [resolve.Stage.CheckRequestedVersions] if m has a stage.
func (m *Module) CheckRequestedVersions(ctx context.Context) error {
	if m.stage == nil {
		return nil
	}
	return m.stage.CheckRequestedVersions(ctx)
}

// NewBuildCommand returns a go command for the module as it is on disk.
func (m *Module) NewBuildCommand(tags []string) gocmd.Go {
	command := m.NewGoCommand(m.options.Env)
	command.Target, command.Tags = m.options.Target, tags
	return command
}

// NewLoadCommand is like NewBuildCommand, but uses the stage if m has one.
func (m *Module) NewLoadCommand(tags []string) gocmd.Go {
	if m.stage == nil {
		return m.NewBuildCommand(tags)
	}
	command := m.stage.Go
	command.Target, command.Tags = m.options.Target, tags
	return command
}

// UnstagePos maps a position in the stage's SDK to the project's. Other positions are unchanged.
func (m *Module) UnstagePos(pos diag.Pos) diag.Pos {
	if m.stage != nil {
		pos.File = m.stage.ToProjectPath(pos.File)
	}
	return pos
}

// QueryToolchain starts go env in the background, at most once for each version of
// go.mod, and returns a function that waits for its output.
func (m *Module) QueryToolchain(ctx context.Context) (wait func() (gocmd.Settings, error)) {
	if m.toolchain == nil {
		command := gocmd.Go{Dir: m.Root, Env: m.options.Env, Target: m.options.Target}
		m.toolchain = sync.OnceValues(func() (gocmd.Settings, error) { return command.ReadSettings(ctx) })
		go m.toolchain() //nolint:errcheck // wait returns the same error.
	}
	return m.toolchain
}

// resetToolchain waits for a running go env to exit, and discards its output.
func (m *Module) resetToolchain() {
	if m.toolchain != nil {
		_, _ = m.toolchain()
		m.toolchain = nil
	}
}

func (m *Module) close() error {
	if m.resetToolchain(); m.stage == nil {
		return nil
	}
	return m.stage.Close()
}
