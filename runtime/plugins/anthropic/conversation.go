package anthropic

import (
	"encoding/json/jsontext"
	"strings"

	"github.com/bubgen/bubgen/internal/rawjson"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/provider"
)

type message struct {
	Role    bub.Role       `json:"role"`
	Content []contentBlock `json:"content"`
}

// contentBlock has the fields of every block type. Type determines which are set.
type contentBlock struct {
	Type      string         `json:"type,omitzero"`
	Text      string         `json:"text,omitzero"`
	Source    *mediaSource   `json:"source,omitzero"`
	ID        string         `json:"id,omitzero"`
	Name      string         `json:"name,omitzero"`
	Input     jsontext.Value `json:"input,omitzero"`
	ToolUseID string         `json:"tool_use_id,omitzero"`
	// Content is a tool result's string, or a []contentBlock if it has media.
	Content      any            `json:"content,omitzero"`
	CacheControl jsontext.Value `json:"cache_control,omitzero"`
	// Stored is a whole [thinkingBlock] from the tape. It excludes the other fields.
	Stored jsontext.Value `json:",embed"`
}

type mediaSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type,omitzero"`
	Data      string `json:"data,omitzero"`
	URL       string `json:"url,omitzero"`
}

// buildMessages merges history into messages with alternating roles. Tool results have the user role.
func buildMessages(history []provider.Message) []message {
	messages := make([]message, 0, len(history))
	for _, m := range history {
		role := bub.RoleUser
		if m.Role == bub.RoleAssistant {
			role = bub.RoleAssistant
		}
		if len(messages) == 0 || messages[len(messages)-1].Role != role {
			messages = append(messages, message{Role: role})
		}
		last := &messages[len(messages)-1]
		last.Content = appendBlocks(last.Content, m)
	}
	// The last breakpoint writes the cache for the next request. The one before it reads the previous
	// request's cache entry, because the API searches only 20 blocks back from a breakpoint.
	// Roles alternate, so the last four messages include the last two user messages.
	for _, m := range messages[max(0, len(messages)-4):] {
		if m.Role == bub.RoleUser {
			setCacheBreakpoint(m.Content)
		}
	}
	return messages
}

// setCacheBreakpoint marks the last of blocks as the end of a cacheable prefix.
func setCacheBreakpoint(blocks []contentBlock) {
	blocks[len(blocks)-1].CacheControl = jsontext.Value(`{"type":"ephemeral"}`)
}

func appendBlocks(blocks []contentBlock, m provider.Message) []contentBlock {
	switch m.Role {
	case bub.RoleTool:
		result := contentBlock{Type: "tool_result", ToolUseID: m.CallID}
		if provider.HasMedia(m.Content) {
			result.Content = appendParts(nil, m.Content)
		} else if text := m.Content.String(); text != "" {
			result.Content = text
		}
		return append(blocks, result)
	case bub.RoleAssistant:
		for _, piece := range m.Pieces() {
			switch call := piece.Call; {
			case call != nil:
				blocks = append(blocks, contentBlock{Type: "tool_use", ID: call.ID, Name: call.Name, Input: call.Arguments})
			case piece.OpaqueData == nil:
				blocks = appendText(blocks, piece.Text)
			case rawjson.IsObject(piece.OpaqueData):
				blocks = append(blocks, contentBlock{Stored: piece.OpaqueData})
			}
		}
		return blocks
	}
	return appendParts(blocks, m.Content)
}

// appendParts appends at least one block for content.
func appendParts(blocks []contentBlock, content bub.Prompt) []contentBlock {
	initialCount := len(blocks)
	for _, part := range content {
		switch {
		case provider.IsImage(part):
			blocks = append(blocks, contentBlock{Type: "image", Source: newMediaSource(part)})
		case part.MIME == provider.PDF:
			blocks = append(blocks, contentBlock{Type: "document", Source: newMediaSource(part)})
		default:
			blocks = appendText(blocks, provider.FormatAsText(part))
		}
	}
	if len(blocks) == initialCount {
		return appendText(blocks, "[empty message]")
	}
	return blocks
}

// appendText appends a text block unless text is blank, which the API rejects.
func appendText(blocks []contentBlock, text string) []contentBlock {
	if strings.TrimSpace(text) == "" {
		return blocks
	}
	return append(blocks, contentBlock{Type: "text", Text: text})
}

func newMediaSource(part bub.Part) *mediaSource {
	if data := provider.EncodeBase64(part); data != "" {
		return &mediaSource{Type: "base64", MediaType: part.MIME, Data: data}
	}
	return &mediaSource{Type: "url", URL: part.URL}
}
