package tools

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/internal/suggest"
	"github.com/bubgen/bubgen/runtime/bub"
)

func isSameName(a, b string) bool { return len(a) == len(b) && compareNames(a, b) == 0 }

// compareNames compares the [bub.ModelToolName] forms of a and b. It is on the hot path, so it does not allocate them.
func compareNames(a, b string) int {
	foldDot := func(c byte) byte {
		if c == '.' {
			return '_'
		}
		return c
	}
	for i := range min(len(a), len(b)) {
		if order := cmp.Compare(foldDot(a[i]), foldDot(b[i])); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(a), len(b))
}

func findTool(tools []bub.Tool, name string) *bub.Tool {
	if i := slices.IndexFunc(tools, func(t bub.Tool) bool { return isSameName(t.Name, name) }); i >= 0 {
		return &tools[i]
	}
	return nil
}

func newUnknownToolError(name string, tools []bub.Tool) error {
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = bub.ModelToolName(t.Name)
	}
	if match, ok := suggest.FindClosestMatch(name, names); ok {
		return bub.Errorf(bub.ErrorNotFound, "unknown tool %.100q; did you mean %q?", name, match)
	}
	return bub.Errorf(bub.ErrorNotFound, "unknown tool %.100q; available tools: %s", name, cmp.Or(strings.Join(names, ", "), "none"))
}

func listNames(tools []bub.Tool) []string {
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.Name
	}
	return names
}

func newUnknownCommandError(name string, tools []bub.Tool) error {
	if match, ok := suggest.FindClosestMatch(name, listNames(tools)); ok {
		return bub.Errorf(bub.ErrorNotFound, "unknown command ,%.100s; did you mean ,%s?", name, match)
	}
	return bub.Errorf(bub.ErrorNotFound, "unknown command ,%.100s; ,help lists the commands", name)
}
