package anthropic

import (
	"cmp"
	"encoding/json"
	"io"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/provider"
)

const windowExceededReason = "model_context_window_exceeded"

type streamEvent struct {
	Type    string
	Message struct{ Usage usage }
	Usage   usage
	Block   struct {
		blockContent
		ID, Name, Data string
		Input          json.RawMessage
	} `json:"content_block"`
	Delta struct {
		blockContent
		StopReason string `json:"stop_reason"`
	}
}

// blockContent holds the fields that content_block_start and content_block_delta share.
type blockContent struct {
	Type, Text, Thinking, Signature string
	PartialJSON                     string `json:"partial_json"`
}

// usage is cumulative. An event may omit counts that an earlier event reported.
type usage struct {
	Input      int  `json:"input_tokens"`
	CacheWrite *int `json:"cache_creation_input_tokens"`
	CacheRead  *int `json:"cache_read_input_tokens"`
	Output     int  `json:"output_tokens"`
}

// A thinkingBlock is a reasoning block in the form in which it is stored and sent back.
type thinkingBlock struct {
	Type string `json:"type"`
	// Thinking is required even if it is empty.
	Thinking  *string `json:"thinking,omitempty"`
	Signature *string `json:"signature,omitempty"`
	Data      string  `json:"data,omitempty"`
}

// A decoder reads a stream, in which each block ends before the next starts.
type decoder struct {
	answer *provider.Answer

	blockType string // the type of the current block
	call      *bub.ToolCall
	input     json.RawMessage // the call's arguments, unless deltas follow
	thinking  strings.Builder
	signature strings.Builder
}

func (messagesProtocol) Decoder(a *provider.Answer) func([]byte) error {
	return (&decoder{answer: a}).decodeEvent
}

func (d *decoder) decodeEvent(data []byte) error {
	var e streamEvent
	if err := json.Unmarshal(data, &e); err != nil {
		return err
	}
	switch e.Type {
	case "message_start":
		d.updateUsage(e.Message.Usage)
	case "content_block_start":
		d.blockType, d.call = e.Block.Type, nil
		switch d.blockType {
		case "tool_use":
			d.call, d.input = d.answer.Call(), e.Block.Input
			d.call.ID, d.call.Name = e.Block.ID, e.Block.Name
		case "redacted_thinking":
			d.answer.AddOpaqueData(thinkingBlock{Type: d.blockType, Data: e.Block.Data})
		}
		d.addContent(e.Block.blockContent)
	case "content_block_delta":
		d.addContent(e.Delta.blockContent)
	case "content_block_stop":
		d.closeBlock()
	case "message_delta":
		d.updateUsage(e.Usage)
		switch reason := e.Delta.StopReason; {
		case reason == "":
		case reason == "refusal", reason == windowExceededReason && d.answer.IsEmpty():
			return provider.NewStopError(reason)
		default:
			d.answer.Finished = true
			d.answer.Truncated = reason == "max_tokens" || reason == windowExceededReason
		}
	case "message_stop":
		return io.EOF
	case "error":
		return provider.ParseErrorEvent(data)
	}
	return nil
}

func (d *decoder) addContent(c blockContent) {
	d.answer.Reasoning(c.Thinking)
	d.answer.Text(c.Text)
	d.thinking.WriteString(c.Thinking)
	d.signature.WriteString(c.Signature)
	if d.call != nil {
		d.call.Arguments = append(d.call.Arguments, c.PartialJSON...)
	}
}

func (d *decoder) closeBlock() {
	if d.blockType == "thinking" {
		d.answer.AddOpaqueData(thinkingBlock{Type: d.blockType, Thinking: new(d.thinking.String()), Signature: new(d.signature.String())})
	}
	if d.call != nil && len(d.call.Arguments) == 0 {
		d.call.Arguments = d.input
	}
	*d = decoder{answer: d.answer}
}

// updateUsage applies the counts that u has. They can be lower than earlier ones, if the server compacted the input.
func (d *decoder) updateUsage(u usage) {
	total := &d.answer.Usage
	total.OutputTokens = max(total.OutputTokens, u.Output)
	if u.Input == 0 && total.InputTokens > 0 {
		return // Compatible servers send zeros for the input counts that they do not repeat.
	}
	total.CachedTokens = *cmp.Or(u.CacheRead, &total.CachedTokens)
	total.CacheWriteTokens = *cmp.Or(u.CacheWrite, &total.CacheWriteTokens)
	total.InputTokens = u.Input + total.CachedTokens + total.CacheWriteTokens
}
