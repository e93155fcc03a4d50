package image

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bubgen/bubgen/gen/manifest"
)

// A base holds the layers below the agents' binaries on one platform.
type base struct {
	// image has the layers of the base image, but none of its configuration.
	image v1.Image
	env   []string
	// digest is that of the base image, or zero if there is none.
	digest v1.Hash
}

type baseKey struct {
	reference string
	target    manifest.Target
}

// PrepareBase creates the lower layers for target, unless an earlier call has. If reference is not empty, it pulls
// that image and returns its digest.
func (b *Builder) PrepareBase(ctx context.Context, reference string, target manifest.Target) (v1.Hash, error) {
	key := baseKey{reference, target}
	if _, exists := b.bases[key]; !exists {
		system, err := b.getSystemLayer(reference != "")
		if err != nil {
			return v1.Hash{}, err
		}
		if b.bases[key], err = b.newBase(ctx, reference, toPlatform(target), system); err != nil {
			return v1.Hash{}, fmt.Errorf("cannot use %s as the base for %s: %w", reference, target, err)
		}
	}
	return b.bases[key].digest, nil
}

func (b *Builder) getSystemLayer(hasBase bool) (mutate.Addendum, error) {
	if layer, exists := b.systemLayers[hasBase]; exists {
		return layer, nil
	}
	entries, err := buildSystemEntries(b.goroot, hasBase)
	if err == nil {
		b.systemLayers[hasBase], err = b.writeLayer("CA roots, time zones and directories", entries)
	}
	return b.systemLayers[hasBase], err
}

func (b *Builder) newBase(ctx context.Context, reference string, p v1.Platform, system mutate.Addendum) (base, error) {
	result := base{
		image: mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON),
		env:   []string{"PATH=" + binDir},
	}
	if reference != "" {
		img, err := b.pullBase(ctx, reference, p)
		if err != nil {
			return base{}, err
		}
		if err := result.inheritImage(img, p); err != nil {
			return base{}, err
		}
	}
	var err error
	result.image, err = mutate.Append(result.image, system)
	return result, err
}

// pullBase downloads the image reference for p to b.dir, so that all agents share one download.
func (b *Builder) pullBase(ctx context.Context, reference string, p v1.Platform) (v1.Image, error) {
	ref, err := name.ParseReference(reference)
	if err != nil {
		return nil, err
	}
	img, err := remote.Image(ref, append(newRemoteOptions(ctx), remote.WithPlatform(p))...)
	if err != nil {
		return nil, err
	}
	digest, err := img.Digest()
	if err != nil {
		return nil, err
	}
	store, err := layout.Write(filepath.Join(b.dir, "base-"+digest.Hex), mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: img}))
	if err != nil {
		return nil, err
	}
	return store.Image(digest)
}

// inheritImage copies the layers and environment variables of img, which must be for platform p.
func (b *base) inheritImage(img v1.Image, p v1.Platform) error {
	config, err := img.ConfigFile()
	if err != nil {
		return err
	}
	// A registry returns a single-platform image regardless of the requested platform.
	if config.OS != p.OS || config.Architecture != p.Architecture {
		return fmt.Errorf("the image supports only %s/%s; choose a multi-platform image, or list fewer targets under [build]", config.OS, config.Architecture)
	}
	digest, err := img.Digest()
	if err != nil {
		return err
	}
	b.digest, b.env = digest, setEnvVars([]string{"PATH=" + binDir + ":/usr/sbin:/usr/bin:/sbin:/bin"}, config.Config.Env...)

	layers, err := img.Layers()
	if err != nil {
		return err
	}
	for _, layer := range layers {
		mediaType, err := layer.MediaType()
		if err != nil {
			return err
		}
		if mediaType == types.DockerLayer { // The format is identical; OCI readers require the OCI media type.
			mediaType = types.OCILayer
		}
		history := v1.History{Created: config.Created, Comment: "base image"}
		if b.image, err = mutate.Append(b.image, mutate.Addendum{Layer: layer, MediaType: mediaType, History: history}); err != nil {
			return err
		}
	}
	return nil
}
