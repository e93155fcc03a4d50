// Package image builds multi-platform OCI images of agents without a container
// engine, and writes them as files or pushes them to a registry.
package image

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/release/archive"
)

// annotationPrefix is the prefix of the annotation keys in the OCI image specification.
const annotationPrefix = "org.opencontainers.image."

// An Agent describes the program that an image runs.
type Agent struct {
	Name, Version, Revision, Description string
	// Base is the reference of the image to build on, or "".
	Base string
	// HomeVar is the environment variable that sets the agent's home directory.
	HomeVar string
}

// formatTag returns the version as an image tag, which cannot contain a plus sign.
func (a Agent) formatTag() string { return strings.ReplaceAll(a.Version, "+", "_") }

func (a Agent) buildLabels() map[string]string {
	labels := map[string]string{annotationPrefix + "title": a.Name, annotationPrefix + "version": a.Version, annotationPrefix + "description": a.Description}
	if a.Revision != "" {
		labels[annotationPrefix+"revision"] = a.Revision
	}
	return labels
}

// SupportsTarget reports whether an image has a platform for a target.
func SupportsTarget(t manifest.Target) bool { return t.OS == "linux" }

func toPlatform(t manifest.Target) v1.Platform {
	p := v1.Platform{OS: t.OS, Architecture: t.Arch}
	if t.Arch == "arm" {
		p.Variant = "v7" // Go's default.
	}
	return p
}

// A Builder collects binaries into one image for each agent. Agents with the same base share the layers below the
// binary's.
type Builder struct {
	dir, goroot string
	bases       map[baseKey]base
	// systemLayers caches the layer of [buildSystemEntries] by its hasBase argument.
	systemLayers map[bool]mutate.Addendum

	mu     sync.Mutex
	images map[Agent]map[manifest.Target]v1.Image
}

// NewBuilder returns a builder that stores layers in dir, and reads time zones from the toolchain in goroot.
func NewBuilder(dir, goroot string) *Builder {
	return &Builder{
		dir: dir, goroot: goroot, bases: map[baseKey]base{}, systemLayers: map[bool]mutate.Addendum{},
		images: map[Agent]map[manifest.Target]v1.Image{},
	}
}

// writeLayer writes entries as a layer. comment goes into the image's history.
func (b *Builder) writeLayer(comment string, entries []archive.Entry) (mutate.Addendum, error) {
	f, err := os.CreateTemp(b.dir, "layer")
	if err != nil {
		return mutate.Addendum{}, err
	}
	if err := errors.Join(archive.WriteTarGz(f, addParentDirs(entries)...), f.Close()); err != nil {
		return mutate.Addendum{}, err
	}
	layer, err := tarball.LayerFromFile(f.Name(), tarball.WithMediaType(types.OCILayer))
	return mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: archive.GetModTime()}, Comment: comment}}, err
}

// AddBinary adds platform t to the image of a. It copies binary, which the caller can then remove, and puts
// documents in /usr/share/doc/NAME. It is safe for concurrent use, after [Builder.PrepareBase] for a.Base and t.
func (b *Builder) AddBinary(a Agent, t manifest.Target, binary string, documents []archive.Entry) error {
	program := binDir + "/" + a.Name
	entries := []archive.Entry{{Name: program, Mode: 0o755, Path: binary}}
	for _, e := range documents {
		e.Name = documentDir + "/" + a.Name + "/" + e.Name
		entries = append(entries, e)
	}
	layer, err := b.writeLayer(a.Name, entries)
	if err != nil {
		return err
	}
	base := b.bases[baseKey{a.Base, t}]
	img, err := mutate.Append(base.image, layer)
	if err != nil {
		return err
	}
	config, err := img.ConfigFile()
	if err != nil {
		return err
	}
	p := toPlatform(t)
	config.OS, config.Architecture, config.Variant, config.Created = p.OS, p.Architecture, p.Variant, v1.Time{Time: archive.GetModTime()}
	config.Config = v1.Config{
		Entrypoint: []string{program},
		Cmd:        []string{"gateway"},
		User:       fmt.Sprintf("%d:%d", userID, userID),
		WorkingDir: workspaceDir,
		Env:        setEnvVars(base.env, "HOME="+userDir, a.HomeVar+"="+homeDir),
		Volumes:    map[string]struct{}{homeDir: {}, workspaceDir: {}, tempDir: {}},
		Labels:     a.buildLabels(),
	}
	if a.Base != "" {
		config.Config.Labels[annotationPrefix+"base.digest"] = base.digest.String()
	}
	if img, err = mutate.ConfigFile(img, config); err != nil {
		return err
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.images[a] == nil {
		b.images[a] = map[manifest.Target]v1.Image{}
	}
	b.images[a][t] = img
	return nil
}

// setEnvVars returns env with the NAME=VALUE pairs, which replace variables of the same name.
func setEnvVars(env []string, pairs ...string) []string {
	for _, pair := range pairs {
		name, _, _ := strings.Cut(pair, "=")
		env = append(slices.DeleteFunc(slices.Clone(env), func(old string) bool { return strings.HasPrefix(old, name+"=") }), pair)
	}
	return env
}

// buildIndex returns the multi-platform image of a.
func (b *Builder) buildIndex(a Agent) v1.ImageIndex {
	var platforms []mutate.IndexAddendum
	for _, t := range slices.SortedFunc(maps.Keys(b.images[a]), func(x, y manifest.Target) int { return cmp.Compare(x.Arch, y.Arch) }) {
		platforms = append(platforms, mutate.IndexAddendum{Add: b.images[a][t], Platform: new(toPlatform(t))})
	}
	return mutate.Annotations(mutate.AppendManifests(empty.Index, platforms...), a.buildLabels()).(v1.ImageIndex)
}

// WriteLayout writes an agent's image as a tar file of an OCI layout.
func (b *Builder) WriteLayout(w io.Writer, a Agent) error {
	dir := filepath.Join(b.dir, "layout")
	named := mutate.IndexAddendum{Add: b.buildIndex(a), Annotations: map[string]string{annotationPrefix + "ref.name": a.formatTag()}}
	if _, err := layout.Write(dir, mutate.AppendManifests(empty.Index, named)); err != nil {
		return err
	}
	var entries []archive.Entry
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			entries = append(entries, archive.Entry{Name: name, Mode: 0o644, Path: filepath.Join(dir, name)})
		}
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(archive.WriteTar(w, addParentDirs(entries)...), os.RemoveAll(dir))
}
