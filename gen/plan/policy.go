package plan

import (
	"slices"
	"strconv"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/internal/toolpolicy"
)

// applyToolPolicy sets Denied and NeedsApproval on each tool, and reports the patterns that cannot take effect.
func (p *planner) applyToolPolicy() {
	declared, policy := p.Manifest.Tools, p.Manifest.Tools.ToPolicy()
	var names []string
	for _, tool := range p.Tools {
		names = append(names, tool.ToolName)
		tool.Denied, tool.NeedsApproval = policy.IsDenied(tool.ToolName), toolpolicy.MatchesAny(policy.Confirm, tool.ToolName)
	}
	for _, pattern := range slices.Concat(slices.Concat(declared.Allow...), declared.Deny, declared.Confirm, p.listBakedPatterns()) {
		p.checkToolPattern(pattern, names)
	}
	for i, patterns := range declared.Allow {
		inherited := toolpolicy.Policy{Allow: policy.Allow[:i]}
		for _, pattern := range patterns {
			matched := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !toolpolicy.Matches(pattern.Text, name) })
			if len(matched) > 0 && !slices.ContainsFunc(matched, func(name string) bool { return !inherited.IsDenied(name) }) {
				p.problems.Errorf(diag.InvalidToolPattern, pattern.Pos, "%s cannot be allowed: a base manifest's allow list excludes it", pattern.Text).
					Fixf("remove it; a derived manifest can only narrow allow")
			}
		}
	}
}

// HoldsToolPatterns reports whether s is one of the kernel's lists of tool patterns.
func (s *Setting) HoldsToolPatterns() bool {
	return s.Plugin.Name == KernelName && slices.Contains([]string{"guest_tools", "tools.deny", "tools.confirm"}, s.Key)
}

// listBakedPatterns returns the tool patterns that the manifest's [config] table gives to the kernel's settings.
func (p *planner) listBakedPatterns() (patterns []manifest.StringValue) {
	for _, s := range p.Settings {
		if s.Baked == "" || !s.HoldsToolPatterns() {
			continue
		}
		field := s.Field()
		texts, isList := field.Value.(*[]string)
		if !isList || field.SetJSON(s.Baked) != nil { // bakeValue has reported an invalid value.
			continue
		}
		for i, text := range *texts {
			patterns = append(patterns, manifest.StringValue{Text: text, SourceLocation: s.bakedFrom.Find([]string{strconv.Itoa(i)}).SourceLocation})
		}
	}
	return patterns
}

// checkToolPattern reports pattern if it is invalid, or if it matches none of names and either is a near miss of one
// or no plugin provides tools at run time.
func (p *planner) checkToolPattern(pattern manifest.StringValue, names []string) {
	if err := toolpolicy.CheckPattern(pattern.Text); err != nil {
		p.problems.Errorf(diag.InvalidToolPattern, pattern.Pos, "%q cannot match a tool's name", pattern.Text).Fixf("%v", err)
		return
	}
	isMatched := slices.ContainsFunc(names, func(name string) bool { return toolpolicy.Matches(pattern.Text, name) })
	if isMatched || p.incomplete || p.refersToExcludedPlugin(pattern, false) {
		return
	}
	if intended, isNearMiss := toolpolicy.FindIntendedPattern(pattern.Text, names); isNearMiss {
		p.problems.Errorf(diag.UnknownTool, pattern.Pos, "%s matches no tool", pattern.Text).
			Fixf("did you mean %s?", intended).SetEditIfUnambiguous(pattern.Pos, pattern.Text, append(slices.Clip(names), intended))
	} else if !slices.ContainsFunc(p.findToolTable().Entries, func(e *Entry) bool { return e.Impl != nil }) {
		p.problems.Errorf(diag.UnknownTool, pattern.Pos, "%s matches no tool, and no plugin provides tools at run time", pattern.Text).
			Fixf("remove it, or add the plugin that has the tool; bubgen explain lists the tools")
	}
}
