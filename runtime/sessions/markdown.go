package sessions

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
)

// WriteMarkdown writes the conversation on the tape name to w, with tool calls and their results as code blocks.
func WriteMarkdown(ctx context.Context, w io.Writer, store tape.Store, name string) error {
	text := fmt.Sprintf("# Session %s\n\n", cmp.Or(string(ReadLabel(ctx, store, name).ID), name))
	if _, err := io.WriteString(w, text); err != nil {
		return err
	}
	var previous bub.Role
	var pendingCalls []bub.ToolCall // Each call is followed by one result.
	for m, err := range ReadMessages(ctx, store, name, tape.Query{}) {
		if err != nil {
			return fmt.Errorf("cannot export %s: %w", name, err)
		}
		switch text = strings.Trim(GetText(m), "\n"); {
		case m.Role == bub.RoleTool:
			call := pendingCalls[0]
			text = fmt.Sprintf("### Tool: %s\n\n%s\n\n%s", call.Name, formatCodeBlock("json", string(call.Arguments)), formatCodeBlock("text", text))
			pendingCalls = pendingCalls[1:]
		case m.Role == bub.RoleAssistant && previous == bub.RoleTool:
			pendingCalls = m.Calls
		default:
			text, pendingCalls = "## "+strings.ToUpper(string(m.Role[:1]))+string(m.Role[1:])+"\n\n"+text, m.Calls
		}
		if previous = m.Role; text != "" {
			if _, err := io.WriteString(w, strings.TrimRight(text, "\n")+"\n\n"); err != nil {
				return err
			}
		}
	}
	return nil
}

// formatCodeBlock returns text between fences that are longer than any sequence of backticks in it.
func formatCodeBlock(language, text string) string {
	fenceLength := 3
	for backticks := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		fenceLength = max(fenceLength, len(backticks)+1)
	}
	fence := strings.Repeat("`", fenceLength)
	return fence + language + "\n" + text + "\n" + fence
}
