package channel

import (
	"maps"
	"strings"
)

// maxQuotedLength limits the quoted text in the model's context, in UTF-16 code units.
const maxQuotedLength = 1000

// Facts holds a message's metadata, so that every channel passes it to the model under the same keys.
type Facts struct {
	Username, FullName string
	// Chat is the name of the group.
	Chat string
	// Quoted is the text of the message that this one replies to.
	Quoted string
	// Links are the target URLs of hyperlinks in the text.
	Links     []string
	Forwarded bool
}

// Context returns the non-empty fields as a map for [bub.Envelope.Context].
func (f Facts) Context() map[string]string {
	if Length(f.Quoted) > maxQuotedLength {
		f.Quoted = f.Quoted[:findSplitIndex(f.Quoted, maxQuotedLength)] + "…"
	}
	context := map[string]string{
		"username": f.Username, "full_name": f.FullName, "chat_name": f.Chat,
		"replying_to": f.Quoted, "links": strings.Join(f.Links, " "),
	}
	if f.Forwarded {
		context["forwarded"] = "true"
	}
	maps.DeleteFunc(context, func(_, value string) bool { return value == "" })
	return context
}
