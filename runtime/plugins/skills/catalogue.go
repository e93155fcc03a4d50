package skills

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/skill"
)

const (
	maxDescriptionBytes = 1536     // of one description in the catalogue
	maxCatalogueBytes   = 64 << 10 // beyond this, the longest descriptions are shortened
	maxSearchResults    = 10
)

const searchHint = "\nDescriptions that end in … are shortened. The skill tool's query searches their full text."

// formatCatalogue lists skills with their descriptions, all shortened to one length if they exceed maxCatalogueBytes.
func formatCatalogue(skills []skill.Skill) string {
	limit := computeDescriptionLimit(skills)
	var list strings.Builder
	list.WriteString("<available_skills>\n")
	for _, s := range skills {
		list.WriteString("- ")
		list.WriteString(s.Name)
		list.WriteString(": ")
		list.WriteString(formatDescription(s.Description, limit))
		list.WriteByte('\n')
	}
	list.WriteString("</available_skills>")
	if limit < maxDescriptionBytes {
		list.WriteString(searchHint)
	}
	return list.String()
}

// computeDescriptionLimit returns the greatest description length in bytes at which skills fit maxCatalogueBytes.
func computeDescriptionLimit(skills []skill.Skill) int {
	remaining, lengths := maxCatalogueBytes, make([]int, len(skills))
	for i, s := range skills {
		remaining -= len(s.Name) + len("- : …\n")
		lengths[i] = min(len(s.Description), maxDescriptionBytes)
	}
	slices.Sort(lengths)
	for i, length := range lengths {
		if share := remaining / (len(lengths) - i); length > share {
			return max(share, 0)
		}
		remaining -= length
	}
	return maxDescriptionBytes
}

func formatDescription(text string, maxBytes int) string {
	if len(text) > maxBytes {
		text = strings.ToValidUTF8(text[:maxBytes], "") + "…"
	}
	if strings.Contains(text, "\n") {
		text = strings.Join(strings.Fields(text), " ")
	}
	return text
}

// searchSkills returns the skills whose name or description contains a word of query, best match first. A word
// counts more the fewer skills contain it.
func searchSkills(skills []skill.Skill, query string) []skill.Skill {
	texts := make([]string, len(skills))
	for i, s := range skills {
		texts[i] = strings.ToLower(s.Name + " " + s.Description)
	}
	scores := map[string]float64{}
	for word := range strings.FieldsSeq(strings.ToLower(query)) {
		var names []string
		for i, text := range texts {
			if strings.Contains(text, word) {
				names = append(names, skills[i].Name)
			}
		}
		for _, name := range names {
			scores[name] += 1 / float64(len(names))
		}
	}
	matches := slices.DeleteFunc(slices.Clone(skills), func(s skill.Skill) bool { return scores[s.Name] == 0 })
	slices.SortStableFunc(matches, func(a, b skill.Skill) int { return cmp.Compare(scores[b.Name], scores[a.Name]) })
	return matches[:min(len(matches), maxSearchResults)]
}
