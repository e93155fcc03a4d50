package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/bubgen/bubgen/internal/schema"
	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/bub"
)

const maxSchemaBytes = 256 << 10

// applySchema adds the schema of --schema to the message's content, and sets the message's ValidateReply.
func (r *Run) applySchema() error {
	text, err := textfile.ReadFile(r.ResolvePath(r.flags.schemaPath), maxSchemaBytes)
	if err != nil {
		return err
	}
	s, err := schema.ParseStrict(text)
	if err != nil {
		return err
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, text) // text has been parsed.
	r.message.Content += "\n\nYour final reply must be only JSON that is valid against this JSON Schema:\n" + compact.String()
	r.message.ValidateReply = func(reply string) error { return s.ValidateDocument([]byte(trimCodeFence(reply))) }
	return nil
}

// finishSchemaReply replaces the turn's reply with its JSON document, or with "" if that is invalid. The model
// plugin need not have validated it, and a RenderOutbound hook may have changed it.
func (r *Run) finishSchemaReply() error {
	if err := r.message.ValidateReply(r.summary.reply); err != nil {
		r.summary.reply = ""
		return bub.Errorf(bub.ErrorProvider, "the reply does not match --schema %s: %w", r.flags.schemaPath, err)
	}
	r.summary.reply = trimCodeFence(r.summary.reply)
	if r.flags.printsJSON || r.flags.printsEvents {
		return nil
	}
	_, err := fmt.Fprintln(r.command.OutOrStdout(), r.summary.reply)
	return err
}

// trimCodeFence returns text without surrounding space, and without the fence if it is one Markdown code block.
func trimCodeFence(text string) string {
	text = strings.TrimSpace(text)
	firstLine, rest, _ := strings.Cut(text, "\n")
	if body, isClosed := strings.CutSuffix(rest, "```"); isClosed && strings.HasPrefix(firstLine, "```") {
		return strings.TrimSpace(body)
	}
	return text
}
