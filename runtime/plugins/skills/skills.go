// Package skills lists the skill catalogue in the system prompt, and loads a skill's instructions when the model
// or the prompt requests them.
package skills

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/internal/suggest"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/skill"
)

// Skills are the skills that ship with this plugin.
//
//go:embed all:skills
var Skills embed.FS

// Plugin provides the skill tool, and the catalogue in the system prompt.
type Plugin struct{ host bub.Host }

// New returns the plugin.
func New(host bub.Host) *Plugin { return &Plugin{host} }

// UseArgs are the arguments of the skill tool.
type UseArgs struct {
	// Name is the skill to load. Without it, all are listed.
	Name string `json:"name,omitempty"`
	// Query filters the list by keywords.
	Query string `json:"query,omitempty"`
}

// Use loads a skill's instructions and the path of its directory.
//
//bub:tool skill readonly
func (p *Plugin) Use(state *bub.State, in UseArgs) (string, error) {
	available := p.listAvailable(state)
	name := strings.TrimPrefix(strings.TrimSpace(in.Name), "$")
	if name == "" {
		if len(available) == 0 {
			return "There are no skills.", nil
		}
		if strings.TrimSpace(in.Query) != "" {
			if available = searchSkills(available, in.Query); len(available) == 0 {
				return "No skill matches the query.", nil
			}
		}
		return formatCatalogue(available), nil
	}
	if s, ok := findSkill(available, name); ok {
		return p.renderInstructions(s)
	}
	names := make([]string, len(available))
	for i, s := range available {
		names[i] = s.Name
	}
	if match, ok := suggest.FindClosestMatch(name, names); ok {
		return "", bub.Errorf(bub.ErrorNotFound, "unknown skill %q; did you mean %s?", name, match)
	}
	return "", bub.Errorf(bub.ErrorNotFound, "unknown skill %q; omit name to list the skills", name)
}

// listAvailable returns the skills that state's turn may use.
func (p *Plugin) listAvailable(state *bub.State) []skill.Skill {
	all := p.host.Skills(state.Workspace)
	if state.AllowedSkills == nil {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(s skill.Skill) bool {
		return !slices.ContainsFunc(state.AllowedSkills, func(name string) bool { return strings.EqualFold(name, s.Name) })
	})
}

func findSkill(skills []skill.Skill, name string) (skill.Skill, bool) {
	if i := slices.IndexFunc(skills, func(s skill.Skill) bool { return strings.EqualFold(s.Name, name) }); i >= 0 {
		return skills[i], true
	}
	return skill.Skill{}, false
}

func (p *Plugin) renderInstructions(s skill.Skill) (string, error) {
	body, err := s.Body()
	if err != nil {
		return "", bub.Errorf(bub.ErrorTool, "cannot read the skill %s: %w", s.Name, err)
	}
	dir, err := p.host.SkillDir(s)
	if err != nil {
		return "", bub.Errorf(bub.ErrorTool, "%w", err)
	}
	return fmt.Sprintf("<skill name=%q>\nIts paths are relative to %s\n\n%s\n</skill>", s.Name, dir, expandPlaceholders(body, dir, p.host.Settings())), nil
}
