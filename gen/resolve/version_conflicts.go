package resolve

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/bubgen/bubgen/gen/diag"
)

// GetModules runs go get on the stage. Each of queries has the form PACKAGE@VERSION. To satisfy a query, the go
// command may downgrade or remove another direct requirement; that is returned as a [diag.List].
func (s *Stage) GetModules(ctx context.Context, queries []string) error {
	before, err := readModFile(s.dir)
	if err != nil {
		return err
	}
	if _, err := s.Go.Run(ctx, slices.Concat([]string{"get"}, s.Go.ModFlags(), []string{"--"}, queries)...); err != nil {
		return err
	}
	after, err := readModFile(s.dir)
	if err != nil {
		return err
	}
	var queriedPaths []string
	for _, query := range queries {
		pkg, version, _ := strings.Cut(query, "@")
		provider := findProvider(after, pkg)
		queriedPaths = append(queriedPaths, provider, findProvider(before, pkg))
		if version != UpgradeQuery && provider != "" {
			s.requested = append(s.requested, module.Version{Path: provider, Version: getRequiredVersion(after, provider)})
		}
	}
	var problems diag.List
	for _, r := range before.Require {
		isLowered := semver.Compare(getRequiredVersion(after, r.Mod.Path), r.Mod.Version) < 0
		if isLowered && !r.Indirect && !slices.Contains(queriedPaths, r.Mod.Path) {
			problems.Errorf(diag.VersionConflict, s.module.findRequirePos(r.Mod.Path), "cannot select %s: %s %s requires a later version", strings.Join(queries, " and "), r.Mod.Path, r.Mod.Version).
				Fixf("choose a later version, or also give an earlier one of %s, as in %[1]s@VERSION", r.Mod.Path)
		}
	}
	return problems.Err()
}

// CheckRequestedVersions returns a [diag.List] if a version that [Stage.GetModules] selected has since been
// raised, because a module that was added later requires that.
func (s *Stage) CheckRequestedVersions(ctx context.Context) error {
	var problems diag.List
	for _, requested := range s.requested {
		selected := module.Version{Path: requested.Path, Version: s.GetRequiredVersion(requested.Path)}
		if semver.Compare(selected.Version, requested.Version) <= 0 {
			continue
		}
		graph, err := s.Go.Run(ctx, append([]string{"mod", "graph"}, s.Go.ModFlags()...)...)
		if err != nil {
			return err
		}
		var dependents []string
		for line := range strings.Lines(string(graph)) {
			if from, to, _ := strings.Cut(strings.TrimSpace(line), " "); to == selected.String() && from != s.module.Path {
				dependents = append(dependents, from)
			}
		}
		problems.Errorf(diag.VersionConflict, s.module.findRequirePos(requested.Path), "cannot select %s: %s is required by %s", requested, selected.Version, strings.Join(dependents, ", ")).
			Fixf("choose %s or later, or use an earlier version of the module that requires it", selected.Version)
	}
	return problems.Err()
}

// findRequirePos returns the position of the requirement of path in the go.mod on disk, or the start of that file.
func (m *Module) findRequirePos(path string) diag.Pos {
	if i := slices.IndexFunc(m.file.Require, func(r *modfile.Require) bool { return r.Mod.Path == path }); i >= 0 {
		return m.getLinePos(m.file.Require[i].Syntax)
	}
	return diag.FileStart(m.ModFile())
}

// getLinePos returns the position of line in go.mod. A line that is only planned is at the start of the file.
func (m *Module) getLinePos(line *modfile.Line) diag.Pos {
	return diag.Pos{File: m.ModFile(), Line: max(line.Start.Line, 1), Col: max(line.Start.LineRune, 1)}
}
