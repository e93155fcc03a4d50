package cli

import (
	"runtime/debug"
	"slices"
	"testing"
)

func TestResolveModulesSelectsTheLongestPrefix(t *testing.T) {
	t.Parallel()
	build := &debug.BuildInfo{
		Main: debug.Module{Path: "acme", Version: "(devel)"},
		Deps: []*debug.Module{
			{Path: "example.com/a", Version: "v1.0.0", Replace: &debug.Module{Path: "./a", Version: "(devel)"}},
			{Path: "example.com/a/b", Version: "v2.0.0", Replace: &debug.Module{Path: "example.com/fork", Version: "v2.0.1", Sum: "h1:x"}},
		},
	}
	expected := []PluginReport{
		{"b", "example.com/a/b", "example.com/a/b", "v2.0.1"},
		{"bc", "example.com/a/bc", "example.com/a", "v1.0.0"},
		{"guard", "acme/plugins/guard", "acme", "(devel)"},
	}
	var got []PluginReport
	for _, p := range expected {
		got = append(got, PluginReport{Name: p.Name, Package: p.Package})
	}
	if resolveModules(got, build); !slices.Equal(got, expected) {
		t.Errorf("got %v, expected %v", got, expected)
	}
}
