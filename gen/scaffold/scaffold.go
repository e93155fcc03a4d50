// Package scaffold generates the initial files of a distribution, a plugin, a skill or a scenario.
// It returns them without writing them, and never returns one that would overwrite a user's file.
package scaffold

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"text/template"

	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/runtime/skill"
	"github.com/bubgen/bubgen/templates"
)

// renderTemplate executes the template name.tmpl with data.
func renderTemplate[T any](name string, data T, funcs template.FuncMap) ([]byte, error) {
	name += ".tmpl"
	t, err := template.New(path.Base(name)).Funcs(funcs).ParseFS(templates.Files, name)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = t.Execute(&text, data)
	return text.Bytes(), err
}

// checkDirEmpty returns an error unless dir is missing or empty.
func checkDirEmpty(dir string) error {
	if entries, err := os.ReadDir(dir); filesystem.Exists(dir) && (err != nil || len(entries) > 0) {
		return fmt.Errorf("%s already exists, and bubgen does not overwrite files; choose another name", filepath.Join(filepath.Base(filepath.Dir(dir)), filepath.Base(dir)))
	}
	return nil
}

// CheckSkillName returns an error if name is not a portable Agent Skills name.
func CheckSkillName(name string) error {
	_, problems := skill.Parse(fmt.Appendf(nil, "---\nname: %q\ndescription: none\n---\n", name), name)
	if problems != nil || !regexp.MustCompile(`^[\pL\pN-]+$`).MatchString(name) {
		return fmt.Errorf("invalid skill name %q; use up to 64 lower-case letters, digits and single hyphens", name)
	}
	return nil
}

// RenderSkillFiles returns the files of a new skill in dir, whose base name is the skill name.
func RenderSkillFiles(dir string) (files.Set, error) {
	if err := checkDirEmpty(dir); err != nil {
		return nil, err
	}
	text, err := renderTemplate("skill/SKILL.md", filepath.Base(dir), nil)
	return files.Set{filepath.Join(dir, skill.FileName): text}, err
}
