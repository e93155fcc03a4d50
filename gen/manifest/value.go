package manifest

import (
	"errors"
	"fmt"
	"go/token"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/bubgen/bubgen/gen/diag"
)

// A Value is a TOML value with its source position.
type Value struct {
	// SourceLocation is the location of the value. Key is the position of its key, if it has one.
	SourceLocation
	Key diag.Pos
	// Data is a string, bool, int64, float64, time.Time, one of the Local types of package toml, []*Value or map[string]*Value.
	Data any
}

// Table returns the members of v, or nil if v is not a table.
func (v *Value) Table() map[string]*Value {
	table, _ := v.Data.(map[string]*Value)
	return table
}

// Keys returns the sorted keys of a table.
func (v *Value) Keys() []string { return slices.Sorted(maps.Keys(v.Table())) }

// Find returns the value at path, a sequence of keys and list indexes. If there is none, it returns the deepest
// existing ancestor.
func (v *Value) Find(path []string) *Value {
	for _, step := range path {
		next := v.getChild(step)
		if next == nil {
			break
		}
		v = next
	}
	return v
}

func (v *Value) getChild(step string) *Value {
	list, _ := v.Data.([]*Value)
	if i, err := strconv.Atoi(step); err == nil && 0 <= i && i < len(list) {
		return list[i]
	}
	return v.Table()[step]
}

// ToPlain returns the value without positions, in a form that encoding/json can encode.
func (v *Value) ToPlain() any {
	switch data := v.Data.(type) {
	case []*Value:
		list := make([]any, len(data))
		for i, item := range data {
			list[i] = item.ToPlain()
		}
		return list
	case map[string]*Value:
		table := make(map[string]any, len(data))
		for key, member := range data {
			table[key] = member.ToPlain()
		}
		return table
	case time.Time:
		return data.Format(time.RFC3339Nano)
	case fmt.Stringer: // A local date or time.
		return data.String()
	}
	return v.Data
}

// describeType returns the name of v's type for a diagnostic.
func (v *Value) describeType() string {
	switch v.Data.(type) {
	case string:
		return "a string"
	case bool:
		return "a boolean"
	case int64, float64:
		return "a number"
	case time.Time, toml.LocalDate, toml.LocalTime, toml.LocalDateTime:
		return "a date"
	case []*Value:
		return "a list"
	}
	return "a table"
}

// parseTOML parses text, the content of file, which is at depth in the extends chain. The decoder validates the
// document but does not expose positions, so a second pass takes them from the syntax tree.
func parseTOML(file string, text []byte, depth int) (*Value, error) {
	lines := token.NewFileSet().AddFile(file, -1, len(text))
	lines.SetLinesForContent(text)
	l := locator{lines: lines, depth: depth, located: map[*Value]bool{}, headerCounts: map[*Value]int{}}

	if offset, err := checkLimits(string(text)); err != nil {
		var problems diag.List
		problems.Errorf(diag.ManifestTooComplex, l.resolveOffset(offset), "%v", err).Fixf("flatten it, or move the data to a file that a plugin reads")
		return nil, problems
	}
	var data map[string]any
	if err := toml.Unmarshal(text, &data); err != nil {
		syntax, ok := errors.AsType[*toml.DecodeError](err)
		if !ok {
			return nil, err
		}
		var problems diag.List
		line, col := syntax.Position()
		message := strings.TrimPrefix(syntax.Error(), "toml: ")
		problems.Errorf(diag.InvalidTOML, diag.Pos{File: file, Line: line, Col: col}, "invalid TOML: %s", message).Fix = getSyntaxFix(message)
		return nil, problems
	}
	root := l.wrapValue(data)
	l.locateDocument(root, text)
	return root, nil
}

// A locator assigns source positions to decoded values.
type locator struct {
	lines *token.File
	depth int
	// located holds the values that have a position. headerCounts counts the [[array]] headers read so far for
	// each array.
	located      map[*Value]bool
	headerCounts map[*Value]int
}

func (l locator) resolveOffset(offset int) diag.Pos {
	p := l.lines.Position(l.lines.Pos(offset))
	return diag.Pos{File: l.lines.Name(), Line: max(p.Line, 1), Col: max(p.Column, 1)}
}

func (l locator) wrapValue(data any) *Value {
	switch d := data.(type) {
	case map[string]any:
		table := make(map[string]*Value, len(d))
		for key, member := range d {
			table[key] = l.wrapValue(member)
		}
		data = table
	case []any:
		list := make([]*Value, len(d))
		for i, item := range d {
			list[i] = l.wrapValue(item)
		}
		data = list
	}
	start := diag.FileStart(l.lines.Name())
	return &Value{SourceLocation: SourceLocation{start, l.depth}, Key: start, Data: data}
}

func (l locator) locateDocument(root *Value, text []byte) {
	var p unstable.Parser
	p.Reset(text)
	for table := root; p.NextExpression(); {
		if e := p.Expression(); e.Kind == unstable.KeyValue {
			l.locateKeyValue(table, e)
		} else {
			table = l.locateKey(root, e)
		}
	}
}

// locateKey returns the value at n's dotted key below the table v. It assigns a position to each value on the path
// that has none.
func (l locator) locateKey(v *Value, n *unstable.Node) *Value {
	for keys := n.Key(); keys.Next(); {
		pos := l.resolveOffset(int(keys.Node().Raw.Offset))
		v = l.setInitialPos(v.getChild(string(keys.Node().Data)), pos)
		if n.Kind == unstable.ArrayTable && keys.IsLast() {
			l.headerCounts[v]++
		}
		if count := l.headerCounts[v]; count > 0 {
			v = l.setInitialPos(v.getChild(strconv.Itoa(count-1)), pos)
		}
	}
	return v
}

func (l locator) setInitialPos(v *Value, pos diag.Pos) *Value {
	if !l.located[v] {
		v.Key, v.Pos, l.located[v] = pos, pos, true
	}
	return v
}

func (l locator) locateKeyValue(table *Value, n *unstable.Node) {
	l.locateValue(l.locateKey(table, n), n.Value())
}

func (l locator) locateValue(v *Value, n *unstable.Node) {
	if n.Raw.Length > 0 { // A list has no range, and retains the position of its key.
		v.Pos = l.resolveOffset(int(n.Raw.Offset))
	}
	for i, children := 0, n.Children(); children.Next(); i++ {
		if n.Kind == unstable.InlineTable {
			l.locateKeyValue(v, children.Node())
			continue
		}
		item := l.setInitialPos(v.getChild(strconv.Itoa(i)), v.Pos)
		l.locateValue(item, children.Node())
		item.Key = item.Pos
	}
}
