package explain

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/plan"
)

// WritePluginSummary writes the hooks, hookspecs, tools, skills and settings that plugin contributes to p, one
// line per kind.
func WritePluginSummary(w io.Writer, p *plan.Plan, plugin *plan.Plugin) {
	var hooks, specs, tools, skills, settings []string
	for _, impl := range plugin.Impls {
		hooks = append(hooks, impl.Name)
	}
	for _, spec := range plugin.Specs {
		specs = append(specs, spec.Name)
	}
	for _, tool := range plugin.Tools {
		tools = append(tools, tool.ToolName)
	}
	for _, s := range p.Skills {
		if _, ok := files.RelWithin(plugin.Dir, s.Pos.File); ok && plugin.Skills != nil {
			skills = append(skills, s.Name)
		}
	}
	for _, s := range p.Settings {
		if s.Plugin == plugin {
			settings = append(settings, s.Key)
		}
	}
	writeLine := func(kind string, names []string) {
		if names != nil {
			fmt.Fprintf(w, "  %-9s %s\n", kind, strings.Join(slices.Compact(names), ", "))
		}
	}
	writeLine("hooks", hooks)
	writeLine("declares", specs)
	writeLine("tools", tools)
	writeLine("skills", skills)
	writeLine("settings", settings)
}
