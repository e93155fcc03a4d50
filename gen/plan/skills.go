package plan

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/pack"
)

// A listedSkill is a skill with the depth of the manifest that lists it.
type listedSkill struct {
	pack.Skill
	depth int
	// plugin embeds the skill, or is nil.
	plugin *Plugin
}

// collectSkills collects the plugins' skills and then the manifest's. A later skill replaces an earlier one of the
// same name.
func (p *planner) collectSkills(sources *pack.SourceCache) {
	byName := map[string]pack.Skill{}
	addSource := func(source *pack.Source, depth int, plugin *Plugin) {
		p.problems.Add(source.Problems)
		p.Advice.Add(source.SpecWarnings)
		p.incomplete = p.incomplete || source.Problems.HasErrors()
		for _, s := range source.Skills {
			p.listedSkills = append(p.listedSkills, listedSkill{s, depth, plugin})
			if !p.applyExclusions(s.Name, depth) {
				byName[strings.ToLower(s.Name)] = s
			}
		}
	}
	for _, plugin := range p.Plugins {
		if plugin.Skills != nil {
			addSource(sources.ReadEmbedded(plugin.Skills.Files, plugin.Skills.Pos), plugin.Entry.Origin, plugin)
		}
	}
	for _, dir := range p.Manifest.Skills {
		source := sources.ReadDir(dir.Text, dir.Pos)
		addSource(source, dir.Depth, nil)
		for _, s := range source.Skills {
			if _, containsProject := files.RelWithin(filepath.Dir(s.Pos.File), p.Manifest.Dir()); containsProject {
				p.problems.Errorf(diag.SkillContainsProject, dir.Pos, "the skill %s contains this project, so each build would pack the previous build", s.Name).
					Fixf("move the skill's files into their own directory, such as skills/%s", s.Name)
			}
		}
	}
	p.Skills = slices.SortedFunc(maps.Values(byName), func(a, b pack.Skill) int { return cmp.Compare(a.Name, b.Name) })
}
