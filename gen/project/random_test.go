package project

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/gen/internal/gocmd"
	"github.com/bubgen/bubgen/internal/filesystem"
)

var setCount = flag.Int("sets", 150, "number of plugin sets in TestRandomPluginSets")

// A random set of plugins gets a diagnostic with a position exactly when the model predicts an error. Otherwise it
// compiles, and calls its constructors and hooks in the predicted order.
func TestRandomPluginSets(t *testing.T) {
	const perRound = 250
	for seed := 0; seed*perRound < *setCount; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			checkRandomSets(newTestProject(t), pluginGenerator{rand.New(rand.NewPCG(uint64(seed), 0))}, min(perRound, *setCount-seed*perRound))
		})
	}
}

func checkRandomSets(f testProject, g pluginGenerator, count int) {
	f.writeFile("go.mod", "module example.com/sets\n")
	f.writeFile("trace/trace.go", "package trace\nvar Hits []string\nfunc Hit(id string) { Hits = append(Hits, id) }\n")
	var pool []*fakePlugin
	for range 50 {
		pool = append(pool, g.generatePlugin(pool))
		f.writeFile(pool[len(pool)-1].id+"/plugin.go", pool[len(pool)-1].source)
	}
	byName := map[string]*fakeSet{}
	var all, validManifests []string
	for i := range count {
		name := fmt.Sprint("s", i)
		byName[name], all = g.generateSet(pool), append(all, name+".toml")
		f.writeFile(name+".toml", byName[name].formatManifest(name))
	}

	f.withProject(all, func(p *Project) {
		for _, b := range f.mustAnalyze(p).Brands {
			if b.Diagnostics.HasErrors() != byName[b.Name()].isInvalid() {
				f.Fatalf("expected an error: %t\n%s\n%v", byName[b.Name()].isInvalid(), byName[b.Name()].formatManifest(b.Name()), b.Diagnostics)
			}
			for _, problem := range b.Diagnostics {
				if !filesystem.Exists(problem.Pos.File) || problem.Pos.Line < 2 || problem.Pos.Col < 1 || problem.Fix == "" {
					f.Errorf("diagnostic has no position or no fix: %+v", problem)
				}
			}
			if !b.Diagnostics.HasErrors() {
				validManifests = append(validManifests, b.Name()+".toml")
			}
		}
	})
	f.withProject(validManifests, func(p *Project) {
		result := f.mustAnalyze(p)
		if err := p.Generate(f.Context(), result); err != nil {
			f.Fatal(err, result.Diagnostics())
		}
	})

	traces := traceAllSets(f, validManifests)
	for _, file := range validManifests {
		name := strings.TrimSuffix(file, ".toml")
		s, trace := byName[name], traces[name]
		if !s.isValidStartupOrder(trace["New"]) {
			f.Errorf("constructed %v for:\n%s", trace["New"], s.formatManifest(name))
		}
		for _, h := range listFakeHooks() {
			if expected := s.predictCalls(h); !slices.Equal(trace[h.name], expected) {
				f.Errorf("%s called %v, expected %v, for:\n%s", h.name, trace[h.name], expected, s.formatManifest(name))
			}
		}
	}
	f.Logf("%d sets ran as predicted, and %d were rejected", len(validManifests), count-len(validManifests))
}

// traceAllSets links the wiring of all manifests into one program, since linking each would take a hundred times
// as long. It returns the called plugins by set and hook.
func traceAllSets(f testProject, manifests []string) (traces map[string]map[string][]string) {
	var list strings.Builder
	for _, file := range manifests {
		name := strings.TrimSuffix(file, ".toml")
		wiring, err := os.ReadFile(filepath.Join(f.Dir, "cmd", name, "wiring.go"))
		if err != nil {
			f.Fatal(err)
		}
		f.writeFile("all/"+name+".go", strings.NewReplacer("func distribution(", "func "+name+"(", "func wire(", "func wire_"+name+"(", " wire,\n", " wire_"+name+",\n", "type wired ", "type wired_"+name+" ", "new(wired)", "new(wired_"+name+")").Replace(string(wiring)))
		fmt.Fprintf(&list, "%q: %[1]s(), ", name)
	}
	f.writeFile("all/main.go", `package main

import ("context"; "encoding/json"; "os"; "example.com/sets/trace")
import ("github.com/bubgen/bubgen/runtime/bub"; "github.com/bubgen/bubgen/runtime/kernel"; "github.com/bubgen/bubgen/runtime/skill")

var builtinSkills []skill.Skill

func main() {
	traces := map[string]map[string][]string{}
	for name, d := range map[string]kernel.Distribution{`+list.String()+`} {
		traces[name] = map[string][]string{}
		note := func(what string) { traces[name][what], trace.Hits = trace.Hits, nil }
		generated := d.Wire
		d.Wire = func(w *kernel.Wiring) error {
			err := generated(w)
			note("New")
			ctx, h := context.Background(), w.Hooks()
			h.BuildPrompt.Call(ctx, bub.TurnArgs{Message: new(bub.Envelope)}); note("BuildPrompt")
			h.LoadState.Call(ctx, bub.TurnArgs{}); note("LoadState")
			h.OnError.Call(ctx, bub.ErrorArgs{}); note("OnError")
			h.SystemPrompt.Call(ctx, bub.PromptArgs{}); note("SystemPrompt")
			h.BeforeToolCall.Call(ctx, bub.ToolCallArgs{}); note("BeforeToolCall")
			return err
		}
		if _, err := kernel.Start(d, kernel.Process{Dir: os.Args[1], Environ: []string{"HOME=" + os.Args[1]}}); err != nil {
			panic(err)
		}
	}
	json.NewEncoder(os.Stdout).Encode(traces)
}
`)
	g := gocmd.Go{Dir: f.Dir, Env: f.Env, Mod: "readonly"}
	out, err := g.Run(f.Context(), slices.Concat([]string{"run"}, g.BuildFlags(), []string{"./all", f.TempDir()})...)
	if err == nil {
		err = json.Unmarshal(out, &traces)
	}
	if err != nil {
		f.Fatal(err)
	}
	return traces
}
