package analyze

import (
	"go/types"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/bubgen/bubgen/internal/schema"
)

// A definitionSet collects the schemas of recursive types, which are the $defs of a root schema. Other types are
// inlined.
type definitionSet struct {
	defs schema.Properties
	// names maps each recursive type to its name in defs.
	names typeutil.Map
	// stack holds the named types being built.
	stack []types.Type
}

// buildOrRefer returns the result of build, the schema of t, or a reference to it if t is recursive.
func (d *definitionSet) buildOrRefer(t types.Type, build func() *schema.Schema) *schema.Schema {
	named, ok := types.Unalias(t).(*types.Named)
	if !ok {
		return build()
	}
	if d.names.At(t) == nil && slices.ContainsFunc(d.stack, func(outer types.Type) bool { return types.Identical(outer, t) }) {
		name := strings.Map(toASCII, named.Obj().Name())
		for i := 2; d.defs.Get(name) != nil; i++ {
			name = strings.Map(toASCII, named.Obj().Name()) + strconv.Itoa(i)
		}
		d.names.Set(t, name)
		d.defs = append(d.defs, schema.Property{Name: name, Schema: new(schema.Schema)})
	}
	if d.names.At(t) == nil {
		d.stack = append(d.stack, t)
		s := build()
		if d.stack = d.stack[:len(d.stack)-1]; d.names.At(t) == nil {
			return s
		}
		*d.defs.Get(d.names.At(t).(string)) = *s
	}
	return &schema.Schema{Ref: schema.RefPrefix + d.names.At(t).(string)}
}

// newRoot returns a copy of s, or of the definition that s refers to, with all definitions.
func (d *definitionSet) newRoot(s *schema.Schema) *schema.Schema {
	root := *s
	if s.Ref != "" {
		root = *d.defs.Get(strings.TrimPrefix(s.Ref, schema.RefPrefix))
	}
	root.Defs = d.defs
	return &root
}

// toASCII replaces the letters that a reference, which is a URI, would have to escape.
func toASCII(r rune) rune {
	if r > '~' {
		return '_'
	}
	return r
}

// isPointerCycle reports whether t is a type such as "type P *P", which has no value but nil.
func isPointerCycle(t types.Type) bool {
	for seen := map[types.Type]bool{}; !seen[t]; t = getElem(t) {
		if _, isPointer := t.Underlying().(*types.Pointer); !isPointer {
			return false
		}
		seen[t] = true
	}
	return true
}
