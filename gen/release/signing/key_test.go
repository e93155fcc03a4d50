package signing

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json/v2"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/secure-systems-lab/go-securesystemslib/encrypted"
	"golang.org/x/text/encoding/unicode"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func writeKeyFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func encryptKey(der []byte) string {
	return encodePEM("ENCRYPTED SIGSTORE PRIVATE KEY", must(encrypted.EncryptWithCustomKDFParameters(der, []byte("correct"), encrypted.Legacy)))
}

func TestEveryKeyFormatGivesTheSameValidSignature(t *testing.T) {
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	der := must(x509.MarshalPKCS8PrivateKey(private))
	plain := encodePEM("PRIVATE KEY", der)
	digest := sha256.Sum256([]byte("checksums"))
	expected := must(must(LoadKey(writeKeyFile(t, plain), "")).SignFile(digest[:]))

	var decoded bundle
	if err := json.Unmarshal(expected, &decoded); err != nil || !ecdsa.VerifyASN1(&private.PublicKey, digest[:], decoded.MessageSignature.Signature) {
		t.Fatalf("the signature in %s does not verify: %v", expected, err)
	}
	for name, text := range map[string]string{
		"OpenSSL":   encodePEM("EC PARAMETERS", []byte{6}) + encodePEM("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(private))),
		"cosign":    encryptKey(der),
		"CRLF, BOM": "\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":    must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)),
	} {
		key, err := LoadKey(writeKeyFile(t, text), "correct")
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := must(key.SignFile(digest[:])); !bytes.Equal(got, expected) || !key.IsContainedIn([]byte(text)) || key.IsContainedIn([]byte(encodePEM("PRIVATE KEY", nil))) {
			t.Errorf("%s: got %s, expected %s and a match with its own file only", name, got, expected)
		}
	}
}

func TestInvalidKeyErrorNamesCauseAndNoSecret(t *testing.T) {
	der := must(x509.MarshalPKCS8PrivateKey(must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))))
	plain := encodePEM("PRIVATE KEY", der)
	for expected, path := range map[string]string{
		"not ECDSA P-256":      writeKeyFile(t, plain),
		"set COSIGN_PASSWORD":  writeKeyFile(t, encryptKey(der)),
		`type "PUBLIC KEY"`:    writeKeyFile(t, encodePEM("PUBLIC KEY", der)),
		"not in PEM format":    writeKeyFile(t, plain[:len(plain)/2]),
		"larger than 64 KiB":   writeKeyFile(t, strings.Repeat(plain, 1000)),
		"but got its content":  plain,
		"reading the signing ": filepath.Join(t.TempDir(), "missing"),
	} {
		_, err := LoadKey(path, "mistyped")
		if message := fmt.Sprint(err); !strings.Contains(message, expected) || strings.Contains(message, "mistyped") || strings.Contains(message, plain[30:60]) {
			t.Errorf("got %v, expected %q and no secret", err, expected)
		}
	}
}
