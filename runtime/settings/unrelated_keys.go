package settings

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/bubgen/bubgen/internal/suggest"
)

// ListUnrelatedKeys returns the position and name of each key in config.yml that is not a setting, and that
// [Store.Warnings] omits because it is not close to one.
func (s *Store) ListUnrelatedKeys() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.collectUnrelatedKeys(s.file, "")
}

func (s *Store) collectUnrelatedKeys(table *yaml.Node, prefix string) (keys []string) {
	for _, p := range listEntries(table) {
		key, value := prefix+p.key.Value, resolveAlias(p.value)
		_, hasCloseMatch := suggest.FindClosestMatch(p.key.Value, s.listNamesWithPrefix(prefix))
		switch isSection := len(s.listNamesWithPrefix(key+".")) > 0; {
		case slices.ContainsFunc(s.bindings, func(b *binding) bool { return b.Key == key }):
		case isSection && value.Kind == yaml.MappingNode:
			keys = append(keys, s.collectUnrelatedKeys(value, key+".")...)
		case !isSection && !hasCloseMatch:
			keys = append(keys, s.formatPosition(p.key)+": "+key)
		}
	}
	return keys
}
