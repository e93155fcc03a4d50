package capability

import (
	"fmt"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/txtar"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/internal/gocmd"
	"github.com/bubgen/bubgen/gen/manifest"
)

func formatCapabilities(result Result) string {
	var names []string
	for _, finding := range result.Findings {
		names = append(names, string(finding.Capability))
	}
	return strings.Join(names, " ")
}

// writeFixtureModule extracts archive into a module that uses the checkout as its SDK.
func writeFixtureModule(t *testing.T, archive *txtar.Archive) (dir string) {
	t.Helper()
	dir = t.TempDir()
	checkout, err := filepath.Abs("../../..")
	if err != nil {
		t.Fatal(err)
	}
	set := files.Set{}
	for _, name := range []string{"go.mod", "go.sum"} {
		if set[filepath.Join(dir, name)], err = os.ReadFile(filepath.Join(checkout, name)); err != nil {
			t.Fatal(err)
		}
	}
	goMod := strings.Replace(string(set[filepath.Join(dir, "go.mod")]), bubgen.Module, "fixture", 1)
	set[filepath.Join(dir, "go.mod")] = fmt.Appendf(nil, "%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", goMod, bubgen.Module, checkout)
	for _, file := range archive.Files {
		set[filepath.Join(dir, file.Name)] = file.Data
	}
	if _, err := set.Apply(); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Each line of the archive's comment is PACKAGE: CAPABILITIES, optionally followed by ": " and the first one's path.
func TestFixturesHaveExactlyTheExpectedCapabilities(t *testing.T) {
	t.Parallel()
	archive, err := txtar.ParseFile("testdata/fixtures.txtar")
	if err != nil {
		t.Fatal(err)
	}
	var roots []Root
	var cases [][]string
	for line := range strings.Lines(strings.TrimSpace(string(archive.Comment))) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		cases, roots = append(cases, fields), append(roots, Root{Package: "fixture/" + fields[0], Methods: []string{"PromotedTool"}})
		if fields[0] == "injected" {
			roots[len(roots)-1].Dependencies = []string{"fixture/lib/service"}
		}
	}
	results, err := Analyze(t.Context(), gocmd.Go{Dir: writeFixtureModule(t, archive), Env: os.Environ(), Mod: "readonly", Tags: []string{"enabled"}}, roots)
	if err != nil {
		t.Fatal(err)
	}
	for i, fields := range cases {
		if got, expected := formatCapabilities(results[i]), strings.TrimSpace(fields[1]); got != expected {
			t.Errorf("%s: got %v, expected %q", fields[0], results[i].Findings, expected)
		} else if len(fields) == 3 && results[i].Findings[0].FormatPath() != strings.TrimSpace(fields[2]) {
			t.Errorf("%s: got the path %s, expected%s", fields[0], results[i].Findings[0].FormatPath(), fields[2])
		}
		if results[i].IsIncomplete != (fields[0] == "unloadable") || len(results[i].EditableDirs) == 0 {
			t.Errorf("%s: got IsIncomplete = %t and EditableDirs = %q", fields[0], results[i].IsIncomplete, results[i].EditableDirs)
		}
	}
}

func TestBuiltinPluginsHaveTheirKnownCapabilities(t *testing.T) {
	if testing.Short() {
		t.Skip("type-checks every dependency of the runtime")
	}
	t.Parallel()
	expected := map[string][]Capability{
		"acp":   {Network, Exec, HostCalls},
		"agent": {FileRead, HostCalls}, "anthropic": {Network, Env}, "chat": {HostCalls}, "codex": {Exec, Env},
		"discord": {Network}, "eye": {FileWrite}, "files": {FileRead, FileWrite}, "filetape": {FileRead, FileWrite},
		"mcp": {Network, Exec, FileRead, FileWrite, Env, HostCalls}, "openai": {Network, Env}, "otel": {Network, Env}, "postgres": {Network, FileRead, Env},
		"shell": {Exec, Env}, "skills": {Exec, FileRead, HostCalls}, "sqlite": {FileRead, FileWrite, Unsafe}, "telegram": {Network},
		"slack": {Network}, "websearch": {Network}, "web": {Network}, "webhook": {Network, HostCalls}, "wechat": {Network, FileRead, FileWrite},
	}
	var roots []Root
	for _, name := range manifest.Builtins() {
		roots = append(roots, Root{Package: manifest.BuiltinPackage(name)})
	}
	results, err := Analyze(t.Context(), gocmd.Go{Dir: filepath.Join("..", "..", ".."), Env: os.Environ(), Mod: "readonly"}, roots)
	if err != nil {
		t.Fatal(err)
	}
	for i, name := range manifest.Builtins() {
		for _, finding := range results[i].Findings {
			t.Logf("%s: %s: %s", name, finding.Capability, finding.FormatPath())
		}
		got := strings.Fields(formatCapabilities(results[i]))
		for _, capability := range expected[name] {
			if !slices.Contains(got, string(capability)) {
				t.Errorf("%s: got %q, expected it to include %s", name, got, capability)
			}
		}
		if name == "echo" && len(got) > 0 {
			t.Errorf("echo: got %q, expected no capability", got)
		}
	}
}

// A misspelt or renamed symbol would fall through to its package's default rule.
func TestRulesNameExistingSymbols(t *testing.T) {
	t.Parallel()
	rules, err := parseRules(rulesText)
	if err != nil {
		t.Fatal(err)
	}
	var paths []string
	for path, list := range rules {
		if len(list) > 1 && !isSystemPackage(path) && !strings.Contains(path, "spf13") {
			paths = append(paths, path)
		}
	}
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes, Env: gocmd.Go{Env: os.Environ()}.Environ(), BuildFlags: []string{"-trimpath"}}, paths...)
	if err != nil || len(loaded) != len(paths) {
		t.Fatalf("loaded %d of %d packages: %v", len(loaded), len(paths), err)
	}
	for _, pkg := range loaded {
		for _, r := range rules[pkg.PkgPath] {
			for _, pattern := range r.patterns {
				if strings.ContainsAny(pattern, "*(") || strings.HasPrefix(pkg.PkgPath, "debug/") {
					continue
				}
				name, methodName, isMethod := strings.Cut(pattern, ".")
				object := pkg.Types.Scope().Lookup(name)
				if object != nil && isMethod {
					object, _, _ = types.LookupFieldOrMethod(object.Type(), true, pkg.Types, methodName)
				}
				if object == nil {
					t.Errorf("%s has no symbol %s", pkg.PkgPath, pattern)
				}
			}
		}
	}
}

func TestUnlistedSymbolIsUnsafe(t *testing.T) {
	rules, err := parseRules(rulesText)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range []symbol{{"os", "AddedLater"}, {"os", "Root.AddedLater"}, {"addedlater", "Format"}, {"plugin", "Open"}, {"syscall", "Mount"}} {
		if got := rules.classifySymbol(s.pkg, s.name, false).capabilities; !slices.Equal(got, []Capability{Unsafe}) {
			t.Errorf("%s.%s: got %q, expected unsafe", s.pkg, s.name, got)
		}
	}
}
