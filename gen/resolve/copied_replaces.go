package resolve

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
)

// copiedCommentPrefix, followed by a module path, marks a replace directive as a copy of one in that module's go.mod.
const copiedCommentPrefix = "// bubgen: copied from "

// getCopySource returns the path of the module from which r was copied, or "" if r is the user's own.
func getCopySource(r *modfile.Replace) string {
	for _, comment := range r.Syntax.Suffix {
		if source, ok := strings.CutPrefix(comment.Token, copiedCommentPrefix); ok {
			return strings.TrimSpace(source)
		}
	}
	return ""
}

// listReplacements returns the replace directives of f, the go.mod in root, with directories relative to m.Root.
func (m *Module) listReplacements(root string, f *modfile.File) (replaces []modfile.Replace) {
	for _, r := range f.Replace {
		replace := modfile.Replace{Old: r.Old, New: r.New}
		if r.New.Version == "" {
			replace.New.Path = m.formatRelativePath(getReplacementDir(root, r))
		}
		if r.Old.Path != m.Path && r.Old.Path != bubgen.Module {
			replaces = append(replaces, replace)
		}
	}
	return replaces
}

// listPluginReplacements returns the replace directives of each local plugin's module, by module path.
func (m *Module) listPluginReplacements(manifests []*manifest.Manifest) map[string][]modfile.Replace {
	replaces := map[string][]modfile.Replace{}
	for _, mf := range manifests {
		for _, p := range mf.Plugins {
			if p.Dir == "" {
				continue
			}
			if root, f, err := m.findEnclosingModule(p.Dir); err == nil && root != m.Root { // AddManifest reports the error.
				replaces[f.Module.Mod.Path] = m.listReplacements(root, f)
			}
		}
	}
	return replaces
}

// dropStaleReplaces removes each copied replace directive that its source no longer has, or whose source is no
// longer a plugin. It keeps those of the plugins that only manifests other than manifests list.
func (m *Module) dropStaleReplaces(manifests []*manifest.Manifest) {
	current := m.listPluginReplacements(manifests)
	m.pluginModules = slices.Collect(maps.Keys(current))
	var others map[string][]modfile.Replace
	for _, r := range m.file.Replace {
		source := getCopySource(r)
		replaces, isListed := current[source]
		if source == "" || slices.Contains(replaces, modfile.Replace{Old: r.Old, New: r.New}) {
			continue
		}
		if !isListed && others == nil {
			var manifestFiles []string
			for _, mf := range manifests {
				manifestFiles = append(manifestFiles, mf.File)
			}
			others = m.listPluginReplacements(m.loadOtherManifests(manifestFiles))
		}
		if _, isListedByOther := others[source]; isListed || !isListedByOther {
			m.edited = true
			_ = m.file.DropReplace(r.Old.Path, r.Old.Version) // DropReplace always returns nil.
		}
	}
	m.file.Cleanup()
}

// copyReplaces copies the replace directives of f, the go.mod of a local plugin in root, because Go applies only
// those of the main module. The user's own directive for a module takes precedence. pos is the plugin's entry.
func (m *Module) copyReplaces(root string, f *modfile.File, pos diag.Pos) (problems diag.List) {
	source := f.Module.Mod.Path
	for _, r := range m.listReplacements(root, f) {
		if slices.Contains(m.pluginModules, r.Old.Path) {
			continue // The manifest gives that module's directory.
		}
		i := slices.IndexFunc(m.file.Replace, func(existing *modfile.Replace) bool {
			return existing.Old == r.Old || existing.Old.Path == r.Old.Path && getCopySource(existing) != source
		})
		if i < 0 {
			problems.AddError(pos, m.addCopiedReplace(r, source))
			continue
		}
		switch existing := m.file.Replace[i]; {
		case existing.New == r.New && len(existing.Syntax.Suffix) == 0:
			m.markCopied(existing, source) // An earlier bubgen copied it without a comment.
		case existing.New == r.New:
		case getCopySource(existing) != "":
			problems.Errorf(diag.ReplaceConflict, pos, "%s replaces %s with %s, but %s replaces it with %s", source, r.Old.Path, formatReplacement(r.New), getCopySource(existing), formatReplacement(existing.New)).
				Fixf("make the two go.mod files agree, or write your own replace directive, with a comment, in the project's go.mod")
		case len(existing.Syntax.Suffix) == 0:
			problems.Warnf(diag.ReplaceConflict, m.getLinePos(existing.Syntax), "this directive overrides that of %s, which replaces %s with %s", source, r.Old.Path, formatReplacement(r.New)).
				Fixf("delete this line to follow the plugin, or end it with a comment to keep it")
		}
	}
	return problems
}

func (m *Module) addCopiedReplace(r modfile.Replace, source string) error {
	if err := m.file.AddReplace(r.Old.Path, r.Old.Version, r.New.Path, r.New.Version); err != nil {
		return err
	}
	m.file.Cleanup()
	m.markCopied(m.file.Replace[slices.IndexFunc(m.file.Replace, func(added *modfile.Replace) bool { return added.Old == r.Old })], source)
	return nil
}

func (m *Module) markCopied(r *modfile.Replace, source string) {
	m.edited = true
	r.Syntax.Suffix = []modfile.Comment{{Token: copiedCommentPrefix + source, Suffix: true}}
}

func formatReplacement(to module.Version) string {
	return strings.TrimSpace(to.Path + " " + to.Version)
}
