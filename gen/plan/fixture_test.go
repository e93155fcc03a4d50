package plan_test

import (
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/pack"
	"github.com/bubgen/bubgen/gen/plan"
)

// A fixture is an analyzed program that is built by hand, without the go command.
type fixture struct {
	t       *testing.T
	dir     string
	program *analyze.Program
	// The contract's hookspecs. text joins stream, and load is reversed.
	stream, text, load, tools *analyze.Spec
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{t: t, dir: t.TempDir()}
	f.stream = &analyze.Spec{Name: "Stream", Table: analyze.First}
	f.text = &analyze.Spec{Name: "Text", Table: analyze.First, Join: f.stream}
	f.load = &analyze.Spec{Name: "Load", Table: analyze.Each, Reversed: true}
	f.tools = &analyze.Spec{Name: "Tools", Table: analyze.All, Tools: true}
	f.program = &analyze.Program{
		Contract: &analyze.Package{Specs: []*analyze.Spec{f.stream, f.text, f.load, f.tools}},
		Plugins:  map[string]*analyze.Package{},
	}
	return f
}

// addPlugin adds the package x.test/name, which implements specs and has an instance.
func (f *fixture) addPlugin(name string, specs ...*analyze.Spec) *analyze.Package {
	pkg := &analyze.Package{Path: "x.test/" + name, Name: name, Editable: true}
	pkg.Instance = &analyze.Instance{Type: newPointerType(pkg, "Plugin"), New: new(analyze.Constructor)}
	for _, spec := range specs {
		pkg.Impls = append(pkg.Impls, &analyze.Impl{Name: spec.Name, Spec: spec})
	}
	f.program.Plugins[pkg.Path] = pkg
	return pkg
}

func newPointerType(pkg *analyze.Package, name string) *types.Pointer {
	obj := types.NewTypeName(token.NoPos, types.NewPackage(pkg.Path, pkg.Name), name, nil)
	return types.NewPointer(types.NewNamed(obj, types.NewStruct(nil, nil), nil))
}

func addDependency(pkg *analyze.Package, paramType types.Type) {
	constructor := pkg.Instance.New
	constructor.Params = append(constructor.Params, analyze.ConstructorParam{Kind: analyze.DependencyPlugin, Type: paramType})
}

func (f *fixture) writeFile(name, content string) string {
	f.t.Helper()
	path := filepath.Join(f.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		f.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		f.t.Fatal(err)
	}
	return path
}

// makePlan plans a manifest that lists the space-separated plugins and ends with
// extraTOML. It asserts that the diagnostics have exactly the expected codes.
func (f *fixture) makePlan(plugins, extraTOML string, expected ...diag.Code) *plan.Plan {
	f.t.Helper()
	var entries []string
	for name := range strings.FieldsSeq(plugins) {
		entries = append(entries, `"x.test/`+name+`"`)
	}
	mf, problems := manifest.Load(f.writeFile("bub.toml", "name = \"acme\"\nplugins = ["+strings.Join(entries, ", ")+"]\n"+extraTOML))
	if problems != nil {
		f.t.Fatal(problems)
	}
	result, problems := plan.Make(mf, "x.test/cmd/acme", f.program, new(pack.SourceCache))
	var codes []diag.Code
	for _, problem := range problems {
		codes = append(codes, problem.Code)
	}
	if !slices.Equal(codes, expected) {
		f.t.Fatalf("%s: got diagnostics %v, expected %v\n%v", extraTOML, codes, expected, problems)
	}
	return result
}

// assertNames compares the space-separated names of items with expected.
func assertNames[T any](t *testing.T, items []T, getName func(T) string, expected string) {
	t.Helper()
	var names []string
	for _, item := range items {
		names = append(names, getName(item))
	}
	if got := strings.Join(names, " "); got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func getPluginName(plugin *plan.Plugin) string { return plugin.Name }

// addStringSettings gives pkg a Config in section, with a string setting for each of names.
func addStringSettings(pkg *analyze.Package, section string, names ...string) {
	pkg.Config = &analyze.Config{Section: section}
	for _, name := range names {
		pkg.Config.Settings = append(pkg.Config.Settings, &analyze.Setting{Name: name, Type: types.Typ[types.String], DecodeType: reflect.TypeFor[string]()})
	}
}
