package edit

import (
	"context"
	"fmt"
	"slices"

	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/project"
)

// AddPlugins lists plugins, each given as PLUGIN or PLUGIN@VERSION, and generates the code.
// A plugin that is already listed keeps its position and, if no version is given, its version.
func (e *Editor) AddPlugins(ctx context.Context, args []string, reviewer Reviewer) (added []PlannedPlugin, _ error) {
	var queries []string
	var entries []manifest.Plugin
	for _, arg := range args {
		entry, version := e.parseEntry(arg)
		if err := checkEmptyVersion(arg); err != nil {
			return nil, err
		}
		if version != "" {
			if !isPublished(entry) {
				return nil, fmt.Errorf("%s cannot take a version: it is not a published package", entry.Use.Text)
			}
			queries = append(queries, entry.Package+"@"+version)
		}
		if err := e.addEntry(entry); err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	result, err := e.saveChange(ctx, saveOptions{versionQueries: queries, review: func(result *project.Result) error {
		return reviewer(newReview(result, nil))
	}})
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if planned, ok := findPlannedPlugin(result, entry); ok {
			added = append(added, planned)
		}
	}
	return added, nil
}

// addEntry makes the draft include entry: by removing it from the without list, or else by appending it to plugins.
func (e *Editor) addEntry(entry manifest.Plugin) error {
	isListed := func() bool { return slices.ContainsFunc(e.loadDraft().Plugins, matchEntry(entry)) }
	if isListed() {
		return nil
	}
	for _, name := range []string{entry.InferName(), entry.Use.Text} {
		before := *e.draft
		if err := e.draft.Remove("without", name); err != nil || isListed() {
			return err
		}
		*e.draft = before // If name was excluded, it refers to another plugin.
	}
	return e.draft.Append("plugins", entry.Use.Text)
}
