package web

import (
	"bytes"
	"net/url"
	"strings"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"golang.org/x/net/html"

	"github.com/bubgen/bubgen/runtime/bub"
)

// convertToMarkdown converts the HTML source in time and memory linear in its size. The library's escaping and
// table rendering are superlinear, so escaping is disabled, which a model does not need, and renderRow writes the
// tables.
func convertToMarkdown(source string, page *url.URL) (string, error) {
	simple, isTruncated := simplifyHTML(source, page)
	doc, err := html.Parse(strings.NewReader(simple))
	if budget := maxWeight; err != nil || !limitNestingDepth(doc, 0, &budget) {
		return "", bub.Errorf(bub.ErrorTool, "the page's HTML exceeds the nesting or size limit; fetch a simpler version of the page")
	}
	conv := converter.NewConverter(
		converter.WithEscapeMode(converter.EscapeModeDisabled),
		converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin()),
	)
	conv.Register.RendererFor("tr", converter.TagTypeBlock, renderRow, converter.PriorityStandard)
	for _, tag := range []string{"svg", "template"} {
		conv.Register.TagType(tag, converter.TagTypeRemove, converter.PriorityStandard)
	}
	text, err := conv.ConvertNode(doc)
	if isTruncated {
		text = append(text, "\n\n[truncated: the page has more than 100,000 elements]"...)
	}
	return string(text), err
}

// renderRow writes a table row, followed by a separator if it is a first row of header cells.
func renderRow(ctx converter.Context, w converter.Writer, row *html.Node) converter.RenderStatus {
	var line bytes.Buffer
	cells, heading := 0, row.PrevSibling == nil
	for cell := range row.ChildNodes() {
		if cell.Type != html.ElementNode {
			continue
		}
		var content bytes.Buffer
		ctx.RenderChildNodes(ctx, &content, cell)
		line.WriteString("| ")
		line.Write(bytes.TrimSpace(content.Bytes()))
		line.WriteByte(' ')
		cells, heading = cells+1, heading && cell.Data == "th"
	}
	line.WriteString("|\n")
	if heading {
		line.WriteString(strings.Repeat("|---", cells) + "|\n")
	}
	_, _ = line.WriteTo(w) // The writer is a buffer.
	return converter.RenderSuccess
}
