package channel

import (
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/clipperhouse/uax29/v2/graphemes"
)

// Length returns the length of text in UTF-16 code units, which is an upper bound on every service's character
// count.
func Length(text string) (n int) {
	for _, r := range text {
		n += utf16.RuneLen(r)
	}
	return n
}

// Split divides markdown into messages whose [Length] is at most limit, which must be at least 2. It splits at a
// line boundary if possible, otherwise at a word boundary, otherwise between grapheme clusters. A fenced code
// block that fits in one message is not split; a longer one is closed and reopened at each split. Blank text
// yields no messages.
func Split(markdown string, limit int) []string {
	p := packer{limit: limit}
	for markdown != "" {
		text, f := parseFirstBlock(markdown)
		markdown = markdown[len(text):]
		if f == nil {
			p.addText(text)
			continue
		}
		text = strings.TrimRightFunc(text, unicode.IsSpace)
		if codeLimit := limit - Length(f.opening+"\n"+f.mark); Length(text) > limit && codeLimit > limit/2 {
			for _, piece := range packLines(f.code, codeLimit) {
				p.flush()
				p.addText(f.opening + strings.TrimSuffix(piece, "\n") + "\n" + f.mark)
			}
		} else {
			p.addText(text)
		}
		p.addText("\n")
	}
	return trimParts(p.finishParts())
}

// SplitPlain is like [Split], but does not interpret text as Markdown.
func SplitPlain(text string, limit int) []string { return trimParts(packLines(text, limit)) }

// trimParts removes blank parts and the blank lines around each part, which services reject or do not display.
func trimParts(parts []string) (trimmed []string) {
	for _, part := range parts {
		if part = strings.TrimRightFunc(strings.TrimLeft(part, "\r\n"), unicode.IsSpace); part != "" {
			trimmed = append(trimmed, part)
		}
	}
	return trimmed
}

// packLines splits text into parts of at most limit whose concatenation equals text.
func packLines(text string, limit int) []string {
	p := packer{limit: limit}
	for line := range strings.Lines(text) {
		p.addText(line)
	}
	return p.finishParts()
}

// A packer accumulates text into parts of at most limit. It splits an input string only if that string alone
// exceeds limit.
type packer struct {
	limit, partLength int
	part              strings.Builder
	parts             []string
}

func (p *packer) addText(piece string) {
	n := Length(piece)
	if p.partLength+n > p.limit {
		p.flush()
	}
	for n > p.limit {
		head := piece[:findSplitIndex(piece, p.limit)]
		p.parts = append(p.parts, head)
		piece, n = piece[len(head):], n-Length(head)
	}
	p.part.WriteString(piece)
	p.partLength += n
}

func (p *packer) flush() {
	if p.partLength > 0 {
		p.parts = append(p.parts, p.part.String())
		p.part.Reset()
		p.partLength = 0
	}
}

func (p *packer) finishParts() []string {
	p.flush()
	return p.parts
}

// findSplitIndex returns the byte index at which to end the first part of text. Length(text) must exceed limit.
func findSplitIndex(text string, limit int) int {
	var maxEnd, scanEnd, n int // Byte offsets: the end of the runes within limit, and the end of the next rune.
	for i, r := range text {
		if n > limit {
			scanEnd = i
			break
		}
		maxEnd, scanEnd, n = i, len(text), n+utf16.RuneLen(r)
	}
	var graphemeEnd, wordEnd int
	for g := graphemes.FromString(text[:scanEnd]); g.Next() && g.End() <= maxEnd; {
		graphemeEnd = g.End()
		if strings.TrimSpace(g.Value()) == "" || strings.ContainsAny(g.Value(), "。！？；") {
			wordEnd = graphemeEnd
		}
	}
	switch {
	case wordEnd > maxEnd/2:
		return wordEnd
	case graphemeEnd > maxEnd/2:
		return graphemeEnd
	default:
		return maxEnd
	}
}

// A codeBlock is a fenced Markdown code block.
type codeBlock struct {
	// opening is the first line, with its line ending and without indentation.
	opening string
	// mark is the run of backticks or tildes that closes the block.
	mark string
	code string
}

// parseFirstBlock returns the fenced code block at the start of markdown, or else its first line and nil.
func parseFirstBlock(markdown string) (string, *codeBlock) {
	var f *codeBlock
	var start, end int
	for line := range strings.Lines(markdown) {
		mark, info := parseFenceLine(line)
		switch {
		case f == nil && mark == "":
			return line, nil
		case f == nil:
			f, start = &codeBlock{opening: mark + info + "\n", mark: mark}, len(line)
		case info == "" && strings.HasPrefix(mark, f.mark):
			f.code = markdown[start:end]
			return markdown[:end+len(line)], f
		}
		end += len(line)
	}
	f.code = markdown[start:]
	return markdown, f
}

// parseFenceLine returns the fence mark and info string of line, or empty strings if line is not a code fence.
func parseFenceLine(line string) (mark, info string) {
	line = strings.TrimSpace(line)
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return "", ""
	}
	info = strings.TrimLeft(line, line[:1])
	if line[0] == '`' && strings.Contains(info, "`") {
		return "", ""
	}
	return line[:len(line)-len(info)], info
}
