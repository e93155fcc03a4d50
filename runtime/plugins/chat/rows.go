package chat

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/markdown"
	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
)

const (
	// maxEchoLines limits the displayed lines of the user's own message.
	maxEchoLines = 20
	// maxPreviewBytes limits the text laid out for a one-row preview. It exceeds any row's width.
	maxPreviewBytes = 1024
	// maxExpandedLineBytes limits one line of an expanded tool call.
	maxExpandedLineBytes = 16 << 10
)

// previewFirstLine returns at most maxPreviewBytes of text's first line.
func previewFirstLine(text string) string {
	line, _, _ := strings.Cut(text[:min(len(text), maxPreviewBytes)], "\n")
	return line
}

// truncateLines returns the first n lines of text and a note that counts the omitted lines. Text of at most n+1
// lines is returned whole, with no note.
func truncateLines(text string, n int) (lines []string, omissionNote string) {
	lines = strings.SplitN(strings.Trim(text, "\r\n"), "\n", n+1)
	if len(lines) <= n || !strings.Contains(lines[n], "\n") {
		return lines, ""
	}
	return lines[:n], fmt.Sprintf("… %d more lines", strings.Count(lines[n], "\n")+1)
}

// renderEcho renders the user's own message.
func renderEcho(text string, width int) []styled.Line {
	lines, omissionNote := truncateLines(text, maxEchoLines)
	rows := renderParagraph(styled.Text(styled.Bold|styled.Green, "› "), styled.Bold, strings.Join(lines, "\n"), width)
	if omissionNote != "" {
		rows = append(rows, styled.Text(styled.Faint, "  "+omissionNote))
	}
	return rows
}

// renderReply renders a complete outbound message.
func renderReply(message *bub.Envelope, width int) []styled.Line {
	var rows []styled.Line
	switch message.Kind {
	case bub.ReplyError:
		rows = renderParagraph(styled.Text(styled.Red, "✗ "), styled.Red, message.Content, width)
	case bub.ReplyNotice:
		rows = renderParagraph(nil, styled.Faint, message.Content, width)
	case bub.ReplyCommand:
		for line := range strings.Lines(message.Content) { // The terminal wraps these, as it would in a shell.
			rows = append(rows, styled.Text(styled.Plain, strings.TrimSuffix(line, "\n")))
		}
	default:
		var r markdown.Renderer
		rows = append(r.Write(message.Content, width), r.RenderPending(width)...)
	}
	for _, part := range message.Media {
		rows = append(rows, styled.Text(styled.Faint, "["+strings.TrimSpace(part.MIME+" "+part.Name)+"]"))
	}
	return rows
}

// breakLine breaks line at width, with no space dropped. Each row after the first starts with margin.
func breakLine(line, margin styled.Line, width int) (rows []styled.Line) {
	for prefix := styled.Line(nil); len(line) > 0 || len(rows) == 0; prefix = margin {
		end := line.CountFitting(width - prefix.Width())
		rows, line = append(rows, slices.Concat(prefix, line[:end])), line[end:]
	}
	return rows
}
