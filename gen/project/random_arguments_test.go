package project

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/bubgen/bubgen/gen/internal/gocmd"
)

var argumentSeed = flag.Uint64("argument-seed", 1, "seed of TestRandomArguments")

// toolRunner replaces the generated main. For each tool, it prints the schema that the model would be sent, and
// the outcome of each call in calls.json.
const toolRunner = `package main

import (
	"context"
	"encoding/json"
	"os"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel"
)

func main() {
	agent, err := kernel.Start(distribution(), kernel.Process{Dir: os.Args[1], Environ: []string{"HOME=" + os.Args[1]}, Now: time.Now})
	if err != nil {
		panic(err)
	}
	var calls map[string][]string
	text, _ := os.ReadFile("calls.json")
	json.Unmarshal(text, &calls)
	ctx, state := context.Background(), &bub.State{Message: new(bub.Envelope)}
	tools, _ := agent.Host.Tools(ctx, state)
	report := map[string]any{}
	for _, tool := range tools {
		var outcomes []map[string]any
		for _, arguments := range calls[tool.Name] {
			result := agent.Host.CallTool(ctx, state, &bub.ToolCall{Name: tool.Name, Arguments: []byte(arguments)})
			outcomes = append(outcomes, map[string]any{"Text": result.String(), "IsRejected": bub.KindOf(result.Err) == bub.ErrorInvalidInput})
		}
		report[tool.Name] = map[string]any{"Schema": tool.Schema, "Outcomes": outcomes}
	}
	json.NewEncoder(os.Stdout).Encode(report)
}
`

// For random argument types and values, an independent validator accepts a value exactly when the tool runs, and
// the tool then receives every part of it. No sample needs one of the documented coercions.
func TestRandomArguments(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles an agent")
	}
	t.Parallel()
	const toolCount, samplesPerTool = 120, 60
	g := &typeGenerator{Rand: rand.New(rand.NewPCG(*argumentSeed, 0))}
	var functions strings.Builder
	samples, calls := map[string][]sample{}, map[string][]string{}
	for i := range toolCount {
		name, args := fmt.Sprint("Tool", i), g.generateStructType(i%4)
		fmt.Fprintf(&functions, "// %s dumps.\n//\n//bub:tool %[1]s\nfunc %[1]s(args %s) string { return Dump(reflect.ValueOf(args)) }\n", name, args.source)
		for range samplesPerTool {
			s := args.generateSample(0)
			samples[name], calls[name] = append(samples[name], s), append(calls[name], s.text)
		}
	}

	f := newTestProject(t)
	encodedCalls, _ := json.Marshal(calls)
	f.writeFile("calls.json", string(encodedCalls))
	f.writeFile("go.mod", "module example.com/arguments\n")
	f.writeFile("bub.toml", "name = 'acme'\nplugins = ['./tools']\n")
	f.writeFile("tools/tools.go", argumentPrelude+strings.Join(g.declarations, "")+functions.String())
	f.withProject(nil, func(p *Project) {
		if result := f.mustAnalyze(p); p.Generate(f.Context(), result) != nil {
			t.Fatal(result.Diagnostics())
		}
	})
	f.writeFile("cmd/acme/main.go", toolRunner)
	command := gocmd.Go{Dir: f.Dir, Env: f.Env, Mod: "readonly"}
	output, err := command.Run(f.Context(), slices.Concat([]string{"run"}, command.BuildFlags(), []string{"./cmd/acme", t.TempDir()})...)
	var report map[string]struct {
		Schema   json.RawMessage
		Outcomes []struct {
			Text       string
			IsRejected bool
		}
	}
	if err != nil || json.Unmarshal(output, &report) != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	acceptedCount, rejectedCount := 0, 0
	for name, tool := range report {
		compiled := compileSchema(t, tool.Schema)
		for i, outcome := range tool.Outcomes {
			s := samples[name][i]
			value, err := jsonschema.UnmarshalJSON(strings.NewReader(s.text))
			if err != nil {
				t.Fatal(err)
			}
			if err = compiled.Validate(value); err == nil && outcome.Text == s.expected {
				acceptedCount++
			} else if err != nil && outcome.IsRejected {
				rejectedCount++
			} else {
				t.Fatalf("schema %s\narguments %s\nvalidator: %v\ngot      %s\nexpected %s", tool.Schema, s.text, err, outcome.Text, s.expected)
			}
		}
	}
	t.Logf("%d calls were accepted, and %d were rejected", acceptedCount, rejectedCount)
	if total := toolCount * samplesPerTool; acceptedCount+rejectedCount != total || min(acceptedCount, rejectedCount) < total/5 {
		t.Errorf("expected %d calls, with at least a fifth of each outcome", total)
	}
}
