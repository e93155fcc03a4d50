package pack_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/pack"
)

func formatFrontmatter(name string) string {
	return "---\nname: " + name + "\ndescription: Helps.\n---\n"
}

// packTree writes tree to a temporary directory and packs its "skills" directory. A content of "-> TARGET" creates
// a symbolic link.
func packTree(t *testing.T, tree map[string]string) *pack.Source {
	t.Helper()
	dir := t.TempDir()
	for name, text := range tree {
		path := filepath.Join(dir, name)
		target, isLink := strings.CutPrefix(text, "-> ")
		var err error
		if !isLink {
			_, err = files.Set{path: []byte(text)}.Apply()
		} else if err = os.MkdirAll(filepath.Dir(path), 0o777); err == nil {
			err = os.Symlink(target, path)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return pack.ReadDir(filepath.Join(dir, "skills"), diag.Pos{})
}

func listPackedFiles(s *pack.Source) (all []string) {
	for _, skill := range s.Skills {
		for _, file := range skill.Files {
			all = append(all, skill.Name+":"+file.Path)
		}
	}
	return all
}

func TestReadDirOmitsPrivateFilesAndExternalLinks(t *testing.T) {
	s := packTree(t, map[string]string{
		"skills/a/SKILL.md":        formatFrontmatter("a"),
		"skills/a/.hidden":         "x",
		"skills/a/lib/__init__.py": "",
		"skills/a/inner/SKILL.md":  formatFrontmatter("inner"),
		"skills/a/.env":            "KEY=1",
		"skills/a/.env.local":      "KEY=1",
		"skills/a/.env.example":    "KEY=",
		"skills/a/.git/HEAD":       "x",
		"skills/a/loop":            "-> .",
		"skills/a/shared.txt":      "-> ../shared.txt",
		"skills/a/disguised":       "-> .env",
		"skills/a/outside":         "-> ../../private",
		"skills/a/dangling":        "-> nowhere",
		"skills/shared.txt":        "x",
		"skills/deep/b":            "-> ../../elsewhere/b",
		"elsewhere/b/SKILL.md":     formatFrontmatter("b"),
		"elsewhere/b/own":          "-> SKILL.md",
		"elsewhere/b/neighbour":    "-> ../key",
		"elsewhere/key":            "x",
		"private/key":              "x",
	})
	expected := []string{"a:.env.example", "a:.hidden", "a:SKILL.md", "a:inner/SKILL.md", "a:lib/__init__.py", "a:shared.txt", "b:SKILL.md", "b:own"}
	if got := listPackedFiles(s); !slices.Equal(got, expected) {
		t.Errorf("packed %q\nexpected %q", got, expected)
	}
	if s.Problems.HasErrors() || len(s.Problems) != 4 {
		t.Errorf("expected a warning for each of the four links that were left out, got:\n%v", s.Problems)
	}
}

func TestReadDirEnforcesLimits(t *testing.T) {
	many := map[string]string{"skills/a/SKILL.md": formatFrontmatter("a")}
	for i := range pack.MaxFiles {
		many[fmt.Sprint("skills/a/", i)] = ""
	}
	large := map[string]string{"skills/a/SKILL.md": formatFrontmatter("a"), "skills/a/data": strings.Repeat("x", pack.MaxBytes)}
	for _, tree := range []map[string]string{many, large} {
		if s := packTree(t, tree); len(s.Skills) > 0 || !strings.Contains(s.Problems.Error(), "more than 64 MiB or 10000 files") {
			t.Errorf("packed %d skills, with diagnostics: %v", len(s.Skills), s.Problems)
		}
	}
}

func TestMisnamedSkillFileBesideOtherSkillsIsAWarning(t *testing.T) {
	dir := t.TempDir()
	valid, misnamed := filepath.Join(dir, "a", "SKILL.md"), filepath.Join(dir, "nested", "b", "skill.md")
	tree := files.Set{valid: []byte(formatFrontmatter("a")), misnamed: []byte(formatFrontmatter("b")), filepath.Join(dir, "a", "docs", "skill.md"): {}}
	if _, err := tree.Apply(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(filepath.Dir(misnamed), "SKILL.md")); err == nil {
		t.Skip("the file system ignores case")
	}
	for _, source := range []*pack.Source{pack.ReadDir(dir, diag.Pos{}), pack.ReadEmbedded(tree.Paths(), diag.Pos{})} {
		if len(source.Skills) != 1 || len(source.Problems) != 1 || source.Problems.HasErrors() || source.Problems[0].Pos.File != misnamed {
			t.Errorf("got %d skills, expected 1 and a warning for %s: %v", len(source.Skills), misnamed, source.Problems)
		}
	}
}
