package analyze

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
)

// setRenameEdit gives d an edit that renames fn to hookName, unless the package or its tests would stop compiling:
// the old name is referenced, or the new name is taken. If two functions claim hookName, neither gets an edit.
func (r *reader) setRenameEdit(d *diag.Diagnostic, fn *types.Func, hookName string) {
	if earlier, isClaimed := r.renames[hookName]; isClaimed {
		earlier.Edit = nil
		return
	}
	r.renames[hookName] = d
	if !r.declaresName(hookName) && countIdentifiers(filepath.Dir(d.Pos.File), fn.Name()) == 1 {
		d.SetEdit(d.Pos, fn.Name(), hookName)
	}
}

// countIdentifiers counts the identifiers called name in all Go files of dir, including tests and other targets' files.
func countIdentifiers(dir, name string) (count int) {
	entries, _ := os.ReadDir(dir) // An unreadable directory has a count of 0.
	for _, entry := range slices.DeleteFunc(entries, func(e os.DirEntry) bool { return filepath.Ext(e.Name()) != ".go" }) {
		file, _ := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, entry.Name()), nil, parser.SkipObjectResolution)
		if file == nil {
			continue
		}
		for n := range ast.Preorder(file) {
			if id, ok := n.(*ast.Ident); ok && id.Name == name {
				count++
			}
		}
	}
	return count
}

// setTagEdit gives d an edit that corrects name in the tag of field, where it occurs once between prefix and suffix.
func (r *reader) setTagEdit(d *diag.Diagnostic, field *types.Var, prefix, name, suffix string, candidates []string) {
	tag, text := r.findDecl(field).tag, prefix+name+suffix
	if tag != nil && strings.Count(tag.Value, text) == 1 {
		d.SetEditIfUnambiguous(r.resolvePos(tag.Pos()).AddColumns(strings.Index(tag.Value, text)+len(prefix)), name, candidates)
	}
}

// getLastWordPos returns the position of the last occurrence of word in the directive.
func (d directive) getLastWordPos(word string) diag.Pos {
	return d.pos.AddColumns(strings.LastIndex(d.text, word))
}
