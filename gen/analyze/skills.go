package analyze

import (
	"go/ast"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
)

// readSkills finds the files of an exported Skills embed.FS.
func (r *reader) readSkills() {
	obj, ok := r.pkg.Types.Scope().Lookup("Skills").(*types.Var)
	if !ok || r.isIgnored(r.findDecl(obj)) {
		return
	}
	d := r.findDecl(obj)
	const example = "write //go:embed all:skills above var Skills embed.FS"
	if !isNamed(obj.Type(), "embed.FS") {
		r.reportLikelyError(diag.InvalidSkillsVariable, d.pos, "Skills is not an embed.FS, so its skills are not packed").Fixf("should it? Then %s. %s", example, ignoreFix)
		return
	}
	skills := &Skills{Pos: d.pos}
	for _, pattern := range r.listEmbedPatterns(obj) {
		pattern, all := strings.CutPrefix(pattern, "all:")
		skills.Patterns = append(skills.Patterns, pattern)
		if dropped := findUnderscoreFile(filepath.Join(r.pkg.Dir, pattern)); !all && dropped != "" {
			r.reportLikelyError(diag.OmittedSkillFile, d.pos, "go:embed omits %s from Skills", dropped).Fixf("write //go:embed all:%s", pattern)
		}
	}
	if skills.Patterns == nil {
		r.reportError(diag.InvalidSkillsVariable, d.pos, "Skills embeds nothing").Fix = example
		return
	}
	// EmbedFiles covers the whole package; select the files of this variable.
	for _, file := range r.pkg.EmbedFiles {
		if rel, _ := files.RelWithin(r.pkg.Dir, file); skills.matchesPattern(rel) {
			skills.Files = append(skills.Files, file)
		}
	}
	r.result.Skills = skills
}

// matchesPattern reports whether one of s.Patterns matches file, which is relative to the package, or one of its
// parent directories.
func (s *Skills) matchesPattern(file string) bool {
	for ; file != "."; file = path.Dir(file) {
		for _, pattern := range s.Patterns {
			if ok, _ := path.Match(pattern, file); ok { // The go command has checked the pattern.
				return true
			}
		}
	}
	return false
}

// findUnderscoreFile returns the first file below dir whose name starts with "_", such as __init__.py, which
// is embedded only by an all: pattern. It ignores __pycache__.
func findUnderscoreFile(dir string) (found string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, _ error) error { // Unreadable files are not embedded either.
		if base := path.Base(name); base[0] == '_' && base != "__pycache__" {
			found = name
			return fs.SkipAll
		}
		return nil
	})
	return found
}

// listEmbedPatterns returns the patterns of v's go:embed directives, which need not be adjacent to its
// declaration.
func (r *reader) listEmbedPatterns(v *types.Var) []string {
	var patterns []string
	for _, c := range r.listPrecedingComments(v.Pos()) {
		if d, ok := ast.ParseDirective(c.Slash, c.Text); ok && d.Tool == "go" && d.Name == "embed" {
			args, _ := d.ParseArgs() // The compiler has checked them.
			for _, arg := range args {
				patterns = append(patterns, arg.Arg)
			}
		}
	}
	return patterns
}

// listPrecedingComments returns the comments between the variable at pos and the previous value declaration in its
// file.
func (r *reader) listPrecedingComments(pos token.Pos) []*ast.Comment {
	file := r.pkg.Syntax[slices.IndexFunc(r.pkg.Syntax, func(f *ast.File) bool { return f.FileStart <= pos && pos < f.FileEnd })]
	from := file.FileStart
	for n := range ast.Preorder(file) {
		if _, isValue := n.(*ast.ValueSpec); isValue && n.End() < pos {
			from = n.End()
		}
	}
	var comments []*ast.Comment
	for _, group := range file.Comments {
		if from < group.Pos() && group.Pos() < pos {
			comments = append(comments, group.List...)
		}
	}
	return comments
}
