// Package explain formats a plan as text, JSON or a Mermaid diagram.
package explain

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/plan"
	"github.com/bubgen/bubgen/internal/schema"
)

// A Report is the serializable form of a plan. Its JSON is the output of explain --format json.
type Report struct {
	Name        string `json:"name"`
	Version     string `json:"version,omitempty"`
	Description string `json:"description,omitempty"`
	// Plugins are in construction order.
	Plugins  []Plugin  `json:"plugins"`
	Hooks    []Hook    `json:"hooks"`
	Tools    []Tool    `json:"tools"`
	Skills   []Skill   `json:"skills"`
	Settings []Setting `json:"settings"`
}

// A Plugin describes one plugin. Needs names the plugins whose instances its constructor takes.
type Plugin struct {
	Name    string   `json:"name"`
	Package string   `json:"package"`
	Version string   `json:"version,omitempty"`
	Needs   []string `json:"needs,omitempty"`
}

// A Hook describes one table, with its implementations in call order.
type Hook struct {
	Name  string        `json:"name"`
	Owner string        `json:"owner"`
	Table analyze.Table `json:"table"`
	Calls []Call        `json:"calls"`
}

// A Call describes one implementation.
type Call struct {
	Plugin string `json:"plugin"`
	// Function is empty for the kernel's default and for a plugin's tools.
	Function string `json:"function,omitempty"`
	Position string `json:"position,omitempty"`
	Wrapper  bool   `json:"wrapper,omitempty"`
	// Unreachable is the reason that the implementation is never called, or empty.
	Unreachable string `json:"unreachable,omitempty"`
}

// A Tool is a //bub:tool or //bub:command function.
type Tool struct {
	Name        string         `json:"name"`
	Plugin      string         `json:"plugin"`
	Position    string         `json:"position"`
	Description string         `json:"description,omitempty"`
	Schema      *schema.Schema `json:"schema"`
	Command     bool           `json:"command,omitempty"`
	Privileged  bool           `json:"privileged,omitempty"`
	Unreachable string         `json:"unreachable,omitempty"`
	// Policy is the key of the manifest's [tools] table that applies: "allow", "deny" or "confirm".
	Policy string `json:"policy"`
	// When is the setting, or the function, that decides whether the tool is present.
	When string `json:"when,omitempty"`
}

// A Skill describes one packed skill.
type Skill struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Position    string `json:"position"`
	Files       int    `json:"files"`
}

// A Setting describes one setting. Manifest is the value that the manifest gives it.
type Setting struct {
	Name     string          `json:"name"`
	Plugin   string          `json:"plugin"`
	Type     string          `json:"type"`
	Variable string          `json:"variable"`
	Help     string          `json:"help,omitempty"`
	Default  string          `json:"default,omitempty"`
	Manifest json.RawMessage `json:"manifest,omitempty"`
	Secret   bool            `json:"secret,omitempty"`
	Locked   bool            `json:"locked,omitempty"`
}

// NewReport returns the report of p. formatPos formats each source position.
func NewReport(p *plan.Plan, formatPos func(diag.Pos) string) *Report {
	m := p.Manifest
	r := &Report{
		Name: m.Name.Text, Version: m.Version, Description: m.Description,
		Plugins: []Plugin{}, Tools: []Tool{}, Skills: []Skill{},
	}
	for _, plugin := range p.Startup {
		described := Plugin{Name: plugin.Name, Package: plugin.Path}
		if !plugin.Editable {
			described.Version = plugin.Version
		}
		for _, input := range plugin.Inputs {
			if input.From != nil && !input.IsHooks {
				described.Needs = append(described.Needs, input.From.Name)
			}
		}
		r.Plugins = append(r.Plugins, described)
	}
	for _, table := range p.Tables {
		r.Hooks = append(r.Hooks, describeTable(table, formatPos))
	}
	for _, tool := range p.Tools {
		described := Tool{
			Name: tool.ToolName, Plugin: tool.Plugin.Name, Position: formatPos(tool.Pos), Description: tool.Description,
			Schema: tool.Schema, Command: tool.Command, Privileged: tool.Privileged || tool.ReplacesPrivileged, Policy: describePolicy(tool),
		}
		described.When = describeCondition(p, tool)
		if tool.ReplacedBy != nil && !isReachable(p, tool) {
			described.Unreachable = tool.ReplacedBy.Plugin.Name + " has a tool of this name"
		}
		r.Tools = append(r.Tools, described)
	}
	for _, s := range p.Skills {
		r.Skills = append(r.Skills, Skill{Name: s.Name, Description: s.Description, Position: formatPos(s.Pos), Files: len(s.Files)})
	}
	for _, s := range p.Settings {
		r.Settings = append(r.Settings, Setting{
			Name: s.Key, Plugin: s.Plugin.Name, Type: analyze.FormatType(s.Type, ""), Variable: s.VariableName(m.Namespace), Help: s.Help,
			Default: s.Default, Manifest: json.RawMessage(s.Baked), Secret: s.Secret, Locked: s.Locked,
		})
	}
	return r
}

func describePolicy(tool *plan.Tool) string {
	switch {
	case tool.Denied:
		return "deny"
	case tool.NeedsApproval && !tool.Command: // Only an operator can call a command, and needs no approval.
		return "confirm"
	}
	return "allow"
}

// describeCondition returns the key of the setting, or the call, that tool's presence depends on, or "".
func describeCondition(p *plan.Plan, tool *plan.Tool) string {
	switch condition := tool.Condition; {
	case condition == nil:
		return ""
	case condition.Func != nil:
		return tool.Plugin.Name + "." + condition.Func.Name + "()"
	default:
		return p.Settings[slices.IndexFunc(p.Settings, func(s *plan.Setting) bool { return s.Setting == condition.Setting })].Key
	}
}

// isReachable reports whether every tool that replaces tool has a condition.
func isReachable(p *plan.Plan, tool *plan.Tool) bool {
	return !slices.ContainsFunc(p.Tools[:slices.Index(p.Tools, tool)], func(other *plan.Tool) bool {
		return other.ToolName == tool.ToolName && other.Condition == nil
	})
}

func describeTable(table *plan.Table, formatPos func(diag.Pos) string) Hook {
	h := Hook{Name: table.Spec.Name, Owner: table.Owner.Name, Table: table.Spec.Table, Calls: []Call{}}
	for _, entry := range table.Entries {
		call := Call{Plugin: entry.Plugin.Name}
		if impl := entry.Impl; impl != nil {
			call.Function, call.Position, call.Wrapper = impl.Name, formatPos(impl.Pos), impl.Wraps
		}
		if blocker := entry.BlockedBy; blocker != nil {
			reason := "always returns a result"
			if blocker.Impl.Wraps {
				reason = "never calls next"
			}
			call.Unreachable = fmt.Sprintf("%s.%s comes first and %s", blocker.Plugin.Name, blocker.Impl.Name, reason)
		}
		h.Calls = append(h.Calls, call)
	}
	if table.Spec.Default {
		h.Calls = append(h.Calls, Call{Plugin: plan.KernelName})
	}
	return h
}
