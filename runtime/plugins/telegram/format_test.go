package telegram

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/bubgen/bubgen/runtime/bub"
)

// describeEntities returns f's text, followed by each entity and the text in its range.
func describeEntities(f formattedText) string {
	text, units := f.Text, utf16.Encode([]rune(f.Text))
	for _, e := range f.Entities {
		text += fmt.Sprintf(" %s{%s}%s%s", e.Type, string(utf16.Decode(units[e.Offset:e.Offset+e.Length])), e.URL, e.Language)
	}
	return text
}

func TestMarkdown(t *testing.T) {
	for source, expected := range map[string]string{
		"😀 **bold *both*** `a<b`":              "😀 bold both a<b bold{bold both} italic{both} code{a<b}",
		"# Title\ntext":                        "Title\n\ntext bold{Title}",
		"```go\nif a < b {}\n```":              "if a < b {} pre{if a < b {}}go",
		"- a\n  - b\n- c\n\n3. d\n4. e":        "• a\n   • b\n• c\n\n3. d\n4. e",
		"> said\n> so":                         "said\nso blockquote{said\nso}",
		"[docs](https://example.com/a_b)":      "docs text_link{docs}https://example.com/a_b",
		"[Ada](tg://user?id=1) [f](./a.go)":    "Ada (tg://user?id=1) f (./a.go)",
		"hi **@some_one**, me@example.com":     "hi @some_one, me@example.com code{@some_one}",
		"https://example.com/@ada":             "https://example.com/@ada",
		"Vec<T> & <b>x</b> snake_case 2*3 \\*": "Vec<T> & <b>x</b> snake_case 2*3 *",
		"\\& &lt;":                             "& <",
		"<div>\nx\n</div>":                     "<div>\nx\n</div>",
		"| a |\n|---|\n| 1 |":                  "| a |\n|---|\n| 1 | pre{| a |\n|---|\n| 1 |}",
		"[a][1]\n\n[1]: https://example.com":   "[a][1]\n\n[1]: https://example.com",
		"`` a`\r\nb ``":                        "a` b code{a` b}",
		"**never closed":                       "**never closed",
		"#":                                    "#",
	} {
		if got := formatReply(source, bub.ReplyAnswer, maxTextLength); len(got) != 1 || describeEntities(got[0]) != expected {
			t.Errorf("%q:\n got %+v\nwant %q", source, got, expected)
		}
	}
}

func TestAllMentionsAreFormattedAsCode(t *testing.T) {
	mentions := 0
	for _, f := range formatReply(strings.Repeat("@someone ", 300), bub.ReplyCommand, maxTextLength) {
		if problem := validateText(f); problem != "" {
			t.Error(problem)
		}
		mentions += len(f.Entities)
	}
	if mentions != 300 {
		t.Errorf("%d mentions arrived", mentions)
	}
}

func FuzzFormat(f *testing.F) {
	f.Add("> - **a `b` [c](https://d.e) @f_g**\n\n```x\ny\n```\n| a\n| b")
	f.Add(strings.Repeat("- - - - a\n", 500))
	f.Add("@**ada** @*b*c")
	f.Fuzz(func(t *testing.T, source string) {
		if !utf8.ValidString(source) {
			t.Skip()
		}
		for _, message := range formatReply(source, bub.ReplyAnswer, maxTextLength) {
			if problem := validateText(message); problem != "" {
				t.Fatalf("%s: %+v", problem, message)
			}
		}
	})
}
