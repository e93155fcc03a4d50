package chat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMentionedPathsEndAtBoundaries(t *testing.T) {
	workspace := t.TempDir()
	for _, name := range []string{"a", "a.go", "说明.md", "b c"} {
		if err := os.WriteFile(filepath.Join(workspace, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for text, expected := range map[string]string{
		"see @a.go.": "a.go", "(@a.go), @a @a": "a.go|a", "看看@说明.md的内容": "说明.md", `@"b c"`: "b c",
		"@alice @a.txt me@a.go @@a `@a` @. @": "",
	} {
		if got := strings.Join(findMentionedPaths(text, workspace), "|"); got != expected {
			t.Errorf("%s: got %q, expected %q", text, got, expected)
		}
	}
}
