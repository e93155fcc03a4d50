package analyze

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/bubgen/bubgen/gen/diag"
)

// A decl holds the syntax of an object that go/types does not retain.
type decl struct {
	pos diag.Pos
	doc *ast.CommentGroup
	// fn is set for a function or method.
	fn *ast.FuncDecl
	// tag is set for a struct field that has a tag.
	tag *ast.BasicLit
	// value is set for a constant. It is the previous expression of its group if it has none of its own.
	value ast.Expr
}

// A declKey identifies a decl within its package by the position that export data records: the file's base name
// after //line comments, the unadjusted line, and no column.
type declKey struct {
	file   string
	line   int
	name   string
	isType bool
}

func (p *Program) newDeclKey(pos token.Pos, name string, isType bool) declKey {
	return declKey{filepath.Base(p.fset.Position(pos).Filename), p.fset.PositionFor(pos, false).Line, name, isType}
}

// A declIndex holds the decls of a package's parsed files, and the paths of its unparsed files.
type declIndex struct {
	decls    map[declKey]*decl
	unparsed []string
}

// resolvePos converts pos to a position in a source file. It applies //line comments only in files that cgo
// generated.
func (p *Program) resolvePos(pos token.Pos) diag.Pos {
	position := p.fset.PositionFor(pos, false)
	if dir, ok := p.cgoDirs[position.Filename]; ok {
		position = p.fset.Position(pos)
		position.Filename = filepath.Join(dir, filepath.Base(position.Filename))
	}
	return diag.Pos{File: position.Filename, Line: position.Line, Col: max(position.Column, 1)}
}

// findPackage returns the loaded package that declares obj, or nil.
func (p *Program) findPackage(obj types.Object) *packages.Package {
	if obj.Pkg() == nil {
		return nil
	}
	return p.loaded[obj.Pkg().Path()]
}

// findDecl returns the syntax of obj, whether it was loaded from source or from export data. It parses files on
// demand.
func (p *Program) findDecl(obj types.Object) *decl {
	if pkg := p.findPackage(obj); pkg != nil {
		_, isType := obj.(*types.TypeName)
		src, key := p.getDeclIndex(pkg), p.newDeclKey(obj.Pos(), obj.Name(), isType)
		for src.decls[key] == nil && len(src.unparsed) > 0 {
			// A //line comment can change the file name, so fall back to any file.
			i := max(slices.IndexFunc(src.unparsed, func(name string) bool { return filepath.Base(name) == key.file }), 0)
			if file, _ := parser.ParseFile(p.fset, src.unparsed[i], nil, parser.ParseComments|parser.SkipObjectResolution); file != nil {
				p.indexDecls(file, src.decls)
			}
			src.unparsed = slices.Delete(src.unparsed, i, i+1)
		}
		if d := src.decls[key]; d != nil {
			return d
		}
	}
	return &decl{pos: p.resolvePos(obj.Pos())}
}

func (p *Program) getObjectPos(obj types.Object) diag.Pos { return p.findDecl(obj).pos }

func (p *Program) getDeclIndex(pkg *packages.Package) *declIndex {
	if p.sources[pkg] == nil {
		src := &declIndex{decls: map[declKey]*decl{}}
		if len(pkg.Syntax) == 0 {
			src.unparsed = slices.Clone(pkg.CompiledGoFiles)
		}
		for _, file := range pkg.Syntax {
			p.indexDecls(file, src.decls)
		}
		p.sources[pkg] = src
	}
	return p.sources[pkg]
}

func (p *Program) indexDecls(file *ast.File, decls map[declKey]*decl) {
	add := func(id *ast.Ident, n ast.Node, doc *ast.CommentGroup) *decl {
		_, isType := n.(*ast.TypeSpec)
		fn, _ := n.(*ast.FuncDecl)
		key := p.newDeclKey(id.Pos(), id.Name, isType)
		if decls[key] == nil {
			decls[key] = &decl{pos: p.resolvePos(id.Pos()), doc: doc, fn: fn}
			if field, ok := n.(*ast.Field); ok {
				decls[key].tag = field.Tag
			}
		}
		return decls[key]
	}
	var group *ast.GenDecl
	var values []ast.Expr
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl:
			add(n.Name, n, n.Doc)
			return false
		case *ast.GenDecl:
			group = n
		case *ast.TypeSpec:
			add(n.Name, n, cmp.Or(n.Doc, group.Doc))
		case *ast.ValueSpec:
			if n.Values != nil {
				values = n.Values
			}
			for i, id := range n.Names {
				if d := add(id, n, cmp.Or(n.Doc, group.Doc)); group.Tok == token.CONST && i < len(values) {
					d.value = values[i]
				}
			}
			return false
		case *ast.Field:
			for _, id := range getFieldNames(n) {
				add(id, n, cmp.Or(n.Doc, n.Comment))
			}
		}
		return true
	})
}

// getFieldNames returns the names of field. The name of an embedded field is the name of its type.
func getFieldNames(field *ast.Field) []*ast.Ident {
	if field.Names != nil {
		return field.Names
	}
	for n := range ast.Preorder(field.Type) {
		switch n := n.(type) {
		case *ast.SelectorExpr:
			return []*ast.Ident{n.Sel}
		case *ast.Ident:
			return []*ast.Ident{n}
		}
	}
	return nil
}

// getDocText returns the doc comment without directives, with each paragraph on one line.
func (d *decl) getDocText() string {
	paragraphs := strings.Split(strings.TrimSpace(d.doc.Text()), "\n\n")
	for i, paragraph := range paragraphs {
		if !strings.Contains("\n"+paragraph, "\n ") && !strings.Contains(paragraph, "\t") { // Lists and code blocks retain their line breaks.
			paragraphs[i] = strings.ReplaceAll(paragraph, "\n", " ")
		}
	}
	return strings.Join(paragraphs, "\n\n")
}

// getDescription returns the doc comment without the leading goName, for readers who do not see Go names: "City is
// where it rains" becomes "Where it rains".
func (d *decl) getDescription(goName string) string {
	text, named := strings.CutPrefix(d.getDocText(), goName+" ")
	if !named {
		return text
	}
	verb, rest, _ := strings.Cut(text, " ")
	switch {
	case verb == "is" || verb == "are":
		text = rest
	case !strings.HasSuffix(verb, "s"): // goName is part of the sentence, as in "Search the web".
		return d.getDocText()
	}
	if first := []rune(text + " ")[0]; !strings.HasPrefix(text, `"`) {
		text = strings.ToUpper(string(first)) + strings.TrimPrefix(text, string(first))
	}
	return text
}

// getParamPos returns the position of a function's i-th parameter.
func (p *Program) getParamPos(fn *types.Func, i int) diag.Pos {
	d := p.findDecl(fn)
	if d.fn == nil {
		return d.pos
	}
	for _, field := range d.fn.Type.Params.List {
		if count := max(len(field.Names), 1); i >= count {
			i -= count
		} else if len(field.Names) > 0 {
			return p.resolvePos(field.Names[i].Pos())
		} else {
			return p.resolvePos(field.Pos())
		}
	}
	return d.pos
}

// getResultPos returns the position of a function's results, or of its name if it has none.
func (p *Program) getResultPos(fn *types.Func) diag.Pos {
	d := p.findDecl(fn)
	if d.fn == nil || d.fn.Type.Results == nil {
		return d.pos
	}
	return p.resolvePos(d.fn.Type.Results.Pos())
}

func iterateFuncDecls(file *ast.File) iter.Seq[*ast.FuncDecl] {
	return func(yield func(*ast.FuncDecl) bool) {
		for _, d := range file.Decls {
			if fn, ok := d.(*ast.FuncDecl); ok && !yield(fn) {
				return
			}
		}
	}
}
