package emit

import (
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"strconv"
	"testing"

	"github.com/dave/jennifer/jen"

	"github.com/bubgen/bubgen/gen/pack"
	"github.com/bubgen/bubgen/gen/plan"
	"github.com/bubgen/bubgen/runtime/skill"
)

// FuzzStringLiteral checks that arbitrary bytes in a skill, a description or a setting become one string literal
// with the same value, also after formatting.
func FuzzStringLiteral(f *testing.F) {
	for _, seed := range []string{
		"", "plain", "two\nlines\n", "crlf\r\n", "`; os.Exit(1); `", "\"\\", "\ufeffbom\n", "\x00\xff\n", "行\u2028\n", "tab\t \n\n\n",
		"\n//go:build ignore\n\npackage x\n", "\n// +build ignore\n", "\nimport (\n\t\"os\"\n)\n", "\n//line x.go:1\n", "\f\v\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, expected string) {
		file := jen.NewFile("main")
		file.Anon("os", "example.com/other")
		file.Var().Id("data").Op("=").Add(buildStringLiteral(expected))
		source, err := renderFile(file)
		if err != nil {
			t.Fatal(err)
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), "", source, parser.ParseComments)
		if err != nil || len(parsed.Decls) != 2 || len(parsed.Comments) > 0 {
			t.Fatalf("%v in:\n%s", err, source)
		}
		skills := generateSkillsFile(&plan.Plan{Skills: []pack.Skill{
			{Name: "a", Description: expected, Files: []skill.File{{Path: expected, Data: expected}, {Path: "b"}}},
			{Name: "b", Files: []skill.File{{Data: expected}}},
		}}, "", map[string][]byte{})
		if formatted, err := format.Source([]byte(skills)); err != nil || string(formatted) != skills {
			t.Errorf("gofmt says %v, or would change:\n%s", err, skills)
		}
		literal := parsed.Decls[1].(*ast.GenDecl).Specs[0].(*ast.ValueSpec).Values[0].(*ast.BasicLit)
		if got, err := strconv.Unquote(literal.Value); err != nil || got != expected {
			t.Errorf("%q became %q: %v", expected, got, err)
		}
	})
}
