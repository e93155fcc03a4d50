package codex

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
)

// formatSkillList returns the prompt section that lists the built-in skills, or "" if there are none. Codex
// discovers workspace and user skills itself. Listing paths avoids writing files to the workspace, which
// concurrent turns would race on and a crash would leave behind.
func (t *turn) formatSkillList() (string, error) {
	var list strings.Builder
	for _, s := range t.host.Skills(t.state.Workspace) {
		if s.Dir != "" || t.state.AllowedSkills != nil && !slices.Contains(t.state.AllowedSkills, s.Name) {
			continue
		}
		dir, err := t.host.SkillDir(s)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&list, "- %s: %s (file: %s)\n", s.Name, strings.Join(strings.Fields(s.Description), " "), filepath.Join(dir, "SKILL.md"))
	}
	if list.Len() == 0 {
		return "", nil
	}
	return "<further_skills>\nThese skills are also available, and replace any earlier list of further skills. " +
		"Read a skill's file when a task matches it or names it as $name. In the file, $SKILL_DIR stands for its directory.\n" +
		list.String() + "</further_skills>\n\n", nil
}

// An input is a prompt in the form that the CLI takes.
type input struct {
	text   string
	images []string
	// dir is the temporary directory of the turn's attachments, or "" if there are none.
	dir string
}

// newInput writes the media of prompt to files. Images are attached, and the text gives each file's path. The
// caller must remove dir, also after an error.
func newInput(prompt bub.Prompt) (in input, err error) {
	lines := make([]string, len(prompt))
	for i, part := range prompt {
		if lines[i] = part.Text; !part.IsMedia() {
			continue
		}
		location := part.URL
		if len(part.Data) > 0 {
			if location, err = in.writeAttachment(i, part); err != nil {
				return in, err
			}
		}
		lines[i] = fmt.Sprintf("[attachment %q of the type %s: %s]", cmp.Or(part.Name, "unnamed"), part.MIME, location)
	}
	if in.text = strings.ToValidUTF8(strings.Join(lines, "\n"), "\uFFFD"); strings.TrimSpace(in.text) == "" {
		return in, bub.Errorf(bub.ErrorInvalidInput, "the prompt is empty")
	}
	return in, nil
}

func (in *input) writeAttachment(index int, part bub.Part) (path string, err error) {
	if in.dir == "" {
		if in.dir, err = os.MkdirTemp("", "codex-attachments-"); err != nil {
			return "", err
		}
	}
	path = filepath.Join(in.dir, strconv.Itoa(index))
	switch part.MIME {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		path += "." + strings.TrimPrefix(part.MIME, "image/")
		in.images = append(in.images, path)
	}
	return path, os.WriteFile(path, part.Data, 0o600)
}
