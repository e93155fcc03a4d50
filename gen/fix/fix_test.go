package fix_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/fix"
	"github.com/bubgen/bubgen/gen/internal/files"
)

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if _, err := (files.Set{path: []byte(text)}).Apply(); err != nil {
		t.Fatal(err)
	}
	return path
}

func newEdit(line, col int, oldText, newText string) diag.Edit {
	return diag.Edit{Pos: diag.Pos{Line: line, Col: col}, OldText: oldText, NewText: newText}
}

// applyEdits applies edits to the file at path in the project at root, and returns the file's content and the number of fixes.
func applyEdits(t *testing.T, root, path string, edits ...diag.Edit) (string, int) {
	t.Helper()
	var diagnostics diag.List
	for i, edit := range edits {
		edit.Pos.File = path
		diagnostics.Errorf(diag.UnknownKey, edit.Pos, "error %d", i).Edit = &edit
	}
	fixed, err := fix.NewPlan(diagnostics, []string{root}).Apply()
	content, readErr := os.ReadFile(path)
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	return string(content), len(fixed)
}

func TestApplyPreservesEncodingLineEndingsAndComments(t *testing.T) {
	const before, after = "a = ['é😀', \"ecko\", 'sqlit'] # ecko\r\nb = 1\nlockd = []", "a = ['é😀', \"echo\", 'sqlite'] # ecko\r\nb = 1\nlocked = []"
	for name, enc := range map[string]encoding.Encoding{
		"UTF-8": encoding.Nop, "UTF-8 BOM": unicode.UTF8BOM,
		"UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		original, _ := enc.NewEncoder().String(before)
		expected, _ := enc.NewEncoder().String(after)
		root := t.TempDir()
		got, _ := applyEdits(t, root, writeFile(t, filepath.Join(root, "bub.toml"), original),
			newEdit(1, strings.Index(before, `"ecko`)+1, "ecko", "echo"), newEdit(1, strings.Index(before, "'sqlit")+1, "sqlit", "sqlite"), newEdit(3, 1, "lockd", "locked"))
		if got != expected {
			t.Errorf("%s: got %q, expected %q", name, got, expected)
		}
	}
}

func TestApplyLocatesOrDropsEdits(t *testing.T) {
	for _, c := range []struct {
		name, text, expected string
		edits                []diag.Edit
	}{
		{"last component", "a.a = 1", "a.ab = 1", []diag.Edit{newEdit(1, 3, "a.a", "a.ab")}},
		{"dotted string", "k = ['a.a']", "k = ['a.ab']", []diag.Edit{newEdit(1, 6, "a.a", "a.ab")}},
		{"same edit twice", "tag = 1", "tags = 1", []diag.Edit{newEdit(1, 1, "tag", "tags"), newEdit(1, 1, "tag", "tags")}},
		{"two typos of one key", "tag = 1\ntgs = 2", "tags = 1\ntgs = 2", []diag.Edit{newEdit(1, 1, "tag", "tags"), newEdit(2, 1, "tgs", "tags")}},
		{"existing key", "tag = 1\ntags = 2", "tag = 1\ntags = 2", []diag.Edit{newEdit(1, 1, "tag", "tags")}},
		{"longer word", "tagged = 1", "tagged = 1", []diag.Edit{newEdit(1, 1, "tag", "tags")}},
		{"escape sequence", `k = "\u0065cko" # ecko`, `k = "\u0065cko" # ecko`, []diag.Edit{newEdit(1, 5, "ecko", "echo")}},
		{"truncated file", "k = 1", "k = 1", []diag.Edit{newEdit(2, 1, "k", "j"), newEdit(1, 9, "k", "j")}},
	} {
		root := t.TempDir()
		got, fixCount := applyEdits(t, root, writeFile(t, filepath.Join(root, "bub.toml"), c.text), c.edits...)
		if got != c.expected || fixCount > 1 || (fixCount == 1) != (c.text != c.expected) {
			t.Errorf("%s: got %q after %d fixes, expected %q", c.name, got, fixCount, c.expected)
		}
	}
}

func TestApplyEditsOnlyTheProjectsOwnFiles(t *testing.T) {
	root := filepath.Join(t.TempDir(), "project")
	write := func(name string) string { return writeFile(t, filepath.Join(root, name), "old") }
	link, readOnly := filepath.Join(root, "link.go"), write("readonly.go")
	if err := os.Symlink(write("../target.go"), link); err != nil {
		t.Fatal(err)
	}
	if err := os.Chmod(readOnly, 0o444); err != nil {
		t.Fatal(err)
	}
	for path, expected := range map[string]string{
		write("plugins/a/a.go"): "new", write("../outside.go"): "old", write(".bub/sdk/a.go"): "old", write("vendor/a/a.go"): "old",
		write("cache/example.com/a@v1.0.0/a.go"): "old", link: "old", readOnly: "old",
	} {
		if got, _ := applyEdits(t, root, path, newEdit(1, 1, "old", "new")); got != expected {
			t.Errorf("%s: got %q, expected %q", path, got, expected)
		}
	}
}

func TestPlanDropsTheEditOfAWarning(t *testing.T) {
	root := t.TempDir()
	pos := diag.FileStart(writeFile(t, filepath.Join(root, "a.go"), "old"))
	var diagnostics diag.List
	diagnostics.Warnf(diag.UnknownHook, pos, "typo").SetEdit(pos, "old", "new")
	if edit := fix.NewPlan(diagnostics, []string{root}).Diagnostics[0].Edit; edit != nil {
		t.Errorf("got the edit %+v, expected none", edit)
	}
}
