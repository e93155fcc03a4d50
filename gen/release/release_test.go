package release

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/bubgen/bubgen/gen/internal/gocmd"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/pack"
	"github.com/bubgen/bubgen/runtime/skill"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func discardStep(string) func() { return func() {} }

// newSmallBuild returns the build of a program that links quickly and has one dependency.
func newSmallBuild(t *testing.T) Build {
	files := []skill.File{{Path: skill.FileName, Data: "Keep notes."}}
	notes := pack.Skill{Name: "notes", Description: `Keeps <"notes">.`, Sum: skill.ComputeSum(files)}
	return Build{
		Go: gocmd.Go{Env: must(BuildEnviron(t.Context(), os.Environ())), Mod: "readonly"}, VersionVar: "main.version",
		Programs: []*Program{{
			Name: "small", Version: "1.0.0", Package: "./testdata/small",
			Editions: []Edition{{Target: gocmd.DefaultTarget(nil), Plugins: []string{"example.com/guard"}, Skills: []pack.Skill{notes}}},
		}},
	}
}

// readDirContents returns the content of each entry of dir, by name.
func readDirContents(dir string) map[string]string {
	all := map[string]string{}
	for _, entry := range must(os.ReadDir(dir)) {
		data, _ := os.ReadFile(filepath.Join(dir, entry.Name())) // A directory's content is empty.
		all[entry.Name()] = string(data)
	}
	return all
}

// loadCycloneDXSchema returns the schema with the URL address from the CycloneDX module.
func loadCycloneDXSchema(t *testing.T, address string) *jsonschema.Resolved {
	module := must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/CycloneDX/cyclonedx-go").Output())
	load := func(u *url.URL) (*jsonschema.Schema, error) {
		// One schema file has an extra letter in its name.
		stem, _, _ := strings.Cut(path.Base(u.Path), ".json")
		matches := must(filepath.Glob(filepath.Join(strings.TrimSpace(string(module)), "schema", stem+"*.json")))
		if len(matches) != 1 {
			t.Fatalf("for %s, the module has %v", u, matches)
		}
		schema := new(jsonschema.Schema)
		return schema, json.Unmarshal(must(os.ReadFile(matches[0])), schema)
	}
	return must(must(load(must(url.Parse(address)))).Resolve(&jsonschema.ResolveOptions{Loader: load}))
}

func TestSBOMIsValidAndListsModulesAndSkills(t *testing.T) {
	build := newSmallBuild(t)
	result := must(BuildArtifacts(t.Context(), Options{Dir: t.TempDir()}, discardStep, build))
	text := must(os.ReadFile(result.Files[0]))
	var document map[string]any
	var bom cdx.BOM
	if err := errors.Join(json.Unmarshal(text, &document), json.Unmarshal(text, &bom)); err != nil {
		t.Fatal(err)
	}
	schema := loadCycloneDXSchema(t, bom.JSONSchema)
	if err := schema.Validate(document); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	document["components"].([]any)[0].(map[string]any)["type"] = "skill"
	if schema.Validate(document) == nil {
		t.Fatal("the validator accepts a type that the schema lacks")
	}

	var refs []string
	for _, c := range *bom.Components {
		refs = append(refs, c.BOMRef)
	}
	if expected := []string{"module:stdlib", "module:golang.org/x/mod", "skill:notes"}; !slices.Equal(refs, expected) || !slices.Equal(*(*bom.Dependencies)[0].Dependencies, expected) {
		t.Fatalf("expected %v in:\n%s", expected, text)
	}
	for _, c := range (*bom.Components)[:2] {
		if c.Licenses == nil || len(*c.Licenses) != 1 || (*c.Licenses)[0].License.ID != "BSD-3-Clause" {
			t.Errorf("expected %s to be BSD-3-Clause in:\n%s", c.Name, text)
		}
	}
	if got, expected := (*(*bom.Components)[2].Hashes)[0].Value, build.Programs[0].Editions[0].Skills[0].Sum; got != expected {
		t.Errorf("the skill's hash is %s, expected %s", got, expected)
	}
}

func TestSBOMListsReplacementModule(t *testing.T) {
	for expected, replacement := range map[string]*debug.Module{
		"pkg:golang/example.com/lib@v2.0.0%2Bincompatible": nil,
		"pkg:golang/example.com/fork@v1.0.1":               {Path: "example.com/fork", Version: "v1.0.1"},
	} {
		if got := newModuleComponent(&debug.Module{Path: "example.com/lib", Version: "v2.0.0+incompatible", Replace: replacement}).PackageURL; got != expected {
			t.Errorf("got %s, expected %s", got, expected)
		}
	}
}

func TestFailedRenameRestoresPreviousRelease(t *testing.T) {
	dir := t.TempDir()
	must(BuildArtifacts(t.Context(), Options{Dir: dir}, discardStep, newSmallBuild(t)))
	// The last rename fails after the others have succeeded.
	blockingDir := filepath.Join(dir, checksumsName)
	if err := errors.Join(os.Remove(blockingDir), os.MkdirAll(filepath.Join(blockingDir, "mine"), 0o777)); err != nil {
		t.Fatal(err)
	}
	before := readDirContents(dir)
	if _, err := BuildArtifacts(t.Context(), Options{Dir: dir, Version: "1.0.0"}, discardStep, newSmallBuild(t)); err == nil || !strings.Contains(err.Error(), checksumsName) {
		t.Errorf("got %v, expected an error that names the file", err)
	}
	if !maps.Equal(readDirContents(dir), before) || len(readDirContents(blockingDir)) != 1 {
		t.Errorf("the directory changed, and contains %v", slices.Sorted(maps.Keys(readDirContents(dir))))
	}
}

func TestCanceledFirstReleaseLeavesNoFiles(t *testing.T) {
	parent := t.TempDir()
	ctx, interrupt := context.WithCancel(t.Context())
	cancelAfterFirstStep := func(string) func() { return interrupt }
	if _, err := BuildArtifacts(ctx, Options{Dir: filepath.Join(parent, "dist")}, cancelAfterFirstStep, newSmallBuild(t)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if remaining := readDirContents(parent); len(remaining) > 0 {
		t.Errorf("remaining entries: %v", remaining)
	}
}

func TestNewStageRemovesOnlyUnlockedStages(t *testing.T) {
	dir := t.TempDir()
	running, killed := must(newStage(dir)), must(newStage(dir))
	if err := errors.Join(killed.lock.Unlock(), must(newStage(dir)).close()); err != nil {
		t.Fatal(err)
	}
	if remaining := slices.Collect(maps.Keys(readDirContents(dir))); !slices.Equal(remaining, []string{filepath.Base(running.dir)}) {
		t.Errorf("remaining entries: %v, expected only %s", remaining, running.dir)
	}
	if err := running.close(); err != nil {
		t.Error(err)
	}
}

func TestEnvironKeepsOnlyModuleSettings(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "env")
	if err := os.WriteFile(saved, []byte("GOPRIVATE=saved.example\nGONOSUMDB=saved.example\nGOFLAGS=-race\nGOARM64=v9.0\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	env := must(BuildEnviron(t.Context(), append(os.Environ(), "GOENV="+saved, "GOPRIVATE=", "GONOSUMDB=shell.example", "GOEXPERIMENT=nonsense", "CGO_ENABLED=1")))
	got := must(gocmd.Go{Env: env, Target: manifest.Target{OS: "linux", Arch: "arm64"}}.Run(t.Context(), "env", "GOPRIVATE", "GONOSUMDB", "GOFLAGS", "GOARM64", "GOEXPERIMENT", "CGO_ENABLED"))
	if expected := "saved.example\nshell.example\n\nv8.0\n\n0\n"; string(got) != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}
