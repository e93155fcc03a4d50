package analyze

import (
	"go/ast"
	"go/parser"
	"go/types"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
)

// checkCgoFiles reports each hook, tool or constructor that the wiring lacks only because cgo is disabled.
func (r *reader) checkCgoFiles(specs []*Spec) {
	// receiversByPackage holds the names of the types whose methods the instance has.
	receiversByPackage := map[string][]string{r.pkg.ID: {"Plugin"}}
	if instance := r.result.Instance; instance != nil {
		receivers := []types.Type{instance.Type}
		for _, field := range r.listEmbeddedFields(instance.Type, map[types.Type]bool{}) {
			receivers = append(receivers, field.Type())
		}
		for _, t := range receivers {
			if named, ok := types.Unalias(Deref(t)).(*types.Named); ok && named.Obj().Pkg() != nil {
				path := named.Obj().Pkg().Path()
				receiversByPackage[path] = append(receiversByPackage[path], named.Obj().Name())
			}
		}
	}
	for path, receivers := range receiversByPackage {
		for _, file := range r.parseCgoFiles(path) {
			for fn := range iterateFuncDecls(file) {
				isReachable := fn.Recv == nil && path == r.pkg.ID || slices.ContainsFunc(receivers, func(name string) bool { return hasReceiver(fn, name) })
				if isReachable && r.isWiredName(fn, specs) && !r.declaresName(fn.Name.Name) {
					r.reportError(diag.CgoDisabled, r.resolvePos(fn.Name.Pos()), "%s would be left out: this file needs cgo, which is disabled", fn.Name.Name).
						Fixf("declare it in a file that does not need cgo, or build with CGO_ENABLED=1; bubgen release never uses cgo")
				}
			}
		}
	}
}

// isWiredName reports whether the name or the directives of fn make it a hook, a tool or the constructor.
func (r *reader) isWiredName(fn *ast.FuncDecl, specs []*Spec) bool {
	d, name := &decl{doc: fn.Doc}, fn.Name.Name
	return !r.isIgnored(d) && (r.consumeDirectives(d, "tool", "command", "review") != nil || name == "New" && fn.Recv == nil ||
		slices.ContainsFunc(specs, func(spec *Spec) bool { return spec.Name == name }))
}

func hasReceiver(fn *ast.FuncDecl, typeName string) bool {
	if fn.Recv == nil || len(fn.Recv.List) == 0 {
		return false
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(types.ExprString(fn.Recv.List[0].Type), "*"), "[")
	return name == typeName
}

// parseCgoFiles returns the files of the package at path that are excluded only because cgo is disabled.
func (p *Program) parseCgoFiles(path string) (parsed []*ast.File) {
	pkg := p.loaded[path]
	if pkg == nil {
		return nil
	}
	for _, name := range pkg.IgnoredFiles {
		src, ok := readNonTestSource(name)
		if ok && p.matchesTarget(name, src, p.target, true) && (usesCgo(name) || !p.matchesTarget(name, src, p.target, false)) {
			file, _ := parser.ParseFile(p.fset, name, src, parser.ParseComments|parser.SkipObjectResolution) // After a syntax error, the file is partial.
			parsed = append(parsed, file)
		}
	}
	return parsed
}

// FindFileAffectedByTags returns a file of a plugin or of an editable package that is included or excluded by
// adding tags to the build's, or "".
func (p *Program) FindFileAffectedByTags(tags []string) string {
	withTags := Program{tags: slices.Concat(p.tags, tags)}
	for _, path := range slices.Sorted(maps.Keys(p.loaded)) {
		pkg := p.loaded[path]
		if p.Plugins[path] == nil && (pkg.Module == nil || !isEditableModule(pkg.Module)) {
			continue
		}
		for _, name := range slices.Concat(pkg.IgnoredFiles, pkg.GoFiles) {
			if src, ok := readNonTestSource(name); ok && p.matchesTarget(name, src, p.target, true) != withTags.matchesTarget(name, src, p.target, true) {
				return name
			}
		}
	}
	return ""
}

// readNonTestSource returns the content of the file name if that is readable Go source other than a test.
func readNonTestSource(name string) (src []byte, ok bool) {
	if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
		return nil, false
	}
	src, err := os.ReadFile(name)
	return src, err == nil
}
