package bubgen_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
)

func readMatchingFiles(t *testing.T, pattern string) string {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	var all strings.Builder
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all.Write(text)
	}
	return all.String()
}

// listCodeBlocks returns a page's fenced listCodeBlocks of one language.
func listCodeBlocks(t *testing.T, page, language string) []string {
	t.Helper()
	var all []string
	for _, m := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(readMatchingFiles(t, page), -1) {
		all = append(all, m[1])
	}
	if all == nil {
		t.Fatalf("%s has no %s block", page, language)
	}
	return all
}

func TestPagesQuoteTestedText(t *testing.T) {
	for _, c := range []struct{ page, language, source string }{
		{"docs/recipes.md", "go", "examples/recipes/plugins/*/*.go"},
		{"docs/diagnostics.md", "text", "testdata/*/*.txtar"},
	} {
		source := readMatchingFiles(t, c.source)
		for _, block := range listCodeBlocks(t, c.page, c.language) {
			if !strings.Contains(source, block) {
				t.Errorf("%s quotes what is not in %s:\n%s", c.page, c.source, block)
			}
		}
	}
}

func TestEveryHookIsDocumented(t *testing.T) {
	page := readMatchingFiles(t, "docs/hooks.md")
	for field := range reflect.TypeFor[bub.Hooks]().Fields() {
		table, _, _ := strings.Cut(field.Type.Name(), "[")
		if strings.Contains(field.Tag.Get("bub"), "reversed") {
			table += ", reversed"
		}
		if row := "| `" + field.Name + "` | " + table; !strings.Contains(page, row) {
			t.Errorf("docs/hooks.md has no row that starts %q", row)
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages := []string{"README.md", "CHANGELOG.md", "CONTRIBUTING.md"}
	err := filepath.WalkDir("docs", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".md") {
			pages = append(pages, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	link := regexp.MustCompile(`\]\(([\w./-]*)(#[^)]*)?\)`)
	for _, page := range pages {
		for _, m := range link.FindAllStringSubmatch(readMatchingFiles(t, page), -1) {
			target, anchor := filepath.Join(filepath.Dir(page), m[1]), m[2]
			if m[1] == "" {
				target = page
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(listAnchors(readMatchingFiles(t, target)), anchor) {
				t.Errorf("%s: %s has no heading for %s", page, target, anchor)
			}
		}
	}
}

// listAnchors returns those that GitHub gives a page's headings.
func listAnchors(page string) (all []string) {
	prose := regexp.MustCompile("(?ms)^```.*?^```").ReplaceAllString(page, "")
	for _, m := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(prose, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(m[1]), "")
		all = append(all, "#"+strings.ReplaceAll(words, " ", "-"))
	}
	return all
}
