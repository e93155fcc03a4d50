package scenario_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/agenttest"
	"github.com/bubgen/bubgen/internal/testkit/modeltest"
)

// A project is a directory in which a test runs bubgen.
type project struct {
	*testing.T
	bubgen, dir string
	env         []string
}

// assertCommand runs bubgen with the words of commandLine, and checks its exit status and output.
func (p project) assertCommand(commandLine string, expectedStatus int, expectedTexts ...string) {
	p.Helper()
	cmd := exec.CommandContext(p.Context(), p.bubgen, strings.Fields(commandLine)...)
	cmd.Dir, cmd.Env = p.dir, append(os.Environ(), p.env...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != expectedStatus {
		p.Fatalf("bubgen %s: got %v, expected exit status %d:\n%s", commandLine, err, expectedStatus, output)
	}
	for _, expected := range expectedTexts {
		if !strings.Contains(filepath.ToSlash(string(output)), expected) {
			p.Errorf("bubgen %s: expected %q in:\n%s", commandLine, expected, output)
		}
	}
}

func (p project) writeFile(name, text string) {
	path := filepath.Join(p.dir, name)
	assertNoError(p.T, os.MkdirAll(filepath.Dir(path), 0o700))
	assertNoError(p.T, os.WriteFile(path, []byte(text), 0o600))
}

func (p project) readFile(name string) string {
	text, err := os.ReadFile(filepath.Join(p.dir, name))
	assertNoError(p.T, err)
	return string(text)
}

func assertNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRecordingReplaysInAnotherClone(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds an agent several times")
	}
	const key, manifest = "sk-loopback-key", "name = 'acme'\nextends = 'bub'\nwithout = ['chat', 'telegram', 'web']\ninstructions = ['prompt.md']\n"
	model := modeltest.Start(t, modeltest.ToolCallReply("fs_read", `{"path":"order.txt"}`), modeltest.TextReply("Order 42 is refunded in five days."))
	model.RequireKey(key)
	bubgen := agenttest.BuildBubgen(t)
	author := project{t, bubgen, filepath.Join(t.TempDir(), "acme"), []string{"ACME_HOME=" + t.TempDir()}}
	project{t, bubgen, filepath.Dir(author.dir), nil}.assertCommand("init acme --extends bub", 0, "tests/hello.toml")
	author.writeFile("bub.toml", manifest)
	author.writeFile("prompt.md", "Be polite. Refunds take five days. Never guess.\n")
	author.assertCommand("new test second", 0, "tests/second.toml")
	author.assertCommand("new test second", 1, "already exists")
	manual := project{T: t, dir: "../../docs"}.readFile("testing.md")
	author.writeFile("tests/refuses_write.toml", regexp.MustCompile("(?s)```toml\r?\n(.*?)```").FindStringSubmatch(manual)[1])
	author.writeFile("tests/refund.toml", "files.'order.txt' = 'Order 42'\n[[turn]]\nuser = 'Refund my order.'\nexpect = { called = ['fs.read'], reply_contains = ['five days'] }\n")
	author.assertCommand("test", 1, "no recording", "3 passed, 1 failed")

	author.env = append(author.env, "ACME_MODEL=openai:gpt-5", "ACME_API_KEY="+key, "ACME_API_BASE="+model.BaseURL("openai"), "TZ=Asia/Tokyo")
	author.assertCommand("test --record", 0, "recorded tests/recordings/acme/refund.jsonl")
	model.Close()
	for _, private := range []string{key, author.dir, "bubgen-test-", "127.0.0.1", "system: " + runtime.GOOS} {
		if strings.Contains(author.readFile("tests/recordings/acme/refund.jsonl"), private) {
			t.Errorf("the recording contains %q", private)
		}
	}

	clone := project{t, bubgen, t.TempDir(), []string{"TZ=America/Lima", "ACME_SYSTEM_PROMPT=Personal preference."}}
	assertNoError(t, os.CopyFS(clone.dir, os.DirFS(author.dir)))
	clone.assertCommand("test --locked", 0, "4 passed, 0 failed")
	clone.writeFile("prompt.md", "Be polite. Refunds take ten days. Never guess.\n")
	clone.assertCommand("test --run refund", 1, "system prompt:\n        - Refunds take five days.\n        + Refunds take ten days.\n        if the change")
	clone.assertCommand("test --run absent", 1, "no scenario matches")
	clone.assertCommand("test --record --live", 2, "cannot be combined")

	clone.assertCommand("build -o agent", 0)
	if strings.Contains(clone.readFile("agent"), "bubgen_scenario") {
		t.Error("the built agent contains the scenario runner")
	}
}
