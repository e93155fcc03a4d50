package release

import (
	"cmp"
	"context"
	"io"

	"github.com/bubgen/bubgen/gen/release/image"
	"github.com/bubgen/bubgen/gen/release/signing"
)

func (m *releaser) toImageAgent(p *Program) image.Agent {
	return image.Agent{
		Name: p.Name, Version: p.Version, Revision: m.Revision, Description: p.Description,
		HomeVar: p.HomeVar, Base: cmp.Or(m.Image.Base, p.BaseImage),
	}
}

// prepareImages creates m.images and pulls the base images. It runs before compilation, so that a missing base
// fails early.
func (m *releaser) prepareImages(ctx context.Context, programs []*Program, goroot string) error {
	defer m.startStep("preparing the base layers")()
	dir, err := m.stage.createTempDir()
	if err != nil {
		return err
	}
	m.images = image.NewBuilder(dir, goroot)
	for _, p := range programs {
		base := m.toImageAgent(p).Base
		for _, e := range p.Editions {
			if !image.SupportsTarget(e.Target) {
				continue
			}
			digest, err := m.images.PrepareBase(ctx, base, e.Target)
			if err != nil {
				return err
			}
			if base != "" {
				m.inputs.addResource(signing.Resource{URI: "docker://" + base + "#" + e.Target.String(), Digest: map[string]string{digest.Algorithm: digest.Hex}})
			}
		}
	}
	return nil
}

// finishImages pushes the images if Image.Push is set, and otherwise stages them as tar files.
func (m *releaser) finishImages(ctx context.Context, programs []*Program) ([]image.Reference, error) {
	if m.Image.Push != "" {
		defer m.startStep("pushing to " + m.Image.Push)()
		var agents []image.Agent
		for _, p := range programs {
			agents = append(agents, m.toImageAgent(p))
		}
		return m.images.Push(ctx, m.Image.Push, agents, m.Key)
	}
	defer m.startStep("writing the images")()
	for _, p := range programs {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := m.stage.addFile(p.formatFileName("image.tar"), func(w io.Writer) error { return m.images.WriteLayout(w, m.toImageAgent(p)) }); err != nil {
			return nil, err
		}
	}
	return nil, nil
}
