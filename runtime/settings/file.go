package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/internal/textfile"
)

const (
	maxFileSize = 1 << 20 // in bytes, for config.yml and .env
	maxValues   = 100_000 // in config.yml, with its aliases expanded
)

// readSettingsFile returns the file at path as UTF-8 with LF line endings. A missing file is empty.
func readSettingsFile(path string) ([]byte, error) {
	text, err := textfile.ReadFile(path, maxFileSize)
	return []byte(textfile.String(text)), filesystem.IgnoreNotExist(err)
}

// readConfig parses config.yml into a document with one mapping. If the file has only comments, its text is
// returned as preamble.
func readConfig(path string) (doc *yaml.Node, preamble []byte, err error) {
	text, err := readSettingsFile(path)
	if err != nil {
		return nil, nil, err
	}
	if err := textfile.CheckEncoding(path, string(text)); err != nil {
		return nil, nil, err
	}
	doc, preamble, err = parseConfig(path, text)
	if before, _, found := bytes.Cut(text, []byte(":\u00a0")); err != nil && found { // Text copied from a web page often has this invisible character.
		err = fmt.Errorf("%s:%d: a no-break space follows the colon; replace it with an ordinary space", path, 1+bytes.Count(before, []byte("\n")))
	}
	return doc, preamble, err
}

func parseConfig(path string, text []byte) (doc *yaml.Node, preamble []byte, err error) {
	if doc, err = decodeSingleDocument(path, text); err != nil {
		return nil, nil, err
	}
	if len(doc.Content) == 0 {
		return &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}, text, nil
	}
	root, budget := doc.Content[0], maxValues
	switch {
	case root.Tag == "!!null":
		makeTable(root)
	case root.Kind != yaml.MappingNode:
		return nil, nil, fmt.Errorf(`%s:%d: expected settings; write each as "name: value"`, path, root.Line)
	case !isWithinLimits(root, maxDepth, &budget):
		return nil, nil, fmt.Errorf("%s has more than %d values or %d levels, counting aliases; simplify it", path, maxValues, maxDepth)
	}
	return doc, nil, nil
}

// decodeSingleDocument returns the first YAML document of text. It fails if a later document is not empty.
func decodeSingleDocument(path string, text []byte) (*yaml.Node, error) {
	first := new(yaml.Node)
	if len(text) == 0 {
		return first, nil
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for doc := first; ; doc = new(yaml.Node) {
		switch err := decoder.Decode(doc); {
		case errors.Is(err, io.EOF):
			return first, nil
		case err != nil:
			return nil, newSyntaxError(path, err)
		case doc != first && doc.Content[0].Tag != "!!null":
			return nil, fmt.Errorf(`%s:%d: a second YAML document starts here; remove the "---" line above it`, path, doc.Content[0].Line)
		}
	}
}

func newSyntaxError(path string, err error) error {
	reason := strings.TrimPrefix(err.Error(), "yaml: ")
	if rest, ok := strings.CutPrefix(reason, "line "); ok {
		line, rest, _ := strings.Cut(rest, ": ")
		path, reason = path+":"+line, rest
	}
	if strings.Contains(reason, "unknown anchor") { // The YAML library's message quotes the value, which may be a secret.
		reason = "a value starts with *"
	}
	return fmt.Errorf("%s: not valid YAML (%s); indent with spaces, and quote values that contain special characters", path, reason)
}

// isWithinLimits reports whether n has at most depth levels and *budget values after its aliases are expanded. The
// rest of this package relies on this check to exclude cycles.
func isWithinLimits(n *yaml.Node, depth int, budget *int) bool {
	*budget--
	if depth == 0 || *budget < 0 {
		return false
	}
	return !slices.ContainsFunc(resolveAlias(n).Content, func(child *yaml.Node) bool { return !isWithinLimits(child, depth-1, budget) })
}

func (s *Store) formatPosition(n *yaml.Node) string { return s.Path() + ":" + strconv.Itoa(n.Line) }

func resolveAlias(n *yaml.Node) *yaml.Node {
	if n != nil && n.Alias != nil {
		return n.Alias
	}
	return n
}

type mappingEntry struct{ key, value *yaml.Node }

// listEntries returns the entries of the mapping table, merged entries first, so that the last entry for a key
// takes precedence.
func listEntries(table *yaml.Node) []mappingEntry {
	if table = resolveAlias(table); table == nil || table.Kind != yaml.MappingNode {
		return nil
	}
	var merged, own []mappingEntry
	for entry := range slices.Chunk(table.Content, 2) {
		if entry[0].Tag != "!!merge" {
			own = append(own, mappingEntry{entry[0], entry[1]})
			continue
		}
		merged = append(merged, listEntries(entry[1])...)
		if entry[1].Kind == yaml.SequenceNode {
			for _, other := range slices.Backward(entry[1].Content) {
				merged = append(merged, listEntries(other)...)
			}
		}
	}
	return append(merged, own...)
}

// lookupKey returns the node for the dotted key in table, where the key may be nested or written with its dots. It
// returns nil if there is none.
func lookupKey(table *yaml.Node, key string) *yaml.Node {
	for _, p := range slices.Backward(listEntries(table)) {
		if rest, ok := cutKey(key, p.key.Value); ok && rest == "" {
			return p.value
		} else if ok {
			if found := lookupKey(p.value, rest); found != nil {
				return found
			}
		}
	}
	return nil
}

// findDeepestNode follows path, an [Error.Path], from n and returns the last node that exists.
func findDeepestNode(n *yaml.Node, path []string) *yaml.Node {
	for _, step := range path {
		next := lookupKey(n, step)
		if i, err := strconv.Atoi(step); err == nil && n.Kind == yaml.SequenceNode && i < len(n.Content) {
			next = n.Content[i]
		}
		if next == nil {
			break
		}
		n = next
	}
	return n
}

// convertYAML converts n to input for a decoder. A number keeps its original digits, because the target may be a
// string.
func convertYAML(n *yaml.Node) any {
	switch n = resolveAlias(n); {
	case n.Kind == yaml.MappingNode:
		table := map[string]any{}
		for _, p := range listEntries(n) {
			table[p.key.Value] = convertYAML(p.value)
		}
		return table
	case n.Kind == yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			list[i] = convertYAML(item)
		}
		return list
	case n.Tag == "!!null":
		return nil
	case n.Tag == "!!bool":
		return strings.EqualFold(n.Value, "true")
	case n.Tag == "!!int", n.Tag == "!!float":
		return json.Number(n.Value)
	default:
		return n.Value
	}
}
