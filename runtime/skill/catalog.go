package skill

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bubgen/bubgen/runtime/internal/repository"
)

// ListSearchDirs returns the directories that are searched for skills, highest priority first: those of workspace,
// of its ancestors in its git repository, and of userHome. userHome is the user's home directory, not the agent's,
// and may be empty.
func ListSearchDirs(workspace, userHome string) []string {
	var dirs []string
	for _, dir := range repository.ListDirs(workspace) {
		dirs = append(dirs, getSkillsDir(dir), filepath.Join(dir, ".agent", "skills"))
	}
	if userHome != "" && !slices.Contains(dirs, getSkillsDir(userHome)) {
		dirs = append(dirs, getSkillsDir(userHome))
	}
	return dirs
}

func getSkillsDir(dir string) string { return filepath.Join(dir, ".agents", "skills") }

// NewCatalog returns the catalog of [ListSearchDirs]. It skips a repository's skill that links to a location outside
// that repository. workspace must have no symbolic links.
func NewCatalog(workspace, userHome string) *Catalog {
	if resolved, err := filepath.EvalSymlinks(userHome); err == nil && userHome != "" {
		userHome = resolved
	}
	dirs := repository.ListDirs(workspace)
	return &Catalog{SearchDirs: ListSearchDirs(workspace, userHome), repositoryRoot: dirs[len(dirs)-1], userDir: getSkillsDir(userHome)}
}

// A Catalog lists the skills of an agent. It does no I/O until a method is called, and is safe for concurrent use.
type Catalog struct {
	// SearchDirs are the directories with skills on disk; see [ListSearchDirs]. They do not have to exist.
	SearchDirs []string
	// Packed are the built-in skills, sorted by name.
	Packed []Skill
	// PreferPacked puts Packed first in the search order, instead of last.
	PreferPacked bool
	// Home is the agent's home, under which packed skills are unpacked.
	Home string
	// Log, unless nil, receives one warning for each skill that cannot be loaded.
	Log *slog.Logger

	// repositoryRoot, unless empty, confines the skills of every search directory except userDir.
	repositoryRoot, userDir string

	mu     sync.Mutex
	cache  map[string]parseResult // by skill directory
	warned map[string]bool
}

// A parseResult caches the result of parsing a SKILL.md. It is valid while the file's content equals data.
type parseResult struct {
	data  []byte
	skill Skill
	err   error
}

// Skills returns the current skills, sorted by name. Of skills whose names differ only in case, the first in
// search order is used. The caller must not modify the result.
func (c *Catalog) Skills() []Skill {
	onDisk := c.scanSearchDirs()
	if len(onDisk) == 0 {
		return c.Packed
	}
	seen, candidates := map[string]bool{}, slices.Concat(onDisk, c.Packed)
	if c.PreferPacked {
		candidates = slices.Concat(c.Packed, onDisk)
	}
	skills := slices.DeleteFunc(candidates, func(s Skill) bool {
		name := strings.ToLower(s.Name)
		shadowed := seen[name]
		seen[name] = true
		return shadowed
	})
	slices.SortFunc(skills, func(a, b Skill) int { return strings.Compare(a.Name, b.Name) })
	return skills
}

func (c *Catalog) scanSearchDirs() []Skill {
	c.mu.Lock()
	defer c.mu.Unlock()
	var skills []Skill
	current := map[string]parseResult{}
	for _, searchDir := range c.SearchDirs {
		dirs, err := Find(searchDir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			c.warnOnce(err)
		}
		for _, dir := range dirs {
			if c.repositoryRoot != "" && searchDir != c.userDir {
				// The directory matters too, because the file tools may read all of it.
				if err := cmp.Or(repository.CheckLinkTarget(c.repositoryRoot, dir), repository.CheckLinkTarget(c.repositoryRoot, filepath.Join(dir, FileName))); err != nil {
					c.warnOnce(err)
					continue
				}
			}
			p := c.loadSkill(dir)
			current[dir] = p
			if p.err != nil {
				c.warnOnce(p.err)
				continue
			}
			skills = append(skills, p.skill)
		}
	}
	c.cache = current
	return skills
}

func (c *Catalog) loadSkill(dir string) parseResult {
	path := filepath.Join(dir, FileName)
	data, err := readFile(path)
	if err != nil {
		return parseResult{err: err}
	}
	if old := c.cache[dir]; old.data != nil && bytes.Equal(old.data, data) {
		return old
	}
	doc, err := parseOrFail(data, path)
	return parseResult{data, Skill{Name: doc.Name, Description: doc.Description, Dir: dir}, err}
}

func (c *Catalog) warnOnce(err error) {
	if c.Log == nil || c.warned[err.Error()] {
		return
	}
	if c.warned == nil {
		c.warned = map[string]bool{}
	}
	c.warned[err.Error()] = true
	c.Log.Warn("skipping invalid skill", "error", err)
}

// Body returns the skill's instructions: its SKILL.md without the frontmatter.
func (s Skill) Body() (string, error) {
	path := filepath.Join(s.Dir, FileName)
	var data []byte
	if s.Dir != "" {
		var err error
		if data, err = readFile(path); err != nil {
			return "", err
		}
	} else if i := slices.IndexFunc(s.Files, func(f File) bool { return f.Path == FileName }); i >= 0 {
		data = []byte(s.Files[i].Data)
	}
	doc, err := parseOrFail(data, path)
	return doc.Body, err
}

// readFile reads at most maxSize+1 bytes of path, which is enough for Parse to reject an oversized file.
func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxSize+1))
}

// parseOrFail calls Parse, and converts a fatal Problem to an error that names path.
func parseOrFail(data []byte, path string) (Document, error) {
	doc, problems := Parse(data, filepath.Base(filepath.Dir(path)))
	for _, p := range problems {
		if p.Fatal {
			return Document{}, fmt.Errorf("%s:%d: %s; %s", path, p.Line, p.Message, p.Fix)
		}
	}
	return doc, nil
}
