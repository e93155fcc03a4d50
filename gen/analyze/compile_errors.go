package analyze

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/tools/go/packages"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/gocmd"
)

const compileFix = "fix this compile error; bubgen analyzes a plugin only after it compiles"

// recordCompileErrors stores in p.compileErrors why pkg does not compile. If an import is the cause, pkg's own
// errors are consequences and are omitted. hasFunctionBodies is true if pkg was type-checked with its function
// bodies.
func (p *Program) recordCompileErrors(pkg *packages.Package, hasFunctionBodies bool) {
	var causes diag.List
	for _, path := range slices.Sorted(maps.Keys(pkg.Imports)) {
		imported := pkg.Imports[path]
		if len(imported.GoFiles) == 0 && len(imported.Errors) > 0 {
			causes.Errorf(diag.MissingPackage, p.findImportPos(pkg, path), "cannot import %s: %s", path, describeMissingPackage(imported)).
				Fixf("check the import path; a private module needs GOPRIVATE")
		}
		causes.Add(p.compileErrors[imported])
	}
	switch {
	case len(pkg.GoFiles) == 0:
		// Downloading modules may fix any missing package, except an empty directory of the main module.
		p.Unresolved = p.Unresolved || len(pkg.Errors) > 0 && (pkg.Module == nil || !pkg.Module.Main)
	case causes == nil && hasFunctionBodies:
		causes = p.collectCompileErrors(pkg)
	}
	if causes != nil {
		p.compileErrors[pkg] = causes.Sorted()
	}
}

// collectCompileErrors returns pkg's errors of the first kind that has any. The type checker's errors are complete
// and take precedence. The go command's stop at ten, but include those that only the compiler detects.
func (p *Program) collectCompileErrors(pkg *packages.Package) (problems diag.List) {
	for _, kind := range []packages.ErrorKind{packages.ParseError, packages.TypeError, packages.ListError, packages.UnknownError} {
		for _, e := range pkg.Errors {
			if e.Kind != kind {
				continue
			}
			if before := len(problems); p.parseErrorLines(&problems, e.Pos+": "+e.Msg) == before && !strings.HasPrefix(e.Msg, "\t") {
				problems.Errorf(diag.CompileError, diag.FileStart(pkg.GoFiles[0]), "%s", e.Msg).Fix = compileFix
			}
			if kind == packages.ParseError {
				break // Later parse errors are consequences of the first.
			}
		}
		if problems != nil {
			break
		}
	}
	return problems
}

var errorLinePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(.+?\.\w+):(\d+)(?::(\d+))?: ([^\t].*(?:\n\t.*)*)`)
})

// parseErrorLines appends a diagnostic for each "file:line:col: message" in text, and returns the new length of
// problems.
func (p *Program) parseErrorLines(problems *diag.List, text string) int {
	for _, m := range errorLinePattern().FindAllStringSubmatch(text, -1) {
		pos := diag.Pos{File: m[1]}
		if !filepath.IsAbs(pos.File) {
			pos.File = filepath.Join(p.dir, pos.File)
		}
		pos.Line, _ = strconv.Atoi(m[2])
		pos.Col, _ = strconv.Atoi(m[3])
		pos.Col = max(pos.Col, 1)
		problems.Errorf(diag.CompileError, pos, "%s", strings.ReplaceAll(m[4], "\n\t", "\n")).Fix = compileFix
	}
	return len(*problems)
}

func (p *Program) findImportPos(pkg *packages.Package, path string) diag.Pos {
	for _, file := range pkg.Syntax {
		for _, spec := range file.Imports {
			if spec.Path.Value == strconv.Quote(path) {
				return p.resolvePos(spec.Path.Pos())
			}
		}
	}
	return diag.FileStart(pkg.GoFiles[0])
}

// describeMissingPackage returns the reason why the go command found no files in pkg.
func describeMissingPackage(pkg *packages.Package) string {
	if len(pkg.Errors) == 0 {
		return "it has only test files"
	}
	switch reason := gocmd.FilterProgressOutput(pkg.Errors[0].Msg); {
	case strings.HasPrefix(reason, "build constraints exclude") && slices.ContainsFunc(pkg.IgnoredFiles, usesCgo):
		return "build constraints exclude all its files, and cgo is on only with CGO_ENABLED=1"
	case strings.HasPrefix(reason, "build constraints exclude"):
		return "build constraints exclude all its files"
	case strings.HasPrefix(reason, "no Go files"), strings.Contains(reason, " is not in std"):
		return "it has no Go files"
	default:
		return strings.ReplaceAll(reason, "\n\t", "\n")
	}
}

func usesCgo(name string) bool {
	file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
	return err == nil && slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool { return spec.Path.Value == `"C"` })
}
