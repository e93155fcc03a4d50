package main

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/gen/catalog"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/project"
)

// registerManifestCompletion enables shell completion for each subcommand of root that takes a MANIFEST.
func registerManifestCompletion(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		if strings.Contains(cmd.Use, "MANIFEST") {
			cmd.ValidArgsFunction = completeManifest
		}
	}
}

func registerFlagCompletion(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(name, complete) // It fails only for an undefined flag.
}

// completeManifest lists directories and TOML files itself, because a shell does not complete file names once it
// has any candidate.
func completeManifest(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	items := catalog.ListDistros()
	dir, _ := filepath.Split(prefix)
	entries, _ := os.ReadDir(dir + ".") // An unreadable directory has no candidates.
	for _, entry := range entries {
		switch name := entry.Name(); {
		case name[0] == '.':
		case entry.IsDir():
			items = append(items, catalog.Item{Name: dir + name + "/"})
		case filepath.Ext(name) == ".toml":
			items = append(items, catalog.Item{Name: dir + name})
		}
	}
	completions, directive := filterCompletions(items, prefix)
	if slices.ContainsFunc(completions, func(completion string) bool { return strings.HasSuffix(completion, "/") }) {
		directive |= cobra.ShellCompDirectiveNoSpace
	}
	return completions, directive
}

func (a *app) completeHook(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	quiet := a.options
	quiet.Progress = io.Discard
	hooks, _ := project.ListHooks(cmd.Context(), quiet) // Running the command reports the error.
	return filterCompletions(hooks.ListItems(), prefix)
}

func (a *app) completeListedPlugin(_ *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return filterCompletions(excludeItems(a.listManifestPlugins(), args), prefix)
}

func (a *app) completeUnlistedPlugin(_ *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if manifest.IsPath(prefix) {
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	for _, item := range a.listManifestPlugins() {
		args = append(args, item.Summary)
	}
	return filterCompletions(excludeItems(catalog.ListPlugins(), args), prefix)
}

// listManifestPlugins returns the plugins of the manifest in the working directory. Each Summary is the manifest
// entry.
func (a *app) listManifestPlugins() []catalog.Item {
	m, _ := manifest.Load(filepath.Join(a.options.Dir, manifest.FileName)) // An invalid manifest yields fewer plugins.
	items := make([]catalog.Item, len(m.Plugins))
	for i, p := range m.Plugins {
		items[i] = catalog.Item{Name: p.InferName(), Summary: p.Use.Text}
	}
	return items
}

func excludeItems(items []catalog.Item, names []string) []catalog.Item {
	return slices.DeleteFunc(items, func(item catalog.Item) bool { return slices.Contains(names, item.Name) })
}

func filterCompletions(items []catalog.Item, prefix string) (completions []string, _ cobra.ShellCompDirective) {
	for _, item := range items {
		if strings.HasPrefix(item.Name, prefix) {
			completions = append(completions, strings.TrimSpace(cobra.CompletionWithDesc(item.Name, item.Summary)))
		}
	}
	return completions, cobra.ShellCompDirectiveNoFileComp
}
