package settings

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
	"go.yaml.in/yaml/v3"
)

// A change is one validated call of Set.
type change struct {
	// Field holds the new value. If Field.Value is nil, the setting is removed.
	Field
	// entry, unless empty, is the one key of a map that changes.
	entry string
}

func (c change) getFullKey() string { return strings.TrimSuffix(c.Key+"."+c.entry, ".") }

// Set validates value, which has environment variable syntax, and saves it in config.yml for the next start. key
// may name one map entry, as in "api_key.openai". An empty value removes the setting from the file, and a value
// that contains [Masked] leaves it unchanged.
func (s *Store) Set(key, value string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	b, entry := s.findBinding(key)
	switch {
	case b == nil || entry != "" && b.getTarget().Kind() != reflect.Map:
		return s.newUnknownKeyError(key)
	case s.Locked(key):
		return s.newLockedError(key)
	case strings.Contains(value, Masked): // This is a masked result of Get that was used as a prompt's default.
		return nil
	}

	c := change{Field{Key: b.Key, Lone: b.Lone}, entry}
	if value != "" {
		f := b.cloneUnbound()
		var d decoder
		if entry != "" { // The map's schema has the constraints on the entry's key and value.
			table := f
			f = Field{Value: reflect.New(b.getTarget().Type().Elem()).Interface()}
			if table.setValue(&d, map[string]any{entry: f.parseText(value)}); len(d.errs) > 0 {
				return d.errs[0].prependKey(b.Key)
			}
		}
		if f.setValue(&d, f.parseText(value)); len(d.errs) > 0 {
			return d.errs[0].prependKey(key)
		}
		c.Value = f.Value
		s.secrets.collectSecrets(f.getTarget())
	}
	if s.batch != nil {
		*s.batch = append(*s.batch, c)
		return nil
	}
	return s.saveChanges([]change{c})
}

// Batch calls f and, if f succeeds, saves all values that it passed to Set in one write. While f runs, Get returns
// those pending values.
func (s *Store) Batch(f func() error) (err error) {
	var changes []change
	s.mu.Lock()
	s.batch = &changes
	s.mu.Unlock()
	succeeded := false
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.batch = nil
		if succeeded && len(changes) > 0 {
			err = s.saveChanges(changes)
		}
	}()
	err = f()
	succeeded = err == nil
	return err
}

// saveChanges applies changes to the current content of config.yml, which it rereads under a file lock.
func (s *Store) saveChanges(changes []change) error {
	if err := os.MkdirAll(s.opts.Home, 0o700); err != nil {
		return fmt.Errorf("cannot save the settings: %w", err)
	}
	lock := flock.New(filepath.Join(s.opts.Home, ".config.lock"))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("cannot save the settings: %w", err)
	}
	defer lock.Close()

	path := s.Path()
	if target, err := filepath.EvalSymlinks(path); err == nil { // Write to the target, so that a symbolic link is preserved.
		path = target
	}
	doc, preamble, err := readConfig(path)
	if err != nil {
		return err
	}
	for _, c := range changes {
		if err := c.applyTo(doc.Content[0]); err != nil {
			return fmt.Errorf("cannot save %s: %w", c.getFullKey(), err)
		}
	}
	text, err := encodeConfig(doc, preamble)
	if err == nil {
		err = atomicwriter.WriteFile(path, text, 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot save the settings in %s: %w", path, err)
	}
	return nil
}

func encodeConfig(doc *yaml.Node, preamble []byte) ([]byte, error) {
	text := bytes.NewBuffer(preamble)
	if len(preamble) > 0 && !bytes.HasSuffix(preamble, []byte("\n")) {
		text.WriteByte('\n')
	}
	if root := doc.Content[0]; len(root.Content) > 0 {
		root.Style &^= yaml.FlowStyle // An empty mapping is saved as {}; use block style once it has entries.
	}
	enc := yaml.NewEncoder(text)
	enc.SetIndent(2)
	if err := errors.Join(enc.Encode(doc), enc.Close()); err != nil {
		return nil, err
	}
	if yaml.Unmarshal(text.Bytes(), new(yaml.Node)) != nil {
		return nil, errors.New("a YAML alias refers to the value that would be removed; edit the file by hand")
	}
	return text.Bytes(), nil
}

func (c change) applyTo(root *yaml.Node) error {
	if c.Value == nil {
		removeKey(root, c.getFullKey())
		return nil
	}
	var value yaml.Node
	if err := value.Encode(toPlainValue(c.getTarget(), c.Lone, Secret.Reveal)); err != nil {
		return err
	}
	node := getOrCreateNode(root, c.Key)
	if c.entry != "" {
		if old := *resolveAlias(node); c.Lone && old.Kind == yaml.ScalarNode && old.Tag != "!!null" {
			makeTable(node)
			*appendKey(node, "") = yaml.Node{Kind: old.Kind, Tag: old.Tag, Value: old.Value}
		}
		makeTable(node)
		if own := findUnmergedValue(node, c.entry); own != nil {
			node = own
		} else {
			node = appendKey(node, c.entry)
		}
	}
	replaceNode(node, value)
	return nil
}

// getOrCreateNode returns the node that [lookupKey] finds for key in table, and creates it if necessary.
func getOrCreateNode(table *yaml.Node, key string) *yaml.Node {
	for i := len(table.Content) - 2; i >= 0; i -= 2 {
		if rest, ok := cutKey(key, table.Content[i].Value); ok && rest == "" {
			return table.Content[i+1]
		} else if ok {
			makeTable(table.Content[i+1])
			return getOrCreateNode(table.Content[i+1], rest)
		}
	}
	first, rest, nested := strings.Cut(key, ".")
	node := appendKey(table, first)
	if !nested {
		return node
	}
	makeTable(node)
	return getOrCreateNode(node, rest)
}

func findUnmergedValue(table *yaml.Node, key string) *yaml.Node {
	for i := len(table.Content) - 2; i >= 0; i -= 2 {
		if table.Content[i].Value == key {
			return table.Content[i+1]
		}
	}
	return nil
}

func appendKey(table *yaml.Node, key string) *yaml.Node {
	value := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	table.Content = append(table.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key}, value)
	return value
}

func removeKey(table *yaml.Node, key string) {
	if table.Kind != yaml.MappingNode {
		return
	}
	for i := len(table.Content) - 2; i >= 0; i -= 2 {
		if rest, ok := cutKey(key, table.Content[i].Value); ok && rest == "" {
			table.HeadComment = strings.TrimSpace(table.HeadComment + "\n" + table.Content[i].HeadComment)
			table.Content = slices.Delete(table.Content, i, i+2)
		} else if ok {
			removeKey(table.Content[i+1], rest)
		}
	}
}

// makeTable converts n to an editable mapping. If n is an alias, the mapping merges it, so the anchored value is
// unchanged.
func makeTable(n *yaml.Node) {
	if n.Kind == yaml.MappingNode {
		return
	}
	table := yaml.Node{Kind: yaml.MappingNode}
	if n.Alias != nil && n.Alias.Kind == yaml.MappingNode {
		table.Content = []*yaml.Node{{Kind: yaml.ScalarNode, Value: "<<"}, {Kind: yaml.AliasNode, Value: n.Value, Alias: n.Alias}}
	}
	replaceNode(n, table)
}

// replaceNode sets n to value, and preserves n's comments and anchor.
func replaceNode(n *yaml.Node, value yaml.Node) {
	value.HeadComment, value.LineComment, value.FootComment, value.Anchor = n.HeadComment, n.LineComment, n.FootComment, n.Anchor
	if value.Kind != yaml.ScalarNode && n.LineComment != "" { // Only a scalar can have a line comment.
		value.HeadComment, value.LineComment = strings.TrimSpace(n.HeadComment+"\n"+n.LineComment), ""
	}
	*n = value
}
