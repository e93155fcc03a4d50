// Package signing creates Sigstore bundles that cosign verifies with a public key. Its signatures are
// deterministic (RFC 6979), so a signed release stays reproducible.
package signing

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/secure-systems-lab/go-securesystemslib/encrypted"

	"github.com/bubgen/bubgen/internal/textfile"
)

// PasswordVariable names the environment variable that holds the password of a cosign key.
const PasswordVariable = "COSIGN_PASSWORD"

const (
	maxKeyFileBytes = 64 << 10
	createKeyHint   = "create a key with: cosign generate-key-pair"
)

// A Key is an ECDSA P-256 private key.
type Key struct {
	private *ecdsa.PrivateKey
	// fingerprint is the SHA-256 of the public key in DER form.
	fingerprint [sha256.Size]byte
	// encoded is the content of the key file's PEM block.
	encoded []byte
}

// LoadKeyFromEnvironment calls [LoadKey] with the password in [PasswordVariable], or returns nil if path is empty.
// It removes that variable from the process environment, so that no child process inherits it.
func LoadKeyFromEnvironment(path string) (*Key, error) {
	password := os.Getenv(PasswordVariable)
	if err := os.Unsetenv(PasswordVariable); err != nil || path == "" {
		return nil, err
	}
	return LoadKey(path, password)
}

// LoadKey reads a PEM file with an ECDSA P-256 key in PKCS #8 or SEC 1 form, or one that cosign has encrypted
// with password. Its errors never contain the key or the password.
func LoadKey(path, password string) (*Key, error) {
	if strings.Contains(path, "PRIVATE KEY") {
		return nil, errors.New("expected the path of the signing key, but got its content; save it to a file, or pipe it to /dev/stdin")
	}
	text, err := textfile.ReadFile(path, maxKeyFileBytes)
	if err != nil {
		return nil, fmt.Errorf("reading the signing key: %w", err)
	}
	key, err := parseKey(text, password)
	if err != nil {
		return nil, fmt.Errorf("invalid signing key %s: %w", path, err)
	}
	return key, nil
}

func parseKey(text []byte, password string) (*Key, error) {
	block, rest := pem.Decode(text)
	if block != nil && block.Type == "EC PARAMETERS" { // "openssl ecparam -genkey" writes this block first.
		block, _ = pem.Decode(rest)
	}
	if block == nil {
		return nil, errors.New("the file is not in PEM format; " + createKeyHint)
	}
	parsed, err := parsePrivateKey(block, password)
	if err != nil {
		return nil, err
	}
	private, ok := parsed.(*ecdsa.PrivateKey)
	if !ok || private.Curve != elliptic.P256() {
		return nil, errors.New("the algorithm is not ECDSA P-256; " + createKeyHint)
	}
	public, err := x509.MarshalPKIXPublicKey(private.Public())
	return &Key{private, sha256.Sum256(public), block.Bytes}, err
}

func parsePrivateKey(block *pem.Block, password string) (crypto.PrivateKey, error) {
	switch block.Type {
	case "ENCRYPTED SIGSTORE PRIVATE KEY", "ENCRYPTED COSIGN PRIVATE KEY":
		der, err := encrypted.Decrypt(block.Bytes, []byte(password))
		if err != nil {
			return nil, fmt.Errorf("decryption failed; set %s to the key's password", PasswordVariable)
		}
		return x509.ParsePKCS8PrivateKey(der)
	case "PRIVATE KEY":
		return x509.ParsePKCS8PrivateKey(block.Bytes)
	case "EC PRIVATE KEY":
		return x509.ParseECPrivateKey(block.Bytes)
	}
	return nil, fmt.Errorf("unsupported PEM type %q; use an unencrypted private key, or %s", block.Type, createKeyHint)
}

// IsContainedIn reports whether content has a PEM block with this key.
func (k *Key) IsContainedIn(content []byte) bool {
	for block, rest := pem.Decode(textfile.Decode(content)); block != nil; block, rest = pem.Decode(rest) {
		if bytes.Equal(block.Bytes, k.encoded) {
			return true
		}
	}
	return false
}

func (k *Key) signDigest(digest []byte) ([]byte, error) {
	return k.private.Sign(nil, digest, crypto.SHA256) // A nil source of randomness selects RFC 6979.
}
