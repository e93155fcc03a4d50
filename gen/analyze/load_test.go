package analyze_test

import (
	"path/filepath"
	"testing"

	"github.com/bubgen/bubgen/gen/analyze"
)

func listLoadCases() []testCase {
	assertCompileErrors := func(t *testing.T, pkg *analyze.Package) { assertEqual(t, pkg.HasCompileErrors, true) }
	return []testCase{{
		name:     "typeerror",
		source:   "func LoadStat() { undefinedName() }",
		expected: []string{"compile-error at undefinedName"},
		check:    assertCompileErrors,
	}, {
		name:     "importstypeerror",
		source:   `import _ "` + testModule + `/typeerror"`,
		expected: []string{"compile-error at undefinedName"},
		check:    assertCompileErrors,
	}, {
		name:       "excluded",
		extraFiles: map[string]string{"plugin.go": "//go:build never\n\npackage excluded"},
		check: func(t *testing.T, pkg *analyze.Package) {
			assertEqual(t, pkg.MissingReason, "build constraints exclude all its files")
		},
	}, {
		name:   "cgofiles",
		source: "type Plugin struct{ base }\ntype base struct{}\ntype helper struct{}\nfunc LoadState() {}",
		extraFiles: map[string]string{
			"a.go": "package cgofiles\nimport \"C\"\nfunc BeforeToolCall() {}\nfunc (*base) OnError() {}\nfunc (helper) SaveState() {}\nfunc Helper() {}\n//bub:ignore\nfunc SaveState() {}",
			"b.go": "//go:build cgo\n\npackage cgofiles\n//bub:tool count\nfunc Count() {}",
			"c.go": "//go:build cgo && never\n\npackage cgofiles\nfunc SystemPrompt() {}",
		},
		expected: []string{"cgo-disabled at BeforeToolCall", "cgo-disabled at OnError", "cgo-disabled at Count"},
	}, {
		name: "cgofallback",
		extraFiles: map[string]string{
			"a.go": "package cgofallback\nimport \"C\"\nfunc LoadState() {}",
			"b.go": "//go:build !cgo\n\npackage cgofallback\nfunc LoadState() {}",
		},
	}, {
		name:   "promotedalias",
		source: `import "` + testModule + "/promotedalias/internal/core\"\ntype Plugin = core.Plugin\ntype Args = core.Args",
		extraFiles: map[string]string{
			"internal/core/core.go": "package core\ntype Plugin struct{}\ntype Args struct{ Name string }\n// Find finds.\n//\n//bub:tool find\nfunc (Plugin) Find(*Args) {}",
		},
		check: func(t *testing.T, pkg *analyze.Package) {
			assertEqual(t, analyze.FindInaccessibleObject(pkg.Tools[0].Args, testModule+"/cmd/acme"), nil)
		},
	}, {
		name:     "provides",
		source:   "//bub:provides a b\nfunc ProvideChannels() []bub.Channel { return nil }\n//bub:provides c\nfunc OnError() {}",
		expected: []string{"misplaced-directive at bub:provides"},
		check:    func(t *testing.T, pkg *analyze.Package) { assertEqual(t, pkg.Impls[1].Provides, []string{"a", "b"}) },
	}, {
		name:       "skills",
		source:     "//go:embed other.txt\nvar other embed.FS\n//go:embed all:skills\nvar Skills embed.FS",
		extraFiles: map[string]string{"other.txt": "x", "skills/a/SKILL.md": "x"},
		check: func(t *testing.T, pkg *analyze.Package) {
			assertEqual(t, pkg.Skills.Files, []string{filepath.Join(pkg.Dir, "skills", "a", "SKILL.md")})
		},
	}, {
		name:       "omittedskillfile",
		source:     "//go:embed skills\nvar Skills embed.FS",
		extraFiles: map[string]string{"skills/a/SKILL.md": "x", "skills/a/__init__.py": "x"},
		expected:   []string{"omitted-skill-file at Skills"},
	}}
}
