package analyze

import (
	"cmp"
	"encoding/json"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/internal/schema"
)

// applyEnumConstants restricts s to the constants of t, if t is an enum. Numbers mean nothing to a reader, so the
// description of an integer enum names them.
func (r *reader) applyEnumConstants(s *schema.Schema, t types.Type) {
	var meanings []string
	for _, c := range r.listEnumConstants(t) {
		text := []byte(c.Val().ExactString())
		if c.Val().Kind() == constant.String {
			text, _ = json.Marshal(constant.StringVal(c.Val())) // A string always marshals.
		} else {
			meanings = append(meanings, string(text)+" = "+c.Name())
		}
		s.Enum = append(s.Enum, text)
	}
	if meanings != nil {
		s.Description = strings.Join(meanings, ", ") + "."
	}
}

// listEnumConstants returns one constant for each value of t, in source order. It returns nil unless t is a string
// or integer type with at least two such values. Flags and units, which are declared with <<, | or *, are not enums.
func (r *reader) listEnumConstants(t types.Type) []*types.Const {
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || named.Underlying().(*types.Basic).Info()&(types.IsString|types.IsInteger) == 0 {
		return nil
	}
	pkg := r.findPackage(named.Obj())
	// The standard library's other constants, such as those of syscall.Signal, depend on the target.
	if pkg == nil || pkg.Module == nil && pkg.ID != "time" || r.isIgnored(r.findDecl(named.Obj())) {
		return nil
	}
	var exported, unexported []*types.Const
	scope := r.getCompleteScope(named.Obj().Pkg())
	for _, name := range scope.Names() {
		switch c, _ := scope.Lookup(name).(*types.Const); {
		case c == nil || !isNamed(c.Type(), pkg.PkgPath+"."+named.Obj().Name()) || r.isIgnored(r.findDecl(c)):
		case isFlagOrUnit(r.findDecl(c).value):
			return nil
		case c.Exported():
			exported = append(exported, c)
		case pkg == r.pkg: // Export data omits the unexported constants of other packages.
			unexported = append(unexported, c)
		}
	}
	constants := exported
	if constants == nil {
		constants = unexported
	}
	slices.SortStableFunc(constants, func(a, b *types.Const) int {
		x, y := r.getObjectPos(a), r.getObjectPos(b)
		return cmp.Or(cmp.Compare(x.File, y.File), cmp.Compare(x.Line, y.Line), cmp.Compare(x.Col, y.Col))
	})
	seen := map[string]bool{}
	constants = slices.DeleteFunc(constants, func(c *types.Const) bool {
		isDuplicate := seen[c.Val().ExactString()]
		seen[c.Val().ExactString()] = true
		return isDuplicate
	})
	if len(constants) < 2 {
		return nil
	}
	return constants
}

func isFlagOrUnit(value ast.Expr) bool {
	if value == nil {
		return false
	}
	for n := range ast.Preorder(value) {
		if e, ok := n.(*ast.BinaryExpr); ok && (e.Op == token.SHL || e.Op == token.OR || e.Op == token.MUL) {
			return true
		}
	}
	return false
}

// getCompleteScope returns all exported declarations of pkg. A package that no plugin imports directly has only
// those that its importers' export data refers to, so its own export data is read.
func (r *reader) getCompleteScope(pkg *types.Package) *types.Scope {
	if pkg.Complete() {
		return pkg.Scope()
	}
	openExportData := func(path string) (io.ReadCloser, error) { return os.Open(r.loaded[path].ExportFile) }
	complete, err := importer.ForCompiler(r.fset, "gc", openExportData).Import(pkg.Path())
	if err != nil {
		r.reportError(diag.LoadFailed, r.result.Pos, "cannot read the constants of package %s: %v", pkg.Path(), err).Fixf("import that package in the plugin")
		return pkg.Scope()
	}
	return complete.Scope()
}
