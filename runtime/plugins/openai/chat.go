package openai

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"

	"github.com/bubgen/bubgen/internal/rawjson"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/provider"
	"github.com/bubgen/bubgen/runtime/transcript"
)

// chatProtocol is the chat completions API in the dialect of one provider.
type chatProtocol struct{ provider string }

func (chatProtocol) Name() string { return "chat/completions" }

func (c chatProtocol) ValidCallID(id string) bool {
	switch c.provider {
	case "mistral":
		return len(id) == 9 && provider.IsIdentifier(id) && !strings.ContainsAny(id, "_-")
	case "openai", "azure":
		return len(id) <= 40
	}
	return true
}

// maxToolCount is the limit of OpenAI, Azure, Groq and DeepSeek.
const maxToolCount = 128

func (c chatProtocol) ToolLimits(model string) provider.ToolLimits {
	return provider.ToolLimits{MaxCount: maxToolCount, OpenAPISubset: c.provider == "gemini" || strings.Contains(model, "gemini")}
}

type chatMessage struct {
	Role             bub.Role       `json:"role"`
	Content          chatContent    `json:",embed"`
	CallID           string         `json:"tool_call_id,omitzero"`
	ToolName         string         `json:"name,omitzero"`
	Calls            []chatToolCall `json:"tool_calls,omitzero"`
	ReasoningContent *string        `json:"reasoning_content,omitzero"`
	ReasoningDetails jsontext.Value `json:"reasoning_details,omitzero"`
}

// chatContent encodes the member "content" from one of its fields. An interface would allocate twice per message.
type chatContent struct {
	Text *string `json:"content,omitzero"`
	// Parts has the single key "content". Each part has the key "type", and a second key that is named by its value.
	Parts map[string][]map[string]any `json:",embed"`
}

type chatToolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	ExtraContent jsontext.Value `json:"extra_content,omitzero"`
}

type chatTool struct {
	Type     string             `json:"type"`
	Function functionDefinition `json:"function"`
}

type functionDefinition struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Parameters  jsontext.Value `json:"parameters"`
}

// geminiPlaceholderSignature is the value that Google documents for tool calls that Gemini did not generate.
const geminiPlaceholderSignature = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

func (c chatProtocol) Encode(r *provider.Request) map[string]any {
	body := map[string]any{"model": r.Model, "messages": c.buildMessages(r), "stream": true}
	if c.provider != "mistral" { // Mistral rejects stream_options, and always reports usage.
		body["stream_options"] = map[string]bool{"include_usage": true}
	}
	if r.MaxTokens > 0 {
		field := "max_tokens"
		if c.provider == "openai" || c.provider == "azure" || c.provider == "bedrock" {
			field = "max_completion_tokens"
		}
		body[field] = r.MaxTokens
	}
	if len(r.Tools) > 0 {
		tools := make([]chatTool, len(r.Tools))
		for i, t := range r.Tools {
			tools[i] = chatTool{"function", functionDefinition{t.Name, t.Description, t.Schema}}
		}
		body["tools"] = tools
	}
	switch {
	case r.Effort == "":
	case c.provider == "openrouter":
		body["reasoning"] = map[string]string{"effort": r.Effort}
	case c.provider == "deepseek" && r.Effort == "none":
		body["thinking"] = map[string]string{"type": "disabled"}
	default:
		body["reasoning_effort"] = r.Effort
	}
	return body
}

func (c chatProtocol) buildMessages(r *provider.Request) []chatMessage {
	messages := make([]chatMessage, 0, len(r.Messages)+1)
	if r.System != "" {
		messages = append(messages, chatMessage{Role: bub.RoleSystem, Content: chatContent{Text: &r.System}})
	}
	history := moveToolMedia(r.Messages)
	if r.AlternateRoles || c.provider == "mistral" {
		history = alternateRoles(history)
	}
	for _, m := range history {
		if m.Role == bub.RoleAssistant {
			messages = append(messages, c.buildAssistantMessage(m))
		} else {
			messages = append(messages, chatMessage{Role: m.Role, Content: c.buildContent(m.Content), CallID: m.CallID, ToolName: m.ToolName})
		}
	}
	if c.provider == "openrouter" && strings.Contains(r.Model, "anthropic/") {
		setCacheBreakpoints(messages)
	}
	return messages
}

// storedChatData is the decoded form of a [chatOpaqueData] from the tape.
type storedChatData struct {
	ReasoningContent *string          `json:"reasoning_content"`
	ReasoningDetails jsontext.Value   `json:"reasoning_details"`
	ExtraContent     []jsontext.Value `json:"extra_content"`
}

// mergeJSON returns s with the fields of data. The value receiver keeps s off the heap for messages without data.
func (s storedChatData) mergeJSON(data jsontext.Value) storedChatData {
	_ = json.Unmarshal(data, &s, jsontext.AllowDuplicateNames(true)) // A field that cannot be decoded is not sent.
	return s
}

func (c chatProtocol) buildAssistantMessage(m provider.Message) chatMessage {
	var stored storedChatData
	for _, piece := range m.Pieces() {
		if piece.OpaqueData != nil {
			stored = stored.mergeJSON(piece.OpaqueData)
		}
	}
	message := chatMessage{
		Role: m.Role, Content: buildTextContent(m.Content), ReasoningContent: stored.ReasoningContent, ReasoningDetails: stored.ReasoningDetails,
	}
	if message.ReasoningContent == nil && c.provider == "deepseek" {
		message.ReasoningContent = new("") // Thinking mode requires the field, also on another model's messages.
	}
	for i, call := range m.Calls {
		toolCall := chatToolCall{ID: call.ID, Type: "function"}
		toolCall.Function.Name, toolCall.Function.Arguments = call.Name, string(call.Arguments)
		if i < len(stored.ExtraContent) && !rawjson.IsNull(stored.ExtraContent[i]) {
			toolCall.ExtraContent = stored.ExtraContent[i]
		} else if c.provider == "gemini" && i == 0 {
			toolCall.ExtraContent = jsontext.Value(geminiPlaceholderSignature)
		}
		message.Calls = append(message.Calls, toolCall)
	}
	return message
}

func buildTextContent(content bub.Prompt) chatContent {
	if len(content) == 1 && !content[0].IsMedia() {
		return chatContent{Text: &content[0].Text}
	}
	return chatContent{Text: new(content.String())}
}

func (c chatProtocol) buildContent(content bub.Prompt) chatContent {
	if !provider.HasMedia(content) {
		return buildTextContent(content)
	}
	parts := make([]map[string]any, len(content))
	for i, part := range content {
		kind, value := c.convertPart(part)
		parts[i] = map[string]any{"type": kind, kind: value}
	}
	return newPartsContent(parts)
}

func newPartsContent(parts []map[string]any) chatContent {
	return chatContent{Parts: map[string][]map[string]any{"content": parts}}
}

func (c chatProtocol) convertPart(part bub.Part) (kind string, value any) {
	class, format, _ := strings.Cut(part.MIME, "/")
	switch {
	case provider.IsImage(part):
		return "image_url", map[string]string{"url": transcript.MediaURL(part)}
	case class == "video":
		return "video_url", map[string]string{"url": transcript.MediaURL(part)}
	case part.MIME == provider.PDF:
		return "file", map[string]string{"filename": cmp.Or(part.Name, "document.pdf"), "file_data": transcript.MediaURL(part)}
	case class == "audio":
		format, _, _ = strings.Cut(strings.NewReplacer("mpeg", "mp3", "x-", "", "wave", "wav").Replace(format), ";")
		if data := provider.EncodeBase64(part); data != "" && c.acceptsAudioFormat(format) {
			return "input_audio", map[string]string{"data": data, "format": format}
		}
	}
	return "text", provider.FormatAsText(part)
}

// acceptsAudioFormat reports whether the provider may accept input_audio in format.
func (c chatProtocol) acceptsAudioFormat(format string) bool {
	return format == "wav" || format == "mp3" || c.provider != "openai" && c.provider != "azure" && c.provider != "gemini"
}
