package analyze

import (
	"go/types"
	"slices"

	"github.com/bubgen/bubgen/gen/diag"
)

// readReviews assigns each //bub:review function to the tool that it names. It runs after every tool is read.
func (r *reader) readReviews() {
	var toolNames []string
	for _, tool := range r.result.Tools {
		toolNames = append(toolNames, tool.ToolName)
	}
	hadErrors := r.result.Problems.HasErrors() // A tool with an error is missing from toolNames.
	for _, fn := range r.listFunctions() {
		for _, dir := range r.consumeDirectives(r.findDecl(fn), "review") {
			if len(dir.args) != 1 {
				r.reportError(diag.InvalidDirective, dir.pos, "//bub:review needs exactly one tool name").Fixf("write //bub:review NAME")
			} else if i := slices.Index(toolNames, dir.args[0]); i >= 0 {
				r.readReview(r.result.Tools[i], fn, dir)
			} else if !hadErrors {
				r.reportError(diag.InvalidDirective, dir.pos, "this plugin has no tool %s", dir.args[0]).
					Suggest(dir.args[0], toolNames, "name a //bub:tool of this plugin").Edit = nil
			}
		}
	}
}

func (r *reader) readReview(tool *Tool, fn *types.Func, dir directive) {
	review := &Tool{Func: r.newFunc(fn)}
	if !r.readToolParams(review, fn) {
		return
	}
	result, _, ok := splitResults(fn.Signature())
	switch {
	case tool.Review != nil:
		r.reportError(diag.InvalidDirective, dir.pos, "%s has two //bub:review functions", tool.ToolName).Notef(tool.Review.Pos, "the other is here").Fixf("keep one")
	case review.Args != nil && (tool.Args == nil || !types.Identical(review.Args, tool.Args)):
		r.reportError(diag.InvalidToolSignature, review.ArgsPos, "%s is not the argument type of %s", r.formatType(review.Args), tool.ToolName).Fixf("take the same struct as %s", tool.Name)
	case !ok || result == nil || !types.Identical(result, r.lookupContractType("ToolReview")):
		r.reportError(diag.InvalidToolSignature, r.getResultPos(fn), "a review cannot return %s", r.formatResults(fn.Signature())).Fixf("return bub.ToolReview, and optionally an error")
	default:
		tool.Review = review
	}
}
