//go:build linux

package manual_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const checkout = "../.."

// A command is a shell command from a page, with the output that the page shows for it.
type command struct{ text, expectedOutput string }

// listPageCommands returns the commands of each page, except those that a script in testdata/script runs.
func listPageCommands(t *testing.T) map[string][]command {
	var scripts strings.Builder
	paths, err := filepath.Glob(checkout + "/testdata/script/*.txtar")
	requireNoError(t, err)
	for _, path := range paths {
		scripts.WriteString(readFile(t, path))
	}

	all := map[string][]command{}
	requireNoError(t, fs.WalkDir(os.DirFS(checkout+"/docs"), ".", func(page string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(page, ".md") {
			followed := strings.Contains(scripts.String(), "\nfollow $CHECKOUT/docs/"+page+"\n")
			if found := parseCommands(t, page, followed); len(found) > 0 {
				all[page] = found
			}
		}
		return err
	}))
	return all
}

func parseCommands(t *testing.T, page string, followed bool) (found []command) {
	notCommands := []string{"go", "ini", "js", "json", "markdown", "mermaid", "python", "text", "toml", "yaml"}
	comment := regexp.MustCompile(`\s+# .*`)
	for _, block := range regexp.MustCompile("(?ms)^ *```(\\w*)[^\n]*\n(.*?)^ *```").FindAllStringSubmatch(readFile(t, checkout+"/docs/"+page), -1) {
		switch language, text := block[1], block[2]; {
		case language == "sh":
			for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
				found = append(found, command{text: strings.TrimSpace(comment.ReplaceAllString(line, ""))})
			}
		case language == "console" && !followed:
			for _, each := range strings.Split("\n"+text, "\n$ ")[1:] {
				line, expectedOutput, _ := strings.Cut(each, "\n")
				found = append(found, command{line, expectedOutput})
			}
		case language != "console" && !slices.Contains(notCommands, language):
			t.Errorf("docs/%s has a block of the language %q; commands go in sh or console", page, language)
		}
	}
	return found
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	requireNoError(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
