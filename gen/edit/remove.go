package edit

import (
	"context"
	"fmt"
	"slices"

	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/project"
)

// RemovePlugins unlists plugins, inherited ones through the without list, and generates the code. It removes
// them from the manifest's locked and [order] lists, and comments out their settings. No directory is deleted.
func (e *Editor) RemovePlugins(ctx context.Context, args []string) error {
	var dirs, messages []string
	for _, arg := range args {
		entry, err := e.findEntry(arg)
		if err == nil {
			err = e.removeEntry(entry)
		}
		if err != nil {
			return err
		}
		dirs, messages = append(dirs, entry.Dir), append(messages, e.draft.RemovePluginReferences(findReferences(e.analyzeOriginal(), entry))...)
	}
	_, err := e.saveChange(ctx, saveOptions{allowExistingErrors: true, adjustModule: func(m *project.ModuleResult) {
		if goMod := m.Changes[m.Module.ModFile()]; goMod != nil {
			m.Changes[m.Module.ModFile()] = m.Module.DropUnusedReplaces(goMod, dirs)
		}
	}})
	if err == nil {
		for _, message := range messages {
			fmt.Fprintln(e.options.Progress, message)
		}
	}
	return err
}

func (e *Editor) removeEntry(entry manifest.Plugin) error {
	if entry.Use.Depth == 0 {
		if err := e.draft.Remove("plugins", entry.Use.Text); err != nil {
			return err
		}
	}
	inherited := e.loadDraft().Plugins
	if i := slices.IndexFunc(inherited, matchEntry(entry)); i >= 0 {
		return e.draft.Append("without", inherited[i].InferName())
	}
	return nil
}

// findReferences returns the plugin, hook and setting names that become invalid when entry is removed.
func findReferences(result *project.Result, entry manifest.Plugin) manifest.PluginReferences {
	references := manifest.PluginReferences{Plugin: entry.InferName()}
	if planned, ok := findPlannedPlugin(result, entry); ok {
		references.Plugin = planned.Plugin.Name
		for _, spec := range planned.Plugin.Specs {
			references.Hooks = append(references.Hooks, spec.Name)
		}
	}
	for _, b := range result.Brands {
		if b.Plan == nil {
			continue
		}
		for _, setting := range b.Plan.Settings {
			if matchEntry(entry)(setting.Plugin.Entry) {
				references.Settings = append(references.Settings, setting.Key)
			} else {
				references.OtherSettings = append(references.OtherSettings, setting.Key)
			}
		}
	}
	return references
}
