package project

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/gen/internal/gocmd"
	"github.com/bubgen/bubgen/internal/testkit/scripttest"
)

var roundCount = flag.Int("rounds", 6, "number of rounds of random edits in TestIncrementalBuildEqualsCleanBuild")

// A projectState is everything about a project that its user chooses.
type projectState struct {
	hasLocalPlugin, hasTag bool
	// libReplacement is the directory with which the local plugin replaces example.com/lib, or "".
	libReplacement string
	// kitVersion is the version of the published plugin, or "" if it is not listed.
	kitVersion string
}

func (s projectState) applyRandomEdit(g pluginGenerator) projectState {
	for edited := s; ; {
		switch g.IntN(6) {
		case 0:
			edited.hasLocalPlugin = !s.hasLocalPlugin
		case 1:
			edited.hasTag = !s.hasTag
		case 2, 3:
			edited.libReplacement = pickOne(g, "", "old", "new")
		default:
			edited.kitVersion = pickOne(g, "", "v1.0.0", "v1.1.0")
		}
		if edited != s {
			return edited
		}
	}
}

// formatLibrary returns a package whose Args type shows origin in the generated schema of a tool.
func formatLibrary(origin string) string {
	return "package lib\n\ntype Args struct{ From" + origin + " string }\n"
}

func (s projectState) writeTo(f testProject) {
	manifest, localMod := "name = 'acme'\nplugins = ['echo'", "module example.com/local\n\ngo 1.27.0\n\nrequire example.com/lib v1.0.0\n"
	if s.hasLocalPlugin {
		manifest += ", './local'"
	}
	if s.kitVersion != "" {
		manifest += ", 'example.com/kit'"
	}
	if manifest += "]\n"; s.hasTag {
		manifest += "build.tags = ['pro']\n"
	}
	if s.libReplacement != "" {
		localMod += "\nreplace example.com/lib => ../" + s.libReplacement + "\n"
	}
	f.writeFile("bub.toml", manifest)
	f.writeFile("local/go.mod", localMod)
	f.writeFile("local/local.go", "package local\n\nimport \"example.com/lib\"\n\n//bub:command look\nfunc Look(lib.Args) {}\n")
	f.writeFile("local/pro.go", "//go:build pro\n\npackage local\n\nfunc OnError() {}\n")
	for _, dir := range []string{"old", "new"} {
		f.writeFile(dir+"/go.mod", "module example.com/lib\n\ngo 1.27.0\n")
		f.writeFile(dir+"/lib.go", formatLibrary(dir))
	}
}

// generateState brings f to state s as the commands do: with update if selectsVersion is true, and otherwise as
// build does, with the cache. It returns the inputs of the compiler: the generated code and the build list.
func generateState(f testProject, s projectState, selectsVersion bool) map[string]string {
	s.writeTo(f)
	f.withProject(nil, func(p *Project) {
		analyze := func() (*Result, error) { return p.AnalyzeCached(f.Context()) }
		if selectsVersion && s.kitVersion != "" {
			analyze = func() (*Result, error) { return p.Analyze(f.Context(), "example.com/kit@"+s.kitVersion) }
		}
		result, err := analyze()
		if err == nil {
			err = p.Generate(f.Context(), result)
		}
		if err != nil || len(result.Diagnostics()) > 0 {
			f.Fatalf("%+v: %v\n%v", s, err, result.Diagnostics())
		}
		p.SaveCache(f.Context(), result)
	})
	buildList, err := gocmd.Go{Dir: f.Dir, Env: f.Env}.Run(f.Context(), "list", "-mod=readonly", "-deps", "-f", "{{with .Module}}{{.}}{{end}}", "./cmd/acme")
	if err != nil {
		f.Fatal(err)
	}
	outputs := map[string]string{"build list": string(buildList)}
	for _, name := range []string{"go.sum", "cmd/acme/main.go", "cmd/acme/wiring.go", "cmd/acme/skills.go", "cmd/acme/bub.schema.json", ".bub/sdk/checksums.txt"} {
		content, err := os.ReadFile(filepath.Join(f.Dir, name))
		if err != nil {
			f.Fatal(err)
		}
		outputs[name] = string(content)
	}
	return outputs
}

// publishTestModules returns an environment whose module proxy has example.com/lib and example.com/kit.
func publishTestModules(t *testing.T) []string {
	sources, proxyDir := newTestProject(t), t.TempDir()
	for _, published := range [][3]string{
		{"lib", "v1.0.0", formatLibrary("proxy")},
		{"kit", "v1.0.0", "package kit\n\nfunc LoadState() {}\n"},
		{"kit", "v1.1.0", "package kit\n\nfunc SaveState() {}\n"},
	} {
		name, version, source := published[0], published[1], published[2]
		sources.writeFile(name+"/go.mod", fmt.Sprintf("module example.com/%s\n\ngo 1.27.0\n", name))
		sources.writeFile(name+"/source.go", source)
		if err := scripttest.PublishModule(proxyDir, filepath.Join(sources.Dir, name), version); err != nil {
			t.Fatal(err)
		}
	}
	hostCache, err := gocmd.Go{Env: sources.Env}.Run(t.Context(), "env", "GOMODCACHE")
	if err != nil {
		t.Fatal(err)
	}
	env := sources.Env
	for name, value := range scripttest.ListOfflineVariables(proxyDir, strings.TrimSpace(string(hostCache)), t.TempDir()) {
		env = append(env, name+"="+value)
	}
	return env
}

// After random edits to the plugins, tags, replace directives and versions, a project that was generated
// incrementally gives the compiler the same inputs as a new one.
func TestIncrementalBuildEqualsCleanBuild(t *testing.T) {
	if testing.Short() {
		t.Skip("each round generates two projects")
	}
	t.Parallel()
	incremental, g := newTestProject(t), pluginGenerator{rand.New(rand.NewPCG(3, 4))}
	incremental.Env = publishTestModules(t)
	state := projectState{hasLocalPlugin: true, libReplacement: "old"}
	generateState(incremental, state, false)
	for range *roundCount {
		previous, clean := state, incremental
		state, clean.Dir = state.applyRandomEdit(g), t.TempDir()
		got, expected := generateState(incremental, state, state.kitVersion != previous.kitVersion), generateState(clean, state, true)
		for _, name := range slices.Sorted(maps.Keys(expected)) {
			if got[name] != expected[name] {
				t.Fatalf("after changing %+v to %+v, %s is:\n%s\nexpected:\n%s", previous, state, name, got[name], expected[name])
			}
		}
		t.Logf("%+v", state)
	}
}
