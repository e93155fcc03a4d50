package mcp

import (
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
)

// Tool names are stored on tapes and in guest_tools, so they must never change.
func TestToolNames(t *testing.T) {
	n := namer{"git", []string{"git", "git_hub"}}
	for tool, expected := range map[string]string{
		"status":     "mcp.git_status",
		"git_log":    "mcp.git_log",
		"hub_issues": "mcp.git_hub_issues_9cb29584",
		"repo.list":  "mcp.git_repo_list_4edcbbee",
	} {
		if got := n.qualifyToolName(tool, nil); got != expected {
			t.Errorf("%s is named %s, expected %s", tool, got, expected)
		}
	}
}

func TestNamesAreAcceptedAndDistinct(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "a", "b", "_", "_", "a_", ".", " ", "名", strings.Repeat("x", 30)}
	names := func(n int) map[string]bool {
		set := map[string]bool{}
		for range n {
			var name strings.Builder
			for range 1 + random.IntN(4) {
				name.WriteString(pieces[random.IntN(len(pieces))])
			}
			set[name.String()] = true
		}
		return set
	}
	accepted := regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
	for range 100 {
		servers, owners := slices.Sorted(maps.Keys(names(10))), map[string][2]string{}
		for _, server := range servers {
			serverTools := names(40)
			for tool := range serverTools {
				name := bub.ModelToolName(namer{server, servers}.qualifyToolName(tool, serverTools))
				if other, taken := owners[name]; taken || !accepted.MatchString(name) {
					t.Fatalf("%q of %q is named %q, as is %q", tool, server, name, other)
				}
				owners[name] = [2]string{server, tool}
			}
		}
	}
}
