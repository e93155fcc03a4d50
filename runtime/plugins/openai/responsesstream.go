package openai

import (
	"encoding/json"
	"io"

	"github.com/bubgen/bubgen/internal/rawjson"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/provider"
)

type responsesEvent struct {
	Type string
	// Delta and Item have other types in the events of hosted tools.
	Delta    any
	Item     json.RawMessage
	Response *struct {
		Error      json.RawMessage
		Incomplete struct{ Reason string } `json:"incomplete_details"`
		Usage      struct {
			Input   int        `json:"input_tokens"`
			Output  int        `json:"output_tokens"`
			Total   int        `json:"total_tokens"`
			Details cacheUsage `json:"input_tokens_details"`
		}
	}
}

// An outputItem is an element of a response's output.
type outputItem struct {
	// ID is sent back only for a reasoning item.
	ID      string     `json:"id,omitempty"`
	Type    string     `json:"type"`
	Phase   string     `json:"phase,omitempty"`
	Content []itemPart `json:"content,omitempty"`

	CallID    string `json:"call_id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`

	Summary   json.RawMessage `json:"summary,omitempty"`
	Encrypted string          `json:"encrypted_content,omitempty"`
}

type responsesDecoder struct {
	answer *provider.Answer
	// inMessage reports that the current message has text, and hasText that any message has.
	inMessage, hasText bool
	// phase is the current message's phase, which is recorded when its text begins.
	phase string
}

func (responsesProtocol) Decoder(a *provider.Answer) func([]byte) error {
	return (&responsesDecoder{answer: a}).decodeEvent
}

func (d *responsesDecoder) decodeEvent(data []byte) error {
	if string(data) == "[DONE]" {
		return io.EOF
	}
	var e responsesEvent
	if err := json.Unmarshal(data, &e); err != nil {
		return err
	}
	delta, _ := e.Delta.(string)
	switch e.Type {
	case "response.output_text.delta", "response.refusal.delta":
		d.addText(delta)
	case "response.reasoning_text.delta", "response.reasoning_summary_text.delta":
		d.answer.Reasoning(delta)
	case "response.reasoning_summary_part.done":
		d.answer.Reasoning("\n\n")
	case "response.output_item.added", "response.output_item.done":
		var item outputItem
		_ = json.Unmarshal(e.Item, &item) // Only item types that are ignored can fail to decode.
		if d.phase = item.Phase; e.Type == "response.output_item.done" {
			d.finishItem(item)
		}
	case "response.completed", "response.incomplete", "response.failed":
		return d.finishResponse(e)
	case "error":
		return provider.ParseErrorEvent(data)
	}
	return nil
}

func (d *responsesDecoder) addText(delta string) {
	if delta != "" && !d.inMessage {
		if d.hasText {
			d.answer.Text("\n\n")
		}
		if d.phase != "" {
			d.answer.AddOpaqueData(outputItem{Type: "message", Phase: d.phase})
		}
		d.inMessage, d.hasText = true, true
	}
	d.answer.Text(delta)
}

func (d *responsesDecoder) finishItem(item outputItem) {
	switch {
	case item.Type == "message" && !d.inMessage: // A server may send no deltas.
		for _, part := range item.Content {
			if part.Text != nil {
				d.addText(*part.Text)
			}
			d.addText(part.Refusal)
		}
	case item.Type == "function_call":
		*d.answer.Call() = bub.ToolCall{ID: item.CallID, Name: item.Name, Arguments: json.RawMessage(item.Arguments)}
	case item.Type == "reasoning" && item.Encrypted != "": // With store set to false, an id without encrypted content refers to nothing.
		if rawjson.IsNull(item.Summary) {
			item.Summary = json.RawMessage("[]")
		}
		d.answer.AddOpaqueData(item)
	}
	d.inMessage = false
}

func (d *responsesDecoder) finishResponse(e responsesEvent) error {
	r := e.Response
	switch {
	case r != nil && !rawjson.IsNull(r.Error):
		return provider.ParseErrorEvent(r.Error)
	case r == nil, e.Type == "response.failed":
		return provider.NewStopError(e.Type)
	case e.Type == "response.incomplete" && r.Incomplete.Reason != "max_output_tokens":
		return provider.NewStopError(r.Incomplete.Reason)
	}
	d.answer.Usage = newUsage(r.Usage.Input, r.Usage.Output, r.Usage.Total, r.Usage.Details)
	d.answer.Finished, d.answer.Truncated = true, e.Type == "response.incomplete"
	return io.EOF
}
