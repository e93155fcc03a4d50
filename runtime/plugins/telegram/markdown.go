package telegram

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
)

// formatMarkdown converts Markdown to text with entities. Syntax that Telegram has no style for is left unchanged.
func formatMarkdown(source string) formattedText {
	r := renderer{source: []byte(strings.ReplaceAll(source, "\r\n", "\n"))}
	r.renderBlocks(newParser().Parse(r.source), style{}, "\n\n")
	r.flush()
	return r.buildText()
}

// newParser returns a CommonMark parser without link reference definitions. They remain text, because their
// references may be in another message.
func newParser() parser.Parser {
	return parser.New(
		parser.WithDefaultParsers(false),
		parser.WithBlockParsers(prioritizeInOrder(
			parser.NewSetextHeadingParser(), parser.NewThematicBreakParser(), parser.NewListParser(), parser.NewListItemParser(),
			parser.NewCodeBlockParser(), parser.NewATXHeadingParser(), parser.NewFencedCodeBlockParser(),
			parser.NewBlockquoteParser(), parser.NewHTMLBlockParser(), parser.NewParagraphParser(),
		)...),
		parser.WithInlineParsers(prioritizeInOrder(
			parser.NewCodeSpanParser(), parser.NewLinkParser(), parser.NewAutoLinkParser(),
			parser.NewRawHTMLParser(), parser.NewEmphasisParser(),
		)...),
	)
}

func prioritizeInOrder[T any](parsers ...T) (ranked []util.PrioritizedValue[T]) {
	for i, p := range parsers {
		ranked = append(ranked, util.Prioritized(p, i))
	}
	return ranked
}

type renderer struct {
	entityWriter
	source []byte
	indent string

	// The parser splits text at every potential markup character, as in "@a_b", so text is buffered in pending
	// until its style changes.
	pending      strings.Builder
	pendingStyle style
}

func (r *renderer) addText(text string, s style) {
	if s != r.pendingStyle {
		r.flush()
	}
	r.pendingStyle = s
	r.pending.WriteString(text)
}

func (r *renderer) flush() {
	r.writeProse(r.pending.String(), r.pendingStyle)
	r.pending.Reset()
}

func (r *renderer) renderPreformatted(lines text.Lines, s style, language string) {
	r.flush()
	r.writeCode(strings.TrimRight(lines.Str(r.source), "\r\n"), s, entity{Type: "pre", Language: language})
}

func (r *renderer) renderBlocks(parent ast.Node, s style, separator string) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if n != parent.FirstChild() {
			r.addText(separator+r.indent, s)
		}
		r.renderBlock(n, s)
	}
}

func (r *renderer) renderBlock(n ast.Node, s style) {
	switch n := n.(type) {
	case *ast.Heading:
		s.bold = true
		r.renderInlines(n, s)
	case *ast.CodeBlock:
		language, _ := n.Language(r.source)
		r.renderPreformatted(n.Value, s, language)
	case *ast.HTMLBlock:
		r.addText(strings.TrimRight(n.Value.Str(r.source), "\r\n"), s)
	case *ast.Blockquote:
		s.quoted = true
		r.renderBlocks(n, s, "\n\n")
	case *ast.List:
		r.renderList(n, s)
	case *ast.ThematicBreak:
		r.addText("———", s)
	case *ast.Paragraph:
		if lines := n.Source(); len(lines) > 1 && r.source[lines[0].Start] == '|' {
			r.renderPreformatted(text.NewLinesFromSegments(lines), s, "") // A table needs a monospace font.
		} else {
			r.renderInlines(n, s)
		}
	}
}

func (r *renderer) renderList(list *ast.List, s style) {
	outer := r.indent
	r.indent += "   "
	for i, item := 0, list.FirstChild(); item != nil; i, item = i+1, item.NextSibling() {
		if i > 0 {
			r.addText("\n"+outer, s)
		}
		if list.IsOrdered() {
			r.addText(fmt.Sprintf("%d. ", list.Start+i), s)
		} else {
			r.addText("• ", s)
		}
		r.renderBlocks(item, s, "\n")
	}
	r.indent = outer
}

func (r *renderer) renderInlines(parent ast.Node, s style) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		r.renderInline(n, s)
	}
}

func (r *renderer) renderInline(n ast.Node, s style) {
	switch n := n.(type) {
	case *ast.Text:
		r.addText(n.Value.Value(r.source), s)
		if n.SoftLineBreak() || n.HardLineBreak() {
			r.addText("\n"+r.indent, s)
		}
	case *ast.CodeSpan:
		r.flush()
		r.writeCode(n.Value.Value(r.source), s, entity{Type: "code"})
	case *ast.Emphasis:
		s.italic = true
		r.renderInlines(n, s)
	case *ast.Strong:
		s.bold = true
		r.renderInlines(n, s)
	case *ast.Link:
		r.renderLink(n, n.Destination.Value(r.source), s)
	case *ast.Image:
		r.renderLink(n, n.Destination.Value(r.source), s)
	case *ast.AutoLink:
		r.addText(n.Label.Str(r.source), s)
	case *ast.RawHTML:
		r.addText(n.Value.Str(r.source), s)
	}
}

// renderLink renders an HTTP or HTTPS destination with a plain-text label as a hyperlink. It prints any other
// destination, because Telegram rejects some URLs and tg://user notifies the user.
func (r *renderer) renderLink(label ast.Node, destination string, s style) {
	u, err := url.Parse(destination)
	isWebURL := err == nil && (u.Scheme == "https" || u.Scheme == "http") && strings.Contains(u.Hostname(), ".")
	isPlainLabel := label.HasChildren() && s.link == ""
	for c := label.FirstChild(); c != nil; c = c.NextSibling() {
		t, ok := c.(*ast.Text)
		isPlainLabel = isPlainLabel && ok && !strings.Contains(t.Value.Value(r.source), "@")
	}
	if isWebURL && isPlainLabel {
		s.link = destination
		r.renderInlines(label, s)
		return
	}
	r.renderInlines(label, s)
	r.addText(" ("+destination+")", s)
}
