package bub

import (
	"iter"
	"strings"
)

// A Stream yields the events of a turn as they occur. A non-nil error ends the stream. A
// consumer that stops iterating cancels the work that produces the events.
type Stream = iter.Seq2[Event, error]

// Output is a turn's response: the concatenated text of its [EventText] events.
type Output string

// An EventKind determines which fields of an [Event] are set.
type EventKind string

// The kinds of event.
const (
	EventText       EventKind = "text"        // Text is the next chunk of the response
	EventReasoning  EventKind = "reasoning"   // Text is the next chunk of the model's reasoning
	EventToolCall   EventKind = "tool_call"   // Call is about to run
	EventToolResult EventKind = "tool_result" // Call has finished with Result
	EventUsage      EventKind = "usage"       // Usage is the token count of one model request
	EventError      EventKind = "error"       // Err is a non-fatal error; the turn continues
	EventNotice     EventKind = "notice"      // Text is a status message for the user; Err, if set, is why the output is incomplete
	EventFinal      EventKind = "final"       // Text is the output and Replies the outbound messages; the kernel's last event
)

// An Event is one element of a [Stream]. Kind determines which other fields are set.
type Event struct {
	Kind    EventKind
	Text    string
	Call    *ToolCall
	Result  *ToolResult
	Usage   *Usage
	Err     error
	Replies []*Envelope
	// ContextWindow is the window, in tokens, of the model that an [EventUsage] refers to, or 0 if it is unknown.
	ContextWindow int
}

// TextStream returns a stream of one text event.
func TextStream(text string) Stream {
	return func(yield func(Event, error) bool) { yield(Event{Kind: EventText, Text: text}, nil) }
}

// StreamText consumes stream and returns the concatenated text of its [EventText] events. If
// the stream fails, it returns the text so far and the error.
func StreamText(stream Stream) (string, error) {
	var text strings.Builder
	for e, err := range stream {
		if err != nil {
			return text.String(), err
		}
		if e.Kind == EventText {
			text.WriteString(e.Text)
		}
	}
	return text.String(), nil
}
