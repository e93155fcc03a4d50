package resolve

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/manifest"
)

// AddManifest sets the import path of each local plugin of mf, and plans the go.mod directives
// that these plugins, the bases and the skills need. It removes a plugin that has an error from mf.
func (m *Module) AddManifest(mf *manifest.Manifest) (problems diag.List) {
	if err := module.CheckImportPath(m.GetImportPath(mf.MainDir())); err != nil {
		problems.Errorf(diag.InvalidImportPath, mf.Name.Pos, "the manifest's directory has no valid import path: %v", err).Fix = importPathFix
	}
	for _, base := range mf.BaseModules {
		problems.AddError(base.Entry.Pos, m.addBase(base))
	}
	var valid []manifest.Plugin
	for _, p := range mf.Plugins {
		if p.Dir != "" {
			pluginProblems := m.addLocalPlugin(&p)
			if problems.Add(pluginProblems); pluginProblems.HasErrors() {
				mf.Incomplete = true
				continue
			}
		}
		valid = append(valid, p)
	}
	mf.Plugins = valid
	for _, skillsDir := range mf.Skills {
		problems.AddError(skillsDir.Pos, m.ignoreSkillsDir(skillsDir.Text, mf.Dir()))
	}
	return problems
}

const importPathFix = "rename the directory with ASCII letters, digits, - and _, or give it its own go.mod"

func (m *Module) addLocalPlugin(p *manifest.Plugin) (problems diag.List) {
	if info, err := os.Stat(p.Dir); err != nil {
		problems.Errorf(diag.MissingDirectory, p.Use.Pos, "directory %s does not exist", p.Use.Text).
			Suggest(p.Use.Text, listSiblingDirs(p), "paths are relative to the manifest that contains them; to create a plugin, run: bubgen new plugin "+filepath.Base(p.Dir))
		return problems
	} else if !info.IsDir() {
		problems.Errorf(diag.NotADirectory, p.Use.Pos, "%s is a file, but a plugin must be a package directory", p.Use.Text).Fixf("list its directory")
		return problems
	} else if !isPackageDir(p.Dir) {
		problems.Errorf(diag.MissingPackage, p.Use.Pos, "%s has no Go files", p.Use.Text).Fixf("list the directory of each plugin; list skill directories under skills")
		return problems
	}

	root, f, err := m.findEnclosingModule(p.Dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		problems.Errorf(diag.UnimportablePlugin, p.Use.Pos, "%s is not in a Go module, so the agent cannot import it", p.Use.Text).
			Fixf("move it below this manifest, or run \"go mod init example.com/%s\" in its directory or a parent", filepath.Base(p.Dir))
		return problems
	case err != nil:
		problems.AddError(p.Use.Pos, err)
		return problems
	case root != m.Root && f.Module.Mod.Path == bubgen.Module:
		problems.Errorf(diag.UnimportablePlugin, p.Use.Pos, "%s is in bubgen's own module, which a project can use only as its SDK", p.Use.Text).
			Fixf("copy the directory into the project")
		return problems
	case root != m.Root && f.Module.Mod.Path == m.Path:
		problems.Errorf(diag.ModulePathConflict, p.Use.Pos, "%s is in another module with the same module path, %s", p.Use.Text, m.Path).Fixf("rename one of them in its go.mod")
		return problems
	}

	rel, _ := files.RelWithin(root, p.Dir)
	p.Package = path.Join(f.Module.Mod.Path, rel)
	if err := module.CheckImportPath(p.Package); err != nil {
		problems.Errorf(diag.InvalidImportPath, p.Use.Pos, "Go cannot import %s: %v", p.Use.Text, err).Fix = importPathFix
		return problems
	}
	if root == m.Root {
		return nil
	}
	problems.AddError(p.Use.Pos, m.addLocalModule(root, f))
	return append(problems, m.copyReplaces(root, f, p.Use.Pos)...)
}

// listSiblingDirs returns the directories next to p.Dir, with the same prefix as p's manifest entry.
func listSiblingDirs(p *manifest.Plugin) []string {
	entries, _ := os.ReadDir(filepath.Dir(p.Dir)) // An unreadable parent yields no suggestions.
	var names []string
	for _, e := range entries {
		if e.IsDir() {
			names = append(names, strings.TrimSuffix(p.Use.Text, filepath.Base(p.Dir))+e.Name())
		}
	}
	return names
}

// findEnclosingModule returns the root and the go.mod of the module that contains dir.
func (m *Module) findEnclosingModule(dir string) (string, *modfile.File, error) {
	for ; dir != m.Root; dir = filepath.Dir(dir) {
		if f, err := readModFile(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
			return dir, f, err
		}
	}
	return m.Root, m.file, nil
}

// addLocalModule requires the module at root, whose go.mod is f, through a relative replace directive.
func (m *Module) addLocalModule(root string, f *modfile.File) error {
	name := f.Module.Mod.Path
	err := m.setReplace(name, "", m.formatRelativePath(root), "")
	if err == nil && getRequiredVersion(m.file, name) == "" {
		err = m.setRequire(name, getZeroVersion(name))
	}
	return err
}

// getReplacementDir returns the absolute directory that r, a replace directive of the module at root, names.
func getReplacementDir(root string, r *modfile.Replace) string {
	if filepath.IsAbs(r.New.Path) {
		return r.New.Path
	}
	return filepath.Join(root, r.New.Path)
}

// formatRelativePath returns dir relative to the module root, in the syntax of go.mod.
func (m *Module) formatRelativePath(dir string) string { return manifest.FormatPathEntry(m.Root, dir) }

// ignoreSkillsDir adds an ignore directive for skillsDir, which may contain .go files.
func (m *Module) ignoreSkillsDir(skillsDir, manifestDir string) error {
	_, inModule := files.RelWithin(m.Root, skillsDir)
	_, containsManifest := files.RelWithin(skillsDir, manifestDir)
	line := m.formatRelativePath(skillsDir)
	if !inModule || containsManifest || strings.HasPrefix(line, "./.bub/") || m.hasIgnore(line) {
		return nil
	}
	m.edited = true
	return m.file.AddIgnore(line)
}
