package openai

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/provider"
)

func newMessage(role bub.Role, content bub.Prompt) provider.Message {
	return provider.Message{Message: &bub.Message{Role: role, Content: content}}
}

// moveToolMedia moves the media of each step's tool results to a user message after them, because a tool message of
// this API holds only text.
func moveToolMedia(in []provider.Message) []provider.Message {
	hasToolMedia := func(m provider.Message) bool { return m.Role == bub.RoleTool && provider.HasMedia(m.Content) }
	if !slices.ContainsFunc(in, hasToolMedia) {
		return in
	}
	var (
		out   []provider.Message
		moved bub.Prompt
	)
	for i, m := range in {
		if hasToolMedia(m) {
			moved = append(moved, bub.Part{Text: fmt.Sprintf("[Attachments of the result of tool call %s (%s):]", m.CallID, m.ToolName)})
			moved = append(moved, slices.DeleteFunc(slices.Clone(m.Content), func(p bub.Part) bool { return !p.IsMedia() })...)
			textOnly := *m.Message
			textOnly.Content = bub.Text(m.Content.String() + "\n[The attachments follow the tool results.]")
			m.Message = &textOnly
		}
		out = append(out, m)
		if moved != nil && (i == len(in)-1 || in[i+1].Role != bub.RoleTool) {
			out, moved = append(out, newMessage(bub.RoleUser, moved)), nil
		}
	}
	return out
}

// alternateRoles returns in with alternating user and assistant messages, starting with a user message, as the chat
// templates of Mistral and Gemma require. They do not count tool calls and results. System messages become user
// messages, consecutive user messages are merged, and a short message fills any other gap.
func alternateRoles(in []provider.Message) (out []provider.Message) {
	var previousRole bub.Role
	for _, m := range in {
		switch isUser := m.Role == bub.RoleUser || m.Role == bub.RoleSystem; {
		case isUser && previousRole == bub.RoleUser:
			// The last message was created below, so this function owns its content.
			last := out[len(out)-1]
			last.Content = append(last.Content, m.Content...)
			continue
		case isUser:
			if previousRole == bub.RoleTool {
				out = append(out, newMessage(bub.RoleAssistant, bub.Text("Noted.")))
			}
			m = newMessage(bub.RoleUser, slices.Clone(m.Content))
		case m.Role == bub.RoleAssistant && (previousRole == "" || previousRole == bub.RoleAssistant):
			out = append(out, newMessage(bub.RoleUser, bub.Text("Continue.")))
		}
		out, previousRole = append(out, m), m.Role
	}
	return out
}

// setCacheBreakpoints marks the system prompt, the last message and the end of the previous request as the ends of
// cacheable prefixes. Anthropic's models cache nothing without such marks.
func setCacheBreakpoints(messages []chatMessage) {
	markCount := 0
	for i, m := range slices.Backward(messages) {
		endsRequest := m.Role != bub.RoleAssistant && (i == len(messages)-1 || messages[i+1].Role == bub.RoleAssistant)
		if endsRequest && markCount < 2 || i == 0 && m.Role == bub.RoleSystem {
			messages[i].Content = addCacheControl(m.Content)
			markCount++
		}
	}
}

// addCacheControl marks the last text part of content, unless it is blank. OpenRouter accepts the mark only on text.
func addCacheControl(content chatContent) chatContent {
	parts := content.Parts["content"]
	if content.Text != nil {
		parts = []map[string]any{{"type": "text", "text": *content.Text}}
	}
	for _, part := range slices.Backward(parts) {
		if text, _ := part["text"].(string); strings.TrimSpace(text) != "" {
			part["cache_control"] = map[string]string{"type": "ephemeral"}
			return newPartsContent(parts)
		}
	}
	return content
}
