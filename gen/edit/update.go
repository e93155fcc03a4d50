package edit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/audit"
	"github.com/bubgen/bubgen/gen/gitskill"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/project"
	"github.com/bubgen/bubgen/gen/resolve"
)

// A VersionChange is a module's version before and after an update.
type VersionChange struct{ Module, From, To string }

func (c VersionChange) String() string {
	switch c.From {
	case c.To:
		return c.Module + " " + c.To + " (unchanged)"
	case "":
		return c.Module + " " + c.To
	}
	return c.Module + " " + c.From + " => " + cmp.Or(c.To, "none")
}

// An updateRequest is what the arguments of update select.
type updateRequest struct {
	plugins []manifest.Plugin
	bases   []manifest.BaseModule
	// queries has one PACKAGE@VERSION for each of plugins and bases.
	queries []string
	// skillNames select git skills by name or URL. selectsAll is true if there were no arguments.
	skillNames []string
	selectsAll bool
}

func (r *updateRequest) addPlugin(entry manifest.Plugin, version string) {
	r.plugins, r.queries = append(r.plugins, entry), append(r.queries, entry.Package+"@"+cmp.Or(version, resolve.UpgradeQuery))
}

func (r *updateRequest) addBase(base manifest.BaseModule, version string) {
	r.bases, r.queries = append(r.bases, base), append(r.queries, base.Path+"@"+cmp.Or(version, resolve.UpgradeQuery))
}

func (r *updateRequest) selectsSkill(source manifest.GitSource) bool {
	return r.selectsAll || slices.Contains(r.skillNames, source.Git) || slices.Contains(r.skillNames, gitskill.GetName(source))
}

// Update moves plugins and bases, each given as NAME or NAME@VERSION, to that version or the latest, and git skills to
// the current commit of their refs. It then generates the code. If args is empty, it updates all of them.
func (e *Editor) Update(ctx context.Context, args []string, reviewer Reviewer) error {
	request, err := e.parseUpdateRequest(args)
	if err != nil {
		return err
	}
	originalModule := e.project.Brands[0].Module
	e.project.ShouldUpdateSkill = request.selectsSkill
	wasListed := map[string]bool{}
	for _, b := range e.project.Brands {
		for _, entry := range b.Manifest.Plugins {
			wasListed[entry.Package] = true
		}
	}
	_, err = e.saveChange(ctx, saveOptions{versionQueries: request.queries, review: func(result *project.Result) error {
		var changes []VersionChange
		for _, base := range request.bases {
			changes = append(changes, VersionChange{base.Path, base.Version, result.Modules[0].Module.GetSelectedVersion(base.Path)})
		}
		for _, entry := range request.plugins {
			if planned, ok := findPlannedPlugin(result, entry); ok {
				change := VersionChange{planned.Plugin.Module, originalModule.GetRequiredVersion(planned.Plugin.Module), planned.Plugin.Version}
				if !slices.Contains(changes, change) {
					changes = append(changes, change)
				}
			}
		}
		review := newReview(result, changes)
		// A plugin that a base's new version lists is a gain as a whole.
		review.NeedsApproval = review.NeedsApproval || slices.ContainsFunc(review.Plugins, func(p *audit.Plugin) bool { return p.IsNew && !wasListed[p.Package] })
		for _, b := range result.Brands {
			if b.Plan != nil {
				review.addBuiltins(b.Plan.Plugins, wasListed)
			}
		}
		for _, m := range result.Modules {
			for _, state := range m.GitSkills {
				if request.selectsSkill(state.GitSource) || state.Commit != state.PreviousCommit {
					review.Skills = append(review.Skills, state)
				}
			}
		}
		return reviewer(review)
	}})
	return err
}

func (e *Editor) parseUpdateRequest(args []string) (*updateRequest, error) {
	isVersioned := func(entry manifest.Plugin) bool {
		return isPublished(entry) && !e.project.Brands[0].Module.IsLocalPackage(entry.Package)
	}
	request := &updateRequest{selectsAll: len(args) == 0}
	for _, arg := range args {
		if err := checkEmptyVersion(arg); err != nil {
			return nil, err
		}
		isSkill := e.hasGitSkill(arg)
		if isSkill {
			request.skillNames = append(request.skillNames, arg)
		}
		name, version, _ := strings.Cut(arg, "@")
		entry, err := e.findEntry(name)
		switch bases := e.listVersionedBases(name); {
		case err == nil && isVersioned(entry):
			request.addPlugin(entry, version)
		case err != nil && name != "" && bases != nil:
			request.addBase(bases[0], version)
		case isSkill:
		case e.hasGitSkill(name):
			return nil, fmt.Errorf("%s cannot take a version: change the ref of its entry in skills", name)
		case err != nil:
			return nil, err
		default:
			return nil, fmt.Errorf("%s cannot be updated: it is built in or comes from a local directory", name)
		}
	}
	if request.selectsAll {
		for _, entry := range e.original.Plugins {
			// A plugin in the module of a base follows that base, whose next version may not have it.
			if isVersioned(entry) && !e.isInBaseModule(entry) {
				request.addPlugin(entry, "")
			}
		}
		for _, base := range e.listVersionedBases("") {
			request.addBase(base, "")
		}
	}
	return request, nil
}

// hasGitSkill reports whether name is the name or the URL of one of the brands' git skills.
func (e *Editor) hasGitSkill(name string) bool {
	request := updateRequest{skillNames: []string{name}}
	return slices.ContainsFunc(e.project.Brands, func(b *project.Brand) bool {
		return slices.ContainsFunc(b.Manifest.GitSkills, func(entry manifest.GitSkill) bool { return request.selectsSkill(entry.GitSource) })
	})
}
