package edit

import (
	"strings"
	"testing"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/plan"
)

func TestAddedBuiltinNeedsApproval(t *testing.T) {
	const path = bubgen.Module + "/runtime/plugins/shell"
	shell := &plan.Plugin{Package: &analyze.Package{}, Entry: manifest.Plugin{Package: path}}
	shell.Name, shell.Path = "shell", path
	for wasListed, expected := range map[bool]string{true: "", false: "+ built-in plugin shell\n"} {
		var review Review
		review.addBuiltins([]*plan.Plugin{shell, shell}, map[string]bool{path: wasListed})
		var got strings.Builder
		if review.WriteText(&got); got.String() != expected || review.NeedsApproval == wasListed {
			t.Errorf("wasListed=%t: got %q and NeedsApproval=%t, expected %q", wasListed, &got, review.NeedsApproval, expected)
		}
	}
}
