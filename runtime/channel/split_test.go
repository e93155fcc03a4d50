package channel_test

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/graphemes"
	"pgregory.net/rapid"

	"github.com/bubgen/bubgen/runtime/channel"
)

func TestSplit(t *testing.T) {
	const family = "👨‍👩‍👧"
	for _, c := range []struct {
		name, text string
		limit      int
		expected   []string
	}{
		{"blank", " \n\t\n", 10, nil},
		{"exactly the limit", "0123456789", 10, []string{"0123456789"}},
		{"between lines", "one two\nthree four\nfive", 16, []string{"one two", "three four\nfive"}},
		{"between words", "alpha beta gamma", 12, []string{"alpha beta", "gamma"}},
		{"after a Chinese sentence", "今天天气好。我们去公园吧", 8, []string{"今天天气好。", "我们去公园吧"}},
		{"an emoji counts twice", "😀😀😀", 5, []string{"😀😀", "😀"}},
		{"a joined emoji stays whole", family + family + family, 20, []string{family + family, family}},
		{"a block that fits moves whole", "intro\n```go\na()\nb()\n```\nend", 18, []string{"intro", "```go\na()\nb()\n```", "end"}},
		{"a long block is reopened", "```go\naaaa()\nbbbb()\ncccc()\n```", 26, []string{"```go\naaaa()\nbbbb()\n```", "```go\ncccc()\n```"}},
		{"a shorter fence inside is code", "````\n```\naaaaaa\n```\nbbbbbb\n````", 26, []string{"````\n```\naaaaaa\n```\n````", "````\nbbbbbb\n````"}},
		{"CRLF", "~~~\r\naaaaaaaa\r\nbbbbbbbb\r\n~~~\r\n", 20, []string{"~~~\naaaaaaaa\r\n~~~", "~~~\nbbbbbbbb\r\n~~~"}},
		{"an unclosed block", "```\naaaaaaaa\nbbbbbbbb", 19, []string{"```\naaaaaaaa\n```", "```\nbbbbbbbb\n```"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := channel.Split(c.text, c.limit); !slices.Equal(got, c.expected) {
				t.Errorf("got %q, expected %q", got, c.expected)
			}
		})
	}
}

func removeWhitespace(text string) string { return strings.Join(strings.Fields(text), "") }

// listGraphemes returns the grapheme clusters of texts, excluding whitespace and code fences.
func listGraphemes(texts ...string) (seen []string) {
	for _, text := range texts {
		for line := range strings.Lines(text) {
			for g := graphemes.FromString(line); g.Next() && !strings.HasPrefix(line, "```"); {
				if strings.TrimSpace(g.Value()) != "" {
					seen = append(seen, g.Value())
				}
			}
		}
	}
	return seen
}

func TestSplitPreservesGraphemesAndCodeBlocks(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
	word := rapid.SampledFrom([]string{"a", "word", " ", "  ", "汉字", "。", "😀", "👨‍👩‍👧", "🇩🇪", "e\u0301", "**", "x`y"})
	line := rapid.Map(rapid.SliceOfN(word, 0, 60), func(words []string) string { return strings.Join(words, "") + "\n" })
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(40, 400).Draw(t, "limit")
		var pieces, blocks []string
		for range rapid.IntRange(0, 8).Draw(t, "blocks") {
			lines := strings.Join(rapid.SliceOfN(line, 1, 12).Draw(t, "lines"), "")
			if rapid.Bool().Draw(t, "fenced") {
				blocks = append(blocks, "```go\n"+lines+"```")
				lines = blocks[len(blocks)-1] + "\n"
			}
			pieces = append(pieces, lines)
		}
		text := strings.Join(pieces, "")

		parts := channel.Split(text, limit)
		for _, part := range parts {
			if channel.Length(part) > limit || strings.Count(part, "```go\n") != strings.Count(part+"\n", "\n```\n") {
				t.Fatalf("too long, or a block is left open: %q", part)
			}
		}
		if !slices.Equal(listGraphemes(parts...), listGraphemes(text)) {
			t.Fatalf("characters were lost or broken: %q", parts)
		}
		for _, block := range blocks {
			if channel.Length(block) <= limit && !slices.ContainsFunc(parts, func(p string) bool { return strings.Contains(p, block) }) {
				t.Fatalf("a block that fits was cut: %q", block)
			}
		}
	})
}

func FuzzSplit(f *testing.F) {
	f.Add("intro\n```go\nlong line of code\nmore\n```\nend", uint8(18))
	f.Add("  ~~~\r\n👨‍👩‍👧e\u0301\u0301\u0301\r\n", uint8(0))
	f.Add("\xff\xf0\x9f```\n````", uint8(3))
	f.Fuzz(func(t *testing.T, text string, extra uint8) {
		limit := 2 + int(extra)
		markdown, plain := channel.Split(text, limit), channel.SplitPlain(text, limit)
		for _, part := range slices.Concat(markdown, plain) {
			if channel.Length(part) > limit || strings.TrimSpace(part) == "" || utf8.ValidString(text) && !utf8.ValidString(part) {
				t.Fatalf("part %q for limit %d", part, limit)
			}
		}
		if !utf8.ValidString(text) {
			return
		}
		if removeWhitespace(strings.Join(plain, "")) != removeWhitespace(text) {
			t.Fatalf("plain text changed: %q", plain)
		}
		// Split may add fences, but must not drop any other character.
		rest := strings.Join(markdown, "")
		for _, r := range removeWhitespace(text) {
			if r == '`' || r == '~' {
				continue
			}
			var found bool
			if _, rest, found = strings.Cut(rest, string(r)); !found {
				t.Fatalf("%q was lost: %q", r, markdown)
			}
		}
	})
}

func BenchmarkSplit(b *testing.B) {
	for name, unit := range map[string]string{"lines": "some words\n", "one line": "x", "one character": "\u0301", "fences": "```\n"} {
		text := strings.Repeat(unit, 1<<20/len(unit))
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				channel.Split(text, 2000)
			}
		})
	}
}
