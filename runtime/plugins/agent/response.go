package agent

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
)

// recordResponse writes r and its token usage to the tape, and emits the corresponding events.
func (l *loop) recordResponse(ctx context.Context, r modelResponse) error {
	m := &r.Message
	m.Role = bub.RoleAssistant
	text := m.Content.String()
	if text == "" {
		m.Content = slices.DeleteFunc(m.Content, func(p bub.Part) bool { return !p.IsMedia() })
	}
	for i := range m.Calls {
		if m.Calls[i].ID == "" {
			m.Calls[i].ID = "call_" + rand.Text()
		}
	}
	l.out.finishRequest(text)
	if err := l.history.appendMessage(ctx, *m, newRunEvent(r.model, r.Usage, l.windows.calibration)); err != nil {
		return err
	}
	if r.sent {
		l.emitUsage(r.model, &r.Usage)
	}
	if r.Truncated && len(m.Calls) == 0 {
		err := bub.Errorf(bub.ErrorProvider, "response truncated at the output token limit; ask the model to continue, or raise max_tokens")
		if text == "" {
			return err
		}
		l.out.emitEvent(bub.Event{Kind: bub.EventNotice, Text: err.Error(), Err: err})
	}
	return nil
}

func (l *loop) emitUsage(model string, usage *bub.Usage) {
	l.out.emitEvent(bub.Event{Kind: bub.EventUsage, Usage: usage, ContextWindow: l.windows.getWindow(model)})
}

// runPayload is the event that follows each model response, in Python Bub's format.
type runPayload struct {
	Name string `json:"name"`
	Data struct {
		Status string     `json:"status"`
		Model  string     `json:"model"`
		Usage  tokenCount `json:"usage,omitzero"`
		// Calibration is not in Python Bub's events.
		Calibration calibration `json:"calibration,omitzero"`
	} `json:"data"`
}

type tokenCount struct {
	Input   int `json:"prompt_tokens"`
	Output  int `json:"completion_tokens"`
	Total   int `json:"total_tokens"`
	Details struct {
		Cached int `json:"cached_tokens"`
	} `json:"prompt_tokens_details,omitzero"`
}

func newRunEvent(model string, u bub.Usage, c calibration) tape.Entry {
	run := &runPayload{Name: "run"}
	run.Data.Status, run.Data.Model, run.Data.Calibration = "ok", model, c
	run.Data.Usage = tokenCount{Input: u.InputTokens, Output: u.OutputTokens, Total: u.InputTokens + u.OutputTokens}
	run.Data.Usage.Details.Cached = u.CachedTokens
	e, _ := tape.New(tape.KindEvent, run) // Strings and numbers always marshal.
	return e
}

// findCalibration returns the calibration of the last run event in entries that has one.
func findCalibration(entries []tape.Entry) (c calibration, found bool) {
	for i := range slices.Backward(entries) {
		if e := &entries[i]; e.Kind == tape.KindEvent && bytes.Contains(e.Payload, []byte(`"calibration"`)) {
			var run runPayload
			if json.Unmarshal(e.Payload, &run) == nil && run.Name == "run" {
				return run.Data.Calibration, true
			}
		}
	}
	return c, false
}
