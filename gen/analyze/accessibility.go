package analyze

import (
	"go/types"
	"strings"
)

// IsImportable reports whether Go's rule for internal packages allows the package from to import path.
func IsImportable(path, from string) bool {
	i := strings.LastIndex("/"+path+"/", "/internal/")
	return i < 0 || i > 0 && strings.HasPrefix(from+"/", path[:i])
}

// FindInaccessibleObject returns an object in t that the package from cannot refer to, or nil if that package can
// spell t.
func FindInaccessibleObject(t types.Type, from string) types.Object {
	var parts []types.Type
	switch t := t.(type) {
	case interface {
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}:
		if obj := t.Obj(); obj.Pkg() != nil && (!obj.Exported() || !IsImportable(obj.Pkg().Path(), from)) {
			return obj
		}
		for arg := range t.TypeArgs().Types() {
			parts = append(parts, arg)
		}
	case *types.Map:
		parts = []types.Type{t.Key(), t.Elem()}
	case interface{ Elem() types.Type }:
		parts = []types.Type{t.Elem()}
	case *types.Struct:
		for field := range t.Fields() {
			if !field.Exported() {
				return field
			}
			parts = append(parts, field.Type())
		}
	case *types.Interface:
		for fn := range t.ExplicitMethods() {
			if !fn.Exported() {
				return fn
			}
			parts = append(parts, fn.Type())
		}
		for embedded := range t.EmbeddedTypes() {
			parts = append(parts, embedded)
		}
	case *types.Signature:
		parts = []types.Type{t.Params(), t.Results()}
	case *types.Tuple:
		for v := range t.Variables() {
			parts = append(parts, v.Type())
		}
	}
	for _, part := range parts {
		if obj := FindInaccessibleObject(part, from); obj != nil {
			return obj
		}
	}
	return nil
}

// ResolveInaccessibleAlias returns the aliased type if t is an alias that the package from cannot refer to and the
// aliased type is accessible. Otherwise it returns t.
func ResolveInaccessibleAlias(t types.Type, from string) types.Type {
	if alias, ok := t.(*types.Alias); ok && FindInaccessibleObject(t, from) != nil {
		if resolved := ResolveInaccessibleAlias(alias.Rhs(), from); FindInaccessibleObject(resolved, from) == nil {
			return resolved
		}
	}
	return t
}

// findExportedAlias returns an exported alias of t in pkg if t, which may be nil, is unexported or internal.
// Otherwise it returns t. A promoted method names its parameter types as its own package does.
func findExportedAlias(t types.Type, pkg *types.Package) types.Type {
	if t == nil || FindInaccessibleObject(t, "") == nil {
		return t
	}
	for _, name := range pkg.Scope().Names() {
		if alias, ok := pkg.Scope().Lookup(name).(*types.TypeName); ok && alias.Exported() && alias.IsAlias() && types.Identical(alias.Type(), t) {
			return alias.Type()
		}
	}
	return t
}
