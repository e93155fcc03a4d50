package resolve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/internal/gocmd"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/internal/filesystem"
)

// A BaseLoader loads the bases that the manifests of one module take from other modules. It modifies no file of
// the project.
type BaseLoader struct {
	// Root is the directory of the project's module, which need not exist yet.
	Root string
	Env  []string
	// Versions maps a module path to the version to use instead of the one in go.mod.
	Versions map[string]string

	// dirs caches the directory of each module version that has been located.
	dirs map[module.Version]string
}

// LoadManifest returns mf merged with its bases from other modules, and all of its diagnostics.
func (l *BaseLoader) LoadManifest(ctx context.Context, mf *manifest.Manifest) (*manifest.Manifest, diag.List) {
	return mf.LoadModuleBases(func(entry manifest.StringValue, parent *manifest.BaseModule) (manifest.BaseModule, error) {
		base, err := l.findModule(ctx, entry.Text, parent)
		if _, hasPosition := errors.AsType[diag.List](err); err == nil || hasPosition {
			return base, err
		}
		var problems diag.List
		problems.Errorf(diag.UnknownBase, entry.Pos, "cannot download the base %s: %v", entry.Text, err).
			Fixf("check the path and its version in go.mod; a private module requires GOPRIVATE and git credentials; a directory is written as \"./directory\"")
		return base, problems
	})
}

// findModule returns the module that provides importPath: the longest prefix that has its manifest. Modules that
// a go.mod names are tried first, so that a project with a complete go.mod never queries the network.
func (l *BaseLoader) findModule(ctx context.Context, importPath string, parent *manifest.BaseModule) (manifest.BaseModule, error) {
	goMod, err := readModFile(l.Root)
	if filesystem.IgnoreNotExist(err) != nil {
		return manifest.BaseModule{}, err
	}
	goMod = cmp.Or(goMod, &modfile.File{Module: new(modfile.Module)})
	known, unknown := l.listCandidates(goMod, importPath, parent)

	var firstErr error
	var withoutManifest manifest.BaseModule
	for i, candidate := range slices.Concat(known, unknown) {
		switch base, err := l.locateModule(ctx, goMod, candidate); {
		case err != nil && i < len(known):
			return base, err
		case err != nil:
			firstErr = cmp.Or(firstErr, err)
		case filesystem.Exists(filepath.Join(base.Dir, strings.TrimPrefix(importPath, base.Path), manifest.FileName)):
			return base, nil
		default:
			withoutManifest = cmp.Or(withoutManifest, base)
		}
	}
	if withoutManifest.Path != "" { // The manifest loader reports the missing file.
		return withoutManifest, nil
	}
	return manifest.BaseModule{}, firstErr
}

// listCandidates returns the prefixes of importPath, longest first. The version of a known one is the first that
// exists in l.Versions, goMod and parent's go.mod.
func (l *BaseLoader) listCandidates(goMod *modfile.File, importPath string, parent *manifest.BaseModule) (known, unknown []module.Version) {
	parentMod := new(modfile.File)
	if parent != nil {
		f, _ := readModFile(parent.Dir) // A module without a valid go.mod requires nothing.
		parentMod = cmp.Or(f, parentMod)
	}
	for prefix := importPath; prefix != "."; prefix = path.Dir(prefix) {
		version := cmp.Or(l.Versions[prefix], getRequiredVersion(goMod, prefix), getRequiredVersion(parentMod, prefix))
		if version != "" || prefix == goMod.Module.Mod.Path || findReplace(goMod, prefix) != nil {
			known = append(known, module.Version{Path: prefix, Version: version})
		} else {
			unknown = append(unknown, module.Version{Path: prefix})
		}
	}
	return known, unknown
}

// locateModule returns required with its directory, after applying the replace directives of goMod. An empty
// version selects the latest.
func (l *BaseLoader) locateModule(ctx context.Context, goMod *modfile.File, required module.Version) (base manifest.BaseModule, err error) {
	if required.Path == goMod.Module.Mod.Path {
		return manifest.BaseModule{Path: required.Path, Dir: l.Root}, nil
	}
	base = manifest.BaseModule{Path: required.Path, Version: required.Version}
	source := applyReplace(goMod, required)
	if source != required && base.Version == "" {
		base.Version = getZeroVersion(base.Path)
	}
	switch {
	case source != required && source.Version == "":
		base.Dir = getReplacementDir(l.Root, &modfile.Replace{New: source})
		return base, nil
	case source.Version != "":
		if base.Dir = l.dirs[source]; base.Dir == "" {
			base.Dir, err = findBaseCopy(l.Root, source)
		}
	}
	if base.Dir == "" && err == nil {
		source.Version, base.Dir, err = l.downloadModule(ctx, source.Path+"@"+cmp.Or(source.Version, "latest"))
		base.Version = cmp.Or(base.Version, source.Version)
	}
	if l.dirs == nil {
		l.dirs = map[module.Version]string{}
	}
	l.dirs[source] = base.Dir
	return base, err
}

// downloadModule downloads query, of the form MODULE@VERSION, and verifies it against the project's go.sum. It
// runs in a temporary module, because the project's go.mod may be incomplete.
func (l *BaseLoader) downloadModule(ctx context.Context, query string) (version, dir string, _ error) {
	tempDir, err := os.MkdirTemp("", "bubgen-")
	if err != nil {
		return "", "", err
	}
	defer os.RemoveAll(tempDir)
	if _, err := (files.Set{filepath.Join(tempDir, "go.mod"): []byte("module local/download\n"), filepath.Join(tempDir, "go.sum"): readSums(l.Root)}).Apply(); err != nil {
		return "", "", err
	}
	output, err := gocmd.Go{Dir: tempDir, Env: l.Env}.Run(ctx, "mod", "download", "-json", "--", query)
	var result struct{ Version, Dir, Error string }
	if decodeErr := json.Unmarshal(output, &result); result.Error != "" {
		return "", "", errors.New(result.Error)
	} else if err := cmp.Or(err, decodeErr); err != nil {
		return "", "", err
	}
	return result.Version, result.Dir, nil
}

// addBase requires base, and plans its copy unless it is replaced by a directory.
func (m *Module) addBase(base manifest.BaseModule) error {
	// Brands can select different versions only while go.mod has none. The highest applies, as in the go command.
	if !slices.Contains(m.basePaths, base.Path) || semver.Compare(base.Version, m.GetRequiredVersion(base.Path)) > 0 {
		if err := m.setRequire(base.Path, base.Version); err != nil {
			return err
		}
	}
	m.basePaths = append(m.basePaths, base.Path)
	if source := applyReplace(m.file, module.Version{Path: base.Path, Version: base.Version}); source.Version != "" {
		return m.planBaseCopy(source, base.Dir)
	}
	return nil
}
