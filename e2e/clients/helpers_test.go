package clients

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/agenttest"
	"github.com/bubgen/bubgen/internal/testkit/modeltest"
)

// manifest is the brand of every test, so that it is built once.
const manifest = `name = "acme"
version = "1.0.0"
plugins = ["agent", "openai", "filetape", "skills", "files", "webhook", "mcp", "acp"]

[tools]
deny = ["fs.edit"]
confirm = ["fs.write"]
`

// A brand is the built agent with a new home and workspace, and a scripted model.
type brand struct {
	binary, workspace string
	// environ is the complete environment of the agent and of the scripts.
	environ []string
	model   *modeltest.Server
}

// newBrand returns a brand whose model sends replies in order. Its workspace contains notes.txt.
func newBrand(t *testing.T, replies ...modeltest.Reply) *brand {
	t.Helper()
	if testing.Short() {
		t.Skip("builds an agent")
	}
	b := &brand{binary: agenttest.BuildManifest(t, manifest), workspace: t.TempDir(), model: modeltest.Start(t, replies...)}
	b.environ = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(),
		"ACME_MODEL=openai:test", "ACME_API_KEY=test-api-key", "ACME_API_BASE=" + b.model.URL,
	}
	assertNoError(t, os.WriteFile(filepath.Join(b.workspace, "notes.txt"), []byte("buy milk\n"), 0o600))
	return b
}

// runScript runs testdata/script, which imports npmPackage, with Node.js. The script gets
// b.environ, and the variables AGENT_BINARY and AGENT_WORKSPACE. A non-zero exit status fails the test.
func (b *brand) runScript(t *testing.T, npmPackage, script string) {
	t.Helper()
	dir := t.TempDir() // Node.js resolves an import from the script's own directory.
	assertNoError(t, os.CopyFS(dir, os.DirFS("testdata")))
	assertNoError(t, os.Symlink(findNodeModules(t, npmPackage), filepath.Join(dir, "node_modules")))
	cmd := exec.CommandContext(t.Context(), "node", script)
	cmd.Dir = dir
	cmd.Env = slices.Concat(b.environ, []string{"AGENT_BINARY=" + b.binary, "AGENT_WORKSPACE=" + b.workspace})
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

// findNodeModules returns the node_modules directory that contains npmPackage, and whose .bin is on PATH. Without
// one, it skips the test, or fails it in CI.
func findNodeModules(t *testing.T, npmPackage string) string {
	t.Helper()
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if _, err := os.Stat(filepath.Join(filepath.Dir(dir), npmPackage, "package.json")); err == nil {
			return filepath.Dir(dir)
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("the npm package %s is not installed", npmPackage)
	}
	t.Skipf("the npm package %s is not installed", npmPackage)
	return ""
}

func assertNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
