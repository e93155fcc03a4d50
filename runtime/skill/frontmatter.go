package skill

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A positionedText is a piece of frontmatter, usually one key's value, with its position in the file.
type positionedText struct {
	text      string
	line, col int
}

func (v positionedText) newWarning(message, fix string) Problem {
	return Problem{Line: max(v.line, 1), Col: max(v.col, 1), Message: message, Fix: fix}
}

// frontmatter maps lower-case keys to their values. A list or mapping value has empty text.
type frontmatter map[string]positionedText

// readFrontmatter parses head, and returns nil if it cannot be parsed.
//
// Many skills are not valid YAML, usually because of a colon in an unquoted description. Their entries are parsed
// one at a time, and an entry that is not valid YAML is read as plain text.
func readFrontmatter(head string) (frontmatter, []Problem) {
	front := frontmatter{}
	if front.addYAML(head, 1) {
		return front, nil
	}
	var problems []Problem
	for _, b := range splitEntries(head) {
		if front.addYAML(b.text, b.line) {
			continue
		}
		key, text, isPair := strings.Cut(b.text, ":")
		key, text = strings.ToLower(strings.TrimSpace(key)), strings.Join(strings.Fields(text), " ")
		isRequired := key == "name" || key == "description"
		if !isPair || isRequired && strings.IndexAny(text, `[{"'`) == 0 {
			return nil, append(problems, newFatalProblem(b.line, "frontmatter is not valid YAML",
				`write each entry as "key: value", and close every quote and bracket`))
		}
		v := positionedText{text, b.line, 1}
		front[key] = v
		problems = append(problems, v.newWarning(fmt.Sprintf("the value of %.40q is not valid YAML, so other agents may drop this skill", key), "put it in quotes"))
	}
	return front, problems
}

// addYAML adds the entries of the YAML mapping text, which starts at the given line of the file. It reports
// whether text is valid.
func (f frontmatter) addYAML(text string, line int) bool {
	var doc yaml.Node
	if yaml.Unmarshal([]byte(text), &doc) != nil {
		return false
	}
	if len(doc.Content) == 0 {
		return true
	}
	pairs := doc.Content[0]
	if pairs.Kind != yaml.MappingNode {
		return false
	}
	for i := 0; i+1 < len(pairs.Content); i += 2 {
		node := pairs.Content[i+1]
		v := positionedText{line: line + node.Line - 1, col: node.Column}
		if node.Alias != nil {
			node = node.Alias
		}
		if node.Kind == yaml.ScalarNode && node.Tag != "!!null" {
			v.text = strings.TrimSpace(node.Value)
		}
		f[strings.ToLower(pairs.Content[i].Value)] = v
	}
	return true
}

// splitEntries splits head before each line that starts with a key.
func splitEntries(head string) []positionedText {
	var all []positionedText
	start, end, first, number := 0, 0, 1, 1
	for line := range strings.Lines(head) {
		if key, _, ok := strings.Cut(line, ":"); ok && key != "" && !strings.ContainsAny(key, " \t#") {
			all = append(all, positionedText{text: head[start:end], line: first})
			start, first = end, number
		}
		end += len(line)
		number++
	}
	return append(all, positionedText{text: head[start:], line: first})
}
