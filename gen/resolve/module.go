// Package resolve makes a distribution an ordinary Go module: it finds or creates
// the go.mod, and maintains the SDK and the plugins' requirements in it.
//
// Apart from [Module.RefreshVendor], it writes no file of the project. It returns the
// changes as a [files.Set], which check compares and generate applies.
package resolve

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/mod/modfile"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/internal/filesystem"
)

// A Module is the Go module of one or more distributions, or of a plugin.
type Module struct {
	// Root is the module's directory, and Path its module path.
	Root, Path string
	// UsesBubgen reports whether the go.mod on disk already uses bubgen.
	UsesBubgen bool
	// SDKMode is [manifest.SDKModule] or [manifest.SDKCopy]. It is empty in bubgen's own module.
	SDKMode string
	// PreviousSDKVersion is the SDK version that the module had when it was opened, or "" if it had none.
	PreviousSDKVersion string

	// file is go.mod with the planned edits, and edited reports whether there are any.
	file   *modfile.File
	edited bool
	// sdkChanges holds the planned changes to SDKDir and .gitattributes.
	sdkChanges files.Set
	// pluginModules are the paths of the other modules that contain the manifests' local plugins.
	pluginModules []string
	// basePaths are the modules that provide the manifests' bases, and baseChanges holds the files to add to BasesDir.
	basePaths   []string
	baseChanges files.Set
	// listedPackages are the import paths of the manifests' plugins, and
	// copiedPackages those from which Open selected the copy. Both are set only in copy mode.
	listedPackages, copiedPackages []string
}

// Options are the parameters of [Open].
type Options struct {
	// Name is the last element of the module path, if the module must be created.
	Name string
	// Manifests are those that are being built. A plugin's module has none.
	Manifests []*manifest.Manifest
	// DefaultSDKMode, if set, applies to a module that has no SDK yet, unless a manifest sets build.sdk.
	DefaultSDKMode string
	// Downgrade allows replacing an SDK that is newer than the running bubgen.
	Downgrade bool
	// Temporary marks a module in bubgen's cache. It always gets a copy, which is overwritten without checks.
	Temporary bool
}

// FindModuleRoot returns the module root for a manifest in dir: the nearest directory at or
// above dir that has a go.mod if that uses bubgen, and otherwise dir.
// The directories in plannedRoots count as modules that use bubgen.
func FindModuleRoot(dir string, plannedRoots []string) string {
	for ancestor := dir; ; ancestor = filepath.Dir(ancestor) {
		if slices.Contains(plannedRoots, ancestor) {
			return ancestor
		}
		if f, err := readModFile(ancestor); !errors.Is(err, fs.ErrNotExist) {
			// If go.mod is invalid, SDKDir identifies the module, and Open reports the error.
			if err == nil && usesBubgen(f) || filesystem.Exists(filepath.Join(ancestor, SDKDir)) {
				return ancestor
			}
			return dir
		}
		if ancestor == filepath.Dir(ancestor) {
			return dir
		}
	}
}

// HasSDK reports whether dir is the root of a module that has the SDK, in either mode.
func HasSDK(dir string) bool {
	f, err := readModFile(dir)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist) && filesystem.Exists(filepath.Join(dir, SDKDir))
	}
	return getCurrentSDKMode(dir, f) != ""
}

// Open reads the module at root, or plans a new one, and plans its SDK.
func Open(root string, options Options) (*Module, error) {
	f, err := readModFile(root)
	if errors.Is(err, fs.ErrNotExist) {
		// The go command never queries the network for a path whose first element has no dot.
		f = new(modfile.File)
		err = f.AddModuleStmt("local/" + options.Name)
	}
	if err != nil {
		return nil, err
	}
	m := &Module{Root: root, Path: f.Module.Mod.Path, UsesBubgen: usesBubgen(f), file: f}
	if m.Path == bubgen.Module {
		return m, nil
	}
	m.dropStaleReplaces(options.Manifests)
	return m, m.planSDK(options)
}

// ModFile returns the path of the module's go.mod.
func (m *Module) ModFile() string { return filepath.Join(m.Root, "go.mod") }

// GetImportPath returns the import path of dir, a directory in the module.
func (m *Module) GetImportPath(dir string) string {
	rel, _ := files.RelWithin(m.Root, dir)
	return path.Join(m.Path, rel)
}

// IsUpToDate reports whether no change is planned, so that the go command can use the module on disk.
func (m *Module) IsUpToDate() bool {
	return !m.edited && len(m.sdkChanges) == 0 && m.baseChanges == nil && (!m.IsVendored() || m.isVendorCurrent())
}

func usesBubgen(f *modfile.File) bool {
	return f.Module.Mod.Path == bubgen.Module || getRequiredVersion(f, bubgen.Module) != ""
}
