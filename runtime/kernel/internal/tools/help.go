package tools

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/internal/schema"
	"github.com/bubgen/bubgen/runtime/bub"
)

// formatHelp describes the command name, or lists all tools if name is empty.
func formatHelp(tools []bub.Tool, name string) (string, error) {
	if name = strings.TrimPrefix(name, ","); name != "" {
		tool := findTool(tools, name)
		if tool == nil {
			return "", newUnknownCommandError(name, tools)
		}
		return describeCommand(*tool), nil
	}
	width := 0
	for _, t := range tools {
		width = max(width, len(t.Name))
	}
	lines := []string{"A line that starts with a comma is a command: ,NAME [VALUE]... [NAME=VALUE]...", ""}
	for _, t := range tools {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf(",%-*s  %s", width, t.Name, getFirstSentence(t.Description))))
	}
	lines = append(lines, "", ",help NAME shows a command's arguments.")
	if i := slices.IndexFunc(tools, func(t bub.Tool) bool { return t.Fallback }); i >= 0 {
		lines = append(lines, fmt.Sprintf("Any other line is passed unchanged to ,%s.", tools[i].Name))
	}
	return strings.Join(lines, "\n"), nil
}

func describeCommand(t bub.Tool) string {
	lines := []string{formatUsage(t), "", t.Description, ""}
	for _, p := range parseSchema(t).Properties {
		line := "  " + p.Name + ": " + CollapseWhitespace(p.Schema.Description)
		if len(p.Schema.Enum) > 0 {
			line += " One of: " + p.Schema.FormatEnum() + "."
		}
		if p.Schema.Default != nil {
			line += " Default: " + string(p.Schema.Default) + "."
		}
		lines = append(lines, strings.TrimSuffix(line, ": "))
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

func formatUsage(t bub.Tool) string {
	s := parseSchema(t)
	words := []string{"," + t.Name}
	for _, name := range s.Properties.ListNames() {
		if slices.Contains(s.Required, name) {
			words = append(words, name+"=…")
		} else {
			words = append(words, "["+name+"=…]")
		}
	}
	return strings.Join(words, " ")
}

// parseSchema returns the schema of t, or an empty schema if it is invalid.
func parseSchema(t bub.Tool) *schema.Schema {
	if s, err := schema.Parse(t.Schema); err == nil {
		return s
	}
	return new(schema.Schema)
}

// CollapseWhitespace trims text and replaces each run of white space with one space.
func CollapseWhitespace(text string) string { return strings.Join(strings.Fields(text), " ") }

func getFirstSentence(text string) string {
	text = CollapseWhitespace(text)
	if i := strings.Index(text, ". "); i >= 0 {
		return text[:i+1]
	}
	return text
}
