package sandbox

import (
	"slices"
	"strings"
	"testing"
)

func TestSeatbeltProfileTakesPathsAsParameters(t *testing.T) {
	const workspace = `/w") (allow default`
	args := Policy{Rules: []Rule{{workspace, Writable}, {workspace + "/.env", Hidden}}}.FormatSeatbeltArguments()
	if expected := []string{"-D", "PATH_0=" + workspace, "-D", "PATH_1=" + workspace + "/.env", "-p"}; !slices.Equal(args[:5], expected) {
		t.Errorf("got %q, expected %q", args[:5], expected)
	}
	_, afterAllow, _ := strings.Cut(args[5], `(allow file-read-data file-write* (subpath (param "PATH_0")))`)
	if strings.Contains(args[5], workspace) || !strings.Contains(afterAllow, `(deny file-read-data file-write* (subpath (param "PATH_1")))`) {
		t.Errorf("the inner rule does not follow the outer one:\n%s", args[5])
	}
}
