package image

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/bubgen/bubgen/gen/release/signing"
)

// Options name the registries that a build uses.
type Options struct {
	// Base is the image to build on. It overrides each program's own base.
	Base string
	// Push is the registry, with an optional path. Each agent is pushed to the repository Push/NAME.
	Push string
}

// Validate returns an error if Base or Push is not a valid reference.
func (o Options) Validate() error {
	if o.Base != "" {
		if _, err := name.ParseReference(o.Base); err != nil {
			return fmt.Errorf("invalid base image %q; use an image reference, such as debian:13-slim", o.Base)
		}
	}
	if o.Push != "" {
		if _, err := parseRepository(o.Push, "agent"); err != nil {
			return fmt.Errorf("cannot push to %q; give a registry and a lower-case path, without the agent's name or a tag, such as registry.example.com/team", o.Push)
		}
	}
	return nil
}

// parseRepository validates strictly, so that a missing registry does not default to Docker Hub.
func parseRepository(registry, agent string) (name.Repository, error) {
	return name.NewRepository(strings.TrimSuffix(registry, "/")+"/"+strings.ToLower(agent), name.StrictValidation)
}

func newRemoteOptions(ctx context.Context) []remote.Option {
	return []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)}
}

// A Reference identifies a pushed image.
type Reference struct {
	Tag    name.Tag
	Digest v1.Hash
}

// String returns REPOSITORY:TAG@DIGEST.
func (r Reference) String() string { return r.Tag.Name() + "@" + r.Digest.String() }

// ToResource returns the image as the subject of a statement.
func (r Reference) ToResource() signing.Resource {
	return signing.Resource{Name: r.Tag.Repository.Name(), Digest: map[string]string{r.Digest.Algorithm: r.Digest.Hex}}
}

// Push pushes the image of each agent to registry/NAME, with a signature unless key is nil. It updates no tag until
// all images and signatures are uploaded.
func (b *Builder) Push(ctx context.Context, registry string, agents []Agent, key *signing.Key) ([]Reference, error) {
	pusher, err := remote.NewPusher(newRemoteOptions(ctx)...)
	if err != nil {
		return nil, err
	}
	var pushed []Reference
	for _, a := range agents {
		repo, err := parseRepository(registry, a.Name)
		if err != nil {
			return nil, err
		}
		index := b.buildIndex(a)
		digest, err := index.Digest()
		if err != nil {
			return nil, err
		}
		if err = pusher.Push(ctx, repo.Digest(digest.String()), index); err == nil && key != nil {
			err = pushSignature(ctx, pusher, repo, index, key)
		}
		if err != nil {
			return nil, wrapPushError(repo, err)
		}
		pushed = append(pushed, Reference{repo.Tag(a.formatTag()), digest})
	}
	for i, r := range pushed {
		if err := pusher.Put(ctx, r.Tag, b.buildIndex(agents[i])); err != nil {
			return nil, wrapPushError(r.Tag.Repository, err)
		}
	}
	return pushed, nil
}

func wrapPushError(repo name.Repository, err error) error {
	if transportErr, ok := errors.AsType[*transport.Error](err); ok && (transportErr.StatusCode == http.StatusUnauthorized || transportErr.StatusCode == http.StatusForbidden) {
		return fmt.Errorf("pushing to %s: %w\n    sign in to %s with docker login or podman login, as a user who may push there", repo, err, repo.RegistryStr())
	}
	return fmt.Errorf("pushing to %s: %w", repo, err)
}
