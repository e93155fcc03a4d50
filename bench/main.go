// Command bench measures bubgen against its peers and baselines, and prints a Markdown table.
//
//	go run -C bench . [flags] [SUITE]...
//
// docs/performance.md describes the method. It runs on Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// A suite is a set of measurements that share their setup.
type suite struct {
	name, description string
	run               func(*harness)
}

// listSuites returns the suites in execution order. The slow ones are last, so that an
// interrupted run has the other results.
func listSuites() []suite {
	return []suite{
		{"dispatch", "a hook call, against pluggy", runDispatchSuite},
		{"turn", "a turn in process, against eino", runTurnSuite},
		{"run", "a complete process, against a baseline program, picoclaw and Python Bub", runProcessSuite},
		{"payload", "long contexts and long replies", runPayloadSuite},
		{"mcp", "an MCP call, and plugins that are listed but unused", runMCPSuite},
		{"stores", "long tapes on each store", runStoresSuite},
		{"gateway", "throughput, and 1,000 concurrent streams", runGatewaySuite},
		{"build", "rebuilds, against go build", runBuildSuite},
		{"authoring", "a new project, and run --watch", runAuthoringSuite},
		{"brands", "30 manifests in one command", runBrandsSuite},
		{"tools", "each tool, on a small and a tenfold input", runToolsSuite},
		{"search", "fs.grep on Go's source tree, against ripgrep", runSearchSuite},
		{"sandbox", "a sandboxed command, against a bare one", runSandboxSuite},
		{"commands", "every other command, on a small and a tenfold input", runCommandsSuite},
		{"audit", "reviewing a published plugin, against compiling it (slow)", runAuditSuite},
		{"scenarios", "bubgen test, against run processes and go build (slow)", runScenariosSuite},
		{"builders", "rebuilds, against ocb and xcaddy (slow)", runBuildersSuite},
		{"scale", "2,000 plugins, 500 tools, 1,000 skills (slow)", runScaleSuite},
		{"sessions", "memory after 100,000 sessions (slow)", runSessionsSuite},
		{"cold", "a first build with an empty cache (slow)", runColdSuite},
	}
}

// options holds the flags. A peer's option is the path of its program, or empty if it is not
// installed.
type options struct {
	runs                                 int
	page, chart, keep                    string
	python, picoclaw, pybub, ocb, xcaddy string
}

func main() {
	var o options
	flag.IntVar(&o.runs, "runs", 0, "repeat each measurement `N` times, instead of its default count")
	flag.StringVar(&o.page, "page", "", "replace the table between the markers of the Markdown `FILE`")
	flag.StringVar(&o.chart, "chart", "", "write a chart to the SVG `FILE`")
	flag.StringVar(&o.keep, "keep", "", "create the working directory `DIR` and keep it, for profiling")
	flag.StringVar(&o.python, "python", "", "the `PATH` of a Python that has pluggy")
	flag.StringVar(&o.picoclaw, "picoclaw", "", "the `PATH` of picoclaw")
	flag.StringVar(&o.pybub, "pybub", "", "the `PATH` of Python Bub's bub")
	flag.StringVar(&o.ocb, "ocb", "", "the `PATH` of the OpenTelemetry Collector builder, "+collectorVersion)
	flag.StringVar(&o.xcaddy, "xcaddy", "", "the `PATH` of xcaddy")
	flag.Usage = printUsage
	flag.Parse()

	selected := listSuites()
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(selected, func(s suite) bool { return s.name == name }) {
			fmt.Fprintf(os.Stderr, "bench: unknown suite %q\n", name)
			printUsage()
			os.Exit(2)
		}
	}
	if flag.NArg() > 0 {
		selected = slices.DeleteFunc(selected, func(s suite) bool { return !slices.Contains(flag.Args(), s.name) })
	}
	if err := runSuites(o, selected); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func printUsage() {
	fmt.Fprint(os.Stderr, "usage: go run -C bench . [flags] [SUITE]...\n\nSuites, all by default:\n")
	for _, s := range listSuites() {
		fmt.Fprintf(os.Stderr, "  %-10s %s\n", s.name, s.description)
	}
	fmt.Fprint(os.Stderr, "\nFlags, whose paths are relative to bench/:\n")
	flag.PrintDefaults()
}

// runSuites runs the selected suites, and saves the table after each. A failed suite does not
// stop the others. A missed goal is not an error.
func runSuites(o options, selected []suite) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	h := &harness{options: o, ctx: ctx, root: o.keep, programs: map[string]string{}}
	if o.keep != "" {
		err = os.Mkdir(o.keep, 0o700)
	} else {
		h.root, err = os.MkdirTemp("", "bench")
		defer os.RemoveAll(h.root)
	}
	if err != nil {
		return err
	}

	caption := describeMachine()
	fmt.Print(caption, "\n\n", tableHead)
	var failures []error
	for _, s := range selected {
		start := time.Now()
		if err := h.runSuite(s.run); err != nil {
			h.reportRow(row{workload: "suite `" + s.name + "`", problem: "failed"})
			fmt.Fprintf(os.Stderr, "bench: %s: %v\n", s.name, err)
			failures = append(failures, fmt.Errorf("the suite %s failed", s.name))
		}
		fmt.Fprintf(os.Stderr, "bench: %s took %s\n", s.name, time.Since(start).Round(time.Second))
		if err := saveResults(o, caption, h.rows); err != nil || ctx.Err() != nil {
			return errors.Join(append(failures, err, ctx.Err())...)
		}
	}
	return errors.Join(failures...)
}
