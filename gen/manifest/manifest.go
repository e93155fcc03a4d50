// Package manifest loads bub.toml and the manifests that it extends into one value that retains source positions.
package manifest

import (
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/mod/module"

	"github.com/bubgen/bubgen/gen/diag"
)

// FileName is the default file name of a manifest.
const FileName = "bub.toml"

// OrderWildcard matches all unlisted plugins in an [order] list.
const OrderWildcard = "..."

// A Manifest describes one distribution.
type Manifest struct {
	// File is absolute.
	File string
	// Extends lists the files that it extends, nearest first.
	Extends []string
	// BaseModules are the other Go modules that provide those files, nearest first.
	BaseModules []BaseModule
	// UnresolvedBase is the import path of a base that is not loaded yet. See [Manifest.LoadModuleBases].
	UnresolvedBase string

	Name                            StringValue
	Version, Description, Namespace string

	// Plugins and Skills are in ascending order of priority.
	Plugins []Plugin
	Skills  []StringValue // absolute paths
	// GitSkills are the entries of Skills that name a git repository.
	GitSkills []GitSkill
	// Without holds the excluded names. A name that matched no plugin entry may still
	// match a skill, or a plugin whose package name differs from its directory name.
	Without []Exclusion
	Locked  []StringValue
	Order   map[string]Order
	Tools   ToolPolicy
	// Final names the plugins, settings and skills that a manifest at a lower depth cannot change.
	Final []StringValue
	// Instructions are the files of the system prompt, the base's first.
	Instructions []InstructionsFile
	// Config is a table.
	Config *Value

	Tags    []string
	Targets []Target
	// SDK is [SDKModule], [SDKCopy], or empty if the manifest does not set build.sdk.
	SDK StringValue

	Release Release

	// Incomplete is true if an error prevented some plugin entries from loading, so an unknown name may still be
	// valid.
	Incomplete bool
	unreadable bool
	// draft, if set, was read in place of its file.
	draft *Draft
}

// Dir returns the directory of the manifest.
func (m *Manifest) Dir() string { return filepath.Dir(m.File) }

// MainDir returns the directory of the generated main package.
func (m *Manifest) MainDir() string { return filepath.Join(m.Dir(), "cmd", m.Name.Text) }

// A SourceLocation is a position in one manifest of an extends chain.
type SourceLocation struct {
	Pos diag.Pos
	// Depth is 0 in the manifest itself, 1 in the one that it extends, and so on.
	Depth int
}

// A StringValue is a manifest string with its location.
type StringValue struct {
	Text string
	SourceLocation
}

// A Plugin is one entry of the plugins list. It has either Package or Dir.
type Plugin struct {
	// Use is the entry as it was written.
	Use StringValue
	// As is the value of the entry's as key, if any.
	As string
	// Package is the import path of a built-in or published plugin.
	Package string
	// Dir is the absolute directory of a local plugin.
	Dir string
	// Origin is the depth of the manifest that first listed it.
	Origin int
}

// InferName returns the plugin's probable name without loading it: p.As, or else the last element of its directory
// or import path.
func (p Plugin) InferName() string {
	switch {
	case p.As != "":
		return p.As
	case p.Dir != "":
		return filepath.Base(p.Dir)
	}
	prefix, _, _ := module.SplitPathVersion(p.Package)
	return path.Base(prefix)
}

// An Exclusion is one entry of a without list.
type Exclusion struct {
	StringValue
	// Removed holds the plugins that the entry matched by inferred name or by their entry text.
	Removed []Plugin
}

// An Order is one hook's call order.
type Order struct {
	SourceLocation
	Plugins []StringValue
	// Overridden is the base's list with the same key, or nil.
	Overridden *Order
}

// A Target is a platform to build for.
type Target struct{ OS, Arch string }

func (t Target) String() string { return t.OS + "/" + t.Arch }

// ParseTarget parses text as "OS/ARCH", and reports whether it is one of the [KnownTargets].
func ParseTarget(text string) (Target, bool) {
	os, arch, _ := strings.Cut(text, "/")
	return Target{os, arch}, isKnownTarget(text)
}

// ReleaseTargets returns the default targets for a manifest that lists none.
func ReleaseTargets() []Target {
	var targets []Target
	for _, os := range []string{"linux", "darwin", "windows"} {
		targets = append(targets, Target{os, "amd64"}, Target{os, "arm64"})
	}
	return targets
}

// ExecutableName returns the file name of a program on the target.
func (t Target) ExecutableName(name string) string {
	if t.OS == "windows" {
		return name + ".exe"
	}
	return name
}
