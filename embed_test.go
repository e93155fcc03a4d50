package bubgen_test

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/bubgen/bubgen"
)

func isTestFile(path string) bool {
	return strings.HasSuffix(path, "_test.go") || strings.Contains(path, "/testdata/") || strings.HasPrefix(path, "internal/testkit/")
}

func listFiles(t *testing.T, fsys fs.FS, root string) (paths []string) {
	t.Helper()
	err := fs.WalkDir(fsys, root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

func TestSourceEmbedsNoTestFile(t *testing.T) {
	for _, path := range listFiles(t, bubgen.Source, ".") {
		if isTestFile(path) {
			t.Errorf("test file %s is embedded; narrow the patterns in embed.go", path)
		}
	}
}

func TestSourceEmbedsEveryRuntimeFile(t *testing.T) {
	for _, root := range []string{"runtime", "internal"} {
		for _, path := range listFiles(t, os.DirFS("."), root) {
			if _, err := fs.Stat(bubgen.Source, path); err != nil && !isTestFile(path) {
				t.Errorf("%s is not embedded; add a pattern for it to embed.go", path)
			}
		}
	}
}
