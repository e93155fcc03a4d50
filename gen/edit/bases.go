package edit

import (
	"path"
	"slices"

	"github.com/bubgen/bubgen/gen/manifest"
)

// listVersionedBases returns the bases whose versions update can change: those that are not replaced by a
// directory. A non-empty name selects a base by its extends value, the last element of that, or its module path.
func (e *Editor) listVersionedBases(name string) (bases []manifest.BaseModule) {
	for _, base := range e.original.BaseModules {
		isSelected := name == "" || name == base.Entry.Text || name == path.Base(base.Entry.Text) || name == base.Path
		if isSelected && !e.project.Brands[0].Module.IsLocalPackage(base.Path) {
			bases = append(bases, base)
		}
	}
	return bases
}

// isInBaseModule reports whether entry is a package of a module that provides a base.
func (e *Editor) isInBaseModule(entry manifest.Plugin) bool {
	provider := e.project.Brands[0].Module.FindProvider(entry.Package)
	return slices.ContainsFunc(e.original.BaseModules, func(base manifest.BaseModule) bool { return base.Path == provider })
}
