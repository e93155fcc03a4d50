package main

import (
	"fmt"

	"github.com/bubgen/bubgen/gen/fix"
	"github.com/bubgen/bubgen/gen/project"
	"github.com/bubgen/bubgen/gen/resolve"
)

// maxFixRounds bounds how often check --fix edits files and checks again. One fix can
// reveal further errors, as when a corrected plugin name makes the plugin load.
const maxFixRounds = 20

// planFixes validates the edits of result's diagnostics, and restricts them to the modules of result's manifests.
func planFixes(result *project.Result) *fix.Plan {
	var roots []string
	for _, b := range result.Brands {
		roots = append(roots, resolve.FindModuleRoot(b.Manifest.Dir(), nil))
	}
	return fix.NewPlan(result.Diagnostics(), roots)
}

// applyFixes applies plan, prints each edit, and reports whether a file changed.
func (a *app) applyFixes(plan *fix.Plan) (changed bool, err error) {
	fixed, err := plan.Apply()
	if err != nil {
		return false, fmt.Errorf("applying fixes: %w", err)
	}
	for _, d := range fixed {
		fmt.Fprintf(a.options.Progress, "%s: fixed: replaced %q with %q [%s]\n", a.newPrinter().FormatPos(d.Edit.Pos), d.Edit.OldText, d.Edit.NewText, d.Code)
	}
	return len(fixed) > 0, nil
}
