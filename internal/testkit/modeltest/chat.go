package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
)

type chatMessage struct {
	Role       string
	Content    content
	ToolCallID string `json:"tool_call_id"`
	ToolCalls  []struct {
		ID, Type     string
		Function     struct{ Name, Arguments string }
		ExtraContent *struct {
			Google struct {
				Signature string `json:"thought_signature"`
			}
		} `json:"extra_content"`
	} `json:"tool_calls"`
	ReasoningContent *string                            `json:"reasoning_content"`
	ReasoningDetails []struct{ Text, Signature string } `json:"reasoning_details"`
}

var mistralIDPattern = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)

func readChat(r *Request, getReasoning func(string) string) error {
	var body struct {
		Model               string
		Stream              bool
		MaxTokens           *int `json:"max_tokens"`
		MaxCompletionTokens *int `json:"max_completion_tokens"`
		Messages            []chatMessage
		Tools               []struct {
			Function struct {
				Name       string
				Parameters object
			}
		}
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model = body.Model
	var errs []error
	for _, tool := range body.Tools {
		r.Tools = append(r.Tools, tool.Function.Name)
		errs = append(errs, validateSchemaRoot(tool.Function.Parameters))
		if r.dialect == "gemini" {
			errs = append(errs, validateGeminiSchema(tool.Function.Parameters))
		}
	}
	for i, m := range body.Messages {
		if (r.dialect == "mistral" || r.dialect == "gemma") && !mayFollow(m.Role, r.LastMessage().Role) {
			errs = append(errs, errors.New("conversation roles must alternate between user and assistant"))
		}
		message := m.Content.toMessage(m.Role)
		message.CallID = m.ToolCallID
		for _, call := range m.ToolCalls {
			message.Calls = append(message.Calls, Call{call.ID, call.Function.Name, call.Function.Arguments})
		}
		r.addMessage(message)
		if err := m.validateForDialect(r.dialect, getReasoning); err != nil {
			errs = append(errs, fmt.Errorf("messages[%d]: %w", i, err))
		}
	}
	switch {
	case !body.Stream:
		return errNotStreamed
	case body.Tools != nil && len(body.Tools) == 0:
		return errors.New("tools may not be an empty list")
	case r.dialect == "openai" && len(body.Tools) > maxOpenAITools:
		return fmt.Errorf("tools: the array may have at most %d elements", maxOpenAITools)
	case r.dialect == "openai" && body.MaxTokens != nil:
		return errors.New("max_tokens is not supported with this model: use max_completion_tokens")
	case (r.dialect == "deepseek" || r.dialect == "mistral") && body.MaxCompletionTokens != nil:
		return errors.New("max_completion_tokens is not a known field")
	}
	return errors.Join(errs...)
}

// mayFollow reports whether a strict chat template accepts role after previousRole, which is "" at the start.
func mayFollow(role, previousRole string) bool {
	switch role {
	case "system":
		return previousRole == ""
	case "user":
		return previousRole == "" || previousRole == "assistant"
	case "assistant":
		return previousRole == "user" || previousRole == "tool"
	}
	return true
}

func (m chatMessage) validateForDialect(dialect string, getReasoning func(string) string) error {
	switch {
	case m.Content == nil && len(m.ToolCalls) == 0:
		return errors.New("content is required")
	case m.ReasoningContent != nil && dialect != "deepseek", m.ReasoningDetails != nil && dialect != "openrouter":
		return errors.New("another provider's reasoning field is not supported")
	}
	for _, p := range m.Content {
		switch {
		case m.Role == "tool" && p.Type != "text":
			return errors.New("a tool message may contain only text")
		case dialect == "openai" && p.Type == "input_audio" && p.Audio.Format != "wav" && p.Audio.Format != "mp3":
			return errors.New("the format of input_audio must be wav or mp3")
		}
	}
	for i, call := range m.ToolCalls {
		var signature string
		if call.ExtraContent != nil {
			signature = call.ExtraContent.Google.Signature
		}
		reasoningText := getReasoning(call.ID)
		switch {
		case call.Type != "function" || !isObject(call.Function.Arguments):
			return errors.New("a call must be of the type function, with a JSON object as its arguments")
		case dialect != "gemini" && call.ExtraContent != nil:
			return errors.New("extra_content is not supported")
		case dialect == "gemini" && i == 0 && signature != computeSignature(call.ID) && signature != "skip_thought_signature_validator":
			return errors.New("the function call is missing a thought_signature")
		case dialect == "mistral" && !mistralIDPattern.MatchString(call.ID):
			return fmt.Errorf("the call id %q must match %s", call.ID, mistralIDPattern)
		case dialect == "deepseek" && (m.ReasoningContent == nil || *m.ReasoningContent != reasoningText):
			return errors.New("the reasoning_content of thinking mode must be passed back")
		case dialect == "openrouter" && reasoningText != "" &&
			(len(m.ReasoningDetails) != 1 || m.ReasoningDetails[0].Text != reasoningText || m.ReasoningDetails[0].Signature != computeSignature(reasoningText)):
			return errors.New("the reasoning_details must be passed back")
		}
	}
	return nil
}

func writeChat(w *eventWriter, r *Request, reply Reply) func() {
	writeChunk := func(delta object, finish any) {
		w.writeData(object{
			"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": r.Model,
			"choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}},
		})
	}
	fmt.Fprint(w, ": processing\n\n")
	w.writeData(object{"choices": []object{}})
	writeChunk(object{"role": "assistant", "content": nil}, nil)

	for _, word := range splitWords(reply.Reasoning) {
		switch r.dialect {
		case "deepseek":
			writeChunk(object{"content": nil, "reasoning_content": word}, nil)
		case "openrouter":
			writeChunk(object{"reasoning": word, "reasoning_details": []object{{"type": "reasoning.text", "index": 0, "text": word}}}, nil)
		case "mistral":
			writeChunk(object{"content": []object{{"type": "thinking", "thinking": []object{{"type": "text", "text": word}}}}}, nil)
		default:
			writeChunk(object{"reasoning": word}, nil)
		}
	}
	if r.dialect == "openrouter" && reply.Reasoning != "" {
		writeChunk(object{"reasoning_details": []object{{"type": "reasoning.text", "index": 0, "signature": computeSignature(reply.Reasoning)}}}, nil)
	}
	for _, word := range splitWords(reply.Text) {
		writeChunk(object{"content": word}, nil)
	}

	finish := "stop"
	for i, call := range reply.Calls {
		if r.dialect == "gemini" {
			whole := object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}}
			if i == 0 {
				whole["extra_content"] = object{"google": object{"thought_signature": computeSignature(call.ID)}}
			}
			writeChunk(object{"tool_calls": []object{whole}}, nil)
			continue
		}
		finish = "tool_calls"
		writeChunk(object{"tool_calls": []object{{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}}}}, nil)
		for _, word := range splitWords(call.Arguments) {
			writeChunk(object{"tool_calls": []object{{"index": i, "function": object{"arguments": word}}}}, nil)
		}
	}
	if reply.Truncated {
		finish = "length"
	}

	return func() {
		if reply.Error != "" {
			w.writeData(object{"error": object{"message": reply.Error, "type": "server_error"}})
			return
		}
		if r.dialect != "snowflake" {
			writeChunk(object{}, finish)
		}
		w.writeData(buildUsageChunk(r.dialect))
		fmt.Fprint(w, "data: [DONE]\n\n")
	}
}

// buildUsageChunk returns the chunk that reports the token counts in the fields that dialect uses.
func buildUsageChunk(dialect string) object {
	details := object{"cached_tokens": CachedTokens}
	usage := object{
		"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens,
		"prompt_tokens_details": details,
	}
	switch dialect {
	case "xai", "gemini": // Only total_tokens counts the reasoning.
		usage["completion_tokens"] = OutputTokens - 4
	case "mistral":
		usage["prompt_tokens_details"], usage["num_cached_tokens"] = nil, CachedTokens
	case "openrouter":
		details["cache_write_tokens"] = CacheWriteTokens
	case "groq":
		return object{"choices": []object{}, "x_groq": object{"usage": usage}}
	}
	return object{"choices": []object{}, "usage": usage}
}
