package analyze

import (
	"go/types"
	"slices"

	"github.com/bubgen/bubgen/gen/diag"
)

// conditionPrefix starts the option of a tool directive that names the tool's [Condition].
const conditionPrefix = "when="

// A Condition decides at run time whether a tool is present. One of its fields is set.
type Condition struct {
	// Setting must have a value other than zero, false or empty.
	Setting *Setting
	// Func must return true, or a nil error.
	Func *Func
}

// readCondition sets tool.Condition to the plugin's setting, function or method called name.
func (r *reader) readCondition(tool *Tool, dir directive, name string) {
	if tool.Condition != nil {
		r.reportError(diag.InvalidDirective, dir.pos, "%s has two when options", tool.ToolName).Fixf("name one method that checks both conditions")
		return
	}
	var candidates []string
	if r.result.Config != nil {
		for _, s := range r.result.Config.Settings {
			if candidates = append(candidates, s.Name); s.Name == name {
				tool.Condition = &Condition{Setting: s}
				return
			}
		}
	}
	for _, fn := range slices.Backward(r.listFunctions()) { // A method takes precedence over a function.
		result, returnsError, ok := splitResults(fn.Signature())
		returnsBool := result != nil && !returnsError && types.Identical(result, types.Typ[types.Bool])
		isPredicate := isErrorOnlyFunc(fn) || ok && returnsBool && fn.Signature().Params().Len() == 0
		switch {
		case fn.Name() == name && isPredicate && fn.Signature().TypeParams().Len() == 0:
			tool.Condition = &Condition{Func: new(r.newFunc(fn))}
			return
		case fn.Name() == name:
			r.reportError(diag.InvalidDirective, dir.pos, "%s cannot be the condition of %s", name, tool.ToolName).
				Notef(r.getObjectPos(fn), "it is declared here").Fixf("declare it as %s() bool or %s() error", name, name)
			return
		case isPredicate:
			candidates = append(candidates, fn.Name())
		}
	}
	r.reportError(diag.InvalidDirective, dir.pos, "%q is neither a setting nor an exported function of this plugin", name).
		Suggest(name, candidates, "name a setting without its section, as in when=token, or a method, as in when=IsSignedIn").
		SetEditIfUnambiguous(dir.getLastWordPos(conditionPrefix+name).AddColumns(len(conditionPrefix)), name, candidates)
}
