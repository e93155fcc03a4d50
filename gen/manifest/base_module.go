package manifest

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/internal/filesystem"
)

// A BaseModule is a Go module that provides a base manifest.
type BaseModule struct {
	// Path and Version identify the module. Version is empty for the project's own module.
	Path, Version string
	// Dir is the directory from which the module's files are read.
	Dir string
	// Entry is the value of the extends key that names the base.
	Entry StringValue
	// Package is a package of the module. Generated code imports it, so that go mod tidy keeps the requirement.
	Package string
}

// A ModuleFinder returns the module that provides the base named by entry, with its Path, Version and Dir. parent
// is the module of the manifest that contains entry, or nil for a manifest of the project.
type ModuleFinder func(entry StringValue, parent *BaseModule) (BaseModule, error)

// LoadModuleBases reads m's files again, and uses find to follow [Manifest.UnresolvedBase].
func (m *Manifest) LoadModuleBases(find ModuleFinder) (*Manifest, diag.List) {
	return (&loader{draft: m.draft, findModule: find}).loadRoot(m.File)
}

// ListBaseDirs returns the directories of the manifests that m extends, nearest first. It omits shipped
// distributions, which have none. The directory of a base from another module must not be modified.
func (m *Manifest) ListBaseDirs() (dirs []string) {
	for _, file := range m.Extends {
		if dir := filepath.Dir(file); filepath.IsAbs(dir) && dir != m.Dir() && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// IsModuleBase reports whether entry, a value of extends in a manifest in dir, is an import path. An existing
// file or directory takes precedence.
func IsModuleBase(dir, entry string) bool {
	host, _, hasSlash := strings.Cut(entry, "/")
	return hasSlash && strings.Contains(host, ".") && !IsPath(entry) && path.Ext(entry) != ".toml" &&
		module.CheckImportPath(entry) == nil && !filesystem.Exists(filepath.Join(dir, entry))
}

// loadBase loads the manifest that d extends. It returns nil if that cannot be located.
func (l *loader) loadBase(d *decoder) *Manifest {
	entry := *d.extends
	importPath, version, hasVersion := strings.Cut(entry.Text, "@")
	switch isModuleBase := IsModuleBase(d.Dir(), importPath); {
	case !isModuleBase:
		if file := d.resolveBasePath(); strings.HasPrefix(file, shippedPrefix) || d.checkWithinModule(entry, file) {
			return l.loadFile(file, entry)
		}
	case hasVersion:
		l.problems.Errorf(diag.UnknownBase, entry.Pos, "a base's version belongs in go.mod, not in the manifest").
			Fixf("write %q, and run: bubgen update %[1]s@%s", importPath, version)
	case l.findModule == nil:
		d.UnresolvedBase = importPath
	default:
		return l.loadModuleBase(entry)
	}
	return nil
}

func (l *loader) loadModuleBase(entry StringValue) *Manifest {
	provider, err := l.findModule(entry, l.module)
	if err != nil {
		l.problems.AddError(entry.Pos, err)
		return nil
	}
	provider.Entry = entry
	dir := filepath.Join(provider.Dir, strings.TrimPrefix(entry.Text, provider.Path))
	file := filepath.Join(dir, FileName)
	if !filesystem.Exists(file) {
		l.problems.Errorf(diag.UnknownBase, entry.Pos, "%s has no %s in %s", strings.TrimSpace(provider.Path+" "+provider.Version), FileName, entry.Text).
			Fixf("check the path, or select another version with: go get %s@VERSION", provider.Path)
		return nil
	}
	if provider.Version == "" {
		l.module = nil
		return l.loadFile(file, entry)
	}
	l.module = &provider
	base := l.loadFile(file, entry)
	if provider.Package = provider.findPackage(base); provider.Package == "" && !base.Incomplete {
		l.problems.Errorf(diag.UnknownBase, entry.Pos, "%s has no Go package, so go mod tidy would remove its version from go.mod", entry.Text).
			Fixf(`beside the base's %s, add a file doc.go that contains "package base", and publish a new version`, FileName)
	}
	base.BaseModules = slices.Insert(base.BaseModules, 0, provider)
	return base
}

// findPackage returns the first of these that is a package of b: the directory of base, b's root, and base's plugins.
func (b *BaseModule) findPackage(base *Manifest) string {
	dirs := []string{base.Dir(), b.Dir}
	for _, plugin := range base.Plugins {
		if rel, ok := strings.CutPrefix(plugin.Package, b.Path+"/"); ok {
			dirs = append(dirs, filepath.Join(b.Dir, rel))
		}
	}
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // The analysis reports a missing plugin.
		if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return filepath.Ext(e.Name()) == ".go" }) {
			return b.getImportPath(dir)
		}
	}
	return ""
}

// getImportPath returns the import path of dir, a directory in b.
func (b *BaseModule) getImportPath(dir string) string {
	rel, _ := files.RelWithin(b.Dir, dir)
	return path.Join(b.Path, rel)
}

// checkWithinModule reports whether entry may refer to resolvedPath. A manifest from another module can refer only
// to that module's files, so that it cannot pack a private file of the user into the binary.
func (d *decoder) checkWithinModule(entry StringValue, resolvedPath string) bool {
	if d.module == nil {
		return true
	}
	_, ok := files.RelWithin(d.module.Dir, resolvedPath)
	if !ok {
		d.problems.Errorf(diag.PathOutsideModule, entry.Pos, "%s is outside the base's module, %s", entry.Text, d.module.Path).
			Fixf("move it into that module, and publish a new version")
	}
	return ok
}
