// Package catalog lists the available hooks, built-in plugins and shipped distributions.
package catalog

import (
	"go/doc"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/manifest"
)

// An Item is a name with a one-sentence summary.
type Item struct{ Name, Summary string }

// ListPlugins returns the built-in plugins, each with the first sentence of its package comment.
func ListPlugins() []Item {
	var items []Item
	for _, name := range manifest.Builtins() {
		item := Item{Name: name}
		sources, _ := fs.Glob(bubgen.Source, path.Join("runtime/plugins", name, "*.go")) // The pattern is valid.
		for _, source := range sources {
			text, _ := bubgen.Source.ReadFile(source) // An embedded file is always readable.
			if file, err := parser.ParseFile(token.NewFileSet(), source, text, parser.PackageClauseOnly|parser.ParseComments); err == nil && file.Doc != nil && file.Name.Name == name {
				item.Summary = strings.TrimPrefix(getFirstSentence(file.Doc.Text()), "Package "+name+" ")
			}
		}
		items = append(items, item)
	}
	return items
}

// ListDistros returns the shipped distributions, each with its description.
func ListDistros() []Item {
	var items []Item
	for _, name := range manifest.Distros() {
		var m struct{ Description string }
		if text, err := manifest.ReadDistro(name); err == nil && toml.Unmarshal(text, &m) == nil {
			items = append(items, Item{name, m.Description})
		}
	}
	return items
}

func getFirstSentence(text string) string { return new(doc.Package).Synopsis(text) }
