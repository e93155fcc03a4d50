package resolve

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/bubgen/bubgen/gen/internal/files"
)

// UpgradeQuery is the version query for the latest release. It keeps a later commit that is already required.
const UpgradeQuery = "upgrade"

// GetRequiredVersion returns the version at which the staged go.mod requires the module path, or "".
func (s *Stage) GetRequiredVersion(path string) string {
	goMod, err := readModFile(s.dir)
	if err != nil { // The next go command reports it.
		return ""
	}
	return getRequiredVersion(goMod, path)
}

// GetRequiredVersion returns the version at which go.mod requires the module path, or "".
func (m *Module) GetRequiredVersion(path string) string { return getRequiredVersion(m.file, path) }

// FindProvider returns the longest required module path that is a prefix of the import path pkg, or "".
func (m *Module) FindProvider(pkg string) string { return findProvider(m.file, pkg) }

func findProvider(f *modfile.File, pkg string) string {
	var longest string
	for _, r := range f.Require {
		if strings.HasPrefix(pkg+"/", r.Mod.Path+"/") && len(r.Mod.Path) > len(longest) {
			longest = r.Mod.Path
		}
	}
	return longest
}

// IsLocalPackage reports whether pkg is in the module itself or in a module that is replaced by a directory.
func (m *Module) IsLocalPackage(pkg string) bool {
	provider := m.FindProvider(pkg)
	if r := findReplace(m.file, provider); r != nil {
		return r.New.Version == ""
	}
	return len(provider) < len(m.Path) && strings.HasPrefix(pkg+"/", m.Path+"/")
}

// MatchesModuleOf reports whether reference, a module path or replacement directory in a
// message of the go command, identifies the module that provides pkg.
func (m *Module) MatchesModuleOf(reference, pkg string) bool {
	if r := findReplace(m.file, m.FindProvider(pkg)); r != nil && r.New.Path == reference {
		return true
	}
	return strings.HasPrefix(pkg+"/", reference+"/")
}

// DropUnusedReplaces returns goMod, which must be tidy, without the replace directives of the
// modules that contain one of pluginDirs and are no longer required.
func (m *Module) DropUnusedReplaces(goMod []byte, pluginDirs []string) []byte {
	f, err := modfile.Parse("go.mod", goMod, nil)
	if err != nil {
		return goMod
	}
	for _, r := range f.Replace {
		isInModule := func(dir string) bool { _, ok := files.RelWithin(getReplacementDir(m.Root, r), dir); return ok }
		if r.New.Version == "" && getRequiredVersion(f, r.Old.Path) == "" && slices.ContainsFunc(pluginDirs, isInModule) {
			_ = f.DropReplace(r.Old.Path, r.Old.Version) // DropReplace always returns nil.
		}
	}
	f.Cleanup()
	return modfile.Format(f.Syntax)
}

// getExternalImportPath returns the import path of dir if that is a package of another, required module, and otherwise "".
func (m *Module) getExternalImportPath(dir string) string {
	root, f, err := m.findEnclosingModule(dir)
	if err != nil || !isPackageDir(dir) || getRequiredVersion(m.file, f.Module.Mod.Path) == "" {
		return ""
	}
	rel, _ := files.RelWithin(root, dir)
	return path.Join(f.Module.Mod.Path, rel)
}
