package edit

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/bubgen/bubgen/gen/audit"
	"github.com/bubgen/bubgen/gen/gitskill"
	"github.com/bubgen/bubgen/gen/plan"
	"github.com/bubgen/bubgen/gen/project"
)

// A Review is what a command is about to change.
type Review struct {
	Versions []VersionChange
	Skills   []gitskill.State
	Plugins  []*audit.Plugin
	// AddedBuiltins names the built-in plugins that the new version of a base adds.
	AddedBuiltins []string
	// NeedsApproval is true if a plugin is added by a base or gained something.
	NeedsApproval bool
}

// A Reviewer is called before any file is written. If it returns an error, none is.
type Reviewer func(Review) error

// newReview returns the review of result. Its Versions are requested, followed by every other module whose version changes.
func newReview(result *project.Result, requested []VersionChange) Review {
	r := Review{Versions: requested, Plugins: result.ListAudits()}
	r.NeedsApproval = slices.ContainsFunc(r.Plugins, (*audit.Plugin).HasGains)
	for _, m := range result.Modules {
		goMod, _ := os.ReadFile(m.Module.ModFile()) // A new module has none.
		before, after := project.ParseRequirements(goMod), project.ParseRequirements(m.ReadPlannedFile("go.mod"))
		all := maps.Clone(before)
		maps.Copy(all, after)
		for _, module := range slices.Sorted(maps.Keys(all)) {
			isListed := slices.ContainsFunc(r.Versions, func(c VersionChange) bool { return c.Module == module })
			if goMod != nil && before[module] != after[module] && !isListed {
				r.Versions = append(r.Versions, VersionChange{module, before[module], after[module]})
			}
		}
	}
	return r
}

// addBuiltins requires approval for each built-in member of plugins whose package is not a key of wasListed. The lock
// file has no entries for built-in plugins, so the audit does not report them.
func (r *Review) addBuiltins(plugins []*plan.Plugin, wasListed map[string]bool) {
	for _, plugin := range plugins {
		if audit.IsBuiltin(plugin.Path) && !wasListed[plugin.Entry.Package] && !slices.Contains(r.AddedBuiltins, plugin.Name) {
			r.AddedBuiltins, r.NeedsApproval = append(r.AddedBuiltins, plugin.Name), true
		}
	}
}

// WriteText writes the versions, the skills with their changed files, and the plugins' differences from the lock file.
func (r Review) WriteText(w io.Writer) {
	for _, change := range r.Versions {
		fmt.Fprintln(w, change)
	}
	for _, s := range r.Skills {
		fmt.Fprintln(w, VersionChange{s.String(), fmt.Sprintf("%.12s", s.PreviousCommit), fmt.Sprintf("%.12s", s.Commit)})
		for _, change := range s.Tree.ListChanges(s.Previous) {
			fmt.Fprintf(w, "  %-7s %s\n", change.Kind, change.Path)
		}
	}
	for _, name := range r.AddedBuiltins {
		fmt.Fprintln(w, "+ built-in plugin", name)
	}
	audit.WriteDifferences(w, r.Plugins, "  ")
}
