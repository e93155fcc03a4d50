package signing

import (
	"crypto/sha256"
	"encoding/json/v2"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
)

// BundleMediaType is the media type of the bundles that this package creates.
const BundleMediaType = "application/vnd.dev.sigstore.bundle.v0.3+json"

const statementMediaType = "application/vnd.in-toto+json"

// A Resource is an in-toto resource descriptor: the subject of a statement, or an input of a build.
type Resource struct {
	Name string `json:"name,omitempty"`
	URI  string `json:"uri,omitempty"`
	// Digest maps an algorithm, such as "sha256", to the resource's digest.
	Digest map[string]string `json:"digest,omitempty"`
}

type (
	bundle struct {
		MediaType            string `json:"mediaType"`
		VerificationMaterial struct {
			PublicKey struct {
				Hint []byte `json:"hint"`
			} `json:"publicKey"`
		} `json:"verificationMaterial"`
		MessageSignature *messageSignature `json:"messageSignature,omitempty"`
		Envelope         *envelope         `json:"dsseEnvelope,omitempty"`
	}
	messageSignature struct {
		MessageDigest messageDigest `json:"messageDigest"`
		Signature     []byte        `json:"signature"`
	}
	messageDigest struct {
		Algorithm string `json:"algorithm"`
		Digest    []byte `json:"digest"`
	}
	envelope struct {
		Payload     []byte              `json:"payload"`
		PayloadType string              `json:"payloadType"`
		Signatures  []envelopeSignature `json:"signatures"`
	}
	envelopeSignature struct {
		Signature []byte `json:"sig"`
	}
	statement[Predicate any] struct {
		Type          string     `json:"_type"`
		Subjects      []Resource `json:"subject"`
		PredicateType string     `json:"predicateType"`
		Predicate     Predicate  `json:"predicate"`
	}
)

// SignFile returns the bundle that "cosign verify-blob" accepts for the file whose SHA-256 is digest.
func (k *Key) SignFile(digest []byte) ([]byte, error) {
	signature, err := k.signDigest(digest)
	if err != nil {
		return nil, err
	}
	return k.encodeBundle(bundle{MessageSignature: &messageSignature{messageDigest{"SHA2_256", digest}, signature}})
}

// SignStatement returns a bundle with an in-toto statement that predicate holds for subjects, signed with k.
func SignStatement[Predicate any](k *Key, subjects []Resource, predicateType string, predicate Predicate) ([]byte, error) {
	payload, err := json.Marshal(statement[Predicate]{"https://in-toto.io/Statement/v1", subjects, predicateType, predicate}, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(dsse.PAE(statementMediaType, payload))
	signature, err := k.signDigest(digest[:])
	if err != nil {
		return nil, err
	}
	return k.encodeBundle(bundle{Envelope: &envelope{payload, statementMediaType, []envelopeSignature{{signature}}}})
}

func (k *Key) encodeBundle(b bundle) ([]byte, error) {
	b.MediaType, b.VerificationMaterial.PublicKey.Hint = BundleMediaType, k.fingerprint[:]
	text, err := json.Marshal(b)
	return append(text, '\n'), err
}
