package audit

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/lockfile"
)

// A Report is the output of bubgen audit. It contains no path of the file system.
type Report struct {
	// OK is false if a plugin has more than its entry, and that was not accepted.
	OK      bool      `json:"ok"`
	Plugins []*Plugin `json:"plugins"`
}

// WriteJSON writes r as one object, in which an empty list is [] and not null.
func (r Report) WriteJSON(w io.Writer) error {
	return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.WithIndent("  ")), r)
}

// WriteText writes each plugin, followed by the differences from the lock file.
func (r Report) WriteText(w io.Writer) {
	for _, p := range r.Plugins {
		fmt.Fprintln(w, p.formatTitle())
		var tools []string
		for _, tool := range p.Tools {
			tools = append(tools, tool.Name+" ("+describeTool(tool)+")")
		}
		writeRow(w, "hooks", p.Hooks...)
		writeRow(w, "tools", tools...)
		p.writeCapabilities(w)
	}
	if slices.ContainsFunc(r.Plugins, (*Plugin).differsFromLock) {
		fmt.Fprintf(w, "\ndifferences from %s:\n", lockfile.FileName)
		WriteDifferences(w, r.Plugins, "  ")
	}
}

// WriteReview writes the part of p's entry that the names of its hooks and tools
// do not show: which tools are privileged or replace another, and its capabilities.
func (p *Plugin) WriteReview(w io.Writer) {
	for _, tool := range p.Tools {
		if tool.Privileged || tool.Replaces != nil {
			writeRow(w, "tool", tool.Name+": "+describeTool(tool))
		}
	}
	p.writeCapabilities(w)
}

func (p *Plugin) writeCapabilities(w io.Writer) {
	if len(p.Capabilities) == 0 {
		writeRow(w, "reaches", "nothing")
	}
	for _, finding := range p.Capabilities {
		writeRow(w, "reaches", string(finding.Capability)+": "+finding.FormatPath())
	}
}

func writeRow(w io.Writer, label string, items ...string) {
	if len(items) > 0 {
		fmt.Fprintf(w, "  %-9s %s\n", label, strings.Join(items, ", "))
	}
}

func (p *Plugin) formatTitle() string {
	if p.Origin == OriginModule {
		return p.Name + " (" + strings.TrimSpace(p.Package+" "+p.Version) + ")"
	}
	return p.Name + " (" + string(p.Origin) + ")"
}

func (p *Plugin) differsFromLock() bool { return p.IsNew || len(p.Differences) > 0 }

// WriteDifferences writes each of plugins that differs from the lock file, and its differences after indent.
// Everything that a plugin without an entry has is a difference.
func WriteDifferences(w io.Writer, plugins []*Plugin, indent string) {
	for _, p := range plugins {
		differences := p.Differences
		if p.IsNew {
			fmt.Fprintf(w, "%s is new\n", p.formatTitle())
			clone := *p
			clone.CompareWithLock(lockfile.File{Plugins: map[string]lockfile.Plugin{p.Package: {}}})
			differences = clone.Differences
		} else if p.differsFromLock() {
			fmt.Fprintln(w, p.formatTitle())
		}
		for _, d := range differences {
			fmt.Fprintf(w, "%s%s\n", indent, d)
		}
	}
}

// WriteMarkdown writes the differences from the lock file, followed by a table of the plugins.
func (r Report) WriteMarkdown(w io.Writer) {
	fmt.Fprint(w, "## Plugin audit\n\n")
	if slices.ContainsFunc(r.Plugins, (*Plugin).differsFromLock) {
		fmt.Fprintf(w, "These plugins differ from `%s`:\n\n```diff\n", lockfile.FileName)
		WriteDifferences(w, r.Plugins, "")
		fmt.Fprint(w, "```\n\n")
	} else {
		fmt.Fprintf(w, "No plugin differs from `%s`.\n\n", lockfile.FileName)
	}
	if !r.OK {
		fmt.Fprint(w, "Review the additions, then run `bubgen audit --accept ./...` and commit the result.\n\n")
	}
	fmt.Fprint(w, "| Plugin | Hooks | Tools | Capabilities |\n|---|---|---|---|\n")
	for _, p := range r.Plugins {
		var tools, capabilities []string
		for _, tool := range p.Tools {
			tools = append(tools, "`"+tool.Name+"` ("+describeTool(tool)+")")
		}
		for _, finding := range p.Capabilities {
			capabilities = append(capabilities, string(finding.Capability)+": `"+finding.FormatPath()+"`")
		}
		fmt.Fprintf(w, "| `%s` | %s | %s | %s |\n", p.formatTitle(), strings.Join(p.Hooks, ", "), strings.Join(tools, "<br>"), strings.Join(capabilities, "<br>"))
	}
}
