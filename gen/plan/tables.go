package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
)

// buildTables creates a table for each hookspec, and adds its implementations in call order.
func (p *planner) buildTables() {
	tables := map[*analyze.Spec]*Table{}
	for _, owner := range p.listOwners() {
		for _, spec := range owner.Specs {
			if spec.Join == nil {
				tables[spec] = &Table{Spec: spec, Owner: owner}
				p.Tables = append(p.Tables, tables[spec])
			}
		}
	}
	toolTable := p.findToolTable()
	priority := map[*Plugin]int{}
	for i, plugin := range p.Plugins {
		priority[plugin] = i
		if plugin.Tools != nil {
			toolTable.Entries = append(toolTable.Entries, &Entry{Plugin: plugin})
		}
		for _, impl := range plugin.Impls {
			if table := tables[impl.Spec.DispatchSpec()]; table != nil {
				table.Entries = append(table.Entries, &Entry{Plugin: plugin, Impl: impl})
			} else {
				p.reportMissingHookOwner(plugin, impl)
			}
		}
	}
	for _, table := range p.Tables {
		slices.SortStableFunc(table.Entries, func(a, b *Entry) int {
			byPriority := cmp.Compare(priority[b.Plugin], priority[a.Plugin])
			if table.Spec.Reversed {
				byPriority = -byPriority
			}
			return cmp.Or(slices.Compare(a.getSortKey(), b.getSortKey()), byPriority, cmp.Compare(a.getJoinRank(), b.getJoinRank()))
		})
		p.prioritizeFinalPlugins(table)
	}
	p.applyOrders()
	for _, table := range p.Tables {
		table.markBlockedEntries()
		if table.Entries != nil {
			p.checkAccessible(table.Spec.Args, table.Spec.Pos)
			p.checkAccessible(table.Spec.Result, table.Spec.Pos)
		}
	}
}

func (p *planner) findToolTable() *Table {
	return p.Tables[slices.IndexFunc(p.Tables, func(t *Table) bool { return t.Spec.Tools })]
}

// getSortKey sorts wrappers before other implementations, and each group by //bub:order.
func (e *Entry) getSortKey() []int {
	impl := cmp.Or(e.Impl, new(analyze.Impl))
	position := slices.Index([]string{"first", "", "last"}, impl.Order)
	if impl.Wraps {
		return []int{0, position}
	}
	return []int{1, position}
}

// getJoinRank sorts a plugin's implementation of the table's own hookspec before its implementation of a joined
// one.
func (e *Entry) getJoinRank() int {
	if e.Impl != nil && e.Impl.Spec.Join != nil {
		return 1
	}
	return 0
}

// reportMissingHookOwner reports an implementation of a hookspec whose plugin is not in the distribution.
func (p *planner) reportMissingHookOwner(plugin *Plugin, impl *analyze.Impl) {
	if p.incomplete && slices.ContainsFunc(p.Manifest.Plugins, func(e manifest.Plugin) bool { return e.Package == impl.Spec.Owner }) {
		return
	}
	problem := p.problems.Errorf(diag.MissingHookOwner, impl.Pos, "%s would never run: the plugin that declares this hook is not listed", impl.Name).
		Fixf("add %s to the manifest's plugins", impl.Spec.Owner)
	// If the plugin contributes anything else, this may be an optional integration.
	problem.Warning = plugin.Tools != nil || plugin.Skills != nil ||
		slices.ContainsFunc(plugin.Impls, func(other *analyze.Impl) bool { return other.Spec.Owner != impl.Spec.Owner })
}

func (t *Table) markBlockedEntries() {
	var final *Entry
	for _, entry := range t.Entries {
		if entry.BlockedBy = final; final == nil && entry.Impl != nil && entry.Impl.Final {
			final = entry
		}
	}
}

// applyOrders applies the manifest's [order] table. A derived manifest's list overrides its base's.
func (p *planner) applyOrders() {
	tablesByName := map[string][]*Table{}
	for _, table := range p.Tables {
		for _, spec := range table.Owner.Specs {
			if spec.DispatchSpec() == table.Spec {
				tablesByName[spec.Name] = append(tablesByName[spec.Name], table)
				tablesByName[table.Owner.Name+"."+spec.Name] = []*Table{table}
			}
		}
	}
	orders := p.Manifest.Order
	orderNames := map[*Table]string{}
	listsByTable := map[*Table][]manifest.Order{} // The first list applies, and overrides the others.
	for _, name := range slices.SortedFunc(maps.Keys(orders), func(a, b string) int {
		return cmp.Or(cmp.Compare(orders[a].Depth, orders[b].Depth), cmp.Compare(a, b))
	}) {
		order, tables := orders[name], tablesByName[name]
		for list := &order; list != nil && len(tables) == 1; list = list.Overridden {
			listsByTable[tables[0]] = append(listsByTable[tables[0]], *list)
		}
		switch {
		case tables == nil && (p.incomplete || p.refersToExcludedPlugin(manifest.StringValue{Text: name, SourceLocation: order.SourceLocation}, false)):
		case tables == nil:
			p.problems.Errorf(diag.UnknownHook, order.Pos, "%s is not a hook", name).Suggest(name, slices.Sorted(maps.Keys(tablesByName)), "bubgen list hooks shows them")
		case len(tables) > 1:
			p.problems.Errorf(diag.AmbiguousHook, order.Pos, "both %s and %s have a hook %s", tables[0].Owner.Name, tables[1].Owner.Name, name).
				Fixf("qualify it with the plugin's name, as in %q", tables[0].Owner.Name+"."+name)
		case orderNames[tables[0]] == "":
			orderNames[tables[0]] = name
			p.checkOrder(tables[0], name, order.Plugins)
		case orders[orderNames[tables[0]]].Depth == order.Depth:
			p.problems.Errorf(diag.InvalidOrder, order.Pos, "%s and %s share one call order", orderNames[tables[0]], name).Fixf("keep one of the two lists")
		}
	}
	for _, table := range p.Tables {
		if lists := listsByTable[table]; lists != nil {
			slices.SortStableFunc(lists, func(a, b manifest.Order) int { return cmp.Compare(a.Depth, b.Depth) })
			unsorted := slices.Clone(table.Entries)
			sortEntries(table.Entries, lists[0].Plugins)
			p.checkFinalOrder(orderNames[table], lists[0], lists[1:], unsorted, table.Entries)
		}
	}
}

// checkOrder reports the names in the [order] list of hook that are duplicates, or have no entry in table.
func (p *planner) checkOrder(table *Table, hook string, names []manifest.StringValue) {
	var implementers []string
	for _, entry := range table.Entries {
		implementers = append(implementers, entry.Plugin.Name)
	}
	isListed := map[string]bool{}
	for _, name := range names {
		switch {
		case isListed[name.Text]:
			p.problems.Errorf(diag.InvalidOrder, name.Pos, "%s is in this list twice", name.Text).Fixf("keep one")
		case name.Text == manifest.OrderWildcard || slices.Contains(implementers, name.Text) || p.incomplete || p.refersToExcludedPlugin(name, true):
			isListed[name.Text] = true
		case slices.Contains(p.listPluginNames(), name.Text):
			p.problems.Errorf(diag.InvalidOrder, name.Pos, "%s does not implement %s", name.Text, hook).
				Fixf("remove it; the plugins that do are: %s", cmp.Or(strings.Join(implementers, ", "), "none"))
		default:
			p.problems.Errorf(diag.UnknownPlugin, name.Pos, "unknown plugin %s", name.Text).SuggestOneOf(name.Text, append(implementers, manifest.OrderWildcard))
		}
	}
}

// sortEntries sorts entries by their plugin's index in names. Unlisted plugins keep their relative order, at the
// wildcard or else at the end.
func sortEntries(entries []*Entry, names []manifest.StringValue) {
	position := map[string]int{manifest.OrderWildcard: len(names)}
	for i, name := range names {
		position[name.Text] = i
	}
	getPosition := func(e *Entry) int {
		if i, ok := position[e.Plugin.Name]; ok {
			return i
		}
		return position[manifest.OrderWildcard]
	}
	slices.SortStableFunc(entries, func(a, b *Entry) int { return cmp.Compare(getPosition(a), getPosition(b)) })
}

// collectTools lists the tools in table order. The first tool of a name replaces the later ones.
func (p *planner) collectTools() {
	byModelName := map[string]*Tool{}
	for _, entry := range p.findToolTable().Entries {
		if entry.Impl != nil {
			continue
		}
		for _, declared := range entry.Plugin.Tools {
			tool := &Tool{Tool: declared, Plugin: entry.Plugin}
			p.checkAccessible(tool.Args, tool.ArgsPos)
			modelName := strings.ReplaceAll(tool.ToolName, ".", "_")
			switch existing := byModelName[modelName]; {
			case existing == nil:
				byModelName[modelName] = tool
			case existing.ToolName == tool.ToolName:
				tool.ReplacedBy = existing
				existing.ReplacesPrivileged = existing.ReplacesPrivileged || tool.Privileged
			default:
				p.problems.Errorf(diag.ToolNameConflict, existing.NamePos, "a model cannot tell %s from %s: it sees both as %s", existing.ToolName, tool.ToolName, modelName).
					Notef(tool.NamePos, "the other is here").Fixf("rename one")
			}
			p.Tools = append(p.Tools, tool)
		}
	}
}
