package scaffold

import (
	"fmt"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/catalog"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/runtime/settings"
)

// DefaultHook is the hook that a new plugin implements if no hook, tool or channel is requested.
const DefaultHook = "BeforeToolCall"

// channelHook is the hook that a channel's stub implements.
const channelHook = "ProvideChannels"

// A Plugin describes the plugin to generate.
type Plugin struct {
	// Name is the name of the plugin's directory.
	Name         string
	Hooks, Tools []string
	Channel      bool
	// Module is the module path if the plugin is a separate module, and otherwise empty.
	Module string
}

// PackageName returns the Go package name, which is also the plugin's name.
func (p Plugin) PackageName() string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(p.Name))
}

// Validate returns an error if Name, a tool name or Module is invalid.
func (p Plugin) Validate() error {
	if fix := manifest.CheckName(p.Name); fix != "" {
		return fmt.Errorf("invalid plugin name %q; %s", p.Name, fix)
	}
	if token.IsKeyword(p.PackageName()) || slices.Contains([]string{"main", "init", "internal", "documentation"}, p.PackageName()) {
		return fmt.Errorf("invalid plugin name %q: it is reserved in Go; choose another name", p.Name)
	}
	for _, name := range p.Tools {
		if !analyze.IsToolName(name) {
			return fmt.Errorf("invalid tool name %q; use up to 64 ASCII letters, digits and . _ -, starting with a letter", name)
		}
	}
	if p.Module != "" {
		if err := module.CheckPath(p.Module); err != nil {
			return fmt.Errorf("%w; give the path that others will import, such as example.com/you/%s", err, p.Name)
		}
	}
	return nil
}

// IsEmpty reports whether no hook, tool or channel is requested.
func (p Plugin) IsEmpty() bool { return len(p.Hooks)+len(p.Tools) == 0 && !p.Channel }

// pluginTemplateData is the input of the plugin templates.
type pluginTemplateData struct {
	Package, Module string
	Hooks           []hookStub
	Tools           []toolStub
	Channel         bool
}

type hookStub struct {
	*analyze.Spec
	Doc    string
	Params []param
}

type param struct {
	Name string
	Type types.Type
}

type toolStub struct{ Name, GoName string }

// RenderFiles returns the plugin's files in dir. known are the hooks that Hooks may name.
// The go.mod of a separate module has only a module directive.
func (p Plugin) RenderFiles(dir string, known catalog.Hooks) (files.Set, error) {
	if err := checkDirEmpty(dir); err != nil {
		return nil, err
	}
	s := pluginTemplateData{Package: p.PackageName(), Module: p.Module, Channel: p.Channel}
	var owners []string
	for _, name := range p.Hooks {
		h, err := known.Find(name)
		if err != nil {
			return nil, err
		}
		duplicateIndex := slices.IndexFunc(s.Hooks, func(stub hookStub) bool { return stub.Name == h.Spec.Name })
		switch {
		case duplicateIndex >= 0 && s.Hooks[duplicateIndex].Spec != h.Spec:
			return nil, fmt.Errorf("one plugin cannot implement two hooks named %s; create a plugin for each", h.Spec.Name)
		case p.Module != "" && h.Local:
			return nil, fmt.Errorf("a separate module cannot import the local package %s, which declares the hook %s; omit --module, or publish that plugin first", h.Spec.Owner, h.Spec.Name)
		case duplicateIndex < 0 && (!p.Channel || h.Name != channelHook):
			s.Hooks, owners = append(s.Hooks, newHookStub(h.Spec)), append(owners, h.Spec.Owner)
		}
	}
	for _, name := range p.Tools {
		if slices.ContainsFunc(s.Tools, func(other toolStub) bool { return other.Name == name }) {
			continue
		}
		stub := toolStub{name, toExportedName(name)}
		if !token.IsExported(stub.GoName) {
			stub.GoName = "Run" + stub.GoName
		}
		for slices.ContainsFunc(s.Tools, func(other toolStub) bool { return other.GoName == stub.GoName }) {
			stub.GoName += "2"
		}
		s.Tools = append(s.Tools, stub)
	}

	set := files.Set{}
	var err error
	// A plugin's hookspecs bind only in packages that import that plugin.
	if set[filepath.Join(dir, s.Package+".go")], err = renderGoFile("plugin/plugin.go", s, owners); err != nil {
		return nil, err
	}
	if set[filepath.Join(dir, s.Package+"_test.go")], err = renderGoFile("plugin/plugin_test.go", s, nil); err != nil || p.Module == "" {
		return set, err
	}
	set[filepath.Join(dir, "go.mod")] = fmt.Appendln(nil, "module", modfile.AutoQuote(p.Module))
	set[filepath.Join(dir, "README.md")], err = renderTemplate("plugin/README.md", s, nil)
	return set, err
}

func newHookStub(spec *analyze.Spec) hookStub {
	stub := hookStub{Spec: spec, Doc: spec.Doc}
	if !strings.HasPrefix(spec.Doc, spec.Name+" ") {
		stub.Doc = spec.Name + " is a hook. " + spec.Doc
	}
	for _, field := range spec.Fields {
		if analyze.FindInaccessibleObject(field.Type(), "") != nil {
			continue
		}
		name := toVariableName(field.Name())
		for isReserved(name) || slices.ContainsFunc(stub.Params, func(other param) bool { return other.Name == name }) {
			name += "Arg"
		}
		stub.Params = append(stub.Params, param{name, field.Type()})
	}
	return stub
}

// toVariableName converts a field name to a variable name: ID to id, and URLList to urlList.
func toVariableName(name string) string {
	words := strings.Split(settings.Name(name), "_")
	return words[0] + toExportedName(strings.Join(words[1:], "_"))
}

// toExportedName converts a name such as weather.by_city to WeatherByCity.
func toExportedName(name string) string {
	var joined strings.Builder
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return strings.ContainsRune("._-", r) }) {
		first, size := utf8.DecodeRuneInString(word)
		joined.WriteString(string(unicode.ToUpper(first)) + word[size:])
	}
	return joined.String()
}
