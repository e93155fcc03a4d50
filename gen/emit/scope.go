package emit

import (
	"go/token"
	"go/types"
	"path"
	"strconv"
	"strings"
	"unicode"

	"github.com/dave/jennifer/jen"
)

// A fileScope allocates the names of a file's imports and variables. They conflict neither with each other, nor
// with predeclared identifiers, nor with the names that generated code always uses.
type fileScope struct {
	file    *jen.File
	taken   map[string]bool
	imports map[string]bool
}

func newFileScope(file *jen.File) *fileScope {
	n := &fileScope{file: file, taken: map[string]bool{}, imports: map[string]bool{}}
	for name := range strings.FieldsSeq("main init distribution builtinSkills wired wire w p hooks config defaults ctx err state args site calls result results zero") {
		n.taken[name] = true
	}
	return n
}

// allocateName returns an unused identifier: preferred, with a numeric suffix if necessary.
func (n *fileScope) allocateName(preferred string) string {
	preferred = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '_'
	}, preferred)
	name := preferred
	for i := 2; n.taken[name] || token.IsKeyword(name) || types.Universe.Lookup(name) != nil; i++ {
		name = preferred + strconv.Itoa(i)
	}
	n.taken[name] = true
	return name
}

// reserveImport allocates a name for importPath. The import is generated only if it is used.
func (n *fileScope) reserveImport(importPath, packageName string) {
	if n.imports[importPath] {
		return
	}
	n.imports[importPath] = true
	if name := n.allocateName(packageName); name == packageName && name == path.Base(importPath) {
		n.file.ImportName(importPath, name)
	} else {
		n.file.ImportAlias(importPath, name)
	}
}

// buildQualifiedType returns the expression for t, and imports the packages that it refers to.
func (n *fileScope) buildQualifiedType(t types.Type) *jen.Statement {
	// go/types formats the type, with each package path delimited so that jennifer can import it.
	const mark = "\x00"
	parts := strings.Split(types.TypeString(t, func(pkg *types.Package) string {
		n.reserveImport(pkg.Path(), pkg.Name())
		return mark + pkg.Path() + mark
	}), mark)
	code := jen.Id(parts[0])
	for i := 1; i < len(parts); i += 2 {
		code.Qual(parts[i], strings.TrimPrefix(parts[i+1], "."))
	}
	return code
}
