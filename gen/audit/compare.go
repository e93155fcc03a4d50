package audit

import (
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/lockfile"
)

// A Difference is one way in which a plugin differs from its entry.
type Difference struct {
	// IsGain is true if the plugin has more than its entry, which requires a review.
	IsGain bool `json:"gained"`
	// Kind is "hook", "tool" or "capability".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Detail is a capability's path, or describes a tool.
	Detail string `json:"detail,omitempty"`
}

// String returns d as a line of a diff.
func (d Difference) String() string {
	if d.IsGain {
		return "+ " + d.describeSubject()
	}
	return "- " + d.describeSubject()
}

func (d Difference) describeSubject() string {
	return strings.TrimSuffix(d.Kind+" "+d.Name+": "+d.Detail, ": ")
}

// CompareWithLock sets p.IsNew and p.Differences. p.Capabilities must be set.
func (p *Plugin) CompareWithLock(lock lockfile.File) {
	entry, hasEntry := lock.Plugins[p.Package]
	if p.IsNew = !hasEntry && p.Origin == OriginModule; !hasEntry || p.Origin != OriginModule {
		return
	}
	addDifferenceIf := func(differs bool, d Difference) {
		if differs {
			p.Differences = append(p.Differences, d)
		}
	}
	for _, hook := range p.Hooks {
		addDifferenceIf(!slices.Contains(entry.Hooks, hook), Difference{true, "hook", hook, ""})
	}
	for _, tool := range p.Tools {
		old := findTool(entry.Tools, tool.Name)
		if addDifferenceIf(old == nil, Difference{true, "tool", tool.Name, describeTool(tool)}); old == nil {
			continue
		}
		addDifferenceIf(old.Privileged && !tool.Privileged, Difference{true, "tool", tool.Name, "no longer privileged"})
		addDifferenceIf(!old.Privileged && tool.Privileged, Difference{false, "tool", tool.Name, "now privileged"})
		addDifferenceIf(old.Command && !tool.Command, Difference{true, "tool", tool.Name, "no longer only a command"})
		addDifferenceIf(!old.Command && tool.Command, Difference{false, "tool", tool.Name, "now only a command"})
		for _, replaced := range tool.Replaces {
			addDifferenceIf(!slices.Contains(old.Replaces, replaced), Difference{true, "tool", tool.Name, "replaces that of " + replaced})
		}
	}
	for _, finding := range p.Capabilities {
		addDifferenceIf(!slices.Contains(entry.Capabilities, finding.Capability), Difference{true, "capability", string(finding.Capability), finding.FormatPath()})
	}

	current := p.NewEntry(entry)
	for _, hook := range entry.Hooks {
		addDifferenceIf(!slices.Contains(current.Hooks, hook), Difference{false, "hook", hook, ""})
	}
	for _, tool := range entry.Tools {
		addDifferenceIf(p.findTool(tool.Name) == nil, Difference{false, "tool", tool.Name, ""})
	}
	for _, name := range entry.Capabilities {
		addDifferenceIf(!slices.Contains(current.Capabilities, name), Difference{false, "capability", string(name), ""})
	}
}

func describeTool(tool lockfile.Tool) string {
	text := "unprivileged"
	switch {
	case tool.Command:
		text = "command"
	case tool.Privileged:
		text = "privileged"
	}
	if tool.Replaces != nil {
		text += ", replaces that of " + strings.Join(tool.Replaces, " and ")
	}
	return text
}

// HasGains reports whether p has more than its entry.
func (p *Plugin) HasGains() bool {
	return slices.ContainsFunc(p.Differences, func(d Difference) bool { return d.IsGain })
}

// ReportGains returns an error at pos, the plugin's manifest entry, for each thing that p has beyond its entry in lock.
func (p *Plugin) ReportGains(pos diag.Pos, lock lockfile.Stored) (problems diag.List) {
	for _, d := range p.Differences {
		if d.IsGain {
			problems.Errorf(diag.UnreviewedPlugin, pos, "%s has more than %s records: %s", p.Name, lockfile.FileName, d.describeSubject()).
				Notef(lock.FindString(p.Package), "its entry is here").
				Fixf("review the change, then run bubgen audit --accept; or return to the reviewed version")
		}
	}
	return problems
}
