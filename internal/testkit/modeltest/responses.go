package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
)

type responsesItem struct {
	Type, ID, Role  string
	Content, Output content
	CallID          string `json:"call_id"`
	Name, Arguments string
	Summary         []struct{ Text string }
	Encrypted       string `json:"encrypted_content"`
}

func readResponses(r *Request, getReasoning func(string) string) error {
	var body struct {
		Model, Instructions string
		Stream              bool
		Store               *bool
		MaxOutputTokens     *int `json:"max_output_tokens"`
		Input               []responsesItem
		Tools               []struct {
			Type, Name string
			Parameters object
		}
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model, r.System = body.Model, body.Instructions
	for _, tool := range body.Tools {
		r.Tools = append(r.Tools, cmp.Or(tool.Name, tool.Type))
		if err := validateSchemaRoot(tool.Parameters); err != nil && tool.Type == "function" {
			return err
		}
	}
	if err := r.addItems(body.Input, getReasoning); err != nil {
		return err
	}
	switch {
	case !body.Stream:
		return errNotStreamed
	case r.dialect != "chatgpt":
		return nil
	case body.Instructions == "" || r.Header.Get("Chatgpt-Account-Id") == "":
		return errors.New("instructions and the chatgpt-account-id header are required")
	case body.Store == nil || *body.Store || body.MaxOutputTokens != nil:
		return errors.New("store must be false, and max_output_tokens is not supported")
	}
	return nil
}

func (r *Request) addItems(items []responsesItem, getReasoning func(string) string) error {
	var encrypted string
	for i, item := range items {
		switch item.Type {
		case "", "message":
			if item.Role == "assistant" && len(item.Content) > 0 && item.Content[0].Type == "input_text" {
				return fmt.Errorf("input[%d]: an assistant's text must be output_text", i)
			}
			r.addMessage(item.Content.toMessage(item.Role))
		case "reasoning":
			if len(item.Summary) == 0 || item.Encrypted != computeSignature(item.Summary[0].Text) {
				return fmt.Errorf("input[%d]: the encrypted content of %q could not be verified", i, item.ID)
			}
			if i+1 == len(items) || items[i+1].Role == "user" {
				return fmt.Errorf("input[%d]: reasoning was provided without its required following item", i)
			}
			encrypted = item.Encrypted
		case "function_call":
			if reasoningText := getReasoning(item.CallID); reasoningText != "" && encrypted != computeSignature(reasoningText) {
				return fmt.Errorf("input[%d]: the call was provided without its required reasoning item", i)
			}
			if r.LastMessage().Role != "assistant" {
				r.addMessage(Message{Role: "assistant"})
			}
			last := &r.Messages[len(r.Messages)-1]
			last.Calls = append(last.Calls, Call{item.CallID, item.Name, item.Arguments})
		case "function_call_output":
			if item.Output == nil {
				return fmt.Errorf("input[%d]: output is required", i)
			}
			result := item.Output.toMessage("tool")
			result.CallID = item.CallID
			r.addMessage(result)
		}
	}
	return nil
}

func writeResponses(w *eventWriter, r *Request, reply Reply) func() {
	response := object{"id": "resp_1", "object": "response", "model": r.Model, "status": "in_progress", "output": []object{}}
	w.writeTypedEvent("response.created", object{"response": response})

	index := 0
	item := func(item object, deltaEvent, text string, done object) {
		item["id"] = fmt.Sprintf("%s_%d_%d", item["type"], len(r.Messages), index)
		w.writeTypedEvent("response.output_item.added", object{"output_index": index, "item": item})
		for _, word := range splitWords(text) {
			w.writeTypedEvent(deltaEvent, object{"output_index": index, "item_id": item["id"], "content_index": 0, "summary_index": 0, "delta": word})
		}
		maps.Copy(item, done)
		w.writeTypedEvent("response.output_item.done", object{"output_index": index, "item": item})
		index++
	}
	if reply.Reasoning != "" {
		item(object{"type": "reasoning", "summary": []object{}}, "response.reasoning_summary_text.delta", reply.Reasoning,
			object{"summary": []object{{"type": "summary_text", "text": reply.Reasoning}}, "encrypted_content": computeSignature(reply.Reasoning)})
	}
	if reply.Text != "" {
		phase := "final_answer"
		if len(reply.Calls) > 0 {
			phase = "commentary"
		}
		item(object{"type": "message", "role": "assistant", "phase": phase, "content": []object{}}, "response.output_text.delta", reply.Text,
			object{"content": []object{{"type": "output_text", "text": reply.Text}}})
	}
	for _, call := range reply.Calls {
		item(object{"type": "function_call", "call_id": call.ID, "name": call.Name, "arguments": ""},
			"response.function_call_arguments.delta", call.Arguments, object{"arguments": call.Arguments})
	}

	return func() {
		status := "completed"
		switch {
		case reply.Error != "":
			status, response["error"] = "failed", object{"code": "server_error", "message": reply.Error}
		case reply.Truncated:
			status, response["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
		}
		response["status"] = status
		response["usage"] = object{
			"input_tokens": InputTokens, "output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens,
			"input_tokens_details": object{"cached_tokens": CachedTokens}, "output_tokens_details": object{"reasoning_tokens": 0},
		}
		w.writeTypedEvent("response."+status, object{"response": response})
	}
}
