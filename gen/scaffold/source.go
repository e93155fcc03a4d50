package scaffold

import (
	"bytes"
	"fmt"
	"go/doc/comment"
	"go/format"
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/analyze"
)

// getTemplatePackages maps package names to import paths. Each name is also a template function: {{bub "Envelope"}}.
func getTemplatePackages() map[string]string {
	return map[string]string{
		"context": "context", "errors": "errors", "testing": "testing",
		"bub": analyze.ContractPath, "hook": analyze.HookPath, "settings": analyze.SettingsPath, "bubtest": bubgen.Module + "/runtime/bubtest",
	}
}

// isReserved reports whether name is a Go keyword or is predeclared by Go or a template.
func isReserved(name string) bool {
	return token.IsKeyword(name) || types.Universe.Lookup(name) != nil || getTemplatePackages()[name] != "" ||
		slices.Contains([]string{"p", "t", "ctx", "got", "channel", "newPlugin"}, name)
}

// A goFile collects the imports of a Go file while its template executes.
type goFile struct {
	// names maps import paths to package names.
	names map[string]string
	// variables are the parameter names, which would shadow a package of the same name.
	variables []string
}

// renderGoFile executes the template name and formats the result. The file imports requiredImports even if it does not refer to them.
func renderGoFile(name string, data pluginTemplateData, requiredImports []string) ([]byte, error) {
	s := goFile{names: map[string]string{}}
	for _, h := range data.Hooks {
		for _, p := range h.Params {
			s.variables = append(s.variables, p.Name)
		}
	}
	funcs := template.FuncMap{"type": s.formatType, "zero": s.formatZeroValue, "sample": s.declareTestArgument, "comment": formatDocComment}
	for pkg := range getTemplatePackages() {
		funcs[pkg] = func(member string) string { return s.qualifyName(pkg, member) }
	}
	text, err := renderTemplate(name, data, funcs)
	if err != nil {
		return nil, err
	}
	for _, pkg := range requiredImports {
		if s.names[pkg] == "" && pkg != analyze.ContractPath {
			s.names[pkg] = "_"
		}
	}
	clause := []byte("package " + data.Package + "\n")
	return format.Source(bytes.Replace(text, clause, slices.Concat(clause, s.formatImports()), 1))
}

func (s goFile) formatImports() []byte {
	var standard, others string
	for _, pkg := range slices.Sorted(maps.Keys(s.names)) {
		line := fmt.Sprintf("%q\n", pkg)
		switch name := s.names[pkg]; {
		case name == "_":
			line = fmt.Sprintf("_ %q // A plugin's hooks bind only where it is imported.\n", pkg)
		case name != path.Base(pkg):
			line = name + " " + line
		}
		if first, _, _ := strings.Cut(pkg, "/"); strings.Contains(first, ".") || first == "local" {
			others += line
		} else {
			standard += line
		}
	}
	return fmt.Appendf(nil, "\nimport (\n%s\n%s)\n", standard, others)
}

// qualifyName returns pkg.name and imports pkg, a key of [getTemplatePackages].
func (s goFile) qualifyName(pkg, name string) string {
	s.names[getTemplatePackages()[pkg]] = pkg
	return pkg + "." + name
}

func (s goFile) formatType(t types.Type) string {
	return types.TypeString(t, func(pkg *types.Package) string {
		for name := pkg.Name(); s.names[pkg.Path()] == ""; name += "pkg" {
			taken := isReserved(name) || slices.Contains(s.variables, name) || slices.Contains(slices.Collect(maps.Values(s.names)), name)
			if !taken || getTemplatePackages()[name] == pkg.Path() {
				s.names[pkg.Path()] = name
			}
		}
		return s.names[pkg.Path()]
	})
}

// formatZeroValue returns the zero value of t as a Go expression.
func (s goFile) formatZeroValue(t types.Type) string {
	switch under := t.Underlying().(type) {
	case *types.Struct, *types.Array:
		return s.formatType(t) + "{}"
	case *types.Basic:
		switch {
		case under.Info()&types.IsString != 0:
			return `""`
		case under.Info()&types.IsBoolean != 0:
			return "false"
		case under.Info()&types.IsNumeric != 0:
			return "0"
		}
	}
	return "nil"
}

// declareTestArgument returns a statement that declares a variable which a test can pass as p.
func (s goFile) declareTestArgument(p param) string {
	message := func() string { return s.qualifyName("bubtest", `Message("hello")`) }
	switch target := analyze.Deref(p.Type); {
	case p.Type.String() == "*"+analyze.ContractPath+".Envelope":
		return p.Name + " := " + message()
	case p.Type.String() == "*"+analyze.ContractPath+".State":
		return p.Name + " := " + s.qualifyName("bubtest", "NewHost(t).State("+message()+")")
	case target != p.Type:
		return p.Name + " := new(" + s.formatType(target) + ")"
	}
	return "var " + p.Name + " " + s.formatType(p.Type)
}

// formatDocComment returns text as a wrapped line comment.
func formatDocComment(text string) string {
	printer := comment.Printer{TextPrefix: "// ", TextWidth: 100}
	paragraph := &comment.Paragraph{Text: []comment.Text{comment.Plain(text)}}
	return strings.TrimSpace(string(printer.Text(&comment.Doc{Content: []comment.Block{paragraph}})))
}
