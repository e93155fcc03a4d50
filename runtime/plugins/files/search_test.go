package files_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/plugins/files"
)

func (d testFixture) callGrep(pattern, path, glob string) string {
	return formatResult(d.plugin.Grep(d.Context(), d.state, files.GrepArgs{Pattern: pattern, Path: path, Glob: glob}))
}

func (d testFixture) callGlob(pattern, path string) string {
	return formatResult(d.plugin.Glob(d.Context(), d.state, files.GlobArgs{Pattern: pattern, Path: path}))
}

func (d testFixture) assertText(got, expected string) {
	d.Helper()
	if got != expected {
		d.Errorf("got %q, expected %q", got, expected)
	}
}

func (d testFixture) assertSubstring(got, expected string) {
	d.Helper()
	if !strings.Contains(got, expected) {
		d.Errorf("got %.500q, expected it to contain %q", got, expected)
	}
}

func TestGrepReturnsSortedLines(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	d.createFile("b/main.go", "package b\r\n// TODO: 中文\r\n")
	d.createFile("a.txt", "\xff\xfet\x00o\x00d\x00o\x00")
	d.createFile("c.bin", "TODO\x00")
	d.assertText(d.callGrep("(?i)todo", "", ""), "a.txt:1:todo\nb/main.go:2:// TODO: 中文")
	d.assertText(d.callGrep("(?i)todo", "", "*.txt"), "a.txt:1:todo")
	d.assertText(d.callGrep("b$", "b/main.go", ""), "b/main.go:1:package b")
	d.assertText(d.callGrep("absent", "", ""), "(no matches)")
	d.assertSubstring(d.callGrep("f(", "", ""), "missing closing )")
	d.assertSubstring(d.callGrep("a", "missing", ""), "missing does not exist")

	d.createFile("long.js", strings.Repeat("x", 5000)+"needle"+strings.Repeat("y", 5000))
	d.assertText(d.callGrep("needle", "", ""), "long.js:1:…"+strings.Repeat("x", 100)+"needle"+strings.Repeat("y", 194)+"…")
	for i := range 9 {
		d.createFile(fmt.Sprintf("many/%d/f", i), strings.Repeat("z\n", 300))
	}
	d.assertSubstring(d.callGrep("z", "many", ""), "many/1/f:200:z\n[truncated after 500 results")
}

func TestGlobSyntax(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	for _, name := range []string{"a.go", "src/b.go", "src/ui/c.ts", "src/ui/中文.js"} {
		d.createFile(name, "")
	}
	for pattern, expected := range map[string]string{
		"*.go": "a.go\nsrc/b.go", "**/*.go": "a.go\nsrc/b.go", "./*.go": "a.go", "src/*": "src/b.go", "[!a].go": "src/b.go",
		"src/**/*.{js,ts}": "src/ui/c.ts\nsrc/ui/中文.js", "中?.js": "src/ui/中文.js", "src/ui/": "src/ui/c.ts\nsrc/ui/中文.js",
		d.resolvePath("src/*.go"): "src/b.go",
	} {
		d.assertText(d.callGlob(pattern, ""), expected)
	}
	d.assertText(d.callGlob("ui/*.ts", "src"), "src/ui/c.ts")
	d.assertSubstring(d.callGlob("*.{go", ""), "unclosed")
	d.assertSubstring(d.callGlob("../*", ""), "must be relative to path")
}

func TestIgnoreRulesAgreeWithGit(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	d := newTestFixture(t, files.Config{})
	runGit := func(args ...string) string {
		output, err := exec.Command("git", append([]string{"-C", d.host.Workspace(), "-c", "core.excludesFile="}, args...)...).Output()
		d.requireNoError(err)
		return string(output)
	}
	runGit("init")
	d.createFile(".git/info/exclude", "local\n")
	d.createFile(".gitignore", "# comment\r\n*.log  \r\n!keep.log\n/top\nbuild/\ndoc/*.md\n**/gen/**\na/**/z\n\\#hash\n[[:digit:]]*\n[!a-x].c\n[bad\n{p,q}\nout/\n!out/kept\n中*\n")
	d.createFile("a/.gitignore", "!x.log\n/top2\n")
	for _, dir := range []string{"", "a/", "a/b/"} {
		for name := range strings.FieldsSeq("x.log keep.log top top2 build/f f/build doc/r.md doc/d/r.md gen/f z #hash 1st y.c b.c [bad p {p,q} out/kept local 中文 .github/ci") {
			d.createFile(dir+name, "")
		}
	}
	for _, dir := range []string{".", "a/b"} {
		expected := strings.Split(strings.TrimSuffix(runGit("ls-files", "-zo", "--exclude-standard", dir), "\x00"), "\x00")
		slices.Sort(expected)
		d.assertText(d.callGlob("*", dir), strings.Join(expected, "\n"))
	}
	d.assertText(d.callGlob("*", "build"), "build/f")
}

func TestSearchFollowsFileRules(t *testing.T) {
	workspace, outside := t.TempDir(), t.TempDir()
	d := newTestFixture(t, files.Config{}, bubtest.Workspace(workspace), bubtest.Home(workspace+"/home"), bubtest.Env("KUBECONFIG", workspace+"/deploy/kube"))
	for _, name := range []string{".env", "app/.env.local", "home/tapes/a", "deploy/kube", outside + "/a", ".env.example", "notes"} {
		d.createFile(name, "key")
	}
	if runtime.GOOS != "windows" {
		d.requireNoError(os.Symlink(".env", d.resolvePath("link")))
		d.requireNoError(os.Symlink(outside, d.resolvePath("linked")))
	}
	d.assertText(d.callGrep("key", "", ""), ".env.example:1:key\nnotes:1:key")
	d.assertText(d.callGlob("*", ""), ".env.example\nnotes")
	d.assertSubstring(d.callGrep("key", ".env", ""), "may contain secrets")
	d.assertSubstring(d.callGlob("*", outside), "outside the workspace")

	d.state.Message.Operator = false
	d.assertSubstring(d.callGrep("key", "", ""), "only an operator's turn")
	guest := newTestFixture(t, files.Config{}, bubtest.Workspace(workspace), bubtest.Setting("guest_tools", "fs.read"))
	guest.state.Message.Operator = false
	guest.assertText(guest.callGlob("{notes,.env*}", ""), "notes")
}

func TestGrepMatchesOnlyMaskedSecrets(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	d.host.Settings().Hide("sk-0123456789abcdef")
	d.createFile("config", "key=sk-0123456789abcdef\n")
	d.assertText(d.callGrep("sk-0123", "", ""), "(no matches)")
	for _, pattern := range []string{"key", `=\[s`, "(?i)CRET|wrong guess"} {
		d.assertText(d.callGrep(pattern, "", ""), "config:1:key=[secret]")
	}
	d.assertSubstring(d.callWrite("copy", "key=[secret]"), "placeholder of a masked secret")
}

func TestReadAttachesImage(t *testing.T) {
	const png = "\x89PNG\r\n\x1a\n\x00"
	d := newTestFixture(t, files.Config{})
	d.createFile("shot", png)
	var media bub.MediaCollector
	d.assertText(formatResult(d.plugin.Read(media.NewContext(t.Context()), d.state, files.ReadArgs{Path: "shot"})), "shot: image/png, 9 bytes")
	if parts := media.Parts(); len(parts) != 1 || parts[0].MIME != "image/png" || string(parts[0].Data) != png {
		t.Errorf("unexpected media: %+v", parts)
	}
	d.createFile("large.png", png+strings.Repeat("x", 5<<20))
	d.assertSubstring(d.callRead("large.png"), "larger than 5 MiB")
}
