package cli

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/turnjson"
)

// A runReport is the output of run --json.
type runReport struct {
	SessionID bub.SessionID    `json:"session_id"`
	Reply     string           `json:"reply"`
	ToolCalls []toolCallReport `json:"tool_calls"`
	Usage     usageReport      `json:"usage"`
	Error     *turnjson.Error  `json:"error,omitempty"`
}

type toolCallReport struct {
	Name string `json:"name"`
	// Arguments is a string if the model's arguments are not valid JSON.
	Arguments json.RawMessage `json:"arguments"`
	Result    string          `json:"result"`

	id string
}

type usageReport struct {
	turnjson.Usage
	CostUSD *float64 `json:"cost_usd,omitempty"`
}

// A turnSummary accumulates the events of one turn.
type turnSummary struct {
	converter turnjson.Converter
	result    turnjson.Result
	// reply is the final answer, without the text of earlier responses.
	reply     string
	toolCalls []toolCallReport
	// meter is filled by the model plugin. eventMeter sums the usage events, for a plugin that does not use meter.
	meter, eventMeter bub.UsageMeter

	// outputLength counts the bytes of text so far, and narrationLength those before the latest response.
	outputLength, narrationLength int
	// isResponseComplete is true after a usage event, until the next text.
	isResponseComplete bool
}

func (s *turnSummary) addEvent(message *bub.Envelope, e bub.Event) {
	s.result.AddEvent(message, e)
	switch e.Kind {
	case bub.EventText:
		if s.isResponseComplete {
			s.narrationLength, s.isResponseComplete = s.outputLength, false
		}
		s.outputLength += len(e.Text)
	case bub.EventToolCall:
		s.narrationLength = s.outputLength
		s.toolCalls = append(s.toolCalls, toolCallReport{Name: e.Call.Name, Arguments: encodeArguments(e.Call.Arguments), id: e.Call.ID})
	case bub.EventToolResult:
		for i, call := range slices.Backward(s.toolCalls) {
			if call.id == e.Call.ID && call.Result == "" {
				s.toolCalls[i].Result = s.converter.Redact(e.Result.String())
				break
			}
		}
	case bub.EventUsage:
		if s.isResponseComplete = true; e.Usage != nil {
			s.eventMeter.AddUsage(*e.Usage, 0, false)
		}
	case bub.EventFinal:
		s.reply = s.extractReply(e.Text)
	}
}

// extractReply returns the rendered replies without the narration at the start of output. It does not return a part
// of output itself, because a RenderOutbound hook may have masked something.
func (s *turnSummary) extractReply(output string) string {
	contents := make([]string, len(s.result.Replies))
	for i, reply := range s.result.Replies {
		contents[i] = reply.Content
	}
	reply := strings.Join(contents, "\n\n")
	if narration := output[:min(s.narrationLength, len(output))]; narration != "" {
		return strings.TrimLeft(strings.Replace(reply, narration, "", 1), "\n")
	}
	return reply
}

func encodeArguments(arguments json.RawMessage) json.RawMessage {
	if len(arguments) == 0 {
		return json.RawMessage("{}")
	}
	if !json.Valid(arguments) {
		arguments, _ = json.Marshal(string(arguments)) // A string always marshals.
	}
	return arguments
}

func (s *turnSummary) toReport(failure *turnjson.Error) runReport {
	usage, costUSD := s.meter.GetTotal()
	if usage == (bub.Usage{}) {
		usage, costUSD = s.eventMeter.GetTotal()
	}
	return runReport{
		SessionID: s.result.SessionID, Reply: s.reply, ToolCalls: append([]toolCallReport{}, s.toolCalls...),
		Usage: usageReport{turnjson.NewUsage(usage), costUSD}, Error: failure,
	}
}
