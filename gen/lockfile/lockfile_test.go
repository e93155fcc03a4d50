package lockfile

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/gen/audit/capability"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
)

func newExampleFile() File {
	return File{
		Plugins: map[string]Plugin{"example.com/jira": {
			Hooks: []string{"OnError"}, Capabilities: []capability.Capability{capability.Network},
			Tools: []Tool{{Name: "fs.edit", Privileged: true, Replaces: []string{"files"}}, {Name: "sync", Command: true}},
		}},
		Skills: []Skill{{manifest.GitSource{Git: `C:\skills "é"`, Ref: "v1", Path: "pdf"}, strings.Repeat("a", 40), "h1:" + strings.Repeat("A", 43) + "="}},
	}
}

func readText(t *testing.T, text string) (Stored, diag.List) {
	t.Helper()
	path := filepath.Join(t.TempDir(), FileName)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path)
}

func TestReadInvertsFormatWithAnyLineEndingOrByteOrderMark(t *testing.T) {
	text := string(newExampleFile().Format())
	for _, encoded := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n")} {
		if stored, problems := readText(t, encoded); problems != nil || !reflect.DeepEqual(stored.File, newExampleFile()) {
			t.Errorf("%q: got %+v, %v", encoded, stored.File, problems)
		}
	}
}

func TestMissingFileHasNoEntries(t *testing.T) {
	if stored, problems := Read(filepath.Join(t.TempDir(), FileName)); problems != nil || stored.Format() != nil {
		t.Errorf("got %+v, %v", stored.File, problems)
	}
}

func TestDamageHasPositionAndFix(t *testing.T) {
	text := string(newExampleFile().Format())
	_, pin, _ := strings.Cut(text, "[[skills]]")
	for _, c := range []struct {
		old, replacement, message string
		line                      int
	}{
		{"hooks =", "<<<<<<< HEAD\nhooks =", "invalid", 4},
		{"hooks =", "hoks =", "unknown key", 4},
		{`["OnError"]`, "1", "invalid", 4},
		{"network", "netwerk", `unknown capability "netwerk"`, 5},
		{"aaaaa", "--", "40 hexadecimal digits", 15},
		{"h1:", "h2:", "SHA-256", 16},
		{"digest", "# digest", "SHA-256", 12},
		{"[[skills]]", "[[skills]]" + pin + "[[skills]]", "pinned twice", 15},
		{"#", strings.Repeat("#", MaxSize), "larger than", 1},
	} {
		_, problems := readText(t, strings.Replace(text, c.old, c.replacement, 1))
		if len(problems) != 1 || problems[0].Pos.Line != c.line || problems[0].Fix == "" || !strings.Contains(problems[0].Message, c.message) {
			t.Errorf("replacing %q: got %v, expected %q at line %d", c.old, problems, c.message, c.line)
		}
	}
}
