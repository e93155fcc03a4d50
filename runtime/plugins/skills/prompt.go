package skills

import (
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/skill"
)

// maxMentioned is the number of skills that one prompt can load.
const maxMentioned = 16

const introduction = "A skill is a set of instructions for one kind of task. " +
	"When a task fits one of these, load it with the skill tool before you begin, and follow it.\n"

// SystemPrompt lists the skills, followed by the instructions of those that prompt mentions as $name. The
// instructions come last, so that the prefix is the same in every turn.
func (p *Plugin) SystemPrompt(prompt bub.Prompt, state *bub.State) string {
	available := p.listAvailable(state)
	if len(available) == 0 {
		return ""
	}
	parts := []string{introduction + formatCatalogue(available)}
	for _, s := range findMentionedSkills(prompt.String(), available) {
		text, err := p.renderInstructions(s)
		if err != nil {
			text = err.Error() // The turn continues, and the model can report the error.
		}
		parts = append(parts, "The user asked for this skill:\n"+text)
	}
	return strings.Join(parts, "\n\n")
}

// findMentionedSkills returns the skills that text mentions as $name, without duplicates. A name must be written
// exactly or in lower case, so that variables such as $PATH and $PDF do not match.
func findMentionedSkills(text string, skills []skill.Skill) []skill.Skill {
	_, text, hasDollar := strings.Cut(text, "$")
	if !hasDollar {
		return nil
	}
	byName := make(map[string]skill.Skill, len(skills))
	for _, s := range skills {
		byName[strings.ToLower(s.Name)], byName[s.Name] = s, s
	}
	var found []skill.Skill
	for rest := range strings.SplitSeq(text, "$") {
		s, ok := byName[cutLeadingName(rest, skill.IsNameRune)]
		if !ok { // Chinese puts no space after a name.
			s, ok = byName[cutLeadingName(rest, func(r rune) bool { return r < 0x80 && skill.IsNameRune(r) })]
		}
		if ok && len(found) < maxMentioned && !slices.ContainsFunc(found, func(f skill.Skill) bool { return f.Name == s.Name }) {
			found = append(found, s)
		}
	}
	return found
}

// cutLeadingName returns the longest prefix of text whose runes satisfy isNameRune, without trailing punctuation.
func cutLeadingName(text string, isNameRune func(rune) bool) string {
	return strings.TrimRight(strings.TrimSuffix(text, strings.TrimLeftFunc(text, isNameRune)), ".-")
}
