package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const sample = `name = "acme"
description = """
Two
lines, 中文"""
extends = "echo"
plugins = ['.\plugins\guard', { use = "example.com/jira/v2", as = "tickets" }]

[config]
guard.deny = ["a", "b"]

[[config.guard.rules]]
tool = "bash"
`

func loadText(t testing.TB, dir, text string) (*Manifest, string) {
	t.Helper()
	file := filepath.Join(dir, FileName)
	if err := os.WriteFile(file, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	m, problems := Load(file)
	for _, d := range problems {
		if d.Pos.File == "" || d.Pos.Line < 1 || d.Pos.Col < 1 {
			t.Errorf("no position: %+v", d)
		}
	}
	return m, problems.Error()
}

func TestLoadIsIndependentOfEncoding(t *testing.T) {
	dir := t.TempDir()
	expected, problems := loadText(t, dir, sample)
	if problems != "" || expected.Plugins[1].Dir != filepath.Join(dir, "plugins", "guard") {
		t.Fatalf("%s\n%+v", problems, expected.Plugins)
	}
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"CRLF": crlf, "BOM": "\ufeff" + sample, "UTF-16": utf16, "no last newline": strings.TrimSpace(sample)} {
		if got, problems := loadText(t, dir, text); problems != "" || !reflect.DeepEqual(got, expected) {
			t.Errorf("%s: %s\n     got %+v\nexpected %+v", name, problems, got, expected)
		}
	}
}

func TestManifestLimits(t *testing.T) {
	dir := t.TempDir()
	for i := range MaxExtends {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), fmt.Appendf(nil, `extends = "%d"`, i+1), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for text, expected := range map[string]string{
		strings.Repeat("[[a]]\nb.c = 1\n", MaxKeys/4+1): "limit of 20000 keys",
		`extends = "0"`:                            "more than 32 manifests extend one another",
		"#" + strings.Repeat("x", MaxSize):         "larger than 1 MiB",
		"a = " + strings.Repeat("[", 500_000):      "nesting exceeds the limit of 64 levels",
		"a = " + strings.Repeat("{a=", 300_000):    "nesting exceeds the limit of 64 levels",
		strings.Repeat("a.", 400_000) + "a = true": "nesting exceeds the limit of 64 levels",
	} {
		if _, problems := loadText(t, dir, text); !strings.Contains(problems, expected) {
			t.Errorf("%.20s: got %.200s, expected %s", text, problems, expected)
		}
	}
}

// FuzzLoad checks that any text yields a manifest, and that each diagnostic has a position.
func FuzzLoad(f *testing.F) {
	f.Add(sample)
	f.Add("[[order.a.b]]\n[[order.a.b]]\n[order.a.b.c]\n[build]\ntags = [[1], {a = 1979-05-27}]")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if m, _ := loadText(t, dir, text); m.Config.Table() == nil {
			t.Error("Config is not a table")
		}
	})
}

func TestDatesKeepTheirOffsetOnlyIfWritten(t *testing.T) {
	for _, text := range []string{"2030-01-02", "15:04:05.5", "2030-01-02T15:04:05", "2030-01-02T15:04:05Z", "2030-01-02T15:04:05+08:00"} {
		m, problems := loadText(t, t.TempDir(), "config.at = "+text)
		if got := m.Config.Find([]string{"at"}).ToPlain(); got != text {
			t.Errorf("got %v, expected %s\n%s", got, text, problems)
		}
	}
}
