// Package lockfile reads and formats bub.lock, which records the reviewed behaviour
// of plugins from other modules, and pins skills from git.
package lockfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/audit/capability"
	"github.com/bubgen/bubgen/gen/manifest"
)

// FileName is the name of the lock file, which is beside go.mod.
const FileName = "bub.lock"

const header = "# Maintained by bubgen. Commit this file, and review its changes.\n"

// A File is the content of a lock file.
type File struct {
	// Plugins maps import paths to entries. It is not nil.
	Plugins map[string]Plugin `toml:"plugins"`
	Skills  []Skill           `toml:"skills"`
}

// A Plugin is what a plugin does, on any target.
type Plugin struct {
	Hooks        []string                `toml:"hooks"`
	Tools        []Tool                  `toml:"tools"`
	Capabilities []capability.Capability `toml:"capabilities"`
}

// A Tool is a //bub:tool or //bub:command function.
type Tool struct {
	Name       string `toml:"name" json:"name"`
	Privileged bool   `toml:"privileged" json:"privileged"`
	Command    bool   `toml:"command" json:"command"`
	// Replaces names the plugins whose tool of the same name it replaces.
	Replaces []string `toml:"replaces" json:"replaces,omitempty"`
}

// A Skill pins one git entry of a manifest's skills.
type Skill struct {
	manifest.GitSource
	Commit string `toml:"commit"`
	Digest string `toml:"digest"`
}

// Clone returns a copy of f whose map and list can be modified.
func (f File) Clone() File { return File{maps.Clone(f.Plugins), slices.Clone(f.Skills)} }

// FindSkill returns the index of source's pin in f.Skills, or -1.
func (f File) FindSkill(source manifest.GitSource) int {
	return slices.IndexFunc(f.Skills, func(s Skill) bool { return s.GitSource == source })
}

// Format returns the canonical text of f, or nil if f has no entries.
func (f File) Format() []byte {
	if len(f.Plugins) == 0 && len(f.Skills) == 0 {
		return nil
	}
	text := bytes.NewBufferString(header)
	for _, path := range slices.Sorted(maps.Keys(f.Plugins)) {
		plugin := f.Plugins[path]
		fmt.Fprintf(text, "\n[plugins.%s]\nhooks = %s\ncapabilities = %s\n", quoteString(path), formatList(plugin.Hooks), formatList(plugin.Capabilities))
		if len(plugin.Tools) > 0 {
			text.WriteString("tools = [\n")
			for _, tool := range plugin.Tools {
				fmt.Fprintf(text, "  %s,\n", formatTool(tool))
			}
			text.WriteString("]\n")
		}
	}
	compareSources := func(a, b Skill) int {
		return cmp.Or(cmp.Compare(a.Git, b.Git), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Ref, b.Ref))
	}
	for _, s := range slices.SortedFunc(slices.Values(f.Skills), compareSources) {
		fmt.Fprintf(text, "\n[[skills]]\ngit = %s\nref = %s\npath = %s\ncommit = %q\ndigest = %q\n", quoteString(s.Git), quoteString(s.Ref), quoteString(s.Path), s.Commit, s.Digest)
	}
	return text.Bytes()
}

func formatTool(tool Tool) string {
	text := fmt.Sprintf("{ name = %s, privileged = %t", quoteString(tool.Name), tool.Privileged)
	if tool.Command {
		text += ", command = true"
	}
	if len(tool.Replaces) > 0 {
		text += ", replaces = " + formatList(tool.Replaces)
	}
	return text + " }"
}

func formatList[S ~string](items []S) string {
	var quoted []string
	for _, item := range items {
		quoted = append(quoted, quoteString(string(item)))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// quoteString returns text as a TOML string, whose escapes include those of JSON.
func quoteString(text string) string {
	quoted, _ := json.Marshal(text) // A string is always encodable.
	return string(quoted)
}
