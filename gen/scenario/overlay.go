package scenario

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/internal/files"
)

//go:embed protocol/*.go runner/*.go
var runnerSource embed.FS

// overlayDir is the directory, in the project's module, that exists only in the overlay.
const overlayDir = "bubgen_scenario"

const mainSource = `package main

import (
	"os"

	"github.com/bubgen/bubgen/gen/scenario/runner"
)

func main() { os.Exit(runner.Main(distribution())) }
`

// A Module is a Go module with the generated main packages of its brands.
type Module struct {
	Root, Path string
	MainDirs   []string
}

// WriteOverlay writes to dir the files of a go build overlay, in which each main package of m runs scenarios. It
// returns the value of the -overlay flag.
//
// The overlay adds the runner to m itself, with package bubtest and its imports, because vendor/ may lack those.
func WriteOverlay(dir string, m Module) (string, error) {
	type sourceDir struct {
		fsys       fs.FS
		name, path string
	}
	sources := []sourceDir{{runnerSource, "protocol", "gen/scenario/protocol"}, {runnerSource, "runner", "gen/scenario/runner"}}
	for _, name := range []string{"runtime/bubtest", "runtime/hook/hooktest", "internal/suggest", "internal/toolpolicy"} {
		sources = append(sources, sourceDir{bubgen.Source, name, name})
	}
	rewriteImports := func(text []byte) []byte {
		for _, source := range sources {
			text = bytes.ReplaceAll(text, fmt.Appendf(nil, "%q", path.Join(bubgen.Module, source.path)), fmt.Appendf(nil, "%q", path.Join(m.Path, overlayDir, source.path)))
		}
		return text
	}

	mainFile, overlayFile := filepath.Join(dir, "main.go"), filepath.Join(dir, "overlay.json")
	set, replacements := files.Set{mainFile: rewriteImports([]byte(mainSource))}, map[string]string{}
	for _, source := range sources {
		names, _ := fs.Glob(source.fsys, source.name+"/*.go") // The pattern is valid.
		for _, name := range names {
			text, err := fs.ReadFile(source.fsys, name)
			if err != nil {
				return "", err
			}
			file := filepath.Join(dir, source.path, path.Base(name))
			set[file], replacements[filepath.Join(m.Root, overlayDir, source.path, path.Base(name))] = rewriteImports(text), file
		}
	}
	for _, mainDir := range m.MainDirs {
		variants, _ := fs.Glob(os.DirFS(mainDir), "main.*-*.go") // The pattern is valid.
		for _, name := range variants {
			replacements[filepath.Join(mainDir, name)] = ""
		}
		replacements[filepath.Join(mainDir, "main.go")] = mainFile
	}
	var err error
	if set[overlayFile], err = json.Marshal(struct{ Replace map[string]string }{replacements}); err == nil {
		_, err = set.FilterChanged().Apply()
	}
	return overlayFile, err
}
