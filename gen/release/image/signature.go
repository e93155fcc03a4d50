package image

import (
	"context"
	"encoding/json"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bubgen/bubgen/gen/release/signing"
)

// signaturePredicateType marks a statement as an image signature, which "cosign verify" looks for.
const signaturePredicateType = "https://sigstore.dev/cosign/sign/v1"

// An artifactManifest is an OCI 1.1 manifest that attaches its layers to the image Subject.
type artifactManifest struct {
	SchemaVersion int               `json:"schemaVersion"`
	Type          types.MediaType   `json:"mediaType"`
	ArtifactType  string            `json:"artifactType"`
	Config        v1.Descriptor     `json:"config"`
	Layers        []v1.Descriptor   `json:"layers"`
	Subject       v1.Descriptor     `json:"subject"`
	Annotations   map[string]string `json:"annotations"`
}

func (m artifactManifest) RawManifest() ([]byte, error)        { return json.Marshal(m) }
func (m artifactManifest) MediaType() (types.MediaType, error) { return m.Type, nil }

// pushSignature signs index with key, and attaches the bundle to it in repo as a referrer. If the registry has no
// referrers API, pusher maintains the fallback tag.
func pushSignature(ctx context.Context, pusher *remote.Pusher, repo name.Repository, index v1.ImageIndex, key *signing.Key) error {
	subject, err := partial.Descriptor(index)
	if err != nil {
		return err
	}
	resource := signing.Resource{Digest: map[string]string{subject.Digest.Algorithm: subject.Digest.Hex}}
	bundle, err := signing.SignStatement(key, []signing.Resource{resource}, signaturePredicateType, struct{}{})
	if err != nil {
		return err
	}
	var blobs []v1.Descriptor
	for _, blob := range []v1.Layer{static.NewLayer([]byte("{}"), "application/vnd.oci.empty.v1+json"), static.NewLayer(bundle, signing.BundleMediaType)} {
		descriptor, err := partial.Descriptor(blob)
		if err != nil {
			return err
		}
		if err := pusher.Upload(ctx, repo, blob); err != nil {
			return err
		}
		blobs = append(blobs, *descriptor)
	}
	manifest := artifactManifest{
		SchemaVersion: 2, Type: types.OCIManifestSchema1, ArtifactType: signing.BundleMediaType,
		Config: blobs[0], Layers: blobs[1:], Subject: *subject,
		Annotations: map[string]string{"dev.sigstore.bundle.content": "dsse-envelope", "dev.sigstore.bundle.predicateType": signaturePredicateType},
	}
	digest, err := partial.Digest(manifest)
	if err != nil {
		return err
	}
	return pusher.Put(ctx, repo.Digest(digest.String()), manifest)
}
