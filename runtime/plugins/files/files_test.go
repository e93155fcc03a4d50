package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/plugins/files"
)

// A testFixture is the plugin with a temporary workspace and an operator's turn state.
type testFixture struct {
	*testing.T
	host   *bubtest.Agent
	plugin *files.Plugin
	state  *bub.State
}

func newTestFixture(t *testing.T, cfg files.Config, options ...bubtest.Option) testFixture {
	host := bubtest.NewHost(t, options...)
	return testFixture{t, host, files.New(cfg, host), host.State(bubtest.Message(""))}
}

func (d testFixture) resolvePath(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(d.host.Workspace(), name)
}

func (d testFixture) requireNoError(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d testFixture) createFile(name, text string) {
	d.Helper()
	d.requireNoError(os.MkdirAll(filepath.Dir(d.resolvePath(name)), 0o700))
	d.requireNoError(os.WriteFile(d.resolvePath(name), []byte(text), 0o644))
}

func (d testFixture) readContent(name string) string {
	data, _ := os.ReadFile(d.resolvePath(name))
	return string(data)
}

// formatResult returns a tool's result text, or its error text.
func formatResult(text string, err error) string {
	return (&bub.ToolResult{Text: text, Err: err}).String()
}

func (d testFixture) callRead(path string) string {
	return formatResult(d.plugin.Read(d.Context(), d.state, files.ReadArgs{Path: path}))
}

func (d testFixture) callWrite(path, content string) string {
	return formatResult(d.plugin.Write(d.Context(), d.state, files.WriteArgs{Path: path, Content: content}))
}

func (d testFixture) callEdit(path, old, replacement string, start int) string {
	return formatResult(d.plugin.Edit(d.Context(), d.state, files.EditArgs{Path: path, Old: old, New: replacement, Start: start}))
}

func (d testFixture) assertContains(got, part string) {
	d.Helper()
	if !strings.Contains(got, part) {
		d.Errorf("got %.200q, expected %q", got, part)
	}
}

func TestRead(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	long := strings.Repeat("长", 5000)
	for _, c := range []struct {
		text     string
		offset   int
		limit    *int
		expected string
	}{
		{"a\nb\nc\n", 0, nil, "a\nb\nc"},
		{"a\nb\nc", 1, new(1), "b"},
		{"\uFEFFa\r\nb\r\n", 0, nil, "a\nb"},
		{"\xff\xfea\x00\r\x00\n\x00b\x00", 0, nil, "a\nb"},
		{long + "\n" + long + "\nc", 1, new(1), long},
		{"", 0, nil, "(empty)"},
		{"a\nb\n", 5, nil, "(nothing at offset 5: the last line is at offset 1)"},
		{"\x89PNG\x00", 0, nil, "error: f is not a text file"},
		{"a", -1, nil, "error: offset must be at least 0, and limit at least 1"},
	} {
		d.createFile("f", c.text)
		if got := formatResult(d.plugin.Read(t.Context(), d.state, files.ReadArgs{Path: "f", Offset: c.offset, Limit: c.limit})); got != c.expected {
			t.Errorf("%.30q from %d: %.60q", c.text, c.offset, got)
		}
	}
	d.createFile("sub/g", "")
	d.assertContains(d.callRead("."), "f\nsub/")
	d.assertContains(d.callRead("missing"), "missing does not exist")
}

func TestLargeFileIsReadInPages(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	d.createFile("log", strings.Repeat(strings.Repeat("x", 1023)+"\n", 3000))
	d.assertContains(d.callRead("log"), "x\n[truncated: continue with offset 1024]")
	d.createFile("line", strings.Repeat("x", 3<<20))
	d.assertContains(d.callRead("line"), "[line truncated at 1 MiB; the next line is at offset 1]")
}

func TestEditReplacesOnlyTheMatch(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	for _, c := range []struct {
		before, old, new      string
		start                 int
		after, expectedResult string
	}{
		{"a\nb\n", "b", "c", 0, "a\nc\n", "edited f at line 2"},
		{"\uFEFFcaf\xe9\r\nb\r\nc", "b\nc", "b\nx\nc", 0, "\uFEFFcaf\xe9\r\nb\r\nx\r\nc", "line 2"},
		{"a\r\nb\nc\r\n", "a\nb\nc", "a\nB\nc", 0, "a\r\nB\nc\r\n", "line 1"},
		{"a\r\nb", "b", "b\nc", 0, "a\r\nb\r\nc", "line 2"},
		{"a\r\nb\r\n", "a\r\n", "", 0, "b\r\n", "line 1"},
		{"x\nx\nx\n", "x", "y", 2, "x\nx\ny\n", "line 3"},
		{"x\nx\nx\n", "x", "y", 0, "x\nx\nx\n", "error: old occurs 3 times in f, from line 1 to line 3"},
		{"aaa", "aa", "b", 0, "aaa", "occurs 2 times"},
		{"x\ny", "x", "z", 1, "x\ny", "does not occur in f after line 1"},
		{"x", "", "z", 0, "x", "old is empty"},
		{"\xff\xfex\x00", "x", "yy", 0, "\xff\xfex\x00", "binary or UTF-16"},
	} {
		d.createFile("f", c.before)
		d.assertContains(d.callEdit("f", c.old, c.new, c.start), c.expectedResult)
		if got := d.readContent("f"); got != c.after {
			t.Errorf("%q became %q, expected %q", c.before, got, c.after)
		}
	}
}

func TestEditOfCRLFMatchesEditOfLF(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	words := rapid.StringMatching(`[ab长\n]{0,6}`)
	rapid.Check(t, func(t *rapid.T) {
		old, replacement := words.Draw(t, "old"), words.Draw(t, "new")
		text := "\n" + words.Draw(t, "before") + old + words.Draw(t, "after")
		expected := text
		if old != "" && strings.Index(text, old) == strings.LastIndex(text, old) {
			expected = strings.Replace(text, old, replacement, 1)
		}
		for _, end := range []string{"\n", "\r\n"} {
			d.createFile("f", strings.ReplaceAll(text, "\n", end))
			d.callEdit("f", old, replacement, 0)
			if got := d.readContent("f"); got != strings.ReplaceAll(expected, "\n", end) {
				t.Fatalf("got %q, expected %q with %q", got, expected, end)
			}
		}
	})
}

func TestParallelEditsAreAllApplied(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	d.assertContains(d.callWrite("new/dir/f", "0 1 2 3 4 5 6 7"), "wrote 15 bytes")
	var edits sync.WaitGroup
	for i := range 8 {
		edits.Go(func() { d.callEdit("new/dir/f", fmt.Sprint(i), "x", 0) })
	}
	edits.Wait()
	d.assertContains(d.readContent("new/dir/f"), "x x x x x x x x")
	if got := d.callRead("new/dir"); got != "f" {
		t.Errorf("the directory contains %q", got)
	}
}

func TestMaskDoesNotOverwriteSecret(t *testing.T) {
	d := newTestFixture(t, files.Config{}, bubtest.Env("ACME_GROQ_API_KEY", "marker-key"))
	d.createFile("app.ini", "key=marker-key")
	d.assertContains(d.callWrite("notes", "shown as [secret]"), "wrote")
	d.callRead("app.ini")
	d.assertContains(d.callWrite("app.ini", "key=[secret]\nmore=1"), "contains a secret")
	d.assertContains(d.readContent("app.ini"), "marker-key")
	d.assertContains(d.callWrite("copy.ini", "key=[secret]"), "placeholder of a masked secret")
	d.assertContains(d.callWrite("notes", "still shown as [secret]"), "wrote")
}

func TestOversizedFileIsRejected(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	d.assertContains(d.callWrite("new", strings.Repeat("x", 32<<20+1)), "larger than 32 MiB")
	d.assertContains(d.callRead("new"), "does not exist")
	d.createFile("huge", "old")
	d.requireNoError(os.Truncate(d.resolvePath("huge"), 1<<30))
	d.assertContains(d.callEdit("huge", "old", "new", 0), "larger than 32 MiB")
}

func TestWriteRejectsUnseenContent(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	readLines := func(offset, limit int) {
		_, err := d.plugin.Read(t.Context(), d.state, files.ReadArgs{Path: "f", Offset: offset, Limit: &limit})
		d.requireNoError(err)
	}
	d.createFile("f", "a\nb\nc\n")
	d.assertContains(d.callWrite("f", "x"), "you have not read it")
	d.assertContains(d.callEdit("f", "c", "d", 0), "edited")
	d.assertContains(d.callWrite("f", "x"), "you have not read it")
	readLines(0, 1)
	readLines(2, 1)
	d.assertContains(d.callWrite("f", "x"), "read from offset 1")
	readLines(1, 2)
	d.createFile("f", "a\nB\nd\n")
	d.assertContains(d.callWrite("f", "x"), "has changed since you read it")
	d.assertContains(d.readContent("f"), "a\nB\nd\n")

	readLines(0, 2)
	readLines(2, 1)
	d.assertContains(d.callEdit("./f", "B", "b", 0), "edited")
	d.assertContains(d.callWrite("f", "x"), "wrote")
	d.assertContains(d.callWrite("f", "y"), "wrote")

	d.state.Session = "other"
	d.assertContains(d.callWrite("f", "z"), "you have not read it")
	d.assertContains(formatResult(d.plugin.Write(bub.WithOperatorCommand(t.Context(), true), d.state, files.WriteArgs{Path: "f", Content: "z"})), "wrote")
}

func TestPreviewIsUnifiedDiff(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	d.createFile("f", "a\nb\n")
	d.assertContains(formatResult(d.plugin.ReviewEdit(d.state, files.EditArgs{Path: "f", Old: "b", New: "c"}).Preview()), "--- f\n+++ f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n")
	d.assertContains(formatResult(d.plugin.ReviewWrite(t.Context(), d.state, files.WriteArgs{Path: "g", Content: "x\n"}).Preview()), "--- /dev/null\n+++ g\n@@ -0,0 +1,1 @@\n+x\n")
	d.assertContains(formatResult(d.plugin.ReviewWrite(t.Context(), d.state, files.WriteArgs{Path: "f"}).Preview()), "error: f exists and you have not read it")
	if d.readContent("f") != "a\nb\n" || d.readContent("g") != "" {
		t.Error("a preview changed a file")
	}
}
