package project

import (
	"errors"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var editCount = flag.Int("edits", 60, "number of random edits in TestCacheHitMatchesFreshAnalysis")

// listFileVersions maps each file of a project to its possible contents. An empty string deletes the file.
func listFileVersions() map[string][]string {
	guard := `package guard

import ("embed"; "local/acme/place"; "local/acme/base")

//go:embed all:skills
var Skills embed.FS

type Plugin struct{ base.Base }

// Look looks.
//
//bub:tool look
func Look(in place.Place) string { return "one" }
`
	formatSkill := func(name, body string) string { return "---\nname: " + name + "\ndescription: Helps.\n---\n" + body }
	listVariants := func(text string, pairs ...string) []string {
		all := []string{text}
		for pair := range slices.Chunk(pairs, 2) {
			all = append(all, strings.Replace(text, pair[0], pair[1], 1))
		}
		return all
	}
	return map[string][]string{
		"bub.toml":  listVariants("name = \"acme\"\nextends = \"base.toml\"\nplugins = [\"./guard\"]\n", "\n", "\nversion = \"2\"\n", "]\n", "]\n[build]\ntags = [\"pro\"]\n"),
		"base.toml": listVariants("plugins = [\"echo\"]\nskills = [\"./skills\"]\n", "\n", "\nlocked = [\"verbose\"]\n"),
		"guard/guard.go": listVariants(guard, `"one"`, `"two"`, `return "one"`, "\n\treturn \"three\"\n", "Look looks.", "Look peers.",
			"tool look", "command look", "// Look looks.\n//\n", "", `return "one"`, "\n//bub:order first\nreturn \"\""),
		"guard/pro.go":                 {"", "//go:build pro\n\npackage guard\n\nfunc OnError() {}\n"},
		"guard/skills/inner/SKILL.md":  {formatSkill("inner", "one"), formatSkill("inner", "two")},
		"guard/skills/inner/notes.txt": {"", "notes"},
		"place/place.go":               listVariants("package place\n\nimport \"local/acme/unit\"\n\ntype Place struct {\n\t// Size.\n\tSize unit.Size\n}\n", "// Size.", "// Width."),
		"unit/unit.go":                 listVariants("package unit\n\ntype Size int\n", "int", "string"),
		"base/base.go":                 listVariants("package base\n\ntype Base struct{}\n", "{}\n", "{}\n\nfunc (Base) LoadState() {}\n"),
		"skills/outer/SKILL.md":        {formatSkill("outer", "one"), formatSkill("outer", "two"), formatSkill("renamed", "one")},
		"skills/outer/run.sh":          {"", "#!/bin/sh\n"},
		"skills/more/SKILL.md":         {"", formatSkill("more", "")},
		"cmd/acme/skills.go":           {""},
	}
}

// After any sequence of edits, a cache hit implies that a fresh analysis finds the same warnings and no changes.
func TestCacheHitMatchesFreshAnalysis(t *testing.T) {
	t.Parallel()
	f, random, fileVersions := newTestProject(t), rand.New(rand.NewPCG(1, 2)), listFileVersions()
	paths := slices.Sorted(maps.Keys(fileVersions))
	for _, path := range paths {
		f.writeFile(path, fileVersions[path][0])
	}
	hitCount := 0
	for range *editCount {
		path := paths[random.IntN(len(paths))]
		f.writeFile(path, fileVersions[path][random.IntN(len(fileVersions[path]))])

		isCached, warnings := false, ""
		f.withProject(nil, func(p *Project) {
			result := p.newResult()
			isCached, warnings = p.loadCache(t.Context(), result.Modules[0]), result.Diagnostics().Error()
		})
		f.withProject(nil, func(p *Project) {
			result := f.mustAnalyze(p)
			if changes := result.Modules[0].Changes; isCached {
				if hitCount++; result.Err() != nil || len(changes) > 0 || result.Diagnostics().Error() != warnings {
					t.Fatalf("cache hit after editing %s, but a fresh analysis changes %v and reports: %v", path, changes.Paths(), result.Diagnostics())
				}
			} else if err := p.Generate(t.Context(), result); err == nil {
				p.SaveCache(t.Context(), result)
			} else if !errors.Is(err, ErrDiagnostics) {
				t.Fatal(err)
			}
		})
	}
	if t.Logf("%d of %d edits were cache hits", hitCount, *editCount); hitCount == 0 {
		t.Error("no cache hit, so nothing was compared")
	}
}

func TestCacheIgnoresFunctionBodiesButNotBuildSettings(t *testing.T) {
	t.Parallel()
	f := newTestProject(t)
	f.writeFile("bub.toml", "name = \"acme\"\nplugins = [\"./model\"]\n")
	f.writeFile("model/model.go", "package model\n\nfunc RunModel() string { return \"one\" }\n")
	assertCacheHit := func(expected bool) {
		t.Helper()
		f.withProject(nil, func(p *Project) {
			if got := p.loadCache(t.Context(), p.newResult().Modules[0]); got != expected {
				t.Errorf("cache hit = %t, expected %t", got, expected)
			}
		})
	}
	f.withProject(nil, func(p *Project) {
		result := f.mustAnalyze(p)
		if _, err := p.Build(t.Context(), result, ""); err != nil {
			t.Fatal(err, result.Diagnostics())
		}
	})
	f.writeFile("model/model.go", "package model\n\nfunc RunModel() string {\n\treturn \"two\"\n}\n")
	assertCacheHit(true)
	env := f.Env
	for _, change := range []string{"GOARCH=riscv64", "CGO_ENABLED=1", "GOFLAGS=-tags=other"} {
		f.Env = slices.Concat(env, []string{change})
		assertCacheHit(false)
	}
}
