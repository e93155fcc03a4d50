package diag

import (
	"slices"
	"strings"

	"github.com/bubgen/bubgen/internal/suggest"
)

// An Edit replaces OldText with NewText on one line.
//
// A stage that reports an edit need not know how a manifest spells the value: Pos may be the opening
// quote of a string, or the last component of the dotted name OldText. Package fix makes both exact.
type Edit struct {
	Pos              Pos
	OldText, NewText string
}

// minCorrectableLength is the length of the shortest name that gets an edit. Any two shorter names are similar.
const minCorrectableLength = 3

// SetEdit sets d.Edit and returns d.
func (d *Diagnostic) SetEdit(pos Pos, oldText, newText string) *Diagnostic {
	d.Edit = &Edit{pos, oldText, newText}
	return d
}

// SetEditIfUnambiguous sets an edit that corrects name at pos if exactly one of candidates is a close match. It returns d.
func (d *Diagnostic) SetEditIfUnambiguous(pos Pos, name string, candidates []string) *Diagnostic {
	match, found := suggest.FindClosestMatch(name, candidates)
	others := slices.DeleteFunc(slices.Clone(candidates), func(candidate string) bool { return candidate == match })
	if _, ambiguous := suggest.FindClosestMatch(name, others); found && !ambiguous && match != name && len(name) >= minCorrectableLength {
		d.SetEdit(pos, name, match)
	}
	return d
}

// Suggest sets d.Fix to the candidate closest to name, or to fallback if none is close. If exactly one is
// close, it also sets an edit that corrects name at d.Pos. It returns d.
func (d *Diagnostic) Suggest(name string, candidates []string, fallback string) *Diagnostic {
	d.Fix = fallback
	return d.SuggestMember("", name, candidates)
}

// SuggestOneOf is [Diagnostic.Suggest] with a fallback that lists the candidates.
func (d *Diagnostic) SuggestOneOf(name string, candidates []string) *Diagnostic {
	return d.Suggest(name, candidates, "use one of: "+strings.Join(candidates, ", "))
}

// SuggestMember is [Diagnostic.Suggest] for the last component of the dotted name parent.name. An empty
// parent is the top level. If no candidate is close, d is unchanged.
func (d *Diagnostic) SuggestMember(parent, name string, candidates []string) *Diagnostic {
	match, found := suggest.FindClosestMatch(name, candidates)
	if !found {
		return d
	}
	if parent != "" {
		parent += "."
	}
	if d.SetEditIfUnambiguous(d.Pos, name, candidates); d.Edit != nil {
		d.SetEdit(d.Pos, parent+name, parent+match)
	}
	return d.Fixf("did you mean %s?", parent+match)
}
