package analyze_test

import (
	"testing"

	"github.com/bubgen/bubgen/gen/analyze"
)

func listReviewCases() []testCase {
	const tool = "type Args struct{ Path string }\n//bub:command edit\nfunc Edit(Args) {}\n"
	return []testCase{{
		name:   "review",
		source: tool + "//bub:review edit\nfunc Check(*bub.State, *Args) (bub.ToolReview, error) { return bub.ToolReview{}, nil }",
		check: func(t *testing.T, pkg *analyze.Package) {
			assertEqual(t, pkg.Tools[0].Review.Params, []analyze.Param{{Kind: analyze.ParamState}, {Kind: analyze.ParamArgsPointer}})
		},
	}, {
		name: "invalidreviews",
		source: tool + `type Other struct{ Path string }
//bub:review edt
func A() bub.ToolReview { return bub.ToolReview{} }
//bub:review edit
func B(other Other) bub.ToolReview { return bub.ToolReview{} }
//bub:review edit
func C() string { return "" }`,
		expected: []string{"invalid-directive at bub:review", "invalid-tool-signature at other", "invalid-tool-signature at string"},
	}}
}
