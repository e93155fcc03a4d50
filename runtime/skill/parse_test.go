package skill_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bubgen/bubgen/runtime/skill"
)

func buildSkillFile(frontmatter string) string {
	return "---\n" + frontmatter + "\n---\n\nBody.\n---\nMore.\n"
}

func TestNonconformingSkillsLoad(t *testing.T) {
	clean := buildSkillFile("name: pdf\ndescription: Reads it.")
	utf16, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	long := strings.Repeat("长", 1025)
	for title, c := range map[string]struct{ text, name, description, warning string }{
		"clean":            {clean, "pdf", "Reads it.", ""},
		"CRLF":             {strings.ReplaceAll(clean, "\n", "\r\n"), "pdf", "Reads it.", ""},
		"CR":               {strings.ReplaceAll(clean, "\n", "\r"), "pdf", "Reads it.", ""},
		"BOM":              {"\uFEFF" + clean, "pdf", "Reads it.", ""},
		"UTF-16":           {utf16, "pdf", "Reads it.", ""},
		"blank lines":      {"\n\n" + clean, "pdf", "Reads it.", ""},
		"other keys":       {buildSkillFile("Name: pdf\nDESCRIPTION: d\nversion: 1\nmetadata: {a: {b: [1]}}\nallowed-tools: [Read, Bash]"), "pdf", "d", ""},
		"several lines":    {buildSkillFile("name: pdf\ndescription: |\n  a\n  ---\n  b"), "pdf", "a\n---\nb", ""},
		"1,024 characters": {buildSkillFile("name: pdf\ndescription: " + long[3:]), "pdf", long[3:], ""},
		"too long":         {buildSkillFile("name: pdf\ndescription: " + long), "pdf", long, "3:14: the description has 1025 characters"},
		"colon":            {buildSkillFile("name: pdf\ndescription: Use when: a\n  or: b\nlicense: MIT"), "pdf", "Use when: a or: b", `3:1: the value of "description" is not valid YAML`},
		"other bad value":  {buildSkillFile("hint: [a] [b]\nname: pdf\ndescription: >\n  d"), "pdf", "d", `2:1: the value of "hint"`},
		"name differs":     {buildSkillFile("name: docs\ndescription: d"), "docs", "d", `2:7: skill name "docs" differs from its directory name "pdf"`},
		"capitals":         {buildSkillFile("name: PDF_Tools\ndescription: d"), "PDF_Tools", "d", "violates the specification"},
		"no name":          {buildSkillFile("description: d"), "pdf", "d", "1:1: skill has no name"},
		"path":             {buildSkillFile("name: ../../a b:c\ndescription: d"), "a-b-c", "d", "not a valid directory name"},
		"dots":             {buildSkillFile("name: ..\ndescription: d"), "pdf", "d", "not a valid directory name"},
		"device":           {buildSkillFile("name: COM1\ndescription: d"), "skill-COM1", "d", "not a valid directory name"},
	} {
		doc, problems := skill.Parse([]byte(c.text), "pdf")
		if expected := (skill.Document{Name: c.name, Description: c.description, Body: "Body.\n---\nMore."}); doc != expected {
			t.Errorf("%s: %+v, %+v", title, doc, problems)
		}
		if got := formatProblems(problems); !strings.Contains(got, c.warning) || strings.Contains(got, "fatal") || (got == "") != (c.warning == "") {
			t.Errorf("%s: problems = %s", title, got)
		}
	}
}

func TestFatalProblems(t *testing.T) {
	for text, expected := range map[string]string{
		"# Title\n":                                            "fatal 1:1: file has no frontmatter",
		"---\nname: pdf\ndescription: d\n":                     "fatal 1:1: frontmatter is not closed",
		buildSkillFile("name: pdf"):                            "fatal 1:1: skill has no description",
		buildSkillFile("name: pdf\ndescription:"):              "fatal 3:1: skill has no description",
		buildSkillFile("name: pdf\ndescription: \"open"):       "fatal 3:1: frontmatter is not valid YAML",
		buildSkillFile("name: [open\ndescription: d"):          "fatal 2:1: frontmatter is not valid YAML",
		buildSkillFile("just words"):                           "fatal 1:1: frontmatter is not valid YAML",
		buildSkillFile(strings.Repeat("a: b\n", 20_000)):       "larger than 64 KiB",
		buildSkillFile("a: b") + strings.Repeat("x", 1<<20+10): "larger than 1 MiB",
	} {
		if _, problems := skill.Parse([]byte(text), "pdf"); !strings.Contains(formatProblems(problems), expected) {
			t.Errorf("%.50q: %s", text, formatProblems(problems))
		}
	}
}

func formatProblems(problems []skill.Problem) string {
	var text strings.Builder
	for _, p := range problems {
		if p.Fatal {
			text.WriteString("fatal ")
		}
		fmt.Fprintf(&text, "%d:%d: %s\n", p.Line, p.Col, p.Message)
	}
	return text.String()
}

func FuzzParse(f *testing.F) {
	f.Add(buildSkillFile("name: pdf\ndescription: a: b\nx: [1"), "pdf")
	f.Add(buildSkillFile("name: &n ../x\ndescription: *n"), "..")
	f.Fuzz(func(t *testing.T, text, dirName string) {
		doc, problems := skill.Parse([]byte(text), dirName)
		for _, p := range problems {
			if p.Line < 1 || p.Col < 1 || p.Message == "" || p.Fix == "" {
				t.Errorf("problem = %+v", p)
			}
		}
		if slices.ContainsFunc(problems, func(p skill.Problem) bool { return p.Fatal }) {
			return
		}
		if doc.Description == "" || !filepath.IsLocal(doc.Name) || strings.ContainsAny(doc.Name, "/\\:\x00") || doc.Name[0] == '.' || len(doc.Name) > 255 {
			t.Errorf("document = %+v", doc)
		}
	})
}

func ExampleParse() {
	doc, problems := skill.Parse([]byte("---\nname: Notes\ndescription: Takes notes.\n---\nBe brief.\n"), "notes")
	fmt.Printf("%+v\n%s\n", doc, problems[0].Fix)
	// Output:
	// {Name:Notes Description:Takes notes. Body:Be brief.}
	// use up to 64 lower-case letters, digits and single hyphens
}

func TestInvalidUTF8IsWarning(t *testing.T) {
	doc, problems := skill.Parse([]byte("---\nname: a\ndescription: d\n---\ncaf\xe9\n"), "a")
	if doc.Body != "caf\ufffd" || len(problems) != 1 || problems[0].Fatal || problems[0].Line != 5 || !strings.Contains(problems[0].Message, "UTF-8") {
		t.Errorf("got %+v, %+v", doc, problems)
	}
}
