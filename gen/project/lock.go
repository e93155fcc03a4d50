package project

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/bubgen/bubgen/gen/lockfile"
)

func (m *ModuleResult) getLockPath() string { return filepath.Join(m.Module.Root, lockfile.FileName) }

// readLock reads the lock file into m, and reports whether it is valid.
func (m *ModuleResult) readLock() bool {
	stored, problems := lockfile.Read(m.getLockPath())
	m.storedLock, m.lock = stored, stored.Clone()
	m.brands.addDiagnostics(problems)
	return problems == nil
}

// planLockChange adds the lock file to m.Changes if its entries change. Its layout and encoding do not count.
func (m *ModuleResult) planLockChange() {
	delete(m.Changes, m.getLockPath())
	if text := m.lock.Format(); !bytes.Equal(text, m.storedLock.Format()) {
		m.Changes[m.getLockPath()] = text
	}
}

// pruneLockedPlugins removes the entries of the plugins whose modules are no longer required.
// Any other plugin may belong to a brand that is not being built.
func (m *ModuleResult) pruneLockedPlugins() {
	if len(m.lock.Plugins) == 0 || m.brands.hasErrors() {
		return
	}
	modules := slices.Collect(maps.Keys(ParseRequirements(m.ReadPlannedFile("go.mod"))))
	maps.DeleteFunc(m.lock.Plugins, func(importPath string, _ lockfile.Plugin) bool {
		return !slices.ContainsFunc(modules, func(module string) bool { return strings.HasPrefix(importPath+"/", module+"/") })
	})
}

// ReadPlannedFile returns the content that the file name in the module's root has once m.Changes are written, or nil.
func (m *ModuleResult) ReadPlannedFile(name string) []byte {
	path := filepath.Join(m.Module.Root, name)
	content, isChanged := m.Changes[path]
	if !isChanged {
		content, _ = os.ReadFile(path) // The go command reports a module file that exists but is unreadable.
	}
	return content
}

// ParseRequirements returns the version of each module that the text goMod requires. Open reports syntax errors.
func ParseRequirements(goMod []byte) map[string]string {
	versions := map[string]string{}
	if file, err := modfile.ParseLax("go.mod", goMod, nil); err == nil {
		for _, r := range file.Require {
			versions[r.Mod.Path] = r.Mod.Version
		}
	}
	return versions
}
