package scaffold

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/resolve"
	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/internal/suggest"
)

// goVersion is the Go release series with which the generated workflow builds.
const goVersion = "1.27"

// A Distribution is a new agent.
type Distribution struct {
	// Dir is the absolute directory, from which the name is derived.
	Dir string
	// Extends is a shipped distribution, an import path or the absolute path of a manifest, if it is set.
	Extends string
}

// ResolveBase returns the value of [Distribution.Extends] for arg, which is relative to dir.
func ResolveBase(dir, arg string) (string, error) {
	if slices.Contains(manifest.Distros(), arg) || manifest.IsModuleBase(dir, arg) { // As in a manifest, a directory with that name is written ./NAME.
		return arg, nil
	}
	if found, err := manifest.Find(dir, arg); err == nil && !found.Pattern {
		return found.Files[0], nil
	}
	if near, ok := suggest.FindClosestMatch(arg, manifest.Distros()); ok {
		return "", fmt.Errorf("base manifest %s not found; did you mean %s?", arg, near)
	}
	return "", fmt.Errorf("base manifest %s not found; give the path of a manifest, or one of: %s", arg, strings.Join(manifest.Distros(), ", "))
}

// DeriveName returns the base name of Dir, converted to a valid agent name.
func (d Distribution) DeriveName() string {
	name := strings.Join(regexp.MustCompile(`[a-z0-9_]+`).FindAllString(strings.ToLower(filepath.Base(d.Dir)), -1), "-")
	for _, candidate := range []string{name, "agent-" + name} {
		if name != "" && manifest.CheckName(candidate) == "" {
			return candidate
		}
	}
	return "agent"
}

// RenderFiles returns the manifest, and each other initial file that Dir does not have.
// It appends missing patterns to an existing .gitignore.
func (d Distribution) RenderFiles() (files.Set, error) {
	if filesystem.Exists(filepath.Join(d.Dir, manifest.FileName)) {
		return nil, fmt.Errorf("%s already exists in this directory; bubgen does not overwrite files", manifest.FileName)
	}
	data := struct{ Name, Prefix, Extends, Schema, SDK, SDKMode, Command, GoVersion string }{
		Name: d.DeriveName(), Prefix: strings.ToUpper(strings.ReplaceAll(d.DeriveName(), "-", "_")),
		SDK: resolve.SDKDir, Command: resolve.ToolPackage, GoVersion: goVersion,
	}
	var plannedRoots []string
	if base := d.Extends; base != "" {
		if filepath.IsAbs(base) {
			plannedRoots, base = []string{resolve.FindModuleRoot(filepath.Dir(base), nil)}, manifest.FormatPathEntry(d.Dir, base)
		}
		data.Extends = manifest.QuoteString(base)
	}
	root := resolve.FindModuleRoot(d.Dir, plannedRoots)
	data.SDKMode = resolve.DetectSDKMode(root)
	data.Schema = "./" + path.Join("cmd", data.Name, manifest.SchemaName)

	sources := map[string]string{manifest.FileName: "init/bub.toml", "README.md": "init/README.md"}
	if root == d.Dir { // Otherwise the enclosing module's workflow covers this agent.
		sources[".github/workflows/agent.yml"] = "init/workflow.yml"
	}
	set, err := d.renderFirstScenario()
	if err != nil {
		return nil, err
	}
	maps.Copy(set, addIgnorePatterns(filepath.Join(d.Dir, ".gitignore"), "/dist/", ".env"))
	for name, source := range sources {
		text, err := renderTemplate(source, data, nil)
		if err != nil {
			return nil, err
		}
		if path := filepath.Join(d.Dir, name); !filesystem.Exists(path) {
			set[path] = text
		}
	}
	return set, nil
}

// addIgnorePatterns returns the change that appends the missing patterns to the .gitignore at path.
func addIgnorePatterns(path string, patterns ...string) files.Set {
	text, _ := os.ReadFile(path) // Applying the change reports a file that exists but is unreadable.
	existing, newline := strings.Fields(strings.TrimPrefix(string(text), "\ufeff")), "\n"
	if bytes.Contains(text, []byte("\r\n")) {
		newline = "\r\n"
	}
	patterns = slices.DeleteFunc(patterns, func(pattern string) bool { return slices.Contains(existing, pattern) })
	if len(patterns) == 0 {
		return files.Set{}
	}
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, newline...)
	}
	return files.Set{path: append(text, strings.Join(patterns, newline)+newline...)}
}
