package skill_test

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/bubgen/bubgen/runtime/skill"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeSkill(t *testing.T, dir, frontmatter string) {
	t.Helper()
	requireNoError(t, os.MkdirAll(dir, 0o700))
	requireNoError(t, os.WriteFile(filepath.Join(dir, "SKILL.md"), []byte(buildSkillFile(frontmatter)), 0o600))
}

func TestFind(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs links")
	}
	root, otherDir := t.TempDir(), t.TempDir()
	for _, dir := range []string{"b", "b/inner", "deep/er/技能", ".git/x"} {
		writeSkill(t, filepath.Join(root, dir), "")
	}
	writeSkill(t, otherDir, "")
	for link, target := range map[string]string{"a-alias": "b", "linked": otherDir, "deep/loop": root, "dangling": "nowhere", "self": "self"} {
		requireNoError(t, os.Symlink(target, filepath.Join(root, link)))
	}
	if got, err := skill.Find(root); err != nil || !slices.Equal(got, []string{root + "/b", root + "/deep/er/技能", root + "/linked"}) {
		t.Errorf("Find = %q, %v", got, err)
	}
	if got, _ := skill.Find(otherDir); !slices.Equal(got, []string{otherDir}) {
		t.Errorf("Find of a skill = %q", got)
	}
	if _, err := skill.Find(root + "/missing"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Find of a missing directory: %v", err)
	}
}

func TestCatalog(t *testing.T) {
	workspace, user := t.TempDir(), t.TempDir()
	var log strings.Builder
	c := skill.Catalog{
		SearchDirs: skill.ListSearchDirs(workspace, user),
		Packed:     []skill.Skill{{Name: "a", Description: "packed"}, {Name: "b", Description: "packed"}, {Name: "c", Description: "packed"}},
		Log:        slog.New(slog.NewTextHandler(&log, nil)),
	}
	assertSkills := func(expected string) {
		t.Helper()
		var got []string
		for _, s := range c.Skills() {
			got = append(got, s.Name+"="+s.Description)
		}
		if strings.Join(got, " ") != expected {
			t.Errorf("skills = %s, expected %s", got, expected)
		}
	}
	assertSkills("a=packed b=packed c=packed")

	writeSkill(t, user+"/.agents/skills/a", "name: A\ndescription: user")
	writeSkill(t, user+"/.agents/skills/b", "description: user")
	writeSkill(t, workspace+"/.agents/skills/a", "description: work")
	writeSkill(t, workspace+"/.agents/skills/broken", "name: c")
	assertSkills("a=work b=user c=packed")
	c.PreferPacked = true
	assertSkills("a=packed b=packed c=packed")
	c.PreferPacked = false

	writeSkill(t, workspace+"/.agents/skills/a", "description: edit")
	requireNoError(t, os.RemoveAll(user+"/.agents/skills/b"))
	assertSkills("a=edit b=packed c=packed")
	if body, err := c.Skills()[0].Body(); !strings.HasPrefix(body, "Body.") {
		t.Errorf("Body = %q, %v", body, err)
	}
	if strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), "SKILL.md:1: skill has no description") {
		t.Errorf("log = %s", &log)
	}
}

func TestListingPackedSkillsDoesNotAllocate(t *testing.T) {
	allocations := func(n int) float64 {
		c := skill.Catalog{SearchDirs: skill.ListSearchDirs(t.TempDir(), "")}
		for i := range n {
			c.Packed = append(c.Packed, skill.Skill{Name: strconv.Itoa(i)})
		}
		return testing.AllocsPerRun(10, func() { c.Skills() })
	}
	if none, many := allocations(0), allocations(1000); many > none {
		t.Errorf("%v allocations, and %v without skills", many, none)
	}
}

func TestUnpack(t *testing.T) {
	c := skill.Catalog{Home: filepath.Join(t.TempDir(), "home")}
	s := skill.Skill{Name: "pdf", Files: []skill.File{
		{Path: ".hidden", Data: "\x00\xff\r\n"}, {Path: "SKILL.md", Data: buildSkillFile("description: d")}, {Path: "scripts/__init__.py"}, {Path: "scripts/run", Data: "#!/bin/sh\n"},
	}}
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			dir, err := c.GetDir(s)
			for _, f := range s.Files {
				if data, readErr := os.ReadFile(filepath.Join(dir, f.Path)); errors.Join(err, readErr) != nil || string(data) != f.Data {
					t.Errorf("%s = %q, %v, %v", f.Path, data, err, readErr)
				}
			}
		})
	}
	callers.Wait()
	dir, _ := c.GetDir(s)
	if info, _ := os.Stat(dir + "/scripts/run"); info.Mode()&0o100 == 0 && runtime.GOOS != "windows" {
		t.Errorf("a script has mode %v", info.Mode())
	}
	if siblings, _ := os.ReadDir(filepath.Dir(dir)); len(siblings) != 1 {
		t.Errorf("unexpected directory entries: %v", siblings)
	}
	if body, err := s.Body(); !strings.HasPrefix(body, "Body.") {
		t.Errorf("Body = %q, %v", body, err)
	}

	s.Files[0].Data = "new"
	if other, err := c.GetDir(s); other == dir || err != nil {
		t.Errorf("a new version is in %s, %v", other, err)
	}
	s.Files[0].Path = "../escape"
	for range 2 { // A failed attempt must not leave a directory that the second attempt accepts.
		if _, err := c.GetDir(s); err == nil {
			t.Error("unpacked a file outside the directory")
		}
	}
}
