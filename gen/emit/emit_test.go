package emit

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/dave/jennifer/jen"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/plan"
)

func TestOnlyDifferingFilesGetBuildConstraints(t *testing.T) {
	newVariant := func(version string, targets ...manifest.Target) Variant {
		return Variant{Targets: targets, Plan: &plan.Plan{
			Manifest: &manifest.Manifest{File: "bub.toml", Version: version},
			Kernel:   &plan.Plugin{Package: &analyze.Package{Config: new(analyze.Config)}},
		}}
	}
	variants := []Variant{
		newVariant("1", manifest.Target{OS: "linux", Arch: "arm64"}, manifest.Target{OS: "darwin", Arch: "arm64"}),
		newVariant("2", manifest.Target{OS: "windows", Arch: "amd64"}),
	}
	for coversAllTargets, expected := range map[bool]string{
		true:  "bub.schema.json main.go scenario.schema.json skills.go wiring.linux-arm64.go wiring.windows-amd64.go",
		false: "bub.schema.json main.linux-arm64.go scenario.schema.json skills.linux-arm64.go wiring.linux-arm64.go wiring.windows-amd64.go",
	} {
		files, err := GeneratePackage(variants, coversAllTargets)
		if got := strings.Join(slices.Sorted(maps.Keys(files)), " "); err != nil || got != expected {
			t.Fatalf("got %q, %v; expected %q", got, err, expected)
		}
		prefix := FormatHeader("bub.toml") + "\n\n//go:build (darwin && arm64) || (linux && arm64)\n"
		if got := string(files["wiring.linux-arm64.go"]); !strings.HasPrefix(got, prefix) {
			t.Errorf("expected the prefix %q in:\n%s", prefix, got)
		}
	}
}

func TestAllocatedNamesDoNotConflict(t *testing.T) {
	scope := newFileScope(jen.NewFile("main"))
	var got []string
	for _, preferred := range []string{"guard", "guard", "my-plugin", "len", "type", "site"} {
		got = append(got, scope.allocateName(preferred))
	}
	if expected := []string{"guard", "guard2", "my_plugin", "len2", "type2", "site2"}; !slices.Equal(got, expected) {
		t.Errorf("got %q, expected %q", got, expected)
	}
}
