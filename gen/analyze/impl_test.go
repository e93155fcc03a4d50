package analyze_test

import (
	"testing"

	"github.com/bubgen/bubgen/gen/analyze"
)

func listHookCases() []testCase {
	return []testCase{{
		name: "parameterbinding",
		source: `//bub:order last
func BeforeToolCall(call *bub.ToolCall, ctx context.Context) (*bub.ToolDecision, error) { return nil, nil }`,
		check: func(t *testing.T, pkg *analyze.Package) {
			impl := pkg.Impls[0]
			assertEqual(t, impl.Params, []analyze.Param{{Kind: analyze.ParamField, Field: "Call"}, {Kind: analyze.ParamContext}})
			assertEqual(t, []bool{impl.HasResult, impl.ReturnsError, impl.Method, impl.Wraps}, []bool{true, true, false, false})
			assertEqual(t, impl.Order, "last")
		},
	}, {
		name: "finalimplementations",
		source: `type Args struct{ N int }
type Table = hook.First[Args, *int]
type Hooks struct {
	Always, Maybe, Skips, CallsNext, DropsNext Table
	Scalar hook.First[Args, int]
}
func Always() *int { return new(1) }
func Maybe(n int) *int { if n > 0 { return &n }; return nil }
func Skips() (*int, error) { return new(1), hook.Skip }
func CallsNext(ctx context.Context, args Args, next Table) (*int, error) { return next.Call(ctx, args) }
func DropsNext(next Table) *int { return nil }
func Scalar() int { return 0 }`,
		check: func(t *testing.T, pkg *analyze.Package) {
			isFinal := map[string]bool{}
			for _, impl := range pkg.Impls {
				isFinal[impl.Name] = impl.Final
			}
			assertEqual(t, isFinal, map[string]bool{"Always": true, "Maybe": false, "Skips": false, "CallsNext": false, "DropsNext": true, "Scalar": true})
		},
	}, {
		name: "signaturemismatch",
		source: `func LoadState(count int) {}
func SaveState(first, second context.Context) {}
func SystemPrompt() bool { return false }`,
		expected: []string{"invalid-hook-parameter at count", "invalid-hook-parameter at second", "invalid-hook-result at bool"},
	}, {
		name: "hooktypos",
		source: `func SystemPromt() string { return "" }
func AfterLlmCall(mismatch int) {}
func SaveStats(mismatch int) {}
//bub:ignore
func LoadStats() {}`,
		expected: []string{"unknown-hook at SystemPromt, edit SystemPromt => SystemPrompt", "unknown-hook at AfterLlmCall, edit AfterLlmCall => AfterLLMCall"},
	}, {
		name: "unsaferenames",
		source: `func LoadState() {}
func LoadStat() {}
func SaveStat() {}
func SaveStates() {}
func SystemPromt() string { return "" }`,
		extraFiles: map[string]string{"plugin_test.go": "package unsaferenames\nvar _ = SystemPromt"},
		expected:   []string{"unknown-hook at LoadStat", "unknown-hook at SaveStat", "unknown-hook at SaveStates", "unknown-hook at SystemPromt"},
	}, {
		name: "hookspecs",
		source: `type Args struct{ Text string }
type Hooks struct {
	// Score rates a text.
	Score hook.All[Args, int] 'bub:"reversed"'
}`,
		check: func(t *testing.T, pkg *analyze.Package) {
			spec := pkg.Specs[0]
			assertEqual(t, []string{string(spec.Table), spec.Doc, spec.FormatSignature(pkg.Path)}, []string{"All", "Rates a text.", "Score(context.Context, string) (int, error)"})
			assertEqual(t, spec.Reversed, true)
		},
	}, {
		name: "invalidhookspecs",
		source: `type Pair struct{ Left, Right string }
type Hooks struct {
	Scalar hook.Each[int]
	SaveState hook.Each[struct{}]
	Compare hook.Each[Pair]
}`,
		expected: []string{"invalid-hookspec at Right", "invalid-hookspec at Scalar", "invalid-hookspec at SaveState"},
	}, {
		name: "directives",
		source: `//bub:ordr first
func LoadState() {}
// bub:order last
func SaveState() {}
//bub:order lats
func SystemPrompt() string { return "" }
//bub:section top
func Helper() {}`,
		expected: []string{
			"unknown-directive at bub:ordr, edit ordr => order", "malformed-directive at bub:order, edit // bub:order => //bub:order",
			"invalid-directive at bub:order, edit lats => last", "misplaced-directive at bub:section",
		},
	}}
}
