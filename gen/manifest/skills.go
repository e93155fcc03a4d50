package manifest

import (
	"io/fs"
	"path"
	"strings"
	"unicode"

	"github.com/bubgen/bubgen/gen/diag"
)

// A GitSource is a directory of a git repository. The tags are its keys in the lock file.
type GitSource struct {
	// Git is the repository's URL or path.
	Git string `toml:"git"`
	// Ref is a tag, a branch, a commit or HEAD.
	Ref string `toml:"ref"`
	// Path is a clean, slash-separated path, or "." for the whole repository.
	Path string `toml:"path"`
}

func (s GitSource) String() string {
	if s.Path == "." {
		return s.Git + "@" + s.Ref
	}
	return s.Git + "@" + s.Ref + " " + s.Path
}

// A GitSkill is an entry of skills that names a git repository.
type GitSkill struct {
	GitSource
	// Pos identifies its element of [Manifest.Skills], whose Text is empty until the project assigns a directory.
	Pos diag.Pos
}

func (d *decoder) decodeSkills(key string, v *Value) {
	for _, item := range d.decodeList(key, v) {
		if item.Table() != nil {
			d.decodeGitSkill(item)
			continue
		}
		for _, w := range d.decodeStrings(key, &Value{Data: []*Value{item}}) {
			if dir := d.resolvePath(w.Text); d.checkWithinModule(w, dir) {
				d.Skills = append(d.Skills, StringValue{dir, w.SourceLocation})
			}
		}
	}
}

func (d *decoder) decodeGitSkill(entry *Value) {
	source, problemCount := GitSource{Ref: "HEAD", Path: "."}, len(*d.problems)
	newFieldDecoder := func(field *string, isValid func(string) bool, fix string) func(string, *Value) {
		return func(key string, v *Value) {
			w, ok := d.decodeString(key, v)
			if *field = w.Text; ok && (w.Text == "" || strings.ContainsFunc(w.Text, unicode.IsControl) || !isValid(w.Text)) {
				d.problems.Errorf(diag.InvalidGitSkill, w.Pos, "%s cannot be %q", key, w.Text).Fix = fix
			}
		}
	}
	d.decodeTable("a skill's entry", entry, keyDecoders{
		"git":  newFieldDecoder(&source.Git, func(url string) bool { return url[0] != '-' }, "write the repository's URL, as for git clone"),
		"ref":  newFieldDecoder(&source.Ref, isPlainRef, "write the name of a tag or branch, or a commit hash"),
		"path": newFieldDecoder(&source.Path, isRepositoryPath, `write a directory relative to the repository's root, such as "skills/pdf"`),
	})
	if entry.Table()["git"] == nil {
		d.problems.Errorf(diag.InvalidGitSkill, entry.Pos, "this skill entry has no git key").Fixf(`write { git = "https://example.com/skills.git", ref = "v1.2.0", path = "pdf" }`)
	}
	if len(*d.problems) > problemCount {
		return
	}
	if d.module != nil && isLocalRepository(source.Git) {
		d.problems.Errorf(diag.PathOutsideModule, entry.Table()["git"].Pos, "%s is a local repository, which is outside the base's module, %s", source.Git, d.module.Path).
			Fixf("write the repository's remote URL or move the skill into that module, and publish a new version")
		return
	}
	source.Path = path.Clean(source.Path)
	d.GitSkills = append(d.GitSkills, GitSkill{source, entry.Pos})
	d.Skills = append(d.Skills, StringValue{SourceLocation: entry.SourceLocation})
}

// isPlainRef reports whether git takes ref as a name, and not as an option, a refspec or a revision expression.
func isPlainRef(ref string) bool {
	return !strings.ContainsAny(ref[:1], "-+") && !strings.ContainsAny(ref, ` :*?[\^~`) && !strings.Contains(ref, "..") && !strings.Contains(ref, "@{")
}

func isRepositoryPath(text string) bool {
	return fs.ValidPath(path.Clean(text)) && !strings.ContainsAny(text, `\:`)
}

// isLocalRepository reports whether git reads url from the file system. A remote URL has a scheme or a host before
// a colon; a single letter there is a Windows drive.
func isLocalRepository(url string) bool {
	prefix, _, hasColon := strings.Cut(url, ":")
	return !hasColon || len(prefix) < 2 || strings.ContainsAny(prefix, `/\`) || strings.EqualFold(prefix, "file")
}
