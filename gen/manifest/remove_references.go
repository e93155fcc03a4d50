package manifest

import (
	"fmt"
	"slices"
	"strings"
)

// PluginReferences are the names by which a manifest can refer to a plugin outside the plugins list.
type PluginReferences struct {
	Plugin string
	// Hooks are the names of the plugin's hookspecs.
	Hooks []string
	// Settings are the full names of the plugin's settings, and OtherSettings are those of the remaining plugins.
	Settings, OtherSettings []string
}

// ownsSetting reports whether the setting or section key belongs only to the plugin.
func (refs PluginReferences) ownsSetting(key string) bool {
	related := func(other string) bool {
		return strings.HasPrefix(key+".", other+".") || strings.HasPrefix(other+".", key+".")
	}
	return (related(refs.Plugin) || slices.ContainsFunc(refs.Settings, related)) && !slices.ContainsFunc(refs.OtherSettings, related)
}

func (refs PluginReferences) ownsHook(key string) bool {
	return slices.Contains(refs.Hooks, key) || strings.HasPrefix(key+".", refs.Plugin+".")
}

// ownsKey reports whether the full key is a setting of the plugin, or the order of one of its hookspecs.
func (refs PluginReferences) ownsKey(fullKey string) bool {
	top, key, _ := strings.Cut(fullKey, ".")
	return key != "" && (top == "config" && refs.ownsSetting(key) || top == "order" && refs.ownsHook(key))
}

// RemovePluginReferences removes a plugin from the locked and final lists and from the lists in [order]. It comments
// out the plugin's settings and the orders of its hookspecs, so that their values are not lost. It returns a
// description of each change.
func (d *Draft) RemovePluginReferences(refs PluginReferences) (notes []string) {
	var text strings.Builder
	copiedOffset, isTableRemoved := 0, false
	for _, s := range splitStatements(d.text) {
		owned := refs.ownsKey(s.key)
		if s.header {
			isTableRemoved = owned
		}
		source := d.text[s.start:s.end]
		switch {
		case owned || isTableRemoved: // Without its header, a key would belong to the previous table.
			if source = commentOut(source); s.header || !isTableRemoved {
				notes = append(notes, "commented out "+s.key)
			}
		case !s.header:
			edited, removedMembers, editNotes := refs.editValue(s.key, source)
			for _, member := range removedMembers {
				edited += detectNewline(d.text) + commentOut(member)
			}
			source, notes = edited, append(notes, editNotes...)
		}
		text.WriteString(d.text[copiedOffset:s.start] + source)
		copiedOffset = s.end
	}
	d.text = text.String() + d.text[copiedOffset:]
	return notes
}

func commentOut(source string) string { return "# " + strings.ReplaceAll(source, "\n", "\n# ") }

// editValue removes the references to the plugin from source, of the form key = value. Its results are those of
// removeInlineReferences.
func (refs PluginReferences) editValue(key, source string) (_ string, removedMembers, notes []string) {
	var removedNames []string
	switch top, _, _ := strings.Cut(key, "."); {
	case key == "locked" || key == "final":
		source, removedNames = removeEntries(source, refs.ownsSetting)
	case top == "order" && findInlineTable(source).close == 0:
		source, removedNames = removeEntries(source, func(name string) bool { return name == refs.Plugin })
	case top == "order" || top == "config":
		return refs.removeInlineReferences(key, source)
	}
	for _, name := range removedNames {
		notes = append(notes, fmt.Sprintf("removed %s from %s", name, key))
	}
	return source, nil, notes
}

// removeEntries removes the matching names from source, a statement of the form key = [names]. It returns the new
// statement and the removed names.
func removeEntries(source string, matches func(string) bool) (_ string, removed []string) {
	for {
		l := findList(source, 1)
		name := func(it listItem) string { return strings.Trim(source[it.start:it.end], `"'`) }
		i := slices.IndexFunc(l.items, func(it listItem) bool { return matches(name(it)) })
		if i < 0 || l.close == 0 {
			return source, removed
		}
		removed = append(removed, name(l.items[i]))
		source = l.removeEntry(i)
	}
}
