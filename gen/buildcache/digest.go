package buildcache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/internal/filesystem"
)

// A digest hashes a sequence of delimited files and values.
type digest struct {
	hash          hash.Hash
	latestModTime time.Time
	// err is the first error other than a missing file, which adds nothing to the hash.
	err error
}

func newDigest() *digest { return &digest{hash: sha256.New()} }

func (d *digest) String() string { return hex.EncodeToString(d.hash.Sum(nil)) }

func (d *digest) matchesSum(sum string) bool { return d.err == nil && d.String() == sum }

// checkError records err, and reports whether it is nil.
func (d *digest) checkError(err error) bool {
	if d.err == nil {
		d.err = filesystem.IgnoreNotExist(err)
	}
	return err == nil
}

func (d *digest) addJSON(value any) { d.checkError(json.NewEncoder(d.hash).Encode(value)) }

func (d *digest) addBytes(name string, data []byte) {
	fmt.Fprintf(d.hash, "%q %d\n", name, len(data))
	d.hash.Write(data)
}

// recordModTime updates latestModTime. It ignores a time that is over a minute in the future.
func (d *digest) recordModTime(path string) {
	if info, err := os.Stat(path); d.checkError(err) && info.ModTime().After(d.latestModTime) && info.ModTime().Before(time.Now().Add(time.Minute)) {
		d.latestModTime = info.ModTime()
	}
}

func (d *digest) readFile(path string) ([]byte, bool) {
	data, err := os.ReadFile(path)
	d.recordModTime(path)
	return data, d.checkError(err)
}

func (d *digest) addFile(path string) {
	if data, ok := d.readFile(path); ok {
		d.addBytes(path, data)
	}
}

func (d *digest) addTree(root string) {
	d.checkError(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			d.recordModTime(path)
		} else if err == nil {
			d.addFile(path)
		}
		return err
	}))
}

// addDeclarations hashes a Go file without its function bodies, except those that may contain a misplaced directive.
func (d *digest) addDeclarations(path string) {
	src, ok := d.readFile(path)
	if !ok {
		return
	}
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, path, src, parser.SkipObjectResolution)
	offset := 0
	for _, decl := range file.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body != nil && err == nil {
			start, end := fset.File(fn.Pos()).Offset(fn.Body.Lbrace), fset.File(fn.Pos()).Offset(fn.Body.Rbrace)
			if !bytes.Contains(src[start:end], []byte("bub:")) {
				d.addBytes(path, src[offset:start])
				offset = end
			}
		}
	}
	d.addBytes(path, src[offset:])
}

// addExecutable hashes the first 64 KiB of bubgen's executable, which contain its build ID.
func (d *digest) addExecutable() {
	path, err := os.Executable()
	d.checkError(err)
	f, err := os.Open(path)
	if !d.checkError(err) {
		return
	}
	defer f.Close()
	_, err = io.CopyN(d.hash, f, 64<<10)
	d.checkError(err)
}

func (d *digest) addSources(sources Sources) {
	for _, dir := range sources.PackageDirs {
		d.recordModTime(dir)
		entries, err := os.ReadDir(dir)
		d.checkError(err)
		for _, entry := range entries {
			switch path := filepath.Join(dir, entry.Name()); {
			case entry.Name() == "go.mod" && !slices.Contains(sources.ModFiles, path):
				d.addJSON(path)
			case entry.IsDir() || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			case sources.IncludeBodies:
				d.addFile(path)
			default:
				d.addDeclarations(path)
			}
		}
		for _, pattern := range sources.EmbedPatterns[dir] {
			matches, err := fs.Glob(os.DirFS(dir), pattern)
			d.checkError(err)
			for _, match := range matches {
				d.addTree(filepath.Join(dir, match))
			}
		}
	}
}
