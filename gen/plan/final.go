package plan

import (
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
)

// A manifest is derived with respect to an entry of a final list if its depth is less than the entry's.

// checkFinal reports each way in which a derived manifest removes, replaces or changes what a base made final.
// checkFinalOrder checks the call order.
func (p *planner) checkFinal() {
	for _, final := range p.Manifest.Final {
		plugin := p.findFinalPlugin(final)
		if plugin != nil {
			p.checkFinalPlugin(final, plugin)
		}
		hasSettings, hasSkills := p.checkFinalSettings(final, plugin), p.checkFinalSkills(final, plugin)
		p.checkFinalExclusions(final, plugin != nil || hasSettings || hasSkills)
	}
}

// findFinalPlugin returns the plugin that final names, or nil.
func (p *planner) findFinalPlugin(final manifest.StringValue) *Plugin {
	i := slices.IndexFunc(p.Plugins, func(plugin *Plugin) bool {
		mayBeRenamed := plugin.Entry.Use.Depth < final.Depth
		return plugin.Entry.Origin >= final.Depth && (plugin.Name == final.Text || mayBeRenamed && plugin.Package.Name == final.Text)
	})
	if i < 0 {
		return nil
	}
	return p.Plugins[i]
}

func (p *planner) reportFinalViolation(final manifest.StringValue, pos diag.Pos, fix, format string, args ...any) {
	p.problems.Errorf(diag.FinalViolation, pos, format, args...).Notef(final.Pos, "%s is final in this base", final.Text).
		Fixf("%s, or ask the base's maintainers to change it", fix)
}

func (p *planner) checkFinalPlugin(final manifest.StringValue, plugin *Plugin) {
	if use := plugin.Entry.Use; use.Depth < final.Depth {
		p.reportFinalViolation(final, use.Pos, "remove this entry", "cannot list %s again: that would move or rename it", final.Text)
	}
	isDerived := func(other *Plugin) bool { return other.Entry.Origin < final.Depth }
	for _, tool := range p.Tools {
		switch other := tool.ReplacedBy; {
		case other == nil:
		case other.Plugin == plugin && isDerived(tool.Plugin):
			p.reportFinalViolation(final, tool.NamePos, "rename this tool", "cannot replace the tool %s of %s", tool.ToolName, plugin.Name)
		case tool.Plugin == plugin && isDerived(other.Plugin):
			p.reportFinalViolation(final, other.NamePos, "rename this tool", "cannot replace the tool %s of %s", tool.ToolName, plugin.Name)
		}
	}
	for _, table := range p.Tables {
		for _, entry := range table.Entries {
			if entry.BlockedBy != nil && entry.BlockedBy.Plugin == plugin && entry.Impl != nil && isDerived(entry.Plugin) {
				p.reportFinalViolation(final, entry.Impl.Pos, "remove this implementation",
					"%s would never run: %s comes first and always ends the call", entry.Impl.Name, plugin.Name)
			}
		}
	}
}

// checkFinalSettings checks the settings that final names or that belong to plugin, which may be nil. It reports
// whether there are any.
func (p *planner) checkFinalSettings(final manifest.StringValue, plugin *Plugin) (found bool) {
	for _, s := range p.Settings {
		isInherited := s.Plugin == p.Kernel || s.Plugin.Entry.Origin >= final.Depth
		if !isInherited || s.Plugin != plugin && !strings.HasPrefix(s.Key+".", final.Text+".") {
			continue
		}
		if found = true; s.bakedFrom != nil && s.bakedFrom.Depth < final.Depth {
			p.reportFinalViolation(final, s.bakedFrom.Key, "remove this setting", "cannot change the setting %s", s.Key)
		}
	}
	return found
}

// checkFinalSkills checks the skill that final names and those of plugin, which may be nil. It reports whether
// there are any.
func (p *planner) checkFinalSkills(final manifest.StringValue, plugin *Plugin) (found bool) {
	finalNames := map[string]bool{}
	for _, s := range p.listedSkills {
		if s.depth >= final.Depth && (strings.EqualFold(s.Name, final.Text) || plugin != nil && s.plugin == plugin) {
			finalNames[strings.ToLower(s.Name)] = true
		}
	}
	for _, s := range p.listedSkills {
		// Listing an inherited plugin again gives its skills precedence over those of plugin.
		isMovedAhead := plugin != nil && s.plugin != nil && s.plugin != plugin && s.plugin.Entry.Use.Depth < final.Depth
		if (s.depth < final.Depth || isMovedAhead) && finalNames[strings.ToLower(s.Name)] {
			p.reportFinalViolation(final, s.Pos, "rename this skill", "cannot replace the skill %s", s.Name)
		}
	}
	for _, exclusion := range p.Manifest.Without {
		if exclusion.Depth < final.Depth && exclusion.Text != final.Text && finalNames[strings.ToLower(exclusion.Text)] {
			p.reportFinalViolation(final, exclusion.Pos, "remove this entry", "cannot exclude the skill %s", exclusion.Text)
		}
	}
	return len(finalNames) > 0
}

// checkFinalExclusions reports the without entry that removes what final names. If there is none and isResolved
// is false, it reports final as unknown.
func (p *planner) checkFinalExclusions(final manifest.StringValue, isResolved bool) {
	section, _, _ := strings.Cut(final.Text, ".")
	var derived []manifest.Exclusion
	for _, exclusion := range p.Manifest.Without {
		if exclusion.Depth >= final.Depth {
			continue
		}
		removed := p.listExcludedBy(exclusion)
		if exclusion.Text == section || slices.ContainsFunc(removed, func(plugin manifest.Plugin) bool { return plugin.InferName() == section }) {
			p.reportFinalViolation(final, exclusion.Pos, "remove this entry", "cannot exclude %s", exclusion.Text)
			return
		}
		if removed != nil {
			derived = append(derived, exclusion)
		}
	}
	if isResolved || p.incomplete {
		return
	}
	// An excluded plugin is not analyzed, so any of them may have declared the name.
	for _, exclusion := range derived {
		p.reportFinalViolation(final, exclusion.Pos, "remove this entry", "cannot exclude %s: without the excluded plugins, %s does not exist", exclusion.Text, final.Text)
	}
	if derived == nil {
		names := p.listPluginNames()
		for _, s := range p.Settings {
			names = append(names, s.Key)
		}
		for _, s := range p.Skills {
			names = append(names, s.Name)
		}
		names = slices.DeleteFunc(names, func(name string) bool { return name == final.Text }) // A derived manifest's name does not count.
		p.problems.Errorf(diag.UnknownFinal, final.Pos, "this manifest has no plugin, setting or skill named %s", final.Text).Suggest(final.Text, names, "remove this entry")
	}
}

// prioritizeFinalPlugins moves the entries of the plugins that derived manifests list, including inherited ones that
// they list again, behind each final plugin's entry in table, so that they cannot end or wrap the call before it
// runs. An implementation that is marked //bub:order last is a fallback, and stays last.
func (p *planner) prioritizeFinalPlugins(table *Table) {
	for _, final := range p.Manifest.Final {
		plugin, end := p.findFinalPlugin(final), 0
		for i, entry := range table.Entries {
			if entry.Plugin == plugin && (entry.Impl == nil || entry.Impl.Order != "last") {
				end = i + 1
			}
		}
		var inherited, derived []*Entry
		for _, entry := range table.Entries[:end] {
			if entry.Plugin.Entry.Use.Depth < final.Depth {
				derived = append(derived, entry)
			} else {
				inherited = append(inherited, entry)
			}
		}
		copy(table.Entries, append(inherited, derived...))
	}
}

// checkFinalOrder reports order if it changes which entries precede those of a final plugin. sorted is unsorted
// after applying order, and overridden are the lists that order takes precedence over, nearest first.
func (p *planner) checkFinalOrder(hook string, order manifest.Order, overridden []manifest.Order, unsorted, sorted []*Entry) {
	for _, final := range p.Manifest.Final {
		plugin := p.findFinalPlugin(final)
		if plugin == nil || order.Depth >= final.Depth {
			continue
		}
		expected := slices.Clone(unsorted)
		if i := slices.IndexFunc(overridden, func(other manifest.Order) bool { return other.Depth >= final.Depth }); i >= 0 {
			sortEntries(expected, overridden[i].Plugins)
		}
		for i, entry := range expected {
			isMoved := func(predecessor *Entry) bool { return !slices.Contains(sorted[:i], predecessor) }
			if entry.Plugin == plugin && (sorted[i] != entry || slices.ContainsFunc(expected[:i], isMoved)) {
				p.reportFinalViolation(final, order.Pos, "keep its position in this list", "cannot reorder %s in %s", plugin.Name, hook)
				break
			}
		}
	}
}
