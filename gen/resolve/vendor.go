package resolve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/internal/gocmd"
	"github.com/bubgen/bubgen/internal/filesystem"
)

// VendorListFile returns the path of vendor/modules.txt.
func (m *Module) VendorListFile() string { return filepath.Join(m.Root, "vendor", "modules.txt") }

// IsVendored reports whether the module builds from a vendor directory.
func (m *Module) IsVendored() bool { return filesystem.Exists(m.VendorListFile()) }

// RefreshVendor regenerates the vendor directory, and records in journal how to restore the previous one.
func (m *Module) RefreshVendor(ctx context.Context, env []string, journal *files.Journal) error {
	tempDir, err := os.MkdirTemp(m.Root, ".bubgen-")
	if err != nil {
		return err
	}
	vendor, newDir, oldDir := filepath.Dir(m.VendorListFile()), filepath.Join(tempDir, "new"), filepath.Join(tempDir, "oldDir")
	removeTempDir := func() { _ = os.RemoveAll(tempDir) } // The go command ignores a leftover hidden directory.
	if _, err = (gocmd.Go{Dir: m.Root, Env: env}).Run(ctx, "mod", "vendor", "-o", newDir); err == nil {
		err = os.Rename(vendor, oldDir)
	}
	if err != nil {
		removeTempDir()
		return fmt.Errorf("refreshing vendor/: %w", err)
	}
	journal.Record(func() error {
		defer removeTempDir()
		return errors.Join(os.RemoveAll(vendor), os.Rename(oldDir, vendor))
	}, removeTempDir)
	return os.Rename(newDir, vendor)
}

// isVendorCurrent reports whether vendor/ matches each module that is replaced by a directory,
// such as the SDK. The go command compares only versions, which an edit does not change.
// Comparing the files needs neither the network nor the module cache.
func (m *Module) isVendorCurrent() bool {
	for _, r := range m.file.Replace {
		vendoredDir := filepath.Join(m.Root, "vendor", r.Old.Path)
		if r.New.Version == "" && filesystem.Exists(vendoredDir) && !m.matchesSource(r.Old.Path, vendoredDir, getReplacementDir(m.Root, r), false) {
			return false
		}
	}
	return true
}

// matchesSource reports whether vendoredDir, which has the import path path, is what go mod
// vendor would copy from sourceDir. inPackage is true if an ancestor is a vendored package,
// in which case a directory without Go files holds that package's embedded files.
func (m *Module) matchesSource(path, vendoredDir, sourceDir string, inPackage bool) bool {
	vendoredEntries, err1 := os.ReadDir(vendoredDir)
	sourceEntries, err2 := os.ReadDir(sourceDir)
	if err1 != nil || err2 != nil {
		return false
	}
	isPackage := hasGoFiles(vendoredEntries)
	for _, e := range vendoredEntries {
		to, from := filepath.Join(vendoredDir, e.Name()), filepath.Join(sourceDir, e.Name())
		childPath := path + "/" + e.Name()
		switch {
		case !e.IsDir():
			a, err1 := os.ReadFile(to)
			b, err2 := os.ReadFile(from)
			if err1 != nil || err2 != nil || !files.EqualText(a, b) {
				return false
			}
		case filesystem.Exists(from) && getRequiredVersion(m.file, childPath) == "": // Otherwise childPath is the root of another module.
			if !m.matchesSource(childPath, to, from, inPackage || isPackage) {
				return false
			}
		case m.FindProvider(childPath) == m.FindProvider(path) && !m.hasNestedModule(childPath):
			return false
		}
	}
	embedded := inPackage && !hasGoFiles(sourceEntries)
	for _, e := range sourceEntries {
		from := filepath.Join(sourceDir, e.Name())
		needed := isPackage && isVendoredSource(from) || embedded && !strings.ContainsAny(e.Name()[:1], "._") && !isPackageDir(from)
		if needed && !filesystem.Exists(filepath.Join(vendoredDir, e.Name())) {
			return false
		}
	}
	return true
}

// hasNestedModule reports whether a required module's path is below path.
func (m *Module) hasNestedModule(path string) bool {
	for _, r := range m.file.Require {
		if strings.HasPrefix(r.Mod.Path, path+"/") {
			return true
		}
	}
	return false
}

func hasGoFiles(entries []fs.DirEntry) bool {
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".go") {
			return true
		}
	}
	return false
}

// isPackageDir reports whether path is a directory that contains a Go file.
func isPackageDir(path string) bool {
	entries, _ := os.ReadDir(path) // A regular file has no entries.
	return hasGoFiles(entries)
}

// isVendoredSource reports whether go mod vendor copies path as Go source.
func isVendoredSource(path string) bool {
	if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
		return false
	}
	text, err := os.ReadFile(path)
	return err == nil && !bytes.Contains(text, []byte("//go:build ignore"))
}
