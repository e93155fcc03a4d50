package audit

import (
	"slices"
	"testing"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/plan"
)

func TestRootHasEveryMethodOfATool(t *testing.T) {
	pkg := &analyze.Package{Path: "example.com/jira", Tools: []*analyze.Tool{
		{Name: "Sync", ToolName: "sync", Review: &analyze.Tool{Name: "ReviewSync"}, Condition: &analyze.Condition{Func: &analyze.Func{Name: "IsSignedIn"}}},
		{Name: "List", ToolName: "list", Condition: &analyze.Condition{Setting: new(analyze.Setting)}},
	}}
	plugins := CollectPlugins("local/brand", []*plan.Plan{{Plugins: []*plan.Plugin{{Package: pkg}}}})
	if got, expected := plugins[0].Root.Methods, []string{"IsSignedIn", "List", "ReviewSync", "Sync"}; !slices.Equal(got, expected) {
		t.Errorf("got the methods %q, expected %q", got, expected)
	}
}
