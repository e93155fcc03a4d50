// Package capability finds what a Go package can reach: the network, processes, files and so on.
//
// It builds a graph in which a declaration has an edge to each declaration that it names, from the
// files of every target. The graph ends at boundary packages: the standard library, x/sys, cobra and
// the SDK's contract. Their symbols are classified by the rules in rules.txt.
package capability

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/internal/gocmd"
)

// A Capability is a kind of access to the system or the agent.
type Capability string

// The capabilities. Unsafe is any code that the analysis cannot follow.
const (
	Network   Capability = "network"
	Exec      Capability = "exec"
	FileRead  Capability = "file-read"
	FileWrite Capability = "file-write"
	Env       Capability = "env"
	HostCalls Capability = "host-calls"
	Unsafe    Capability = "unsafe"
)

// ListAll returns every capability, in the order of reports.
func ListAll() []Capability {
	return []Capability{Network, Exec, FileRead, FileWrite, Env, HostCalls, Unsafe}
}

// Parse returns the capability called name.
func Parse(name string) (Capability, error) {
	if !slices.Contains(ListAll(), Capability(name)) {
		return "", fmt.Errorf("unknown capability %q", name)
	}
	return Capability(name), nil
}

// A Root is a package to analyze. All its declarations count as reachable.
type Root struct {
	Package string
	// Methods are the names of the methods that the generated code calls, which another package may declare.
	Methods []string
	// Dependencies are the packages whose New function supplies an argument of Package's.
	Dependencies []string
}

// A Finding is a capability with one chain of references that reaches it.
type Finding struct {
	Capability Capability `json:"name"`
	Path       []string   `json:"path"`
}

// FormatPath returns f.Path as "jira.Sync > helper.Run > os/exec.Command".
func (f Finding) FormatPath() string { return strings.Join(f.Path, " > ") }

// A Result is the analysis of one [Root].
type Result struct {
	// Findings are in the order of [ListAll].
	Findings []Finding
	// EditableDirs are the directories of the analyzed packages that go.sum does not pin.
	EditableDirs []string
	// IsIncomplete is true if an imported package could not be loaded, which is reported as [Unsafe].
	IsIncomplete bool
}

// Analyze returns a result for each of roots. The results do not depend on g.Target, nor on one another.
func Analyze(ctx context.Context, g gocmd.Go, roots []Root) ([]Result, error) {
	rules, err := parseRules(rulesText)
	if err != nil {
		return nil, err
	}
	paths := []string{contractPath}
	for _, root := range roots {
		paths = append(paths, root.Package)
	}
	packages, err := loadPackages(ctx, g, rules, paths)
	if err != nil {
		return nil, err
	}
	graph := newGraph(rules, packages)
	checker := newChecker(graph)
	if err := checker.checkAll(ctx); err != nil {
		return nil, err
	}
	results := make([]Result, len(roots))
	for i, root := range roots {
		search := newSearch()
		for _, pkg := range packages.listClosure(root.Package, contractPath) {
			results[i].IsIncomplete = results[i].IsIncomplete || pkg.isMissing()
			if pkg.isBoundary {
				search.addCallbacks(checker.listInterfaceMethods(pkg))
			} else if pkg.isEditable() {
				results[i].EditableDirs = append(results[i].EditableDirs, pkg.Dir)
			}
		}
		results[i].Findings = search.findCapabilities(graph, root)
	}
	return results, checker.readErr
}
