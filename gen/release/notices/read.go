package notices

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/skill"
)

const maxFileBytes = 8 << 20

// ReadFiles returns the notice files that cover packageDirs: those in each of these directories and in its parents
// up to root. packageDirs are slash-separated and relative to root.
func ReadFiles(root string, packageDirs ...string) ([]File, error) {
	dirs := map[string]bool{".": true}
	for _, dir := range packageDirs {
		for ; !dirs[dir]; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	var files []File
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		paths, err := ListPaths(filepath.Join(root, dir))
		if err != nil {
			return nil, err
		}
		for _, p := range paths {
			text, err := textfile.ReadFile(p, maxFileBytes)
			if err != nil {
				return nil, err
			}
			files = append(files, File{path.Join(dir, filepath.Base(p)), textfile.String(text)})
		}
	}
	return files, nil
}

// ListPaths returns the paths of the notice files directly in dir.
func ListPaths(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if !IsNoticeFile(entry.Name()) {
			continue
		}
		p := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(p); err == nil && info.Mode().IsRegular() {
			paths = append(paths, p)
		}
	}
	return paths, err
}

// NewSkillComponent returns the component for the packed skill s.
func NewSkillComponent(s skill.Skill) Component {
	c := Component{Title: "the skill " + s.Name}
	for _, f := range s.Files {
		if IsNoticeFile(f.Path) {
			c.Files = append(c.Files, File{f.Path, textfile.String([]byte(f.Data))})
		}
	}
	return c
}
