package release

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/release/archive"
	"github.com/bubgen/bubgen/gen/release/notices"
	"github.com/bubgen/bubgen/gen/release/signing"
)

// keySearchBytes is how much of each extra file is searched for the signing key.
const keySearchBytes = 1 << 20

// FindLicenseFiles returns the project's own licence and notice files. It searches dir and its parents up to
// moduleRoot, and stops at the first directory that has a licence.
func FindLicenseFiles(dir, moduleRoot string) []manifest.ReleaseFile {
	for {
		paths, _ := notices.ListPaths(dir) // An unreadable directory has already failed the analysis.
		if slices.ContainsFunc(paths, func(p string) bool { return notices.IsLicenseFile(filepath.Base(p)) }) {
			var files []manifest.ReleaseFile
			for _, p := range paths {
				if name := filepath.Base(p); name != notices.FileName {
					files = append(files, manifest.ReleaseFile{Path: p, Name: name, Pos: diag.FileStart(p)})
				}
			}
			return files
		}
		if len(dir) <= len(moduleRoot) {
			return nil
		}
		dir = filepath.Dir(dir)
	}
}

// listEntries returns the archive entries for files, of which a later one replaces an earlier one with the same
// name. A directory contributes its regular files, except hidden ones. key may be nil.
func (p *Program) listEntries(files []manifest.ReleaseFile, key *signing.Key) (entries []archive.Entry, problems diag.List) {
	for _, f := range files {
		addFile := func(source, name string) error {
			head, err := readHead(source)
			entry := archive.Entry{Name: name, Mode: 0o644, Path: source}
			if bytes.HasPrefix(head, []byte("#!")) { // The file's own mode depends on the umask and the system.
				entry.Mode = 0o755
			}
			first, _, _ := strings.Cut(name, "/")
			switch {
			case slices.ContainsFunc([]string{p.Name, p.Name + ".exe", notices.FileName}, func(reserved string) bool { return strings.EqualFold(first, reserved) }):
				problems.Errorf(diag.InvalidReleaseFile, f.Pos, "%s conflicts with a file that every archive has", name).Fixf("rename it")
			case key != nil && key.IsContainedIn(head):
				problems.Errorf(diag.InvalidReleaseFile, f.Pos, "%s contains the signing key", name).Fixf("move the key out of the released files")
			default:
				entries = append(slices.DeleteFunc(entries, func(e archive.Entry) bool { return e.Name == name }), entry)
			}
			return err
		}
		if err := walkVisibleFiles(f, addFile); err != nil {
			problems.Errorf(diag.InvalidReleaseFile, f.Pos, "cannot add %s to the archive: %v", f.Name, err).
				Fixf("give the path of a file or directory, relative to this manifest")
		}
	}
	return entries, problems
}

// walkVisibleFiles calls visit with the path and archive name of f, or of each file in it if it is a directory.
func walkVisibleFiles(f manifest.ReleaseFile, visit func(source, name string) error) error {
	if info, err := os.Stat(f.Path); err != nil {
		return err
	} else if info.Mode().IsRegular() {
		return visit(f.Path, f.Name)
	}
	return fs.WalkDir(os.DirFS(f.Path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return fs.SkipDir
		case strings.HasPrefix(entry.Name(), ".") || !entry.Type().IsRegular():
			return nil
		}
		return visit(filepath.Join(f.Path, name), path.Join(f.Name, name))
	})
}

func readHead(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, keySearchBytes))
}

// prepareFiles sets p's archive entries, and checks that neither they nor p's skills contain key, which may be nil.
func (p *Program) prepareFiles(key *signing.Key) diag.List {
	var problems diag.List
	p.licenseEntries, _ = p.listEntries(p.Licenses, nil) // The next call reports the same problems.
	p.extraEntries, problems = p.listEntries(slices.Concat(p.Licenses, p.Files), key)
	if key == nil {
		return problems
	}
	for _, e := range p.Editions {
		for _, s := range e.Skills {
			for _, f := range s.Files {
				if strings.Contains(f.Data, "PRIVATE KEY") && key.IsContainedIn([]byte(f.Data)) {
					problems.Errorf(diag.InvalidReleaseFile, s.Pos, "%s in the skill %s contains the signing key", f.Path, s.Name).Fixf("move the key out of the skill")
				}
			}
		}
	}
	return problems
}
