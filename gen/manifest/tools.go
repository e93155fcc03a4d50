package manifest

import (
	"slices"

	"github.com/bubgen/bubgen/internal/toolpolicy"
)

// ToolPolicy holds the [tools] tables of a manifest and its bases.
type ToolPolicy struct {
	// Allow has one list of patterns per manifest that sets allow, the furthest base first.
	Allow         [][]StringValue
	Deny, Confirm []StringValue
}

// ToPolicy returns p without positions.
func (p ToolPolicy) ToPolicy() toolpolicy.Policy {
	listTexts := func(patterns []StringValue) (texts []string) {
		for _, pattern := range patterns {
			texts = append(texts, pattern.Text)
		}
		return texts
	}
	policy := toolpolicy.Policy{Deny: listTexts(p.Deny), Confirm: listTexts(p.Confirm)}
	for _, patterns := range p.Allow {
		policy.Allow = append(policy.Allow, listTexts(patterns))
	}
	return policy
}

// inheritFrom adds the restrictions of base, so that a derived manifest can only tighten them.
func (p *ToolPolicy) inheritFrom(base ToolPolicy) {
	p.Allow, p.Deny, p.Confirm = slices.Concat(base.Allow, p.Allow), slices.Concat(base.Deny, p.Deny), slices.Concat(base.Confirm, p.Confirm)
}

func (d *decoder) decodeTools(_ string, v *Value) {
	d.decodeTable("[tools]", v, keyDecoders{
		"allow":   func(k string, v *Value) { d.Tools.Allow = [][]StringValue{d.decodeStrings(k, v)} },
		"deny":    func(k string, v *Value) { d.Tools.Deny = d.decodeStrings(k, v) },
		"confirm": func(k string, v *Value) { d.Tools.Confirm = d.decodeStrings(k, v) },
	})
}
