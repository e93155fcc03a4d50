// Package fix validates the edits that diagnostics carry, and applies them to the project's files.
package fix

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
)

// A Plan is the result of validating the edits of a list of diagnostics.
type Plan struct {
	// Diagnostics is a sorted copy of the list. Each remaining Edit is applicable, and its OldText starts exactly at its Pos.
	Diagnostics diag.List

	// buffers holds the edited files by their path with symbolic links resolved.
	buffers map[string]*buffer
}

// NewPlan validates the edits of diagnostics without writing any file. It drops the edit of a warning, an edit to a
// file that is not editable source below one of the directories in roots, and an edit that [buffer.addEdit] rejects.
func NewPlan(diagnostics diag.List, roots []string) *Plan {
	plan := &Plan{buffers: map[string]*buffer{}}
	for _, original := range diagnostics.Sorted() {
		d := *original
		if d.Edit = nil; original.Edit != nil && !d.Warning {
			d.Edit = plan.addEdit(*original.Edit, roots)
		}
		plan.Diagnostics = append(plan.Diagnostics, &d)
	}
	return plan
}

// addEdit returns edit with its exact position, or nil if it is not applicable.
func (p *Plan) addEdit(edit diag.Edit, roots []string) *diag.Edit {
	path := files.ResolveSymlinks(edit.Pos.File)
	if p.buffers[path] == nil && isEditable(path, roots) {
		if content, err := os.ReadFile(path); err == nil {
			p.buffers[path] = newBuffer(content, filepath.Ext(edit.Pos.File) != ".go")
		}
	}
	if p.buffers[path] == nil {
		return nil
	}
	return p.buffers[path].addEdit(edit)
}

// Apply writes the edited files, either all or none, and returns the diagnostics that it fixed.
func (p *Plan) Apply() (fixed diag.List, err error) {
	changes := files.Set{}
	for path, b := range p.buffers {
		if len(b.edits) > 0 {
			changes[path], err = b.encodeContent()
			if err != nil {
				return nil, err
			}
		}
	}
	if _, err := changes.Apply(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(p.Diagnostics), func(d *diag.Diagnostic) bool { return d.Edit == nil }), nil
}

// isEditable reports whether path is a writable file below one of roots, and is not a copy of a dependency: in
// vendor, in a hidden directory such as .bub, or in a MODULE@VERSION directory of a module cache.
func isEditable(path string, roots []string) bool {
	if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o200 == 0 {
		return false
	}
	return slices.ContainsFunc(roots, func(root string) bool {
		dir, isWithin := files.RelWithin(files.ResolveSymlinks(root), filepath.Dir(path))
		return isWithin && (dir == "." || !slices.ContainsFunc(strings.Split(dir, "/"), func(name string) bool {
			return name == "vendor" || strings.HasPrefix(name, ".") || strings.Contains(name, "@v")
		}))
	})
}
