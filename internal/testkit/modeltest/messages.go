package modeltest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var toolUseIDPattern = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

func readMessages(r *Request, getReasoning func(string) string) error {
	var body struct {
		Model     string
		Stream    bool
		MaxTokens int `json:"max_tokens"`
		System    content
		Thinking  struct {
			Type   string
			Budget int `json:"budget_tokens"`
		}
		Messages []struct {
			Role    string
			Content content
		}
		Tools []struct {
			Name   string
			Schema object `json:"input_schema"`
		}
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model, r.System = body.Model, body.System.toMessage("system").Text

	errs := []error{checkText(body.System)}
	for _, tool := range body.Tools {
		r.Tools = append(r.Tools, tool.Name)
		errs = append(errs, validateSchemaRoot(tool.Schema))
	}
	usedIDs := map[string]bool{}
	for i, m := range body.Messages {
		err := r.addBlocks(m.Role, m.Content, usedIDs, getReasoning)
		if i > 0 && len(m.Content) > 0 && m.Content[0].Type == "tool_result" && body.Messages[i-1].Role != "assistant" {
			err = errors.New("all results must be in the message that follows the calls")
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("messages.%d: %w", i, err))
		}
	}
	switch {
	case !body.Stream:
		return errNotStreamed
	case r.Header.Get("Anthropic-Version") == "" || body.MaxTokens < 1:
		return errors.New("the anthropic-version header and max_tokens are required")
	case body.Thinking.Type == "enabled" && (body.Thinking.Budget < 1024 || body.Thinking.Budget >= body.MaxTokens):
		return errors.New("budget_tokens must be at least 1024, and less than max_tokens")
	case body.Thinking.Type == "disabled" && strings.HasSuffix(body.Model, "-5-5"):
		return errors.New(`"thinking.type.disabled" is not supported for this model`)
	case bytes.Count(r.Body, []byte(`"cache_control":`)) > 4:
		return errors.New("at most 4 blocks may have cache_control")
	case r.LastMessage().Role == "assistant":
		return errors.New("the conversation must end with a user message")
	}
	return errors.Join(errs...)
}

func (r *Request) addBlocks(role string, blocks content, usedIDs map[string]bool, getReasoning func(string) string) error {
	if role != "user" && role != "assistant" || len(blocks) == 0 {
		return errors.New("a message needs content, and the role user or assistant")
	}
	var (
		otherBlocks   content
		calls         []Call
		reasoningText string
	)
	for _, b := range blocks {
		switch b.Type {
		case "thinking":
			if reasoningText = b.Thinking; b.Signature != computeSignature(reasoningText) || b.CacheControl != nil {
				return errors.New("invalid `signature` in `thinking` block")
			}
		case "redacted_thinking":
		case "tool_use":
			if usedIDs[b.ID] || !toolUseIDPattern.MatchString(b.ID) || !isObject(string(b.Input)) {
				return fmt.Errorf("tool_use %q needs a unique id that matches %s, and an object as its input", b.ID, toolUseIDPattern)
			}
			if getReasoning(b.ID) != reasoningText {
				return fmt.Errorf("tool_use %q must follow the reasoning that came with it", b.ID)
			}
			usedIDs[b.ID] = true
			calls = append(calls, Call{b.ID, b.Name, string(b.Input)})
		case "tool_result":
			if len(otherBlocks) > 0 {
				return errors.New("tool_result blocks must come first")
			}
			result := b.Content.toMessage("tool")
			result.CallID = b.ToolUseID
			r.addMessage(result)
		default:
			otherBlocks = append(otherBlocks, b)
		}
	}
	if len(otherBlocks)+len(calls) > 0 {
		m := otherBlocks.toMessage(role)
		m.Calls = calls
		r.addMessage(m)
	}
	return checkText(otherBlocks)
}

func checkText(blocks content) error {
	for _, b := range blocks {
		if b.Type == "text" && strings.TrimSpace(b.Text) == "" {
			return errors.New("text content blocks must contain non-whitespace text")
		}
	}
	return nil
}

func writeMessages(w *eventWriter, r *Request, reply Reply) func() {
	w.writeTypedEvent("message_start", object{"message": object{
		"id": "msg_1", "type": "message", "role": "assistant", "model": r.Model, "content": []object{},
		"usage": object{
			"input_tokens": InputTokens - CachedTokens - CacheWriteTokens, "cache_creation_input_tokens": CacheWriteTokens,
			"cache_read_input_tokens": CachedTokens, "output_tokens": 1,
		},
	}})
	w.writeTypedEvent("ping", object{})

	index := 0
	writeBlock := func(start object, deltaType, field, text string, last ...object) {
		w.writeTypedEvent("content_block_start", object{"index": index, "content_block": start})
		for _, word := range splitWords(text) {
			w.writeTypedEvent("content_block_delta", object{"index": index, "delta": object{"type": deltaType, field: word}})
		}
		for _, delta := range last {
			w.writeTypedEvent("content_block_delta", object{"index": index, "delta": delta})
		}
		w.writeTypedEvent("content_block_stop", object{"index": index})
		index++
	}
	if reply.Reasoning != "" {
		writeBlock(object{"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", reply.Reasoning,
			object{"type": "signature_delta", "signature": computeSignature(reply.Reasoning)})
	}
	if reply.Text != "" {
		writeBlock(object{"type": "text", "text": ""}, "text_delta", "text", reply.Text)
	}
	stop := "end_turn"
	for _, call := range reply.Calls {
		stop = "tool_use"
		writeBlock(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}}, "input_json_delta", "partial_json", call.Arguments)
	}
	if reply.Truncated {
		stop = "max_tokens"
	}

	return func() {
		if reply.Error != "" {
			w.writeTypedEvent("error", object{"error": object{"type": "overloaded_error", "message": reply.Error}})
			return
		}
		w.writeTypedEvent("message_delta", object{"delta": object{"stop_reason": stop}, "usage": object{"output_tokens": OutputTokens}})
		w.writeTypedEvent("message_stop", object{})
	}
}
