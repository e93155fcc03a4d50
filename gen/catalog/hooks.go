package catalog

import (
	"fmt"
	"strings"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/internal/suggest"
)

// A Hook is a hookspec that a plugin can implement.
type Hook struct {
	// Name is the hookspec's name, prefixed with "PLUGIN." if a plugin declares it.
	Name string
	Spec *analyze.Spec
	// Local is true if the hookspec is declared in the agent's own module, which other modules cannot import.
	Local bool
}

// Hooks lists the kernel's hooks, followed by the plugins'.
type Hooks []Hook

// Find returns the hook called name. The plugin prefix is optional if name is unambiguous.
func (hooks Hooks) Find(name string) (Hook, error) {
	var matches Hooks
	var names, qualifiedNames []string
	for _, h := range hooks {
		if names = append(names, h.Name, h.Spec.Name); h.Name == name || h.Spec.Name == name {
			matches, qualifiedNames = append(matches, h), append(qualifiedNames, h.Name)
		}
	}
	switch closest, ok := suggest.FindClosestMatch(name, names); {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return Hook{}, fmt.Errorf("hook %s is declared by several plugins; specify %s", name, strings.Join(qualifiedNames, " or "))
	case ok:
		return Hook{}, fmt.Errorf("unknown hook %s; did you mean %s?", name, closest)
	}
	return Hook{}, fmt.Errorf("unknown hook %s; run bubgen list hooks to see all hooks", name)
}

// ListItems returns each hook with the first sentence of its doc comment.
func (hooks Hooks) ListItems() []Item {
	items := make([]Item, len(hooks))
	for i, h := range hooks {
		items[i] = Item{h.Name, getFirstSentence(h.Spec.Doc)}
	}
	return items
}
