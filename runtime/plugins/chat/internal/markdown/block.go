package markdown

import (
	"strings"

	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
)

// renderBlock renders one line as a heading, rule or paragraph, nested in any leading quote and list markers.
func renderBlock(text string, indent, width int) []styled.Line {
	first := styled.Text(styled.Plain, styled.Spaces(min(indent, width/2)))
	rest := styled.Text(styled.Plain, first.String())
	for first.Width() < width/2 {
		if isRule(text) {
			return styled.Text(styled.Faint, strings.Repeat("─", min(width/2, 40))).WrapWithPrefix(first, rest, width)
		}
		if quoted, ok := strings.CutPrefix(text, ">"); ok {
			first, rest = first.Add(styled.Faint, "│ "), rest.Add(styled.Faint, "│ ")
			text = strings.TrimLeft(quoted, " ")
			continue
		}
		bullet, item := parseListItem(text)
		if bullet == "" {
			break
		}
		first = first.Add(styled.Magenta, bullet+" ")
		rest = rest.Add(styled.Plain, styled.Spaces(first.Width()-rest.Width()))
		text = strings.TrimLeft(item, " ")
	}

	style := styled.Plain
	if hashes, title, ok := strings.Cut(text, " "); ok && len(hashes) <= 6 && strings.Trim(hashes, "#") == "" {
		text, style = strings.TrimLeft(title, " "), styled.Bold|styled.Magenta
		if hashes == "#" {
			style |= styled.Underline
		}
	}
	return renderInline(text, style).WrapWithPrefix(first, rest, width)
}

func isRule(text string) bool {
	return len(text) >= 3 && strings.ContainsAny(text[:1], "-*_") &&
		strings.Trim(text, text[:1]+" ") == "" && strings.Count(text, text[:1]) >= 3
}

// parseListItem returns the bullet to display and the item's text, or empty strings if text does not start a list
// item.
func parseListItem(text string) (bullet, item string) {
	marker, item, ok := strings.Cut(text, " ")
	if !ok {
		return "", ""
	}
	switch marker {
	case "-", "*", "+":
		if task, ok := strings.CutPrefix(item, "[ ] "); ok {
			return "☐", task
		}
		if task, ok := strings.CutPrefix(item, "[x] "); ok {
			return "☑", task
		}
		return "•", item
	}
	if end := strings.TrimLeft(marker, "0123456789"); (end == "." || end == ")") && end != marker && len(marker) <= 10 {
		return marker, item
	}
	return "", ""
}
