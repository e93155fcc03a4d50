package main

import (
	"fmt"
	"path/filepath"
	"strings"
)

// dispatchOwnerSource declares the hookspecs, and a command that times calls of
// one. The command prints the seconds and the allocations per call.
const dispatchOwnerSource = `package owner

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/bubgen/bubgen/runtime/hook"
)

type Args struct{ Counter *int }

type Hooks struct {
	Compute hook.First[Args, *int]
	Notify  hook.Each[Args]
}

type Plugin struct{ hooks *Hooks }

func New(hooks *Hooks) *Plugin { return &Plugin{hooks} }

type MeasureArgs struct{ Table string }

//bub:command measure
func (p *Plugin) MeasureCalls(ctx context.Context, in MeasureArgs) (string, error) {
	const callCount = 2_000_000
	args := Args{new(int)}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	if in.Table == "first" {
		for range callCount {
			_, _ = p.hooks.Compute.Call(ctx, args)
		}
	} else {
		for range callCount {
			_ = p.hooks.Notify.Call(ctx, args)
		}
	}
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)
	if *args.Counter != callCount {
		return "", fmt.Errorf("%d of %d calls reached the last implementation", *args.Counter, callCount)
	}
	return fmt.Sprint(elapsed.Seconds()/callCount, (after.Mallocs-before.Mallocs)/callCount), nil
}
`

// dispatchPluginSource takes the plugin's index and the bodies of its two
// implementations. They are not inlined, or the compiler would remove the calls.
const dispatchPluginSource = `package p%d

import _ "local/acme/owner"

//go:noinline
func Compute(counter *int) (*int, error) { %s }

//go:noinline
func Notify(counter *int) error { %s }
`

// runDispatchSuite measures generated dispatch through ten plugins, of which only the last has an effect.
func runDispatchSuite(h *harness) {
	const pluginCount = 10
	dir := h.createDir("dispatch")
	h.writeFile(dir, "bub.toml", "name = \"acme\"\nplugins = [\"./owner\""+repeatFormat(pluginCount, `, "./p%d"`)+"]\n")
	h.writeFile(dir, "owner/owner.go", dispatchOwnerSource)
	// The first plugin in the manifest is called last.
	h.writeFile(dir, "p0/plugin.go", fmt.Sprintf(dispatchPluginSource, 0, "*counter++; return counter, nil", "*counter++; return nil"))
	for i := 1; i < pluginCount; i++ {
		h.writeFile(dir, fmt.Sprintf("p%d/plugin.go", i), fmt.Sprintf(dispatchPluginSource, i, "return nil, nil", "return nil"))
	}
	h.runCommand(h.newBubgenCommand(dir, "build"), "")
	agent := h.newIsolatedCommand(filepath.Join(dir, "dist", "acme"))

	for _, table := range []string{"first", "each"} {
		got := h.compareTrials(9, func() (s sample) {
			output, _ := h.captureOutput(agent.withArgs("run", ",measure "+table))
			_, reply, _ := strings.Cut(output, "\n") // The first line is the session's name.
			_, err := fmt.Sscan(reply, &s.seconds, &s.allocations)
			h.assertNoError(err)
			return s
		}, h.newPluggyTrial(table))
		workload := "a call through 10 implementations (" + table + ")"
		h.reportRatio(workload, got[0].toDuration(), "pluggy", got[1].toDuration(), 1.0/90)
		h.reportLimit(workload+", allocations", got[0].toAllocations(), 0)
	}
}

func (h *harness) newPluggyTrial(table string) trial {
	if h.python == "" {
		return nil
	}
	return func() (s sample) {
		output, _ := h.captureOutput(newToolCommand(".", h.python, "pluggy_calls.py", table))
		_, err := fmt.Sscan(output, &s.seconds)
		h.assertNoError(err)
		return s
	}
}
