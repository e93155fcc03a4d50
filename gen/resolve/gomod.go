package resolve

import (
	"errors"
	"go/version"
	"os"
	"path/filepath"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/bubgen/bubgen/gen/diag"
)

// readModFile parses the go.mod in dir. It returns syntax errors as a [diag.List].
func readModFile(dir string) (*modfile.File, error) {
	name := filepath.Join(dir, "go.mod")
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	f, err := modfile.Parse(name, data, nil)
	var problems diag.List
	if list, ok := errors.AsType[modfile.ErrorList](err); ok {
		for _, e := range list {
			problems.Errorf(diag.InvalidGoMod, diag.Pos{File: name, Line: e.Pos.Line, Col: max(e.Pos.LineRune, 1)}, "cannot parse go.mod: %v", e.Err).
				Fixf("fix this line: go.mod records the plugins' versions, so bubgen does not regenerate it")
		}
		return nil, problems
	}
	if err == nil && f.Module == nil {
		problems.Errorf(diag.InvalidGoMod, diag.FileStart(name), "go.mod has no module directive").Fixf("add a first line such as: module example.com/acme")
		return nil, problems
	}
	return f, err
}

// getRequiredVersion returns the version at which f requires the module path, or "".
func getRequiredVersion(f *modfile.File, path string) string {
	for _, r := range f.Require {
		if r.Mod.Path == path {
			return r.Mod.Version
		}
	}
	return ""
}

// findReplace returns the first replace directive of f for the module path, or nil.
func findReplace(f *modfile.File, path string) *modfile.Replace {
	for _, r := range f.Replace {
		if r.Old.Path == path {
			return r
		}
	}
	return nil
}

// applyReplace returns what f replaces required with, or else required. A directory has no Version.
func applyReplace(f *modfile.File, required module.Version) module.Version {
	source := required
	for _, r := range f.Replace {
		if r.Old == required {
			return r.New
		}
		if r.Old.Path == required.Path && r.Old.Version == "" {
			source = r.New
		}
	}
	return source
}

// getZeroVersion returns the version at which a module that has only a replacement is required.
func getZeroVersion(path string) string {
	_, major, _ := module.SplitPathVersion(path)
	return module.ZeroPseudoVersion(module.PathMajorPrefix(major))
}

// raiseGoVersion sets the go directive to minimum unless it is at least that already.
func (m *Module) raiseGoVersion(minimum string) error {
	if m.file.Go != nil && version.Compare("go"+m.file.Go.Version, "go"+minimum) >= 0 {
		return nil
	}
	m.edited = true
	return m.file.AddGoStmt(minimum)
}

func (m *Module) setRequire(path, version string) error {
	if getRequiredVersion(m.file, path) == version {
		return nil
	}
	m.edited = true
	return m.file.AddRequire(path, version)
}

func (m *Module) setReplace(path, version, newPath, newVersion string) error {
	if r := findReplace(m.file, path); r != nil && r.Old.Version == version && r.New.Path == newPath && r.New.Version == newVersion {
		return nil
	}
	m.edited = true
	return m.file.AddReplace(path, version, newPath, newVersion)
}
