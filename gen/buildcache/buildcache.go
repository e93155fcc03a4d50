// Package buildcache lets a build skip the analysis when its inputs are unchanged.
//
// Inputs are compared by content. Function bodies are excluded: they cannot
// change the wiring, and the compiler reports their errors.
package buildcache

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/internal/gocmd"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/pack"
)

// MaxClockSkew is how far a file's modification time may lag behind the process's clock.
const MaxClockSkew = 20 * time.Millisecond

// A Key holds the inputs of one module's analysis that are known before it runs.
type Key struct {
	CacheDir  string
	Target    manifest.Target
	Manifests []*manifest.Manifest
	// ModuleFiles are the paths of go.mod, go.sum and vendor/modules.txt.
	ModuleFiles []string
	// ReadSkills returns the skills that Manifests list.
	ReadSkills func() []*pack.Source
	// QueryToolchain starts go env, and returns a function that waits for its output.
	QueryToolchain func() (wait func() (gocmd.Settings, error))
}

// Sources are the inputs that an analysis discovers: the user's files other than manifests and listed skills.
type Sources struct {
	// PackageDirs are directories of Go files, and ModFiles are the go.mod files of local plugins.
	PackageDirs, ModFiles []string
	// EmbedPatterns maps a plugin's directory to the go:embed patterns of its skills.
	EmbedPatterns map[string][]string
	// IncludeBodies makes function bodies part of the digest.
	IncludeBodies bool
}

// An Entry is the result of an analysis without errors.
type Entry struct {
	Sources Sources
	// Warnings has one list for each of the key's Manifests.
	Warnings []diag.List
}

// A record is an entry with the digests of its inputs. They are separate so that
// Load can stop at CodeSum, which nearly every edit changes.
type record struct {
	Entry
	CodeSum, AssetSum, ToolchainSum string
}

// Load returns the entry for key, if there is one and neither its inputs nor the generated code have changed.
func Load(key Key) (_ Entry, ok bool) {
	var stored record
	if data, err := os.ReadFile(key.getPath()); err != nil || json.Unmarshal(data, &stored) != nil || len(stored.Warnings) != len(key.Manifests) {
		return Entry{}, false
	}
	toolchain := key.QueryToolchain()
	return stored.Entry, key.hashCode(stored.Sources).matchesSum(stored.CodeSum) &&
		key.hashAssets().matchesSum(stored.AssetSum) && hashToolchain(toolchain).matchesSum(stored.ToolchainSum)
}

// Save stores entry, unless a source file was modified after analysisStart: the
// analysis may have read an older version. Errors are ignored, since they only cause a cache miss.
func Save(key Key, entry Entry, analysisStart time.Time) {
	for _, warnings := range entry.Warnings {
		entry.Sources.IncludeBodies = entry.Sources.IncludeBodies || len(warnings) > 0 // Editing a body shifts a warning's line.
	}
	wait := key.QueryToolchain()
	code, assets, toolchain := key.hashCode(entry.Sources), key.hashAssets(), hashToolchain(wait)
	if cmp.Or(code.err, assets.err, toolchain.err) != nil || code.latestModTime.After(analysisStart.Add(-MaxClockSkew)) {
		return
	}
	if data, err := json.Marshal(record{entry, code.String(), assets.String(), toolchain.String()}); err == nil {
		_, _ = files.Set{key.getPath(): data}.Apply()
	}
}

func (k Key) getPath() string {
	name := sha256.New()
	fmt.Fprintln(name, k.ModuleFiles, k.Target)
	for _, m := range k.Manifests {
		fmt.Fprintln(name, m.File)
	}
	return filepath.Join(k.CacheDir, "analyses", fmt.Sprintf("%x.json", name.Sum(nil)[:16]))
}

// hashCode hashes bubgen itself, the manifests, the module files and sources.
// The digest's latestModTime covers only sources, since bubgen writes go.mod and the manifest.
func (k Key) hashCode(sources Sources) *digest {
	d := newDigest()
	d.addExecutable()
	d.addJSON(k.Manifests)
	for _, path := range slices.Concat(k.ModuleFiles, sources.ModFiles) {
		d.addFile(path)
	}
	d.latestModTime = time.Time{}
	d.addSources(sources)
	return d
}

// hashAssets hashes the generated code and the listed skills.
func (k Key) hashAssets() *digest {
	d := newDigest()
	for _, m := range k.Manifests {
		d.addTree(m.MainDir())
	}
	for _, source := range k.ReadSkills() {
		d.addJSON(source.Problems)
		for _, skill := range source.Skills {
			d.addJSON([]string{skill.Name, skill.Sum})
		}
	}
	return d
}

// hashToolchain hashes the output of go env. It is not stored, since GOFLAGS may contain a secret for the linker.
func hashToolchain(wait func() (gocmd.Settings, error)) *digest {
	d := newDigest()
	var settings gocmd.Settings
	settings, d.err = wait()
	d.addJSON(settings)
	return d
}
