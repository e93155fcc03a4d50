package openai

import (
	"cmp"
	"encoding/json/jsontext"

	"github.com/bubgen/bubgen/internal/rawjson"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/provider"
	"github.com/bubgen/bubgen/runtime/transcript"
)

// responsesProtocol is the Responses API without server-side state: each request holds the whole history.
type responsesProtocol struct {
	// subscription selects ChatGPT's backend, which requires instructions and rejects max_output_tokens.
	subscription bool
}

func (responsesProtocol) Name() string { return "responses" }
func (responsesProtocol) ValidCallID(id string) bool {
	return len(id) <= 64 && provider.IsIdentifier(id)
}

func (responsesProtocol) ToolLimits(string) provider.ToolLimits {
	return provider.ToolLimits{MaxCount: maxToolCount}
}

// inputItem is a message, a function call or a function call's output.
type inputItem struct {
	Type      string     `json:"type,omitzero"`
	Role      bub.Role   `json:"role,omitzero"`
	Phase     string     `json:"phase,omitzero"`
	Content   []itemPart `json:"content,omitzero"`
	CallID    string     `json:"call_id,omitzero"`
	Name      string     `json:"name,omitzero"`
	Arguments string     `json:"arguments,omitzero"`
	// Output is a *string, or a []itemPart if it has media.
	Output any `json:"output,omitzero"`
	// Stored is a whole item from the tape. It excludes the other fields.
	Stored jsontext.Value `json:",embed"`
}

type itemPart struct {
	Type     string  `json:"type"`
	Text     *string `json:"text,omitzero"`
	Refusal  string  `json:"refusal,omitzero"`
	ImageURL string  `json:"image_url,omitzero"`
	Detail   string  `json:"detail,omitzero"`
	FileURL  string  `json:"file_url,omitzero"`
	Filename string  `json:"filename,omitzero"`
	FileData string  `json:"file_data,omitzero"`
}

type responsesTool struct {
	Type     string             `json:"type"`
	Function functionDefinition `json:",embed"`
	// Strict is always sent as false: the default, true, makes every optional argument required.
	Strict bool `json:"strict"`
}

func (p responsesProtocol) Encode(r *provider.Request) map[string]any {
	items := make([]inputItem, 0, len(r.Messages))
	for _, m := range r.Messages {
		items = appendInputItems(items, m)
	}
	body := map[string]any{"model": r.Model, "input": items, "stream": true, "store": false}
	if r.System != "" || p.subscription {
		body["instructions"] = cmp.Or(r.System, "You are a helpful assistant.")
	}
	if r.MaxTokens > 0 && !p.subscription {
		body["max_output_tokens"] = r.MaxTokens
	}
	if len(r.Tools) > 0 {
		tools := make([]responsesTool, len(r.Tools))
		for i, t := range r.Tools {
			tools[i] = responsesTool{Type: "function", Function: functionDefinition{t.Name, t.Description, t.Schema}}
		}
		body["tools"] = tools
	}
	if r.Effort != "" {
		body["reasoning"] = map[string]string{"effort": r.Effort, "summary": "auto"}
	}
	if r.Effort != "" || p.subscription { // OpenAI's public API includes it by default.
		body["include"] = []string{"reasoning.encrypted_content"}
	}
	return body
}

func appendInputItems(items []inputItem, m provider.Message) []inputItem {
	switch m.Role {
	case bub.RoleTool:
		item := inputItem{Type: "function_call_output", CallID: m.CallID, Output: new(m.Content.String())}
		if provider.HasMedia(m.Content) {
			item.Output = buildInputParts(m.Content)
		}
		return append(items, item)
	case bub.RoleSystem:
		return append(items, buildInputMessage("developer", m.Content))
	case bub.RoleUser:
		return append(items, buildInputMessage(m.Role, m.Content))
	}
	var phase string
	for _, piece := range m.Pieces() {
		var storedType, storedPhase []byte
		switch call := piece.Call; {
		case call != nil:
			items = append(items, inputItem{Type: "function_call", CallID: call.ID, Name: call.Name, Arguments: string(call.Arguments)})
		case piece.OpaqueData == nil:
			items = append(items, inputItem{Type: "message", Role: m.Role, Phase: phase, Content: []itemPart{{Type: "output_text", Text: new(piece.Text)}}})
		case !rawjson.SelectMembers(piece.OpaqueData, rawjson.NewField("type", &storedType), rawjson.NewField("phase", &storedPhase)):
			// Only an object can be an item.
		case string(storedType) == `"message"`:
			phase, _ = rawjson.DecodeString(storedPhase)
		default:
			items = append(items, inputItem{Stored: piece.OpaqueData})
		}
	}
	return items
}

func buildInputMessage(role bub.Role, content bub.Prompt) inputItem {
	if len(content) == 0 {
		content = bub.Text("")
	}
	return inputItem{Type: "message", Role: role, Content: buildInputParts(content)}
}

func buildInputParts(content bub.Prompt) []itemPart {
	parts := make([]itemPart, len(content))
	for i, part := range content {
		switch {
		case provider.IsImage(part):
			parts[i] = itemPart{Type: "input_image", ImageURL: transcript.MediaURL(part), Detail: "auto"}
		case part.MIME != provider.PDF:
			parts[i] = itemPart{Type: "input_text", Text: new(provider.FormatAsText(part))}
		case provider.EncodeBase64(part) == "":
			parts[i] = itemPart{Type: "input_file", FileURL: part.URL}
		default:
			parts[i] = itemPart{Type: "input_file", Filename: cmp.Or(part.Name, "document.pdf"), FileData: transcript.MediaURL(part)}
		}
	}
	return parts
}
