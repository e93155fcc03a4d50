package markdown

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
)

func renderChunks(width int, chunks ...string) []styled.Line {
	var r Renderer
	var rows []styled.Line
	for _, chunk := range chunks {
		rows = append(rows, r.Write(chunk, width)...)
	}
	return append(rows, r.RenderPending(width)...)
}

// formatRows formats rows as text, with each styled run as <style:text>.
func formatRows(rows []styled.Line) string {
	names := map[styled.Style]string{
		styled.Bold: "b", styled.Italic: "i", styled.Bold | styled.Italic: "bi", styled.Strike: "s",
		styled.Cyan: "code", styled.Underline: "u", styled.Bold | styled.Magenta: "h",
	}
	var lines []string
	for _, row := range rows {
		var line, open string
		for _, cell := range append(slices.Clip(row), styled.Cell{}) {
			if name := names[cell.Style]; name != open {
				if open != "" {
					line += ">"
				}
				if open = name; name != "" {
					line += "<" + name + ":"
				}
			}
			line += cell.Text
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

var cases = []struct{ name, markdown, expected string }{
	{"emphasis", "**a *b* c** ~~d~~ _e_", "<b:a ><bi:b><b: c> <s:d> <i:e>"},
	{"emphasis among ideographs", "这是**重点。**对", "这是<b:重点。>对"},
	{"markers that are text", "a_b_c 2*3*4 __init__ **x", "a_b_c 2*3*4 __init__ **x"},
	{"escapes", `\*a\* C:\dir`, `*a* C:\dir`},
	{"code", "`*a*` ``b`c`` `d", "<code:*a*> <code:b`c> `d"},
	{"a link shows its address", "[go](https://go.dev) a[0]", "<u:go> (https://go.dev) a[0]"},
	{"headings", "## Title\n#tag", "<h:Title>\n#tag"},
	{"blank lines", "\n\na\r\n\r\n\r\nb\n\n", "a\n\nb"},
	{"lists", "- one two three four five six seven\n  10. x\n- [x] y", "• one two three four five six\n  seven\n  10. x\n☑ y"},
	{"quotes", "> - one two three four five six seven", "│ • one two three four five\n│   six seven"},
	{"a rule", "- - -", strings.Repeat("─", 15)},
	{"fences", "a\n````md\n```\n# *x*\n\n\ty\n````\nb", "a\n\nmd\n<code:```>\n<code:# *x*>\n\n<code:    y>\n\nb"},
	{"a fence in a list", "1. a\n   ```\n   if x:\n     y\n   ```", "1. a\n\n<code:if x:>\n<code:  y>"},
	{"a table", "| 名字 | n |\n|--|--:|\n| a\\|b | 100 |\nend", "<b:名字>    <b:n>\n────  ───\na|b   100\nend"},
	{"a table too wide", "|a|one two three four five six seven|\n|b|c|", "a  one two three four five six\n   seven\nb  c"},
}

func TestRender(t *testing.T) {
	for _, c := range cases {
		if got := formatRows(renderChunks(30, c.markdown)); got != c.expected {
			t.Errorf("%s:\n%s\nexpected:\n%s", c.name, got, c.expected)
		}
	}
}

// FuzzRender checks that the output has no control characters and is independent of chunk boundaries.
func FuzzRender(f *testing.F) {
	for _, c := range cases {
		f.Add(c.markdown, uint8(30), uint8(0))
	}
	f.Add("\x1b[2J`\x1b`[\a](\u009b)\n```\x1b\n\x1b\n```\n|\x1b|\n|\n||||||||||||", uint8(0), uint8(1))
	f.Add(strings.Repeat("很长", maxLineBytes), uint8(80), uint8(6))
	f.Fuzz(func(t *testing.T, text string, width, size uint8) {
		var chunks []string
		for chunk := range slices.Chunk([]byte(text), int(size)+1) {
			chunks = append(chunks, string(chunk))
		}
		whole, streamed := renderChunks(int(width)+8, text), renderChunks(int(width)+8, chunks...)
		if !slices.EqualFunc(whole, streamed, slices.Equal) {
			t.Errorf("streamed:\n%s\nwhole:\n%s", formatRows(streamed), formatRows(whole))
		}
		for _, row := range whole {
			if strings.ContainsFunc(row.String(), unicode.IsControl) {
				t.Errorf("control character in %q", row)
			}
		}
	})
}

func TestAllocationIsLinearInInputLength(t *testing.T) {
	allocated := func(chunk string, chunks int) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		var r Renderer
		for i := range chunks {
			if r.Write(chunk, 80); i%1000 == 0 {
				r.RenderPending(80)
			}
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	for _, chunk := range []string{"word ", "*a [", "|a|b|\n", "- x\n"} {
		if small, large := allocated(chunk, 4000), allocated(chunk, 40_000); large > 15*small {
			t.Errorf("ten times as many of %q allocate %d times as much", chunk, large/small)
		}
	}
}
