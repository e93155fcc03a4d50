package manifest

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
)

// loadWithModuleBase loads a brand whose manifest is brandTOML. The module example.com/acme has tree.
func loadWithModuleBase(t *testing.T, brandTOML string, tree map[string]string) (_ *Manifest, _ diag.List, moduleDir string) {
	t.Helper()
	moduleDir, set := t.TempDir(), files.Set{}
	for name, text := range tree {
		set[filepath.Join(moduleDir, name)] = []byte(text)
	}
	if _, err := set.Apply(); err != nil {
		t.Fatal(err)
	}
	unresolved, _ := loadText(t, t.TempDir(), brandTOML)
	m, problems := unresolved.LoadModuleBases(func(StringValue, *BaseModule) (BaseModule, error) {
		return BaseModule{Path: "example.com/acme", Version: "v1.0.0", Dir: moduleDir}, nil
	})
	return m, problems, moduleDir
}

func TestModuleBaseIsMergedWithItsOwnBases(t *testing.T) {
	m, problems, moduleDir := loadWithModuleBase(t, "extends = 'example.com/acme/base'", map[string]string{
		"base/bub.toml": "extends = '..'\ninstructions = ['b.md', '../a.md']", "base/b.md": "\ufeffSecond\r\nfile\r\n",
		"bub.toml": "extends = 'echo'\nplugins = ['./guard']\ninstructions = ['a.md']", "a.md": "First\n", "guard/guard.go": "package guard",
	})
	if problems != nil {
		t.Fatal(problems)
	}
	if got, expected := m.ListBaseDirs(), []string{filepath.Join(moduleDir, "base"), moduleDir}; !slices.Equal(got, expected) {
		t.Errorf("got the directories %q, expected %q", got, expected)
	}
	if got, expected := m.JoinInstructions(), "First\n\nSecond\nfile"; got != expected {
		t.Errorf("got the instructions %q, expected %q", got, expected)
	}
	if guard := m.Plugins[1]; guard.Package != "example.com/acme/guard" || guard.Dir != "" || m.BaseModules[0].Package != guard.Package {
		t.Errorf("got the plugin %+v and the modules %+v", guard, m.BaseModules)
	}
}

func TestModuleBaseErrorsHavePositionAndFix(t *testing.T) {
	const extends = "extends = 'example.com/acme'"
	for _, test := range []struct {
		brand, base string
		expected    diag.Code
	}{
		{"extends = 'example.com/acme@v1.0.0'", "", diag.UnknownBase},
		{"extends = 'example.com/acme/missing'", "", diag.UnknownBase},
		{extends, extends, diag.ExtendsCycle},
		{extends, "extends = '../bub.toml'", diag.PathOutsideModule},
		{extends, "plugins = ['../guard']", diag.PathOutsideModule},
		{extends, "skills = ['..']", diag.PathOutsideModule},
		{extends, "instructions = ['../prompt.md']", diag.PathOutsideModule},
		{extends, "release.files = ['../../../../.env']", diag.PathOutsideModule},
		{extends, "skills = [{ git = '../private' }]", diag.PathOutsideModule},
		{extends, "skills = [{ git = 'private' }]", diag.PathOutsideModule},
		{extends, "skills = [{ git = './a:b' }]", diag.PathOutsideModule},
		{extends, "skills = [{ git = 'C:/private' }]", diag.PathOutsideModule},
		{extends, "skills = [{ git = 'file:///private' }]", diag.PathOutsideModule},
		{extends, "instructions = ['.']", diag.InvalidInstructions},
		{extends, "instructions = ['latin1.md']", diag.InvalidInstructions},
	} {
		_, problems, _ := loadWithModuleBase(t, test.brand, map[string]string{"bub.toml": test.base, "doc.go": "package acme", "latin1.md": "caf\xe9"})
		if len(problems) != 1 || problems[0].Code != test.expected || problems[0].Pos.Col < 2 || problems[0].Fix == "" {
			t.Errorf("%+v: got %v", test, problems)
		}
	}
}

func TestModuleBaseMayListRemoteRepositoriesAndItsOwnReleaseFiles(t *testing.T) {
	m, problems, _ := loadWithModuleBase(t, "extends = 'example.com/acme'", map[string]string{
		"doc.go":   "package acme",
		"bub.toml": "skills = [{ git = 'https://example.com/a.git' }, { git = 'git@example.com:b' }]\nrelease.files = ['doc.go']",
	})
	if problems != nil || len(m.GitSkills) != 2 || len(m.Release.Files) != 1 {
		t.Errorf("got the skills %v and the files %v, %v", m.GitSkills, m.Release.Files, problems)
	}
}
