package resolve

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/module"
	"golang.org/x/mod/sumdb/dirhash"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
)

// BasesDir is the directory, relative to the module root, that holds a copy of each module that provides a base.
// go mod vendor copies only packages, so vendor/ lacks a base's manifest, skills and scenarios.
const BasesDir = ".bub/bases"

func getBaseCopyDir(root string, source module.Version) string {
	return filepath.Join(root, BasesDir, source.String())
}

// disabledSuffix is appended to the names of the git files in the root of a copy. They would otherwise override those
// in [BasesDir], and make git convert or omit files.
const disabledSuffix = ".base"

// isGitControlFile reports whether name, relative to a module's root, is that root's .gitattributes or .gitignore.
func isGitControlFile(name string) bool { return name == ".gitattributes" || name == ".gitignore" }

// getCopyPath returns the path in copyDir of the module's file name.
func getCopyPath(copyDir, name string) string {
	if isGitControlFile(name) {
		name += disabledSuffix
	}
	return filepath.Join(copyDir, name)
}

// readSums returns the go.sum in root, or nil.
func readSums(root string) []byte {
	sums, _ := os.ReadFile(filepath.Join(root, "go.sum")) // The go command reports a file that exists but is unreadable.
	return sums
}

// findSum returns the checksum of source's files in the go.sum text sums, or "".
func findSum(sums []byte, source module.Version) string {
	for line := range bytes.Lines(sums) {
		if sum, ok := bytes.CutPrefix(line, []byte(source.Path+" "+source.Version+" ")); ok {
			return string(bytes.TrimSpace(sum))
		}
	}
	return ""
}

// findBaseCopy returns the directory of source's copy in the module at root, or "" if the copy or its checksum in
// go.sum is missing. It returns an error if they do not match.
func findBaseCopy(root string, source module.Version) (string, error) {
	dir, expected := getBaseCopyDir(root, source), findSum(readSums(root), source)
	if expected == "" || !files.IsDir(dir) {
		return "", nil
	}
	prefix := source.String() + "/"
	names, err := dirhash.DirFiles(dir, source.String())
	if err != nil {
		return "", err
	}
	paths := map[string]string{}
	for i, name := range names {
		if original := strings.TrimSuffix(name, disabledSuffix); isGitControlFile(strings.TrimPrefix(original, prefix)) {
			names[i] = original
		}
		paths[names[i]] = filepath.Join(root, BasesDir, name)
	}
	openFile := func(name string) (io.ReadCloser, error) { return os.Open(paths[name]) }
	// The macOS Finder adds .DS_Store to a directory that it shows.
	withoutMetadata := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return filepath.Base(name) == ".DS_Store" })
	for _, candidate := range [][]string{names, withoutMetadata} {
		if actual, err := dirhash.Hash1(candidate, openFile); err != nil || actual == expected {
			return dir, err
		}
	}
	var problems diag.List
	problems.Errorf(diag.ModifiedBase, diag.FileStart(filepath.Join(root, "go.sum")), "the files in %s/%s do not match their checksum in go.sum", BasesDir, source).
		Fixf("move any change into your own manifest, then delete that directory and run: bubgen generate")
	return "", problems
}

// planBaseCopy plans copying source, whose files are in dir, to [BasesDir].
func (m *Module) planBaseCopy(source module.Version, dir string) error {
	copyDir := getBaseCopyDir(m.Root, source)
	if dir == copyDir {
		return nil
	}
	if m.baseChanges == nil {
		// The checksum requires that git neither converts nor omits a file.
		m.baseChanges = files.Set{
			filepath.Join(m.Root, BasesDir, ".gitattributes"): []byte("* linguist-vendored -text\n"),
			filepath.Join(m.Root, BasesDir, ".gitignore"):     []byte("!*\n.DS_Store\n"),
		}
	}
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			m.baseChanges[getCopyPath(copyDir, name)], err = os.ReadFile(filepath.Join(dir, name))
		}
		return err
	})
}

// collectBaseChanges returns the planned copies, and the removal of each copy that has no checksum in the go.sum
// text sums.
func (m *Module) collectBaseChanges(sums []byte) files.Set {
	changes, basesDir := m.baseChanges.FilterChanged(), filepath.Join(m.Root, BasesDir)
	var gitFiles []string
	hasCopy := m.baseChanges != nil
	_ = fs.WalkDir(os.DirFS(basesDir), ".", func(name string, entry fs.DirEntry, err error) error { // A missing directory has nothing to remove.
		if err != nil || entry.IsDir() {
			return nil
		}
		modulePath, rest, isInCopy := strings.Cut(name, "@")
		version, _, _ := strings.Cut(rest, "/")
		switch file := filepath.Join(basesDir, name); {
		case !isInCopy:
			gitFiles = append(gitFiles, file)
		case findSum(sums, module.Version{Path: modulePath, Version: version}) != "":
			hasCopy = true
		case m.baseChanges[file] == nil:
			changes[file] = nil
		}
		return nil
	})
	for _, file := range gitFiles {
		if !hasCopy && strings.HasPrefix(filepath.Base(file), ".git") {
			changes[file] = nil
		}
	}
	return changes
}
