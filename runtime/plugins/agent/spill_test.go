package agent_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/tape"
)

func generateNumberedLines(n int) string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprintf("行 %05d", i+1)
	}
	return strings.Join(lines, "\n")
}

func extractPageContent(page string) string {
	_, after, _ := strings.Cut(page, "content:\n")
	return after
}

func TestSpilledResultIsReadBackCompletely(t *testing.T) {
	long := generateNumberedLines(9000)
	a := startAgent(t, bubtest.NewModel(bubtest.Call("long", "{}"), bubtest.Repeat()), withFixedTool("long", long))
	preview := a.Say("go")
	if assertContains(t, preview, "行 00001", "行 09000", "chunks 0 to 5"); len(preview) > 1200 || !utf8.ValidString(preview) {
		t.Fatalf("the tool result is %q", preview)
	}
	read := ",spill.read " + regexp.MustCompile(`handle (\w+)`).FindStringSubmatch(preview)[1]

	head, tail := a.Say(read+" count=99"), a.Say(read+" count=2 from_end=true")
	assertContains(t, head, "chunks: 0-3 of 6\nnext_cursor: 4\ncomplete: false")
	assertContains(t, a.Say(read+" 4 4"), "complete: true", extractPageContent(tail))
	assertEqual(t, extractPageContent(head)+extractPageContent(tail) == long, true)
	assertEqual(t, a.Say(",long") == long, true)

	assertContains(t, a.Turn(bubtest.Message(read+" 6")).Err, "has 6 chunks")
	assertContains(t, a.Turn(bubtest.Message(read+" -1")).Err, "cursor must be")
	assertContains(t, a.Turn(bubtest.Message(",spill.read other")).Err, "no stored result")
}

func TestSpillThresholdCountsCharacters(t *testing.T) {
	for _, c := range []struct {
		threshold string
		chars     int
		whole     bool
	}{{"4096", 16383, true}, {"4096", 16384, false}, {"0", 100_000, true}} {
		result := strings.Repeat("é", c.chars)
		a := startAgent(t, bubtest.NewModel(bubtest.Call("x", "{}"), bubtest.Repeat()), withFixedTool("x", result), bubtest.Setting("spill.threshold", c.threshold))
		if whole := a.Say("go") == result; whole != c.whole {
			t.Errorf("%+v: result was not spilled: %t", c, whole)
		}
	}
}

func TestStoredSpillsAreReadable(t *testing.T) {
	for _, c := range []struct{ name, path, handle, expected string }{
		{"ours", "testdata/spill.jsonl", "h", "first second"},
		{"Python Bub's", "../../../../shared/compat/tapes/53047a1277384003__de1adfb16639cd07__sidecar__spill.jsonl",
			"9528c6f4876e41fbbe2b3efc95ae6ecd", generateNumberedLines(3000)},
	} {
		t.Run(c.name, func(t *testing.T) {
			lines, err := os.ReadFile(c.path)
			if err != nil && c.name != "ours" {
				t.Skip("Python Bub's tapes are not beside the checkout")
			}
			a := startAgent(t, bubtest.NewModel())
			for line := range bytes.Lines(lines) {
				var e tape.Entry
				if err := json.Unmarshal(line, &e); err != nil {
					t.Fatal(err)
				}
				if err := a.State(bubtest.Message("")).Tape.AppendSidecar(t.Context(), tape.Sidecar{Name: "spill"}, e); err != nil {
					t.Fatal(err)
				}
			}
			got := extractPageContent(a.Say(",spill.read " + c.handle + " count=2"))
			// Python Bub's shell corrupted two characters before storing them.
			if strings.ReplaceAll(got, "\ufffd\ufffd", "行") != c.expected {
				t.Errorf("read %.80q", got)
			}
		})
	}
}
