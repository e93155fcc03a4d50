package manifest

import (
	"io/fs"
	"os"
	"strings"

	"github.com/bubgen/bubgen"
)

// shippedPrefix marks the path of a manifest that is embedded in bubgen.
const shippedPrefix = "(bubgen)/"

// Builtins lists the built-in plugins.
func Builtins() []string { return listEmbeddedDirs("runtime/plugins") }

// BuiltinPackage returns the import path of a built-in plugin.
func BuiltinPackage(name string) string { return bubgen.Module + "/runtime/plugins/" + name }

// Distros lists the shipped distributions.
func Distros() []string { return listEmbeddedDirs("distros") }

// ReadDistro returns the text of a shipped distribution's manifest.
func ReadDistro(name string) ([]byte, error) { return ReadText(GetShippedPath(name)) }

// GetShippedPath returns the path with which [Load] reads a shipped distribution's manifest.
func GetShippedPath(name string) string { return shippedPrefix + "distros/" + name + "/" + FileName }

func openManifest(file string) (fs.File, error) {
	if name, ok := strings.CutPrefix(file, shippedPrefix); ok {
		return bubgen.Source.Open(name)
	}
	return os.Open(file)
}

func listEmbeddedDirs(dir string) []string {
	entries, _ := bubgen.Source.ReadDir(dir) // go:embed guarantees that dir exists.
	var names []string
	for _, e := range entries {
		if e.IsDir() {
			names = append(names, e.Name())
		}
	}
	return names
}
