package openai

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/internal/rawjson"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/provider"
)

// chatOpaqueData holds the fields that a provider requires when its message is sent back.
type chatOpaqueData struct {
	ReasoningContent *stringAccumulator `json:"reasoning_content,omitempty"`
	ReasoningDetails []reasoningDetail  `json:"reasoning_details,omitempty"`
	// ExtraContent is indexed like the message's tool calls.
	ExtraContent []jsontext.Value `json:"extra_content,omitempty"`
}

// stringAccumulator concatenates deltas, and marshals as one string.
type stringAccumulator struct{ strings.Builder }

func (s *stringAccumulator) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// reasoningDetail is an element of OpenRouter's reasoning_details.
type reasoningDetail map[string]any

type chatDecoder struct {
	answer      *provider.Answer
	options     json.Options
	chunk       chatChunk // reused for each event, to save its allocations
	calls       []*bub.ToolCall
	callIndexes map[int]int // maps a delta's index to an index of calls
	opaque      chatOpaqueData
}

func (chatProtocol) Decoder(a *provider.Answer) func([]byte) error {
	options := json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return (&chatDecoder{answer: a, options: options, callIndexes: map[int]int{}}).decodeEvent
}

func (d *chatDecoder) decodeEvent(data []byte) error {
	if string(data) == "[DONE]" {
		// Snowflake sends no finish reason. A proxy may append [DONE] to a broken stream, but not usage.
		if !d.answer.Finished && d.answer.Usage.OutputTokens > 0 {
			d.answer.FinishWithoutReason()
		}
		return io.EOF
	}
	chunk := &d.chunk
	*chunk = chatChunk{Choices: chunk.Choices[:0]}
	if err := json.Unmarshal(data, chunk, d.options); err != nil {
		return err
	}
	// OpenRouter may follow the finish reason "length" with an error that repeats it.
	if !rawjson.IsNull(chunk.Error) && !d.answer.Truncated {
		return provider.ParseErrorEvent(data)
	}
	usage := cmp.Or(chunk.Usage, chunk.Groq.Usage)
	if usage == nil && len(chunk.Choices) > 0 {
		usage = chunk.Choices[0].Usage
	}
	if usage != nil {
		d.answer.Usage = usage.toUsage()
	}
	if len(chunk.Choices) == 0 || chunk.Choices[0].Index != 0 {
		return nil
	}
	d.addDelta(&chunk.Choices[0].Delta)
	return d.applyFinishReason(chunk.Choices[0].FinishReason)
}

func (d *chatDecoder) applyFinishReason(reason string) error {
	switch reason {
	case "":
		return nil
	case "stop", "tool_calls":
	case "length", "model_length", "max_tokens":
		d.answer.Truncated = true
	case "model_context_window_exceeded":
		if d.answer.Truncated = true; d.answer.IsEmpty() {
			return provider.NewStopError(reason)
		}
	case "content_filter", "sensitive", "error", "network_error", "insufficient_system_resource":
		return provider.NewStopError(reason)
	default: // A non-standard reason can mean success or failure.
		if d.answer.IsEmpty() {
			return provider.NewStopError(reason)
		}
	}
	d.answer.Finished = true
	return nil
}

func (d *chatDecoder) addDelta(delta *chatDelta) {
	d.answer.Reasoning(cmp.Or(delta.ReasoningContent, delta.Reasoning))
	if delta.ReasoningContent != "" {
		if d.ensureOpaqueData().ReasoningContent == nil {
			d.opaque.ReasoningContent = new(stringAccumulator)
		}
		d.opaque.ReasoningContent.WriteString(delta.ReasoningContent)
	}
	for _, detail := range delta.ReasoningDetails {
		d.addDetail(detail)
	}
	d.answer.Text(delta.Content.text)
	d.addContent(delta.Content.parts, d.answer.Text)
	d.answer.Text(delta.Refusal)
	for _, call := range delta.Calls {
		d.addCall(call)
	}
}

// ensureOpaqueData returns d.opaque, and adds it to the answer if it is still empty. The caller must then set a field.
func (d *chatDecoder) ensureOpaqueData() *chatOpaqueData {
	if o := d.opaque; o.ReasoningContent == nil && o.ReasoningDetails == nil && o.ExtraContent == nil {
		d.answer.PrependOpaqueData(&d.opaque)
	}
	return &d.opaque
}

func (d *chatDecoder) addContent(content any, addText func(string)) {
	switch content := content.(type) {
	case string:
		addText(content)
	case []any:
		for _, part := range content {
			fields, _ := part.(map[string]any)
			d.addContent(fields["thinking"], d.answer.Reasoning)
			d.addContent(fields["text"], addText)
		}
	}
}

// addDetail merges consecutive deltas of one reasoning block, because its signature covers the whole text.
func (d *chatDecoder) addDetail(delta reasoningDetail) {
	kind, _ := delta["type"].(string)
	field := strings.TrimPrefix(kind, "reasoning.")
	details := &d.ensureOpaqueData().ReasoningDetails
	if field != "text" && field != "summary" {
		*details = append(*details, delta)
		return
	}
	text, _ := delta[field].(string)
	index, _ := delta["index"].(float64)
	if n := len(*details); n == 0 || (*details)[n-1]["type"] != kind || cmp.Or((*details)[n-1]["index"], any(0.0)) != any(index) {
		*details = append(*details, reasoningDetail{field: new(stringAccumulator)})
	}
	last := (*details)[len(*details)-1]
	last[field].(*stringAccumulator).WriteString(text)
	maps.DeleteFunc(delta, func(name string, value any) bool { return name == field || value == nil || value == "" })
	maps.Copy(last, delta)
}

func (d *chatDecoder) addCall(delta callDelta) {
	// Gemini sends no index, and some servers send index 0 for every call.
	index, found := len(d.calls)-1, len(d.calls) > 0
	if delta.Index != nil {
		index, found = d.callIndexes[*delta.Index]
	}
	if !found && delta.ID != "" && delta.Function.Name == "" { // The delta continues a call under another index.
		index = slices.IndexFunc(d.calls, func(c *bub.ToolCall) bool { return c.ID == delta.ID })
		found = index >= 0
	}
	if !found || delta.Function.Name != "" && d.calls[index].Name != "" &&
		(delta.ID != "" && delta.ID != d.calls[index].ID || delta.ID == "" && delta.Index == nil) {
		index, d.calls = len(d.calls), append(d.calls, d.answer.Call())
	}
	if delta.Index != nil {
		d.callIndexes[*delta.Index] = index
	}

	call := d.calls[index]
	call.ID, call.Name = cmp.Or(call.ID, delta.ID), cmp.Or(call.Name, delta.Function.Name)
	var text string
	if json.Unmarshal(delta.Function.Arguments, &text, d.options) != nil {
		text = string(delta.Function.Arguments)
	}
	call.Arguments = append(call.Arguments, text...)

	if !rawjson.IsNull(delta.ExtraContent) {
		extra := &d.ensureOpaqueData().ExtraContent
		*extra = append(*extra, make([]jsontext.Value, len(d.calls)-len(*extra))...)
		(*extra)[index] = delta.ExtraContent
	}
}
