package skill

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestSearchStopsAtDirectoryLimit(t *testing.T) {
	root := t.TempDir()
	for i := range 9 {
		if err := os.CopyFS(filepath.Join(root, fmt.Sprint(i)), fstest.MapFS{FileName: {}}); err != nil {
			t.Fatal(err)
		}
	}
	found, err := findWithLimit(root, 4)
	if len(found) != 4 || !strings.Contains(fmt.Sprint(err), "more than 4 directories") {
		t.Errorf("found %q, %v", found, err)
	}
}
