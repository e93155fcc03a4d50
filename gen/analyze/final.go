package analyze

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// isFinal reports whether impl, declared by fn, ends every call of a hook.First table. It returns false if the
// source does not prove that.
func isFinal(impl *Impl, fn *ast.FuncDecl) bool {
	switch {
	case impl.Spec.Table != First:
		return false
	case !impl.Wraps && !impl.ReturnsError && !IsNilable(impl.Spec.Result):
		return true
	case fn == nil || fn.Body == nil:
		return false
	case impl.Wraps:
		return !referencesName(fn.Body, getParamName(fn, slices.Index(impl.Params, Param{Kind: ParamNext})))
	}
	final := true
	ast.Inspect(fn.Body, func(n ast.Node) bool {
		if ret, ok := n.(*ast.ReturnStmt); ok {
			final = final && returnsDefiniteResult(impl, ret.Results)
		}
		_, nested := n.(*ast.FuncLit)
		return !nested
	})
	return final
}

// returnsDefiniteResult reports whether the values of a return statement are syntactically neither nil nor
// hook.Skip.
func returnsDefiniteResult(impl *Impl, values []ast.Expr) bool {
	if len(values) == 0 || impl.ReturnsError && (len(values) != 2 || types.ExprString(values[1]) != "nil") {
		return false
	}
	switch value := values[0].(type) {
	case *ast.CompositeLit, *ast.FuncLit:
		return true
	case *ast.UnaryExpr:
		if value.Op == token.AND {
			return true
		}
	case *ast.CallExpr:
		if slices.Contains([]string{"new", "make", "bub.Text", "bub.TextStream", "bub.Deny", "bub.Answer"}, types.ExprString(value.Fun)) {
			return true
		}
	}
	return !IsNilable(impl.Spec.Result)
}

// callsTable reports whether fn calls the table of hook before its first branch.
func callsTable(fn *ast.FuncDecl, hook string) bool {
	if fn == nil || fn.Body == nil {
		return false
	}
	for n := range ast.Preorder(fn.Body) {
		switch n := n.(type) {
		case *ast.IfStmt, *ast.SwitchStmt, *ast.TypeSwitchStmt, *ast.SelectStmt, *ast.ForStmt, *ast.RangeStmt, *ast.FuncLit:
			return false
		case *ast.CallExpr:
			if strings.HasSuffix(types.ExprString(n.Fun), "."+hook+".Call") {
				return true
			}
		}
	}
	return false
}

// IsNilable reports whether a value of type t can be nil.
func IsNilable(t types.Type) bool {
	switch t.Underlying().(type) {
	case *types.Pointer, *types.Slice, *types.Map, *types.Signature, *types.Chan, *types.Interface:
		return true
	}
	return false
}

func getParamName(fn *ast.FuncDecl, i int) string {
	var names []*ast.Ident
	for _, field := range fn.Type.Params.List {
		names = append(names, field.Names...)
	}
	if i >= len(names) {
		return "_"
	}
	return names[i].Name
}

func referencesName(body *ast.BlockStmt, name string) bool {
	for n := range ast.Preorder(body) {
		if id, ok := n.(*ast.Ident); ok && id.Name == name && name != "_" {
			return true
		}
	}
	return false
}
