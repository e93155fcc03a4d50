package resolve

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/mod/module"
	"golang.org/x/mod/sumdb/dirhash"

	"github.com/bubgen/bubgen/gen/internal/files"
)

func TestBaseCopyMatchesChecksumAfterCheckoutWithCRLF(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") == "" {
		t.Skip("git is not installed")
	}
	source, sourceDir, checkoutDir := module.Version{Path: "example.com/base", Version: "v1.0.0"}, t.TempDir(), t.TempDir()
	m := &Module{Root: t.TempDir()}
	assertNoError := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, text := range map[string]string{".gitattributes": "* text=auto\n", ".gitignore": "*.log\n", "bub.toml": "plugins = []\n", "sample.log": "x\n"} {
		assertNoError(os.WriteFile(filepath.Join(sourceDir, name), []byte(text), 0o666))
	}
	sum, err := dirhash.HashDir(sourceDir, source.String(), dirhash.Hash1)
	assertNoError(err)
	assertNoError(m.planBaseCopy(source, sourceDir))
	_, err = m.baseChanges.Apply()
	assertNoError(err)

	for _, args := range [][]string{{"init"}, {"add", "."}, {"-c", "core.autocrlf=true", "checkout-index", "--all", "--prefix=" + checkoutDir + "/"}} {
		assertNoError(exec.CommandContext(t.Context(), "git", append([]string{"-C", m.Root}, args...)...).Run())
	}
	_, err = files.Set{filepath.Join(checkoutDir, "go.sum"): []byte(source.Path + " " + source.Version + " " + sum + "\n")}.Apply()
	assertNoError(err)
	if dir, err := findBaseCopy(checkoutDir, source); err != nil || dir != getBaseCopyDir(checkoutDir, source) {
		t.Errorf("got the directory %q, %v", dir, err)
	}
}
