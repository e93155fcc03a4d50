package analyze

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
)

const directivePrefix = "//bub:"

// A directive is one //bub: line of a doc comment.
type directive struct {
	// text is the whole comment.
	text string
	name string
	args []string
	pos  diag.Pos
}

// getPlacementHints returns, for each known directive, the fix hint for a misplaced one.
func getPlacementHints() map[string]string {
	const onFunction = "put it directly above an exported function, or an exported method of the plugin's instance"
	return map[string]string{
		"tool":     onFunction,
		"command":  onFunction,
		"review":   onFunction,
		"order":    "put it directly above a hook's implementation",
		"provides": "put it directly above an implementation of " + ModelHook + " or " + ChannelHook,
		"section":  "put it directly above the Config type",
		"ignore":   "",
	}
}

func (p *Program) parseDirective(c *ast.Comment) (directive, bool) {
	text, ok := strings.CutPrefix(c.Text, directivePrefix)
	words := append(strings.Fields(text), "")
	return directive{c.Text, words[0], words[min(1, len(words)-1) : len(words)-1], p.resolvePos(c.Pos())}, ok
}

// consumeDirectives returns the directives of d that have one of names, and marks them as used.
func (r *reader) consumeDirectives(d *decl, names ...string) []directive {
	if d.doc == nil {
		return nil
	}
	var found []directive
	for _, c := range d.doc.List {
		if dir, ok := r.parseDirective(c); ok && slices.Contains(names, dir.name) {
			found, r.usedDirectives[c] = append(found, dir), true
		}
	}
	return found
}

func (r *reader) isIgnored(d *decl) bool { return r.consumeDirectives(d, "ignore") != nil }

// isExemptFromHookCheck reports whether fn is marked //bub:ignore, //bub:tool, //bub:command or //bub:review.
func (r *reader) isExemptFromHookCheck(fn *types.Func) bool {
	return r.consumeDirectives(r.findDecl(fn), "ignore", "tool", "command", "review") != nil
}

// parseMalformedDirective returns the directive name in comment, tolerating leading spaces, any case and the
// prefix "bubgen:". It returns "" for other comments.
func parseMalformedDirective(comment string) string {
	tool, rest, _ := strings.Cut(strings.TrimLeft(comment[len("//"):], " "), ":")
	if !strings.EqualFold(tool, "bub") && !strings.EqualFold(tool, "bubgen") {
		return ""
	}
	name, _, _ := strings.Cut(rest, " ")
	return name
}

// checkDirectives reports each directive that is malformed, unknown or unused.
func (r *reader) checkDirectives() {
	placementHints := getPlacementHints()
	known := slices.Sorted(maps.Keys(placementHints))
	for _, file := range r.pkg.Syntax {
		for _, group := range file.Comments {
			for _, c := range group.List {
				dir, ok := r.parseDirective(c)
				switch intendedName := parseMalformedDirective(c.Text); {
				case !ok && slices.Contains(known, intendedName):
					r.reportLikelyError(diag.MalformedDirective, dir.pos, "malformed directive: Go treats this line as an ordinary comment").Fixf("write //bub:%s, with no space", intendedName).
						SetEdit(dir.pos, c.Text[:strings.Index(c.Text, ":")+1]+intendedName, directivePrefix+intendedName)
				case !ok || r.usedDirectives[c] || dir.name == "ignore":
				case !slices.Contains(known, dir.name):
					r.reportError(diag.UnknownDirective, dir.pos, "//bub:%s is not a directive", dir.name).SuggestOneOf(dir.name, known).
						SetEditIfUnambiguous(dir.pos.AddColumns(len(directivePrefix)), dir.name, known)
				default:
					r.reportError(diag.MisplacedDirective, dir.pos, "//bub:%s has no effect here", dir.name).Fix = placementHints[dir.name]
				}
			}
		}
	}
}
