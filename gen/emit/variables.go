package emit

import (
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/plan"
)

// allocateVariables allocates a variable or field for each Config, and for each referenced instance and Hooks.
func (w *wiringGenerator) allocateVariables() {
	instances, hooks := w.findReferencedPlugins()
	for _, plugin := range w.Plugins {
		if plugin.Config != nil {
			w.configs[plugin] = w.addField(plugin.Name+"Config", jen.Qual(plugin.Path, "Config"))
		}
		if hooks[plugin] {
			w.hooks[plugin] = w.allocateName(plugin.Name + "Hooks")
		}
		switch {
		case !instances[plugin]:
		case analyze.FindInaccessibleObject(analyze.ResolveInaccessibleAlias(plugin.Instance.Type, w.MainPath), w.MainPath) != nil:
			w.instances[plugin] = w.allocateName(plugin.Name + "Plugin") // The main package cannot name the type, so := must infer it.
		default:
			w.instances[plugin] = w.addField(plugin.Name+"Plugin", w.buildType(plugin.Instance.Type))
		}
	}
}

// addField adds a field of type typ to the generated struct p, and returns its selector expression.
func (w *wiringGenerator) addField(preferredName string, typ jen.Code) string {
	name := w.allocateName(preferredName)
	w.fields = append(w.fields, jen.Id(name).Add(typ))
	return "p." + name
}

func isField(variable string) bool { return strings.HasPrefix(variable, "p.") }

// findReferencedPlugins returns the plugins whose instance, and those whose Hooks, the generated code refers to.
func (w *wiringGenerator) findReferencedPlugins() (instances, hooks map[*plan.Plugin]bool) {
	instances, hooks = map[*plan.Plugin]bool{}, map[*plan.Plugin]bool{}
	for _, table := range w.Tables {
		for _, entry := range listCalledEntries(table) {
			hooks[table.Owner] = true
			if entry.Impl != nil && entry.Impl.Method {
				instances[entry.Plugin] = true
			}
		}
	}
	for _, tool := range w.Tools {
		if tool.Method || tool.Review != nil && tool.Review.Method || tool.Condition != nil && tool.Condition.Func != nil && tool.Condition.Func.Method {
			instances[tool.Plugin] = true
		}
	}
	for _, plugin := range w.Plugins {
		if plugin.Instance != nil && plugin.Instance.IsCloser {
			instances[plugin] = true
		}
		for _, input := range plugin.Inputs {
			if input.IsHooks {
				hooks[input.From] = true
			} else if input.From != nil {
				instances[input.From] = true
			}
		}
	}
	return instances, hooks
}
