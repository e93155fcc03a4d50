package files_test

import (
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/plugins/files"
)

func TestGitCredentialsAreMasked(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	const config = "[remote \"origin\"]\n\turl = https://user:Dummy-1234@example.com/r.git\n"
	d.createFile(".git/HEAD", "ref: refs/heads/main\n")
	d.createFile(".git/config", config)
	page := d.callRead(".git/config")
	matches := formatResult(d.plugin.Grep(t.Context(), d.state, files.GrepArgs{Pattern: "url", Path: ".git/config"}))
	for _, got := range []string{page, matches} {
		if strings.Contains(got, "Dummy") || !strings.Contains(got, "[secret]") {
			t.Errorf("got %q, expected a masked password", got)
		}
	}
	if got := d.callWrite(".git/config", page); d.readContent(".git/config") != config {
		t.Errorf("the placeholder replaced the password: %s", got)
	}
}
