// Package pack reads skills from directories and plugins, validates them, and holds their files for embedding in a
// binary.
package pack

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/runtime/skill"
)

// The limits of one skill.
const (
	MaxBytes = 64 << 20
	MaxFiles = 10_000
)

// A Skill is a packed skill with its source position.
type Skill struct {
	skill.Skill
	// Pos is the start of its SKILL.md.
	Pos diag.Pos
}

// A Source holds the skills of one directory or one plugin.
type Source struct {
	Skills []Skill
	// Problems are reported by every command. SpecWarnings are deviations from the Agent Skills specification,
	// which only bubgen check reports.
	Problems, SpecWarnings diag.List
}

// ReadDir reads the skill at root, or all skills below root. entryPos is the position of the manifest entry.
func ReadDir(root string, entryPos diag.Pos) *Source {
	s := new(Source)
	dirs, err := skill.Find(root)
	if len(dirs) == 0 && !s.checkDir(root, entryPos) {
		return s
	}
	dirs = slices.DeleteFunc(dirs, func(dir string) bool { return isInDependencyCopy(root, dir) })
	if s.reportFindErrors(err, entryPos, len(dirs) > 0); len(dirs) == 0 && err == nil {
		s.reportEmptyDir(root, entryPos)
	}
	for _, dir := range dirs {
		w := walker{Source: s, pos: diag.FileStart(filepath.Join(dir, skill.FileName)), allowedDirs: []string{root, dir}}
		w.walkDir(dir, "", nil)
		s.addSkill(dir, w.paths)
	}
	return s
}

// reportFindErrors reports each error of [skill.Find]. A misnamed SKILL.md is only a warning if hasSkills is true.
func (s *Source) reportFindErrors(err error, entryPos diag.Pos, hasSkills bool) {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		s.Problems.AddError(entryPos, err)
		return
	}
	for _, err := range joined.Unwrap() {
		if misnamed, ok := errors.AsType[*skill.MisnamedError](err); ok {
			s.reportMisnamedFile(misnamed.Path).Warning = hasSkills
		} else {
			s.Problems.AddError(entryPos, err)
		}
	}
}

func (s *Source) reportMisnamedFile(path string) *diag.Diagnostic {
	return s.Problems.Errorf(diag.MissingSkillFile, diag.FileStart(path), "this file is not read as a skill").Fixf("rename it to %s, which is case-sensitive", skill.FileName)
}

// checkDir reports an error and returns false if root does not exist or is a file.
func (s *Source) checkDir(root string, entryPos diag.Pos) bool {
	switch info, err := os.Stat(root); {
	case os.IsNotExist(err):
		s.Problems.Errorf(diag.MissingDirectory, entryPos, "there is no directory %s", filepath.Base(root)).
			Fixf("paths are relative to the manifest that holds them; to start a skill, run: bubgen new skill NAME")
	case err == nil && !info.IsDir():
		s.Problems.Errorf(diag.NotADirectory, entryPos, "%s is a file, and a skill is a directory", info.Name()).Fixf("list the directory that contains SKILL.md")
	default:
		return true
	}
	return false
}

// isInDependencyCopy reports whether dir is in a copy of the SDK or of a base, or in a vendor directory, below root.
// A skill there belongs to a dependency, and exists only after a build.
func isInDependencyCopy(root, dir string) bool {
	for ; dir != root && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		parent, name := filepath.Split(dir)
		if (name == "sdk" || name == "bases" || name == "skills") && filepath.Base(parent) == ".bub" {
			return true
		}
		if name == "vendor" && filesystem.Exists(filepath.Join(dir, "modules.txt")) {
			return true
		}
	}
	return false
}

// reportEmptyDir reports that root contains no skill: an error if it has a misnamed SKILL.md, and a warning
// otherwise.
func (s *Source) reportEmptyDir(root string, entryPos diag.Pos) {
	for _, pattern := range []string{"*.[mM][dD]", "*/*.[mM][dD]"} {
		matches, _ := filepath.Glob(filepath.Join(root, pattern)) // If root contains glob metacharacters, nothing matches.
		if i := slices.IndexFunc(matches, func(path string) bool { return strings.HasPrefix(strings.ToLower(filepath.Base(path)), "skill") }); i >= 0 {
			s.reportMisnamedFile(matches[i])
			return
		}
	}
	s.SpecWarnings.Warnf(diag.MissingSkillFile, entryPos, "there is no %s in or below this directory", skill.FileName).Fixf("to start a skill, run: bubgen new skill NAME")
}

// ReadEmbedded reads the skills among paths, the files that a plugin embeds. variablePos is the position of its
// Skills variable.
func ReadEmbedded(paths []string, variablePos diag.Pos) *Source {
	s := new(Source)
	var dirs []string
	for _, path := range paths {
		if filepath.Base(path) == skill.FileName {
			dirs = append(dirs, filepath.Dir(path)+string(filepath.Separator))
		}
	}
	if dirs == nil {
		s.Problems.Errorf(diag.MissingSkillFile, variablePos, "Skills contains no %s", skill.FileName).Fixf("embed a directory that has a subdirectory for each skill")
	}
	for _, path := range paths {
		if strings.EqualFold(filepath.Base(path), skill.FileName) && !slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasPrefix(path, dir) }) {
			s.reportMisnamedFile(path).Warning = true
		}
	}
	slices.Sort(dirs)
	for _, dir := range dirs {
		if slices.ContainsFunc(dirs, func(outer string) bool { return outer != dir && strings.HasPrefix(dir, outer) }) {
			continue // A skill inside another is part of the outer one.
		}
		var skillPaths []string
		for _, path := range paths {
			if rel, ok := files.RelWithin(dir, path); ok && !slices.ContainsFunc(strings.Split(rel, "/"), IsPrivate) {
				skillPaths = append(skillPaths, rel)
			}
		}
		s.addSkill(filepath.Clean(dir), skillPaths)
	}
	return s
}

// addSkill reads and validates the skill in dir. paths are its files, relative to dir.
func (s *Source) addSkill(dir string, paths []string) {
	packed := Skill{Pos: diag.FileStart(filepath.Join(dir, skill.FileName))}
	size := int64(0)
	for _, path := range slices.Sorted(slices.Values(paths)) {
		name := filepath.Join(dir, path)
		if info, err := os.Stat(name); err == nil {
			size += info.Size()
		}
		if size > MaxBytes || len(paths) > MaxFiles {
			s.Problems.Errorf(diag.SkillTooLarge, packed.Pos, "this skill has more than %d MiB or %d files", MaxBytes>>20, MaxFiles).
				Fixf("move what the agent does not need, such as node_modules, out of its directory")
			return
		}
		data, err := os.ReadFile(name)
		if err != nil {
			s.Problems.AddError(packed.Pos, err)
			return
		}
		packed.Files = append(packed.Files, skill.File{Path: path, Data: string(data)})
	}
	skillFileIndex := slices.IndexFunc(packed.Files, func(f skill.File) bool { return f.Path == skill.FileName })
	if skillFileIndex < 0 {
		s.Problems.Errorf(diag.MissingSkillFile, packed.Pos, "the skill has no regular file named exactly %s", skill.FileName).Fixf("put the file itself here, under exactly that name")
		return
	}
	doc, ok := s.parseSkillFile(packed.Pos.File, packed.Files[skillFileIndex].Data)
	if !ok {
		return
	}
	packed.Name, packed.Description, packed.Sum = doc.Name, doc.Description, skill.ComputeSum(packed.Files)
	if i := slices.IndexFunc(s.Skills, func(other Skill) bool { return strings.EqualFold(other.Name, doc.Name) }); i >= 0 {
		s.Problems.Errorf(diag.DuplicateSkill, packed.Pos, "two skills are called %s", doc.Name).Notef(s.Skills[i].Pos, "the other is here").
			Fixf("rename one, or list their directories separately so that the later one takes precedence")
		return
	}
	s.Skills = append(s.Skills, packed)
}

func (s *Source) parseSkillFile(file, text string) (doc skill.Document, ok bool) {
	doc, problems := skill.Parse([]byte(text), filepath.Base(filepath.Dir(file)))
	ok = true
	for _, p := range problems {
		pos := diag.Pos{File: file, Line: cmp.Or(p.Line, 1), Col: cmp.Or(p.Col, 1)}
		if p.Fatal {
			s.Problems.Errorf(diag.InvalidSkill, pos, "%s", p.Message).Fix, ok = p.Fix, false
		} else {
			s.SpecWarnings.Warnf(diag.NonconformingSkill, pos, "%s", p.Message).Fix = p.Fix
		}
	}
	return doc, ok
}
